"""Hiding what is found: the search's settings, the boxes for a video's gaps, and the blur itself."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import cv2
import numpy as np

from cv_premap.arrays import Array, Floats, Image, Size
from cv_premap.detections import Detections
from cv_premap.drawing.boxes import as_bgr
from cv_premap.engine.clipping import round_and_clip
from cv_premap.engine.grid import size_of
from cv_premap.families.protocol import Cascade
from cv_premap.video.frames import Searched

# A missed face is a leak, and a false alarm only a smudge. So the threshold is this much lower than the
# model's own, and objects are sought down to this share of its smallest size.
LENIENCE, SIZE_SHARE = 5.5, 0.8
# This share of a box's width and height is hidden on each side too, for hair, ears and boxes that are off.
MARGIN = 1 / 3
# Whatever its size, all that is left of a box is so many colours across and down, in steps of so many levels.
_COLOURS_ACROSS, _COLOUR_STEP = 3, 8

# So many frames wait for what later ones will show. A camera's wait less, since that is lag.
HELD_FRAMES, HELD_LIVE_FRAMES = 25, 10
# An object is hidden for some frames before its first sighting and after its last. There are more for each
# sighting, as a false alarm has few. In each, the box grows by this share of its size on every side.
_LEAST_OVERHANG, _OVERHANG_PER_SIGHTING, _MOST_OVERHANG, _SPREAD = 3, 2, 15, 0.02
_SPEED_FRAMES = 6  # sightings from which the speed at a track's end is taken


def lenient_search(model: Cascade, min_score: float | None, min_size: Size | None) -> tuple[float, Size]:
    """The threshold and the smallest size for hiding, unless they are given."""
    width, height = (max(int(SIZE_SHARE * side), 1) for side in model.grid.smallest_object)
    return model.min_score - LENIENCE if min_score is None else min_score, min_size or (width, height)


def hide(image: Image, found: Detections) -> Image:
    """A BGR copy in which each box and its margin hold a smooth blend of a few of their own colours."""
    canvas = as_bgr(image)
    for left, top, right, bottom in grown_corners(found.boxes, MARGIN):
        patch = canvas[top:bottom, left:right]
        if patch.size:
            colours = cv2.resize(patch, (_COLOURS_ACROSS, _COLOURS_ACROSS), interpolation=cv2.INTER_AREA)
            colours = colours // _COLOUR_STEP * _COLOUR_STEP + _COLOUR_STEP // 2
            patch[:] = cv2.resize(colours, size_of(patch))
    return canvas


def grown_corners(boxes: Array, margin: float) -> Array:
    """The left, top, right and bottom of each box with a margin, in whole pixels from 0 up."""
    starts, sizes = boxes[:, :2], boxes[:, 2:]
    corners = np.hstack([np.floor(starts - margin * sizes), np.ceil(starts + (1 + margin) * sizes)])
    return np.asarray(np.maximum(corners, 0), int)


def without_gaps(tracked: Iterable[Searched], held_frames: int) -> Iterator[Searched]:
    """Each frame, with a box added for every track that it lacks but that was seen shortly before or after.

    No track may have a gap of more than `held_frames`.
    """
    held: collections.deque[tuple[int, Searched]] = collections.deque()
    paths: dict[int, _Path] = {}

    def release() -> Searched:
        index, (frame, found) = held.popleft()
        for key in [key for key, path in paths.items() if path.last < index - held_frames - _MOST_OVERHANG]:
            del paths[key]
        guesses = [guess for path in paths.values() if (guess := path.guess(index)) is not None]
        if guesses:
            found = Detections.joined(
                [found, round_and_clip(Detections.joined(guesses), size_of(frame.image))]
            )
        return frame, found[np.argsort(-found.scores, kind="stable")]

    for index, (frame, found) in enumerate(tracked):
        if held and held[-1][1][0].image.shape != frame.image.shape:  # the pages of a document, say
            yield from (release() for _ in range(len(held)))
            paths.clear()
        for row, key in enumerate([] if found.ids is None else found.ids.tolist()):
            paths.setdefault(key, _Path()).add(index, found[row : row + 1], held_frames + _SPEED_FRAMES + 1)
        held.append((index, (frame, found)))
        if len(held) > held_frames + 1:
            yield release()
    yield from (release() for _ in range(len(held)))


@dataclass
class _Path:
    """A track's latest sightings, by the index of their frame."""

    sightings: dict[int, Detections] = field(default_factory=dict)
    last = 0

    def add(self, index: int, sighting: Detections, most: int) -> None:
        self.sightings[index], self.last = sighting, index
        if len(self.sightings) > most:
            del self.sightings[next(iter(self.sightings))]

    def guess(self, index: int) -> Detections | None:
        """Where the object may be in a frame in which it was not seen."""
        if index in self.sightings:
            return None
        before = [each for each in reversed(self.sightings) if each < index]
        after = [each for each in self.sightings if each > index]
        if before and after:
            nearest, other = sorted((before[0], after[0]), key=lambda each: abs(each - index))
        else:
            nearest, other = (before or after)[0], (before or after)[:_SPEED_FRAMES][-1]
            overhang = _LEAST_OVERHANG + _OVERHANG_PER_SIGHTING * len(self.sightings)
            if abs(index - nearest) > min(overhang, _MOST_OVERHANG):
                return None
        seen = self.sightings[nearest]
        box, other_box = seen.boxes[0].astype(np.float64), self.sightings[other].boxes[0]
        step = (other_box[:2] + other_box[2:] / 2 - box[:2] - box[2:] / 2) / ((other - nearest) or 1)
        # The object may have kept its speed or stood still, so the box spans both places.
        spanned = _spanning(box, step * (index - nearest), _SPREAD * abs(index - nearest))
        return seen.replace(boxes=spanned)


def _spanning(box: Floats, move: Floats, growth: float) -> Floats:
    margin = growth * box[2:]
    return np.concatenate([box[:2] + np.minimum(move, 0) - margin, box[2:] + np.abs(move) + 2 * margin])
