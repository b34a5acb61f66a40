"""Merging the boxes that overlap into one for each object."""

from __future__ import annotations

import math

import numpy as np

from cv_premap import kernels
from cv_premap.arrays import Floats
from cv_premap.detections import Detections
from cv_premap.errors import InputError

MAX_COMPARISONS = 5_000_000_000  # of a box with a kept box


def suppress(
    found: Detections, votes: Floats, overlap: float, agreement: float, min_score: float = -math.inf
) -> Detections:
    """Keeps each box that reaches `min_score`, unless a better one covers over `overlap` of the smaller.

    `found` is sorted best first. A kept box moves to the mean, weighted by the positive `votes`, of those
    that it suppresses at an IoU of `agreement` or more, and its `support` counts all that it stands for.
    Boxes under `min_score` still place and support a box, so that it is the same at any threshold.
    """
    boxes = np.ascontiguousarray(found.boxes, np.float64)
    eligible = int(np.count_nonzero(found.scores >= min_score))
    leaders, support, merged = np.empty(len(boxes), np.int32), np.empty(len(boxes), np.int32), boxes.copy()
    count = kernels.suppression.suppress(
        boxes, votes, eligible, overlap, agreement, MAX_COMPARISONS, leaders, support, merged
    )
    if count < 0:
        raise InputError(
            f"merging {len(boxes):,} windows passes the limit of {MAX_COMPARISONS:,} comparisons; "
            "use a smaller image, or a larger minimum size or score"
        )
    return found[leaders[:count]].replace(boxes=merged[:count], support=support[:count].copy())
