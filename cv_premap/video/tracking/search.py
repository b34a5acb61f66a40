"""Where to search for newcomers in each frame: only what changed, and a share of that at a time."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from cv_premap.video.tracking import recipe
from cv_premap.video.tracking.changes import Changes

Place = tuple[float, float, float, float, float, float]  # a row of Places: its centres, then its sides


class Search:
    """Works in rounds. Each deals out to its frames what has changed since it was last searched."""

    def __init__(self, changes: Changes, smallest: tuple[float, float]) -> None:
        """The latest frame has been searched in full. `smallest` is the least width and height sought."""
        self._changes, self._smallest = changes, smallest
        width, height = (max(round(side / changes.cell), 1) for side in map(min, smallest, changes.size))
        self._footprint = np.ones((height, width), np.uint8)
        self._searched = changes.means.copy()  # each cell as it was when last searched
        self._before = self._searched.copy()  # the same, before this round
        self._batches: list[list[Place]] = []
        self._frames = self._rounds = self._idle_rounds = 0
        self._is_everywhere = False

    def next_places(self, known: Iterable[Sequence[float]], round_frames: int) -> list[Place]:
        """Those for the latest frame, in which the `known` boxes are accounted for."""
        self._frames += 1
        self._is_everywhere |= self._changes.is_widespread
        if not self._batches and self._frames >= round_frames:
            self._start_round(known)
        return self._batches.pop() if self._batches else []

    def spare(self, box: Sequence[float]) -> None:
        """An object was found here. What it hides is remembered, so that its leaving is no change."""
        cells = self._changes.cells_of(box, recipe.OWN_MARGIN)
        self._searched[cells] = self._before[cells]

    def _start_round(self, known: Iterable[Sequence[float]]) -> None:
        self._rounds, self._before = self._rounds + 1, self._searched.copy()
        places = [] if self._is_everywhere else self._changed_places(known)
        width, height = self._changes.size
        whole = 0.0, 0.0, float(width), float(height), 0.0, math.inf
        if self._is_everywhere or sum(map(self._cost, places)) > self._cost(whole):
            self._searched = self._changes.means.copy()
            self._batches = [[strip] for strip in _strips(whole, recipe.ROUND)]
        else:
            self._batches = self._dealt(places, self._cost(whole) / recipe.ROUND)
        self._idle_rounds = 0 if self._batches else self._idle_rounds + 1
        self._frames, self._is_everywhere = 0, False

    def _changed_places(self, known: Iterable[Sequence[float]]) -> list[Place]:
        """One for each patch of changed cells that could be an object. Its cells then count as searched."""
        changes, cell = self._changes, self._changes.cell
        is_thorough = self._rounds % recipe.THOROUGH_ROUNDS == 0 or self._idle_rounds >= recipe.IDLE_ROUNDS
        contrast, share = recipe.FAINT_PATCH if is_thorough else (recipe.CLEAR_CHANGE, recipe.LEAST_CHANGE)
        changed = changes.differ(changes.means, self._searched, contrast).view(np.uint8)
        for box in () if is_thorough or changes.is_busy else known:
            changed[changes.cells_of(box, recipe.OWN_MARGIN)] = 0
        least_count = max(share * self._footprint.size, min(self._footprint.size, 2))
        if cv2.countNonZero(changed) < least_count:
            return []
        counts = cv2.boxFilter(
            changed, -1, self._footprint.shape[::-1], normalize=False, borderType=cv2.BORDER_CONSTANT
        )
        centres = (counts >= min(least_count, 255)).view(np.uint8)
        places: list[Place] = []
        for contour in cv2.findContours(centres, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            left, top, width, height = (cell * value for value in cv2.boundingRect(contour))
            most = recipe.MOST_SIDE * max(width, height, *self._smallest)
            places.append((left, top, left + width, top + height, 0.0, most))
        np.copyto(self._searched, changes.means, where=cv2.dilate(centres, self._footprint) > 0)
        return places

    def _dealt(self, places: list[Place], budget: float) -> list[list[Place]]:
        batches: list[list[Place]] = []
        room = 0.0
        for place in places:
            for strip in _strips(place, math.ceil(self._cost(place) / budget)):
                if self._cost(strip) > room:
                    batches.append([])
                    room = budget
                batches[-1].append(strip)
                room -= self._cost(strip)
        return batches

    def _cost(self, place: Place) -> float:
        """About the area that is scanned, since windows reach past the centres."""
        left, top, right, bottom, *_ = place
        return (right - left + 2 * self._smallest[0]) * (bottom - top + 2 * self._smallest[1])


def _strips(place: Place, count: int) -> list[Place]:
    left, top, right, bottom, least, most = place
    step = (right - left) / count
    return [
        (left + index * step, top, left + (index + 1) * step, bottom, least, most) for index in range(count)
    ]
