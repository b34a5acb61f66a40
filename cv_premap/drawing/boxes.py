"""Pictures for people to look at: boxes on an image, and sheets of samples."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import cast

import cv2
import numpy as np

from cv_premap.arrays import Array, Image

GREEN = (60, 220, 60)
_SHEET_BACKGROUND = 255
_GAP = 2


def draw_boxes(
    image: Image, boxes: Array, scores: Array | None = None, colour: tuple[int, int, int] = GREEN
) -> Image:
    """A BGR copy of the image with boxes (n, 4) on it, each labelled with its score if given."""
    canvas = _as_bgr(image)
    thickness = max(1, round(max(canvas.shape[:2]) / 500))
    font, font_scale = cv2.FONT_HERSHEY_SIMPLEX, 0.2 + 0.15 * thickness
    for index, (x, y, width, height) in enumerate(np.rint(np.reshape(boxes, (-1, 4))).astype(int).tolist()):
        cv2.rectangle(canvas, (x, y), (x + width - 1, y + height - 1), colour, thickness)
        if scores is not None:
            text = f"{scores[index]:.1f}"
            (text_width, text_height), _ = cv2.getTextSize(text, font, font_scale, 1)
            left, base = max(x, 0), max(y, text_height + 3)
            cv2.rectangle(canvas, (left, base - text_height - 3), (left + text_width + 2, base), colour, -1)
            cv2.putText(canvas, text, (left + 1, base - 2), font, font_scale, (0, 0, 0), 1, cv2.LINE_AA)
    return canvas


def contact_sheet(samples: Sequence[Image] | Image, scale: float = 1.0, columns: int | None = None) -> Image:
    """One BGR picture of grey or BGR samples in rows, each at `scale` times the first one's size.

    By default the sheet is about one and a half times as wide as it is tall.
    """
    if not len(samples):
        return np.full((_GAP, _GAP, 3), _SHEET_BACKGROUND, np.uint8)
    height, width = (max(1, round(side * scale)) for side in samples[0].shape[:2])
    columns = min(len(samples), columns or math.ceil(math.sqrt(1.5 * len(samples) * height / width)))
    rows = math.ceil(len(samples) / columns)
    shape = rows * (height + _GAP) + _GAP, columns * (width + _GAP) + _GAP, 3
    sheet = np.full(shape, _SHEET_BACKGROUND, np.uint8)
    for index, sample in enumerate(samples):
        row, column = divmod(index, columns)
        top, left = _GAP + row * (height + _GAP), _GAP + column * (width + _GAP)
        # Enlarged samples keep their pixels distinct, since those are what a model sees.
        method = cv2.INTER_NEAREST if height >= sample.shape[0] else cv2.INTER_AREA
        tile = cv2.resize(_as_bgr(sample), (width, height), interpolation=method)
        sheet[top : top + height, left : left + width] = tile
    return sheet


def _as_bgr(image: Image) -> Image:
    if image.ndim == 2 or image.shape[2] == 1:
        return cast("Image", cv2.cvtColor(image, cv2.COLOR_GRAY2BGR))
    return image[:, :, :3].copy()
