"""The limits that a caller sets on the size of objects."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cv_premap.arrays import Array, Floats, Size
from cv_premap.boxes import centred
from cv_premap.detections import Detections

_SLACK = 1e-6  # pixels, so that rounding does not exclude a size that equals a limit
# Objects of one size differ in shape, so a box may miss a limit by these factors in area and on one side.
_NEAR_AREA, _NEAR_SIDE = 1.45, 1.7


class SizeLimits(NamedTuple):
    """The least and most width and height, in image pixels."""

    least: tuple[float, float] = (0, 0)
    most: tuple[float, float] = (math.inf, math.inf)

    @classmethod
    def of(cls, min_size: Size | None, max_size: Size | None) -> SizeLimits:
        """As in cv2, a maximum with a side of 0 is no maximum."""
        return cls(min_size or (0, 0), max_size if max_size and min(max_size) != 0 else (math.inf, math.inf))

    @property
    def are_set(self) -> bool:
        return max(self.least) > 0 or self.most[0] < math.inf

    def divided(self, scale: float) -> SizeLimits:
        """For an image that is so many times smaller."""
        return SizeLimits(*((width / scale, height / scale) for width, height in self))

    def allow(self, sizes: Floats) -> Array:
        """Whether each row of width and height is within the limits."""
        return np.asarray(((sizes + _SLACK >= self.least) & (sizes - _SLACK <= self.most)).all(axis=1))


def fit_to_limits(found: Detections, limits: SizeLimits) -> Detections:
    """For boxes of any shape: drops those that are clearly too small or large, and sets the others' sides.

    A thin person who is tall enough is so kept, and only made wider.
    """
    if not limits.are_set:
        return found
    sizes = found.boxes[:, 2:]
    fitted = np.minimum(np.maximum(sizes, limits.least), limits.most)
    with np.errstate(divide="ignore"):
        excess = np.maximum(
            np.prod(limits.least) / sizes.prod(axis=1), sizes.prod(axis=1) / np.prod(limits.most)
        )
        change = np.maximum(fitted / sizes, sizes / fitted).max(axis=1)
    found = found.replace(boxes=centred(found.boxes[:, :2] + sizes / 2, fitted))
    return found[(excess <= _NEAR_AREA) & (change <= _NEAR_SIDE)]


def limit_sizes(found: Detections, limits: SizeLimits) -> Detections:
    """Grows or shrinks each box that lies outside the limits, keeping its centre and shape."""
    if not limits.are_set:
        return found
    corners, sizes = found.boxes[:, :2], found.boxes[:, 2:]
    limited = sizes * np.maximum((limits.least / sizes).max(axis=1, keepdims=True), 1)
    limited *= np.minimum((limits.most / limited).min(axis=1, keepdims=True), 1)
    # Going by way of the centre could move an unchanged box by a rounding error.
    corners = np.where(limited == sizes, corners, corners + sizes / 2 - limited / 2)
    return found.replace(boxes=np.concatenate([corners, limited], axis=1))
