"""OpenCV's grouping of neighbouring boxes."""

from __future__ import annotations

import numpy as np

from cv_premap import kernels
from cv_premap.arrays import Floats, Ints

OPENCV_EPS = 0.2


def group_boxes(
    boxes: Ints, scores: Floats, threshold: int, eps: float = OPENCV_EPS
) -> tuple[Ints, Ints, Floats]:
    """The mean box, size and best score of each cluster of more than `threshold` similar boxes.

    Clusters come in the order of their first members, less those inside a stronger one.
    With a threshold of 0 or less, each box is its own cluster.
    """
    if threshold <= 0 or len(boxes) == 0:
        return boxes.copy(), np.ones(len(boxes), np.int32), scores
    return kernels.grouping.group(boxes, scores, threshold, eps)
