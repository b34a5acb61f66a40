"""Pictures for people to look at: detections on a frame, and sheets of samples."""

from __future__ import annotations

import colorsys
import math
from collections.abc import Sequence
from typing import cast

import cv2
import numpy as np

from cv_premap.arrays import Image
from cv_premap.detections import Detections

_SHEET_BACKGROUND = 255
_GAP = 2
_OUTLINE = 20, 20, 20
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_GREEN_HUE = 1 / 3
_HUE_STEP = (math.sqrt(5) - 1) / 2  # the golden ratio keeps any run of classes far apart in hue

Colour = tuple[int, int, int]


def draw(frame: Image, found: Detections) -> Image:
    """A BGR copy of a grey, BGR or BGRA frame, with everything that `found` holds drawn on it.

    Each class has a colour, or each id if there are ids. An angle is a line from the box's centre
    to the object's top. Letters that OpenCV's font lacks are drawn as question marks.
    """
    canvas = as_bgr(np.asarray(frame))
    thickness = max(1, round(max(canvas.shape[:2]) / 500))
    boxes = np.rint(found.boxes).astype(int).tolist()
    for index in reversed(range(len(found))):  # so that the best lies on top
        x, y, width, height = boxes[index]
        colour = _colour(int((found.labels if found.ids is None else found.ids)[index]))
        draw_box(canvas, boxes[index], colour, thickness + 1)
        if found.angles is not None:
            turn, length = math.radians(found.angles[index]), min(width, height) / 2
            centre = x + width // 2, y + height // 2
            tip = round(centre[0] + length * math.sin(turn)), round(centre[1] - length * math.cos(turn))
            cv2.line(canvas, centre, tip, _OUTLINE, thickness + 2, cv2.LINE_AA)
            cv2.line(canvas, centre, tip, colour, thickness, cv2.LINE_AA)
        if found.points is not None:
            points = found.points[index]
            for point in np.rint(points[np.isfinite(points).all(axis=1)]).astype(int).tolist():
                cv2.circle(canvas, point, thickness + 2, _OUTLINE, -1, cv2.LINE_AA)
                cv2.circle(canvas, point, thickness + 1, colour, -1, cv2.LINE_AA)
        caption = f"{found.names[found.labels[index]]} {found.scores[index]:.1f}"
        if found.ids is not None:
            caption = f"#{found.ids[index]} {caption}"
        _draw_caption(canvas, caption, x, y, colour, thickness)
    return canvas


def draw_box(canvas: Image, box: Sequence[int], colour: Colour, thickness: int) -> None:
    """A line just within the box, so that a picture's edge hides none, lined in black for pale grounds."""
    x, y, width, height = box
    for step in range(min(thickness + 1, (min(width, height) + 1) // 2)):
        corners = (x + step, y + step), (x + width - 1 - step, y + height - 1 - step)
        cv2.rectangle(canvas, *corners, colour if step < thickness else _OUTLINE)


def _colour(number: int) -> Colour:
    red, green, blue = colorsys.hsv_to_rgb((_GREEN_HUE + number * _HUE_STEP) % 1, 0.65, 240)
    return round(blue), round(green), round(red)


def _draw_caption(canvas: Image, text: str, x: int, y: int, colour: Colour, thickness: int) -> None:
    """Above the corner (x, y), or as near to that as the canvas allows."""
    text = "".join(letter if letter.isprintable() else "?" for letter in text)
    scale = 0.27 + 0.15 * thickness
    (width, height), descent = cv2.getTextSize(text, _FONT, scale, 1)
    left, bottom = max(min(x, canvas.shape[1] - width - 2), 0), max(y, height + descent + 2)
    cv2.rectangle(canvas, (left, bottom - height - descent - 2), (left + width + 2, bottom), colour, -1)
    cv2.putText(canvas, text, (left + 1, bottom - descent), _FONT, scale, (0, 0, 0), 1, cv2.LINE_AA)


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
        tile = cv2.resize(as_bgr(sample), (width, height), interpolation=method)
        sheet[top : top + height, left : left + width] = tile
    return sheet


def as_bgr(image: Image) -> Image:
    if image.ndim == 2 or image.shape[2] == 1:
        return cast("Image", cv2.cvtColor(image, cv2.COLOR_GRAY2BGR))
    return image[:, :, :3].copy()
