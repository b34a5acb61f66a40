"""Random changes of colour, tone and sharpness. The training recipe says how much, and why."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np

from cv_premap.arrays import Image

_LEVELS = np.arange(256) / 255


@dataclass(frozen=True)
class Augmentation:
    """Each method leaves its input as it was, and draws only from the generator that it is given."""

    grey_share: float  # half of which is equalised
    swapped_share: float
    spliced_share: float
    tone: float
    darkness: float
    cast: float
    most_contrast: float
    sharpening: tuple[float, float]

    def restyle(self, image: Image, rng: np.random.Generator) -> Image:
        """Perhaps grey or with red and blue swapped, and half of the time in another tone and light."""
        kind = rng.random()
        if kind < self.grey_share:
            image = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if image.ndim == 3 else image
            if kind < self.grey_share / 2:
                return cv2.equalizeHist(image)
        elif kind < self.grey_share + self.swapped_share and image.ndim == 3:
            image = cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
        if rng.random() < 0.5:
            return image
        gamma, contrast = np.exp(rng.normal(0, self.tone, 2))
        curve = (
            0.5 + min(contrast, self.most_contrast) * (_LEVELS**gamma - 0.5) + rng.normal(0, self.tone / 5)
        )
        exposure = math.exp(-abs(rng.normal(0, self.darkness)))
        cast = np.exp(rng.normal(0, self.cast, 3 if image.ndim == 3 else 1))
        table = np.clip(255 * exposure * curve[:, None] * (cast / cast.mean()) + 0.5, 0, 255)
        return cv2.LUT(image, table.astype(np.uint8)[:, None])

    def refocus(self, image: Image, rng: np.random.Generator) -> Image:
        """Sharper or softer."""
        amount = rng.uniform(*self.sharpening)
        return cv2.addWeighted(image, 1 + amount, cv2.GaussianBlur(image, (3, 3), 0), -amount, 0)

    def splice(self, windows: Image, rng: np.random.Generator) -> Image:
        """Sometimes gives each window's lower part to the next, which makes new objects of a few."""
        if rng.random() >= self.spliced_share:
            return windows
        height = windows.shape[1]
        fade = max(height // 12, 2)
        top = int(rng.uniform(0.25, 0.7) * height)
        others = np.roll(windows[:, top:], 1, axis=0)
        share = (np.arange(1, fade + 1, dtype=np.float32) / (fade + 1)).reshape(-1, *[1] * (windows.ndim - 2))
        others[:, :fade] = share * others[:, :fade] + (1 - share) * windows[:, top : top + fade] + 0.5
        return np.concatenate([windows[:, :top], others], axis=1)
