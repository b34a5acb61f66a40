"""The store of examples for one round of training: boxes, with the pixels around them.

An example's pixels are copied from an octave of its photo's pyramid without resampling. So a crop that is
cut from them is the very crop that detection would cut from the photo.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cv_premap.arrays import Array, Floats
from cv_premap.kernels.placing import octaves_for
from cv_premap.kernels.refiner_records import FRAME
from cv_premap.refiner.training import recipe
from cv_premap.refiner.training.design import Design
from cv_premap.refiner.training.photos import Photo

if TYPE_CHECKING:
    from cv_premap.kernels.scan import Pyramid

TRUE_BOX, NEAR, BACKGROUND = range(3)


class Picks(NamedTuple):
    """The boxes of one photo that are to become examples."""

    boxes: Floats
    kinds: Array
    objects: Array  # the index of each one's object; any for background
    errors: Floats  # how wrong the network is about each, from 0 to 1


class Examples(NamedTuple):
    records: Array
    pixels: Array


def example_type(point_count: int) -> np.dtype[np.void]:
    """Places are in the example's own pixels."""
    return np.dtype(
        [
            ("frame", FRAME),  # the source and the bounds
            ("box", np.float32, 4),
            ("truth", np.float32, 4),
            ("upright_size", np.float32, 2),
            ("points", np.float32, (point_count, 2)),
            ("angle", np.float32),
            ("error", np.float32),
            ("label", np.int32),
            ("kind", np.uint8),
            ("is_mirrored", np.bool_),
        ],
        align=True,
    )


def cut_examples(
    pyramid: Pyramid, photo: Photo, picks: Picks, design: Design, rng: np.random.Generator
) -> Examples:
    octaves, count = np.array(pyramid.octaves()), len(picks.boxes)
    steps = picks.boxes[:, 2:] / design.box_pixels
    chosen = octaves_for(steps * 2 ** rng.uniform(*recipe.OCTAVE_JITTER, (count, 1)), len(octaves))
    shrink, limits = (1 << chosen)[:, None], octaves[chosen, 1:]
    spans = picks.boxes[:, 2:] * design.span / shrink
    halves = spans / 2 + (np.take(recipe.ROOM, picks.kinds) * np.sqrt(spans.prod(axis=1)))[:, None] + 1
    centres = (picks.boxes[:, :2] + picks.boxes[:, 2:] / 2) / shrink
    starts = np.clip(centres - halves, 0, limits - 1).astype(int)
    ends = np.clip(centres + halves + 1, starts + 1, limits).astype(int)

    def own(boxes: Floats) -> Floats:
        return np.hstack([boxes[:, :2] / shrink - starts, boxes[:, 2:] / shrink])

    records = np.zeros(count, example_type(design.heads.point_count))
    frames, sizes = records["frame"], (ends - starts).prod(axis=1) * pyramid.planes
    frames["start"], frames["planes"] = sizes.cumsum() - sizes, pyramid.planes
    frames["width"], frames["height"] = (ends - starts).T
    frames["bounds"] = np.hstack([-starts, limits - starts])
    records["box"], records["kind"], records["error"] = own(picks.boxes), picks.kinds, picks.errors
    records["angle"], records["is_mirrored"] = photo.angle, photo.is_mirrored
    if len(photo.boxes):
        records["truth"], records["label"] = own(photo.boxes[picks.objects]), photo.labels[picks.objects]
        records["upright_size"] = photo.upright_sizes[picks.objects]
        records["points"] = photo.points[picks.objects] / shrink[:, None] - starts[:, None]
    background = picks.kinds == BACKGROUND
    records["truth"][background], records["upright_size"][background] = records["box"][background], 1

    source = np.frombuffer(memoryview(pyramid), np.uint8)
    levels = [source[start:][: pyramid.planes * w * h].reshape(-1, h, w) for start, w, h in octaves.tolist()]
    pieces = [
        levels[level][:, top:bottom, left:right]
        for level, left, top, right, bottom in np.column_stack([chosen, starts, ends]).tolist()
    ]
    return Examples(records, np.concatenate([source[:0], *pieces], axis=None))


class ExampleStore:
    """Holds examples up to a number of bytes. Memory that is never filled costs nothing."""

    def __init__(self, size: int) -> None:
        self.pixels = np.empty(size + 1, np.uint8)  # a crop may read one byte past its source
        self._parts: list[Array] = []
        self._used = self._room = 0
        self.clear()

    def clear(self) -> None:
        self._parts, self._used, self._room = [], 0, len(self.pixels) - 1

    def add(self, examples: Examples) -> bool:
        """Takes as many as fit, and says whether that was all."""
        records, pixels = examples
        starts = np.append(records["frame"]["start"], len(pixels))
        costs = starts + 2 * records.itemsize * np.arange(len(starts))
        count = int(costs.searchsorted(self._room, "right")) - 1
        self.pixels[self._used :][: starts[count]] = pixels[: starts[count]]
        records["frame"]["start"] += self._used
        self._parts.append(records[:count])
        self._used, self._room = self._used + int(starts[count]), self._room - int(costs[count])
        return count == len(records)

    @property
    def count(self) -> int:
        return sum(map(len, self._parts))

    def examples(self) -> Examples:
        return Examples(np.concatenate(self._parts), self.pixels)
