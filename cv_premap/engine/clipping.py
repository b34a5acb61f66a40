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
    square = found.boxes[:, 2:3] == found.boxes[:, 3:]
    limit = np.array(image_size, np.int32)
    np.minimum(sizes, min(image_size), out=sizes, where=square)
    np.minimum(corners, limit - sizes, out=corners, where=square)
    np.maximum(corners, 0, out=corners, where=square)
    ends = np.minimum(corners + sizes, limit)
    np.maximum(corners, 0, out=corners)
    np.subtract(ends, corners, out=sizes)
    found = found.replace(boxes=whole)
    return found if sizes.min(initial=1) > 0 else found[sizes.min(axis=1) > 0]
