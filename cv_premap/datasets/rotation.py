"""Turning labelled objects, for models that are trained with -rotation.

Angles are in radians, clockwise on screen.
"""

from __future__ import annotations

import math

import numpy as np

from cv_premap.arrays import Floats

# A box does not say whether its object fills the corners. An ellipse (2) would give too small a box for a
# turned plate, and a rectangle (infinity) too large a one for a ball, so the outline is taken between them.
_OUTLINE_POWER = 4
# The range is drawn a little too wide, so that objects at its very end are not at the edge of what was seen.
_RANGE_SLACK = 1.1
# Boxes are exact only at right angles, and most objects are upright, so this share is drawn from those.
_EXACT_SHARE = 0.35


def turned_sizes(sizes: Floats, angles: Floats) -> Floats:
    """The sizes of the upright boxes around objects of `sizes` (n, 2) that are turned by `angles`."""
    power = _OUTLINE_POWER / (_OUTLINE_POWER - 1)
    cosines, sines = np.abs(np.cos(angles))[:, None], np.abs(np.sin(angles))[:, None]
    return np.asarray(((sizes * cosines) ** power + (sizes[:, ::-1] * sines) ** power) ** (1 / power))


def random_angles(degrees: float, count: int, rng: np.random.Generator) -> Floats:
    """Angles to train on, for objects that may be turned by up to `degrees` either way."""
    widest = min(math.radians(degrees) * _RANGE_SLACK, math.pi)
    angles = rng.uniform(-widest, widest, count)
    quarters = int(degrees // 90)
    exact = np.clip(np.rint(angles / (math.pi / 2)), -quarters, quarters) * (math.pi / 2)
    return np.where(rng.random(count) < _EXACT_SHARE, exact, angles)
