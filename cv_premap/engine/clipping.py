"""The last step of detection: whole boxes inside the image."""

from __future__ import annotations

import numpy as np

from cv_premap.arrays import Size
from cv_premap.detections import Detections


def round_and_clip(found: Detections, image_size: Size) -> Detections:
    """Rounds the boxes to int32, cuts them to the image, and drops those of which nothing is left.

    Square boxes move inside instead of being cut, since scripts count on their shape.
    """
    whole = np.rint(found.boxes).astype(np.int32)
    corners, sizes = whole[:, :2], whole[:, 2:]
    square = found.boxes[:, 2] == found.boxes[:, 3]
    if square.any():
        sizes[square] = sides = np.minimum(sizes[square], min(image_size))
        corners[square] = np.maximum(np.minimum(corners[square], image_size - sides), 0)
    ends = np.minimum(corners + sizes, image_size)
    np.maximum(corners, 0, out=corners)
    sizes[:] = ends - corners
    found = found.replace(boxes=whole)
    return found if sizes.min(initial=1) > 0 else found[sizes.min(axis=1) > 0]
