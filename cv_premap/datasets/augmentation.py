"""Random changes of colour, tone and sharpness. Positives and negatives get the same, so none is a clue."""

from __future__ import annotations

import math

import cv2
import numpy as np

from cv_premap.arrays import Image

_GREY_SHARE = 0.2  # half of which is equalised, as scripts written for Haar cascades do
_SWAPPED_SHARE = 0.15  # RGB where BGR is expected
_SPLICED_SHARE = 0.4
_TONE, _DARKNESS, _CAST = 0.25, 0.6, 0.2  # standard deviations of the logarithms
_SHARPENING = (-1.0, 1.0)
_LEVELS = np.arange(256) / 255


def restyle(image: Image, rng: np.random.Generator) -> Image:
    kind = rng.random()
    if kind < _GREY_SHARE:
        image = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if image.ndim == 3 else image
        if kind < _GREY_SHARE / 2:
            return cv2.equalizeHist(image)
    elif kind < _GREY_SHARE + _SWAPPED_SHARE and image.ndim == 3:
        image = cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
    if rng.random() < 0.5:
        return image
    gamma, contrast = np.exp(rng.normal(0, _TONE, 2))
    curve = 0.5 + min(contrast, 1.15) * (_LEVELS**gamma - 0.5) + rng.normal(0, _TONE / 5)
    exposure = math.exp(-abs(rng.normal(0, _DARKNESS)))
    cast = np.exp(rng.normal(0, _CAST, 3 if image.ndim == 3 else 1))
    table = np.clip(255 * exposure * curve[:, None] * (cast / cast.mean()) + 0.5, 0, 255)
    return cv2.LUT(image, table.astype(np.uint8)[:, None])


def refocus(image: Image, rng: np.random.Generator) -> Image:
    """Sharper or softer. Positives have been resampled more often than backgrounds, which must not show."""
    amount = rng.uniform(*_SHARPENING)
    return cv2.addWeighted(image, 1 + amount, cv2.GaussianBlur(image, (3, 3), 0), -amount, 0)


def splice(windows: Image, rng: np.random.Generator) -> Image:
    """Sometimes gives each window's lower part to the next, which makes new objects of a few."""
    if rng.random() >= _SPLICED_SHARE:
        return windows
    height = windows.shape[1]
    fade = max(height // 12, 2)
    top = int(rng.uniform(0.25, 0.7) * height)
    others = np.roll(windows[:, top:], 1, axis=0)
    share = (np.arange(1, fade + 1, dtype=np.float32) / (fade + 1)).reshape(-1, *[1] * (windows.ndim - 2))
    others[:, :fade] = share * others[:, :fade] + (1 - share) * windows[:, top : top + fade] + 0.5
    return np.concatenate([windows[:, :top], others], axis=1)
