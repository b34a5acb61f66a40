"""Large photos are reduced, in the same way for training and for detection."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2

from cv_premap.arrays import Image, Size

# Pictures up to a little over full HD are always taken as they are.
ORDINARY_PIXELS = 2_200_000


@dataclass(frozen=True)
class Reduction:
    """Divides a large photo's sides by up to `factor`, but leaves it at least `least_pixels`."""

    factor: float = 1.0
    least_pixels: int = 640 * 480

    def size_for(self, size: Size) -> Size:
        pixels = size[0] * size[1]
        if pixels <= max(ORDINARY_PIXELS, self.least_pixels):
            return size
        factor = min(self.factor, math.sqrt(pixels / self.least_pixels))
        return max(round(size[0] / factor), 1), max(round(size[1] / factor), 1)


def shrunk(image: Image, size: Size) -> Image:
    """By averaging. OpenCV halves an image far faster than it divides it by anything else."""
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return image if image.shape[1::-1] == size else cv2.resize(image, size, interpolation=cv2.INTER_AREA)
