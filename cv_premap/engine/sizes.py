"""The limits that a caller sets on the size of objects."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cv_premap.arrays import Array, Floats, Size
from cv_premap.detections import Detections

_SLACK = 1e-6  # pixels, so that rounding does not exclude a size that equals a limit
_NEAR = 1.2  # a box's sides are unsure by about this factor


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


def near_limits(found: Detections, limits: SizeLimits) -> Detections:
    """Without the objects that are clearly too small or too large."""
    if not limits.are_set:
        return found
    sizes = found.boxes[:, 2:]
    return found[np.asarray(((sizes * _NEAR >= limits.least) & (sizes / _NEAR <= limits.most)).all(axis=1))]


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
