"""Random views of one flat object."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from cv_premap.arrays import Array, Image, Size
from cv_premap.errors import InputError

_LOW = 0xFFFFFFFF
_CORNERS = (-1, -1), (1, -1), (1, 1), (-1, 1)
_OVERSAMPLING = 2  # detail much finer than a sample's pixels would cost time and only alias


class Dice:
    """OpenCV's multiply-with-carry generator, so that a seed gives the poses that it gives there."""

    def __init__(self, seed: int) -> None:
        self._state = seed % 2**64 or _LOW

    def _draw(self) -> int:
        self._state = (self._state & _LOW) * 4164903690 + (self._state >> 32)
        return self._state & _LOW

    def uniform(self, low: float, high: float) -> float:
        return low + (high - low) * ((self._draw() << 32 | self._draw()) / 2**64)

    def integer(self, low: int, high: int) -> int:
        return low if low == high else low + self._draw() % (high - low)


@dataclass(frozen=True)
class Distortion:
    """The limits on how views differ. Angles are in radians."""

    bgcolor: int = 0
    bgthresh: int = 80
    invert: bool = False
    random_invert: bool = False
    max_shift: int = 40
    max_x_angle: float = 1.1
    max_y_angle: float = 1.1
    max_z_angle: float = 0.5


class Cutout:
    """An object and its outline, to be laid over backgrounds in random poses."""

    def __init__(self, image: Image, alpha: Image | None, distortion: Distortion, seed: int) -> None:
        """With no `alpha`, pixels near the background colour are the transparent ones."""
        self._limits = distortion
        self._dice = Dice(seed)
        if alpha is None:
            distance = np.abs(image.astype(np.int16) - distortion.bgcolor)
            alpha = (distance > distortion.bgthresh).astype(np.uint8) * np.uint8(255)
        if not alpha.any():
            raise InputError(
                f"all of the picture is transparent, with -bgcolor {distortion.bgcolor} and "
                f"-bgthresh {distortion.bgthresh}; change one of them"
            )
        image = np.where(alpha > 0, image, np.uint8(distortion.bgcolor))
        self.visible_share = np.count_nonzero(alpha) / alpha.size
        self._levels = [(_spread_edge(image, alpha, distortion.bgcolor), alpha)]

    def lay_over(self, background: Image, whole: bool = False) -> Image:
        """The next view, over a grey background of the wanted size.

        The object's own frame fills the result, or, with `whole`, the box around it once it is turned.
        """
        size = background.shape[1], background.shape[0]
        image, alpha = self._level_for(size)
        height, width = image.shape
        invert = self._dice.integer(0, 2) if self._limits.random_invert else self._limits.invert
        corners = self._turned_corners(width, height)
        shift = self._dice.integer(-self._limits.max_shift, self._limits.max_shift)

        xs, ys = zip(*corners, strict=True)
        around = min(xs), min(ys), max(xs) - min(xs) + 1, max(ys) - min(ys) + 1
        (left, top), frame = _widened(*around, size) if whole else _widened(0, 0, width, height, size)
        # One spare pixel all round lets the outline's blur see past the frame.
        placed = np.array([(x - left + 1, y - top + 1) for x, y in corners], np.float32)
        turn = cv2.getPerspectiveTransform(_pixel_corners(width, height), placed)
        canvas = frame[0] + 2, frame[1] + 2
        image = _shrink(cv2.warpPerspective(image, turn, canvas, borderMode=cv2.BORDER_REPLICATE), size)
        alpha = _shrink(cv2.GaussianBlur(cv2.warpPerspective(alpha, turn, canvas), (3, 3), 0), size)

        shades, opacity = cv2.LUT(image, _shade_table(shift, bool(invert))), alpha.astype(np.uint16)
        return ((opacity * shades + (255 - opacity) * background) // 255).astype(np.uint8)

    def _turned_corners(self, width: int, height: int) -> list[tuple[float, float]]:
        limits, uniform = self._limits, self._dice.uniform
        about_x = uniform(-limits.max_x_angle, limits.max_x_angle)
        about_y = (limits.max_y_angle - abs(about_x)) * uniform(-1, 1)
        about_z = uniform(-limits.max_z_angle, limits.max_z_angle)
        distance = (3 + uniform(-1, 1)) * width
        for _ in range(3):
            uniform(0, 1)  # OpenCV draws three numbers here that it does not use
        rotation = cv2.Rodrigues(np.array([about_x, about_y, about_z]))[0].tolist()
        # Plain floats, since NumPy's cost per call would be most of a small sample's time.
        half_x, half_y = width / 2, height / 2
        points = [[a * x * half_x + b * y * half_y for a, b, _ in rotation] for x, y in _CORNERS]
        # A tall, thin object must not swing through the camera.
        distance = max(distance, *[-2 * z for _, _, z in points])
        return [(x / (1 + z / distance) + half_x, y / (1 + z / distance) + half_y) for x, y, z in points]

    def _level_for(self, size: Size) -> tuple[Image, Image]:
        """The object and outline, halved for as long as they are far larger than `size`."""
        height, width = self._levels[0][0].shape
        level = int(math.log2(max(1, max(width / size[0], height / size[1]) / _OVERSAMPLING)))
        while len(self._levels) <= level:
            image, alpha = map(_halve, self._levels[-1])
            self._levels.append((image, alpha))
        return self._levels[level]


@functools.lru_cache(maxsize=16)
def _pixel_corners(width: int, height: int) -> Array:
    right, bottom = max(width - 1, 1), max(height - 1, 1)
    return np.array([(0, 0), (right, 0), (right, bottom), (0, bottom)], np.float32)


@functools.lru_cache(maxsize=1024)
def _shade_table(shift: int, invert: bool) -> Image:
    shades = (np.arange(256) + shift).clip(0, 255)
    return np.asarray(255 - shades if invert else shades, np.uint8)


def _spread_edge(image: Image, alpha: Image, bgcolor: int) -> Image:
    """Extend the object by a pixel, so that resampling does not give it a fringe of the background colour."""
    square = np.ones((3, 3), np.uint8)
    darkest, lightest = cv2.erode(image, square), cv2.dilate(image, square)
    furthest = np.where(
        bgcolor - darkest.astype(np.int16) >= lightest.astype(np.int16) - bgcolor, darkest, lightest
    )
    return np.where(alpha > 0, image, furthest).astype(np.uint8)


def _widened(x: float, y: float, width: float, height: float, shape: Size) -> tuple[tuple[int, int], Size]:
    """The origin and size of a frame grown about its centre to the proportions of `shape`."""
    scale = max(width / shape[0], height / shape[1])
    size = max(1, round(scale * shape[0])), max(1, round(scale * shape[1]))
    return (math.floor(x + (width - size[0]) / 2), math.floor(y + (height - size[1]) / 2)), size


def _shrink(canvas: Array, size: Size) -> Image:
    return cast("Image", cv2.resize(canvas[1:-1, 1:-1], size, interpolation=cv2.INTER_LINEAR_EXACT))


def _halve(image: Image) -> Image:
    size = (image.shape[1] + 1) // 2, (image.shape[0] + 1) // 2
    return cast("Image", cv2.resize(image, size, interpolation=cv2.INTER_AREA))
