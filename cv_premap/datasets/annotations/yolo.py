"""YOLO: one text file an image, with boxes as fractions of its size."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from cv_premap.arrays import Array
from cv_premap.datasets.annotations.records import MOST_POINTS, Box, Reading, Sheet, key_points
from cv_premap.datasets.annotations.shapes import box_around
from cv_premap.datasets.annotations.yolo_settings import Settings
from cv_premap.datasets.lists import read_lines
from cv_premap.datasets.problems import listed
from cv_premap.errors import InputError
from cv_premap.wording import counted

_FORM = "a class number, then centre x, centre y, width and height as fractions of the image"
_LARGEST_FRACTION = 2  # boxes may overhang their picture, but not this far
_ROWS_JUDGED = 500


class _Row(NamedTuple):
    sheet: Sheet
    line: int
    name: str
    values: list[float]


def read_yolo(files: Mapping[str, str], settings: Settings) -> Reading:
    """`files` holds the label file of each picture."""
    reading = Reading("YOLO", declared=settings.names)
    rows = [row for picture, file in files.items() for row in _read_rows(picture, file, settings, reading)]
    long_rows = [row.values for row in rows if len(row.values) > 5]
    count, stride = settings.point_shape or _evident_point_shape(long_rows)
    are_outlines = not count and not _could_be_boxes(long_rows[:_ROWS_JUDGED])
    refused = []
    for sheet, line, name, values in rows:
        extra = len(values) - 4
        has_points = count > 0 and extra - count * stride in (0, 1)
        if max(values[:4]) > _LARGEST_FRACTION:
            refused.append(f"{sheet.origin}:{line}: the values are in pixels; expected {_FORM}")
        elif not extra or has_points or (extra == 1 and _is_confidence_or_track(values[4])):
            x, y, width, height = values[:4]
            points = key_points(values[4 : 4 + count * stride], stride) if has_points else ()
            if any(max(point) > _LARGEST_FRACTION for point in points):
                refused.append(f"{sheet.origin}:{line}: the key points are in pixels, not fractions")
            sheet.boxes.append(
                Box(x - width / 2, y - height / 2, width, height, line, False, False, name, points)
            )
        elif are_outlines and extra % 2 == 0 and max(values) < 1.5:
            sheet.boxes.append(box_around(values[::2], values[1::2], name, line))
        elif count:
            shape = f"kpt_shape [{count}, {stride}] needs {count * stride}"
            refused.append(f"{sheet.origin}:{line}: {extra} values follow the box, but {shape}")
        else:
            refused.append(
                f"{sheet.origin}:{line}: {len(values)} values are ambiguous: an outline, or a box with extra "
                "columns; give kpt_shape in data.yaml for key points, or remove the extra columns"
            )
    if refused:
        problems = refused + reading.problems
        raise InputError(f"{counted(len(problems), 'line')} of YOLO labels cannot be read:{listed(problems)}")
    return reading


def _is_confidence_or_track(value: float) -> bool:
    return value >= 0 and (value <= 1 or value.is_integer())


def _read_rows(picture: str, file: str, settings: Settings, reading: Reading) -> list[_Row]:
    sheet, rows = Sheet(picture, Path(file), None, [], in_fractions=True), []
    try:
        lines = read_lines(file)
    except InputError as error:
        reading.problems.append(str(error))
        return []
    for line, text in lines:
        try:
            # Some tools follow the locale, and write decimal commas.
            number, *values = map(float, text.replace(", ", " ").replace(",", ".").split())
            if not number.is_integer() or number < 0 or len(values) < 4 or math.isnan(sum(values)):
                raise ValueError(text)
        except ValueError:
            reading.leave_out(f"expected {_FORM}; found {text[:80]!r}", file, line)
            continue
        name = str(int(number))
        rows.append(_Row(sheet, line, settings.names.get(name, name), values))
    if rows or not lines:  # a picture whose labels are all unreadable is no background
        reading.sheets.append(sheet)
    return rows


def _evident_point_shape(rows: Sequence[list[float]]) -> tuple[int, int]:
    """Without kpt_shape, key points are known by their visibility flags, since no outline reaches 2."""
    lengths = {len(values) - 4 for values in rows}
    if len(lengths) == 1:
        count, rest = divmod(lengths.pop(), 3)
        flags = {flag for values in rows for flag in values[6::3]}
        if not rest and count <= MOST_POINTS and 2 in flags and flags <= {0, 1, 2}:
            return count, 3
    return 0, 0


def _could_be_boxes(rows: Sequence[list[float]]) -> bool:
    """Whether rows of over five values could be boxes with more columns, as well as outlines.

    Outlines differ in length, or are convex as turned boxes are, or stray from the box that their
    first four values would make.
    """
    if len({len(values) for values in rows}) != 1 or len(rows[0]) % 2:
        return False
    pairs = np.clip(rows, -9, 9).astype(np.float32).reshape(len(rows), -1, 2)
    centres, sizes, points = pairs[:, :1], pairs[:, 1:2], pairs[:, 2:]
    if points.shape[1] == 1:
        if (points % 1 == 0).all(axis=0).any():  # a track's number, beside a confidence
            return True
    elif all(map(cv2.isContourConvex, pairs)):
        return False
    inside = (np.abs(points - centres) <= 0.6 * sizes).all(axis=2) | (points == 0).all(axis=2)
    return bool(inside.mean() >= 0.9 and not _second_points_join_in(pairs))


def _second_points_join_in(pairs: Array) -> bool:
    """Whether each row's second pair lies among the others, as a corner does and a size does not."""
    others = np.delete(pairs, 1, axis=1)
    low, high = others.min(axis=1), others.max(axis=1)
    reach = high - low
    return bool(((pairs[:, 1] >= low - reach) & (pairs[:, 1] <= high + reach)).all(axis=1).mean() >= 0.9)
