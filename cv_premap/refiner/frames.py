"""Where the crop around each box lies in a pyramid."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from cv_premap.arrays import Array, Floats, Size
from cv_premap.kernels.refiner_records import FRAME

if TYPE_CHECKING:
    from cv_premap.kernels.scan import Pyramid

# An octave is chosen so that a crop's pixel is from 3/4 to 3/2 of its own: little blur, and little aliasing.
_FINEST_STEP = 0.75


def octaves_for(steps: Floats, count: int) -> Array:
    """Which of `count` octaves suits crops whose pixels are `steps` (n, 2) wide and high in the image."""
    _, exponents = np.frexp(np.sqrt(steps[:, 0] * steps[:, 1]) / _FINEST_STEP)
    return np.asarray(np.minimum(np.maximum(exponents - 1, 0), count - 1))


def frames_around(pyramid: Pyramid, boxes: Floats, box_pixels: Floats, crop: Size = (0, 0)) -> Array:
    """FRAME records for upright crops, in which each box takes `box_pixels` across and down.

    A pyramid that is made on demand is asked for what crops of the size `crop` read.
    """
    octaves = np.array(pyramid.octaves())
    steps = boxes[:, 2:] / box_pixels
    chosen = octaves_for(steps, len(octaves))
    shrink, sources = (1 << chosen)[:, None], octaves[chosen]
    frames = np.zeros(len(boxes), FRAME)
    frames["start"], frames["width"], frames["height"] = sources.T
    frames["planes"] = pyramid.planes
    frames["stretch"] = np.sqrt(steps[:, 0] / steps[:, 1])
    frames["centre"] = centres = (boxes[:, :2] + boxes[:, 2:] / 2) / shrink
    frames["across"][:, 0], frames["down"][:, 1] = (steps / shrink).T
    frames["bounds"][:, 2:] = sources[:, 1:]
    if pyramid.is_on_demand:
        pyramid.demand(chosen, centres, steps / shrink * crop)
    return frames
