"""The upright boxes around the other shapes that labelling tools draw."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from cv_premap.datasets.annotations.records import MALFORMED, Box, Reading, Sheet

Shape = TypeVar("Shape")


def add_sheet(
    reading: Reading, sheet: Sheet, shapes: Iterable[Shape], to_box: Callable[[Shape], Box | None]
) -> None:
    """Adds a picture with a box for each of its shapes. `to_box` gives None for one with no area."""
    for number, shape in enumerate(shapes, 1):
        try:
            if box := to_box(shape):
                sheet.boxes.append(box)
            else:
                reading.notes.append("points and lines are not read, since they enclose no object")
        except MALFORMED:
            reading.leave_out(f"shape {number} of {sheet.picture} lacks some of its numbers", sheet.origin)
    reading.sheets.append(sheet)


def box_around(xs: Sequence[float], ys: Sequence[float], name: str, line: int | None = None) -> Box:
    if math.isnan(sum(xs) + sum(ys)):
        raise ValueError("a corner is not a number")
    return Box(min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys), line, name=name)


def turned_box(
    centre: tuple[float, float], size: tuple[float, float], degrees: float, name: str, is_round: bool = False
) -> Box:
    """Around a rectangle, or an ellipse, that is turned about its centre."""
    cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    reaches = (size[0] * cos, size[1] * sin), (size[0] * sin, size[1] * cos)
    width, height = (math.hypot(*pair) if is_round else sum(pair) for pair in reaches)
    return Box(centre[0] - width / 2, centre[1] - height / 2, width, height, name=name)
