"""How far large photos can be reduced before training loses anything by it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from cv_premap.arrays import Array, Floats, Size
from cv_premap.datasets.annotations import AnnotatedImage
from cv_premap.datasets.pictures import Picture
from cv_premap.engine.reduction import ORDINARY_PIXELS, Reduction
from cv_premap.errors import InputError

_DETAIL = 48  # pixels on an object's side; neither a window nor the refiner's crop shows more
_SMALL_QUANTILE = 0.05  # of each class's objects, which may be left with less
_UNDER_WINDOW_QUANTILE = 0.1  # of all objects, which may be left smaller than a window that the flags give
_LEAST_FACTOR = 1.25  # a smaller one would save less than it costs


def reduce_positives(
    pictures: Sequence[Picture], object_size: Size | None
) -> tuple[list[Picture], Reduction | None]:
    """The pictures with the large ones reduced, and how a detector must treat such photos, if any are."""
    sizes = {picture: size for picture in pictures if (size := _size_if_large(picture))}
    sides, labels = _object_sides(list(sizes))
    factor = min(
        (np.quantile(sides[labels == label], _SMALL_QUANTILE) / _DETAIL for label in np.unique(labels)),
        default=math.inf,
    )

    def reduced_by(factor: float) -> list[Picture]:
        reduction = Reduction(factor if factor >= _LEAST_FACTOR else 1)
        return [
            picture.resized(sizes[picture], reduction.size_for(sizes[picture]))
            if picture in sizes
            else picture
            for picture in pictures
        ]

    def factor_of(reduced: Sequence[Picture]) -> float:
        pairs = zip(pictures, reduced, strict=True)
        return max((sizes[old][0] / new.size()[0] for old, new in pairs if new is not old), default=1)

    reduced = reduced_by(factor)
    if object_size and len(sides):
        # A window that was fitted to the reduced boxes passes this test, so a resumed run reduces alike.
        small = np.quantile(_object_sides(reduced)[0], _UNDER_WINDOW_QUANTILE)
        if (shortfall := math.sqrt(math.prod(object_size)) / small) > 1:
            reduced = reduced_by(factor_of(reduced) / shortfall)
    if factor_of(reduced) == 1:
        return reduced, None
    # No photo of the set is then scanned with less detail than it was trained with.
    return reduced, Reduction(factor_of(reduced), max(_pixel_counts(reduced)))


def background_reduction(scenes: Sequence[Picture]) -> Reduction:
    """Large backgrounds come down to the usual size of the labelled scenes, as training sees those."""
    usual = int(np.median(_pixel_counts(scenes[:: len(scenes) // 100 + 1]) or [0]))
    least = Reduction(math.inf)
    return replace(least, least_pixels=max(usual, least.least_pixels))


def _size_if_large(picture: Picture) -> Size | None:
    """A stated size spares a set of many small pictures the reading of their headers."""
    stated = picture.content.stated_size if isinstance(picture.content, AnnotatedImage) else None
    if stated and 0 < math.prod(stated) <= ORDINARY_PIXELS:
        return None
    with suppress(InputError):
        if math.prod(size := picture.size()) > ORDINARY_PIXELS:
            return size
    return None


def _object_sides(pictures: Sequence[Picture]) -> tuple[Floats, Array]:
    """The side of a square of each object's area, and its label."""
    boxes = np.concatenate([np.empty((0, 4)), *(picture.boxes[~picture.ignored] for picture in pictures)])
    labels = np.concatenate([np.empty(0), *(picture.labels[~picture.ignored] for picture in pictures)])
    return np.sqrt(boxes[:, 2] * boxes[:, 3]), labels


def _pixel_counts(pictures: Sequence[Picture]) -> list[int]:
    counts = []
    for picture in pictures:
        with suppress(InputError):
            counts.append(math.prod(picture.size()))
    return counts
