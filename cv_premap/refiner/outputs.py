"""What the network's outputs mean. Places are relative to the box that the crop was cut around."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cv_premap.arrays import Array, Floats
from cv_premap.kernels import placing

QUALITY = 0  # the logit that the moved box fits an object well
BOX = slice(1, 5)  # the shift of the centre in box sizes, and the logarithm of each side's growth
PLACE_UNIT = 0.2  # of box sizes, for an output of 1: about a typical correction
_FURTHEST_POINT = 100.0  # box sizes, which keeps a damaged model's points fit to be drawn


@dataclass(frozen=True)
class Heads:
    """Which outputs follow the quality and the box."""

    class_count: int = 1
    point_count: int = 0
    has_angles: bool = False

    @property
    def classes(self) -> slice:
        """A logit for each, unless there is only one."""
        return slice(BOX.stop, BOX.stop + self.class_count * (self.class_count > 1))

    @property
    def angles(self) -> slice:
        """The cosine and sine of the angle, and of twice the angle."""
        return slice(self.classes.stop, self.classes.stop + 4 * self.has_angles)

    @property
    def points(self) -> slice:
        """Each key point's x and y from the box's centre."""
        return slice(self.angles.stop, self.angles.stop + 2 * self.point_count)

    @property
    def size(self) -> int:
        return int(self.points.stop)


def moved_boxes(boxes: Floats, outputs: Array) -> Floats:
    return placing.moved_boxes(boxes.astype(np.float64, copy=False), outputs[:, BOX], PLACE_UNIT)


def ranked_classes(outputs: Array, heads: Heads) -> tuple[Array, Floats]:
    """Each box's one or two likeliest classes, and the logit that both the box and that class are right."""
    quality = outputs[:, QUALITY, None].astype(np.float64)
    if heads.class_count == 1:
        return np.zeros((len(outputs), 1), np.int32), quality
    logits = outputs[:, heads.classes]
    labels = np.argsort(-logits, axis=1, kind="stable")[:, :2]
    best = np.take_along_axis(logits, labels, axis=1)
    leads = best - best[:, ::-1]
    # Two chances multiply, so the lower of their logits decides. This is a smooth minimum.
    gaps = quality - leads
    return labels, np.minimum(quality, leads) - 1 / (1.2 + gaps * gaps)


def points_of(boxes: Floats, outputs: Array) -> Floats:
    """(boxes, points, 2), from the points' own outputs."""
    offsets = outputs.reshape(len(boxes), outputs.shape[1] // 2, 2) * np.float64(PLACE_UNIT) + 0.5
    offsets = np.minimum(np.maximum(offsets, -_FURTHEST_POINT), _FURTHEST_POINT)
    return np.asarray(boxes[:, None, :2] + offsets * boxes[:, None, 2:])


def angle_targets(radians: Array) -> Array:
    return np.stack([np.cos(radians), np.sin(radians), np.cos(2 * radians), np.sin(2 * radians)], axis=1)


def degrees_of(outputs: Array) -> Floats:
    """From the angle's own outputs.

    An object that looks the same upside down has no single direction, but twice its angle is still known. So
    that gives the axis, and the plain angle only says which end of it to take.
    """
    cosine, sine, double_cosine, double_sine = outputs.astype(np.float64).T
    axis = np.arctan2(double_sine, double_cosine) / 2
    is_reversed = cosine * np.cos(axis) + sine * np.sin(axis) < 0
    return np.asarray(np.round(np.degrees(axis - is_reversed * np.copysign(np.pi, axis)), 2))
