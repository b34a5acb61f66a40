"""Searching one rectangle of an image, with the results in the whole image's coordinates."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cv_premap.arrays import Image
from cv_premap.detections import Detections
from cv_premap.errors import InputError

Region = tuple[int, int, int, int]  # x, y, width, height


def as_region(value: Any) -> Region:
    """A caller's four numbers, widened to whole pixels."""
    try:
        x, y, width, height = np.asarray(value, float).tolist()
        left, top = math.floor(x), math.floor(y)
        # Shares of the image, such as (0, 0, 0.5, 1), would search a single pixel.
        if min(width, height) >= 1 and max(width, height) > 1:
            return left, top, math.ceil(x + width) - left, math.ceil(y + height) - top
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"region must be (x, y, width, height) in pixels, with a positive size, not {value!r}")


def clip_region(region: Region, image: Image) -> Region:
    """The part of the region that is inside the image. Its width or height is 0 if there is none."""
    x, y, width, height = region
    rows, columns = image.shape[:2]
    left, right = (min(max(edge, 0), columns) for edge in (x, x + width))
    top, bottom = (min(max(edge, 0), rows) for edge in (y, y + height))
    return left, top, right - left, bottom - top


def require_overlap(region: Region, image: Image) -> None:
    if image.size and 0 in clip_region(region, image)[2:]:
        size = f"{image.shape[1]}x{image.shape[0]}"
        raise InputError(f"the region {','.join(map(str, region))} lies outside the {size} picture")


def detect_in_region(detect: Callable[[Image], Detections], image: Image, region: Region) -> Detections:
    """What `detect` finds in the part of the image that the region covers. No pixels are copied."""
    x, y, width, height = clip_region(region, image)
    return moved(detect(image[y : y + height, x : x + width]), x, y)


def moved(found: Detections, x: int, y: int) -> Detections:
    points = None if found.points is None else found.points + np.array((x, y), found.points.dtype)
    return found.replace(boxes=found.boxes + np.array((x, y, 0, 0), found.boxes.dtype), points=points)
