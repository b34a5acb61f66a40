"""Merging the boxes that overlap into one for each object."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cv_premap import kernels
from cv_premap.arrays import Floats
from cv_premap.detections import Detections
from cv_premap.errors import InputError

MAX_COMPARISONS = 5_000_000_000  # of a box with a kept box


class Overlaps(NamedTuple):
    """How far two boxes may overlap and still be two objects. A limit of 1 or more is never passed."""

    cover: float = 1.0  # the share of the smaller box that lies in the larger
    iou: float = 1.0
    iou_across_classes: float = 1.0  # the only limit for boxes of different classes
    agreement: float = 0.6  # the IoU from which a suppressed box helps to place the one that is kept


def suppress(
    found: Detections, votes: Floats, overlaps: Overlaps, min_score: float = -math.inf
) -> Detections:
    """Keeps each box that reaches `min_score`, unless it overlaps a better one too far.

    `found` is sorted best first. A kept box moves to the mean, weighted by the positive `votes`, of those
    that it suppresses and that agree with it, and its `support` counts all that it stands for.
    Boxes under `min_score` still place and support a box, so that it is the same at any threshold.
    """
    boxes, labels = np.ascontiguousarray(found.boxes, np.float64), np.ascontiguousarray(found.labels)
    eligible = int(np.count_nonzero(found.scores >= min_score))
    leaders, support, merged = np.empty(len(boxes), np.int32), np.empty(len(boxes), np.int32), boxes.copy()
    count = kernels.suppression.suppress(
        boxes, labels, votes, eligible, overlaps, MAX_COMPARISONS, leaders, support, merged
    )
    if count < 0:
        raise InputError(
            f"merging {len(boxes):,} windows passes the limit of {MAX_COMPARISONS:,} comparisons; "
            "use a smaller image, or a larger minimum size or score"
        )
    return found[leaders[:count]].replace(boxes=merged[:count], support=support[:count].copy())
