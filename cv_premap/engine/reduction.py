"""Large photos are reduced, in the same way for training and for detection."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2

from cv_premap.arrays import Image, Size
from cv_premap.errors import InputError

# Pictures up to a little over full HD are always taken as they are.
ORDINARY_PIXELS = 2_200_000
# Training reduces no photo to less than a video frame, which is cheap enough.
FRAME_PIXELS = 640 * 480


@dataclass(frozen=True)
class Reduction:
    """Divides a large photo's sides by up to `factor`, but leaves it at least `least_pixels`."""

    factor: float = 1.0
    least_pixels: int = FRAME_PIXELS

    def __post_init__(self) -> None:
        if not (self.factor >= 1 and self.least_pixels >= 1):
            raise InputError("reduction and reducedPixels must be at least 1")

    def size_for(self, size: Size, most: float = math.inf) -> Size:
        """`most` is a further limit on the factor."""
        pixels = size[0] * size[1]
        if pixels <= max(ORDINARY_PIXELS, self.least_pixels):
            return size
        factor = min(self.factor, max(most, 1), math.sqrt(pixels / self.least_pixels))
        return max(round(size[0] / factor), 1), max(round(size[1] / factor), 1)


def shrunk(image: Image, size: Size) -> Image:
    """By averaging. OpenCV halves an image far faster than it divides it by anything else."""
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return image if image.shape[1::-1] == size else cv2.resize(image, size, interpolation=cv2.INTER_AREA)
