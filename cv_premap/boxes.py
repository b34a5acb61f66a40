"""Box geometry that evaluation and training share."""

from __future__ import annotations

import numpy as np

from cv_premap.arrays import Floats


def shared_areas(starts: Floats, ends: Floats, boxes: Floats) -> Floats:
    """What each rectangle, given by two corners, has in common with each box: (rectangles, boxes)."""
    sides = np.minimum(ends[:, None], boxes[:, :2] + boxes[:, 2:]) - np.maximum(starts[:, None], boxes[:, :2])
    return np.asarray(np.maximum(sides, 0).prod(axis=2))


def centred(centres: Floats, sizes: Floats) -> Floats:
    """Boxes of these sizes around these centres."""
    return np.concatenate([centres - sizes / 2, sizes], axis=1)


def clipped(boxes: Floats, bounds: Floats) -> Floats:
    """The part of each box within left, top, right and bottom, which are given for all or for each."""
    low, high = bounds[..., :2], bounds[..., 2:]
    starts = np.minimum(np.maximum(boxes[:, :2], low), high)
    ends = np.minimum(np.maximum(boxes[:, :2] + boxes[:, 2:], low), high)
    return np.concatenate([starts, ends - starts], axis=1)


def paired_ious(first: Floats, second: Floats) -> Floats:
    """The intersection over union of each box with the one in the same row."""
    ends = np.minimum(first[:, :2] + first[:, 2:], second[:, :2] + second[:, 2:])
    sides = np.maximum(ends - np.maximum(first[:, :2], second[:, :2]), 0)
    shared = sides[:, 0] * sides[:, 1]
    return np.asarray(shared / (first[:, 2] * first[:, 3] + second[:, 2] * second[:, 3] - shared))
