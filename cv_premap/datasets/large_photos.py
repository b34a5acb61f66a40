"""How far large photos can be reduced before training loses anything by it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from cv_premap.arrays import Array, Floats, Size
from cv_premap.datasets.annotations import AnnotatedImage
from cv_premap.datasets.pictures import Picture
from cv_premap.engine.reduction import FRAME_PIXELS, ORDINARY_PIXELS, Reduction
from cv_premap.errors import InputError

_DETAIL = 48  # pixels on an object's side; neither a window nor the refiner's crop shows more
_SMALL_QUANTILE = 0.05  # of each class's objects, which may be left with less
_LEAST_FACTOR = 1.25  # a smaller one would save less than it costs
_MEASURED_SCENES = 100  # enough to tell their usual size


def reduce_positives(
    pictures: Sequence[Picture], object_size: Size | None, factor: float | None = None
) -> tuple[list[Picture], Reduction | None]:
    """The pictures with the large ones reduced, and how a detector must treat such photos, if any are.

    Without a `factor`, the boxes decide it, and small objects stay at least as large as `object_size`.
    """
    sizes = {picture: size for picture in pictures if (size := _size_if_large(picture))}
    reduction = Reduction(factor or _factor_from_boxes(sizes, object_size))
    if not sizes or reduction.factor == 1:
        return list(pictures), None
    smaller = {picture: picture.resized(size, reduction.size_for(size)) for picture, size in sizes.items()}
    reduced = [smaller.get(picture, picture) for picture in pictures]
    # A detector scans no photo of the set with less detail than training did. A few large photos among
    # ordinary ones say little of the objects in others, so it then takes those at their full size.
    scanned = reduced if 2 * len(sizes) >= len(pictures) else pictures
    return reduced, replace(reduction, least_pixels=max(_pixel_counts(scanned)))


def background_reduction(scenes: Sequence[Picture], factor: float | None = None) -> Reduction:
    """Large backgrounds come down to the usual size of the labelled scenes, as training sees those."""
    usual = int(np.median(_pixel_counts(scenes[:: len(scenes) // _MEASURED_SCENES + 1]) or [0]))
    return Reduction(factor or math.inf, max(usual, FRAME_PIXELS))


def _factor_from_boxes(sizes: Mapping[Picture, Size], object_size: Size | None) -> float:
    """In hundredths, so that a checkpoint keeps it exactly."""
    factor = math.sqrt(max(map(math.prod, sizes.values()), default=0) / FRAME_PIXELS)
    detail = max(_DETAIL, math.sqrt(math.prod(object_size or (0, 0))))
    sides, labels = _object_sides(list(sizes))
    for label in np.unique(labels):
        factor = min(factor, float(np.quantile(sides[labels == label], _SMALL_QUANTILE)) / detail)
    return round(factor, 2) if factor >= _LEAST_FACTOR else 1.0


def _size_if_large(picture: Picture) -> Size | None:
    """A known size spares a set of many small pictures the reading of their headers."""
    known = picture.content.size if isinstance(picture.content, AnnotatedImage) else None
    if known and math.prod(known) <= ORDINARY_PIXELS:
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
