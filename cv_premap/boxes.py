"""Box geometry that evaluation and training share."""

from __future__ import annotations

import numpy as np

from cv_premap.arrays import Floats


def shared_areas(starts: Floats, ends: Floats, boxes: Floats) -> Floats:
    """What each rectangle, given by two corners, has in common with each box: (rectangles, boxes)."""
    sides = np.minimum(ends[:, None], boxes[:, :2] + boxes[:, 2:]) - np.maximum(starts[:, None], boxes[:, :2])
    return np.asarray(np.maximum(sides, 0).prod(axis=2))
