"""Where to search for newcomers in each frame: only what changed, and a share of that at a time."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from cv_premap.arrays import Array
from cv_premap.video.tracking import recipe
from cv_premap.video.tracking.changes import Changes

Place = tuple[float, float, float, float, float, float]  # a row of Places: its centres, then its sides

_NEIGHBOURS = np.ones((3, 3), np.uint8)


class Search:
    """Works in rounds. Each takes the cells that changed since the last, and deals them out to its frames."""

    def __init__(self, changes: Changes, smallest: tuple[float, float]) -> None:
        """`smallest` is the width and height of the smallest object that is sought."""
        self._changes, self._smallest = changes, smallest
        self._least_cells = recipe.LEAST_CHANGE * smallest[0] * smallest[1] / changes.cell**2
        self._unexplained = np.zeros_like(changes.cells)  # changed, and not by a known object
        self._changed = np.zeros_like(changes.cells)
        self._batches: list[list[Place]] = []
        self._frames = self._rounds = 0
        self._has_news = self._is_everywhere = False

    def note(self, known: Iterable[Sequence[float]]) -> None:
        """Takes in the latest changes. `known` has the boxes of known objects, before and after moving."""
        changes = self._changes
        if changes.count:
            cells = changes.cells.copy()
            self._changed |= cells
            for box in known:
                cells[changes.cells_of(box, recipe.OWN_MARGIN)] = False
            self._unexplained |= cells
            self._has_news = True
            self._is_everywhere |= changes.is_widespread

    def next_places(self) -> list[Place]:
        self._frames += 1
        if not self._batches and self._frames >= recipe.ROUND:
            self._start_round()
        return self._batches.pop() if self._batches else []

    def _start_round(self) -> None:
        self._rounds += 1
        if self._rounds % recipe.THOROUGH_ROUNDS == 0 and self._changed.any():
            self._unexplained |= self._changed
            self._changed.fill(False)
            self._has_news = True
        places = self._changed_places() if self._has_news and not self._is_everywhere else []
        width, height = self._changes.size
        whole = 0.0, 0.0, float(width), float(height), 0.0, math.inf
        if self._is_everywhere or sum(map(self._cost, places)) > self._cost(whole):
            self._unexplained.fill(False)
            self._changed.fill(False)
            self._batches = [[strip] for strip in _strips(whole, recipe.ROUND)]
        else:
            self._batches = self._dealt(places, self._cost(whole) / recipe.ROUND)
        self._frames, self._has_news, self._is_everywhere = 0, False, False

    def _changed_places(self) -> list[Place]:
        """One for each patch of changed cells that is large enough. Its cells then count as searched."""
        cells: Array = self._unexplained
        if np.count_nonzero(cells) < self._least_cells:
            return []
        joined = cv2.dilate(cells.view(np.uint8), _NEIGHBOURS)
        contours, _ = cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        places: list[Place] = []
        cell = self._changes.cell
        for x, y, width, height in map(cv2.boundingRect, contours):
            patch = cells[y : y + height, x : x + width]
            if np.count_nonzero(patch) >= max(self._least_cells, 1):
                left, top, width, height = (cell * value for value in cv2.boundingRect(patch.view(np.uint8)))
                left, top = left + x * cell, top + y * cell
                places.append(
                    (
                        left,
                        top,
                        left + width,
                        top + height,
                        0.0,
                        recipe.MOST_SIDE * max(width, height, *self._smallest),
                    )
                )
                patch.fill(False)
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
