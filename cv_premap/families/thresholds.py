"""What a stage's threshold means, for the detector that applies it and the trainer that sets it."""

from __future__ import annotations

import numpy as np

from cv_premap.arrays import Array, Floats

# OpenCV lowers each threshold by this as it loads a cascade, in float32.
_SLACK = np.float32(1e-5)


def pass_mark(threshold: float | np.float32 | Array) -> Floats:
    """The least sum that passes a stage with this threshold, or with each of these."""
    return np.asarray(np.asarray(threshold, np.float32) - _SLACK, np.float64)
