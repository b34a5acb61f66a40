"""Surroundings for pictures that are bare crops.

A crop ends where its object does. The network would learn that objects have nothing around them, and then
find none in a photo. So each crop is faded into a random part of a background.
"""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np

from cv_premap.arrays import Image
from cv_premap.engine.grid import size_of
from cv_premap.refiner.training import recipe
from cv_premap.refiner.training.photos import Photo


def surrounded(photo: Photo, background: Image, rng: np.random.Generator) -> Photo:
    size = np.array(size_of(photo.image))
    across, down = np.ceil(recipe.BACKDROP_MARGIN * size).astype(int).tolist()
    continued = cv2.copyMakeBorder(photo.image, down, down, across, across, cv2.BORDER_REPLICATE)
    # How far each column and row lies outside the crop, in its sides.
    columns, rows = (
        np.abs(np.arange(total, dtype=np.float32) - (total - 1) / 2) / float(side) - 0.5
        for total, side in zip(size_of(continued), size, strict=True)
    )
    fade = np.clip(np.maximum(columns, rows[:, None]) / rng.uniform(*recipe.BACKDROP_FADES), 0, 1)
    image = cv2.blendLinear(continued, _backdrop(background, continued, rng), 1 - fade, fade)
    boxes = np.add(photo.boxes, (across, down, 0, 0))
    return replace(photo, image=image, boxes=boxes, points=np.add(photo.points, (across, down)))


def _backdrop(background: Image, like: Image, rng: np.random.Generator) -> Image:
    """With the size and channels of `like`. A background that is too small repeats as its mirror image."""
    corner = rng.random(2) * np.maximum(np.subtract(size_of(background), size_of(like)), 0)
    shift = np.column_stack([np.eye(2), -corner.round()])
    part = cv2.warpAffine(background, shift, size_of(like), borderMode=cv2.BORDER_REFLECT)
    if part.ndim != like.ndim:
        part = cv2.cvtColor(part, cv2.COLOR_GRAY2BGR if part.ndim == 2 else cv2.COLOR_BGR2GRAY)
    return np.asarray(part)
