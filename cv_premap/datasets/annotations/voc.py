"""PASCAL VOC: one XML file an image, as LabelImg and others write."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from cv_premap.datasets.annotations.records import Box, Reading, Sheet, is_set, stated_size
from cv_premap.datasets.annotations.shapes import box_around

VOC = "PASCAL VOC"
_OBJECT_TAG = re.compile(rb"<object[\s>]")


def read_voc(source: Path, root: Element, data: bytes) -> Reading:
    size = root.find("size")
    recorded = None if size is None else stated_size(size.findtext("width"), size.findtext("height"))
    sheet = Sheet(root.findtext("filename", "").strip(), source, None, [], recorded)
    reading = Reading(VOC, [sheet])
    elements = root.findall("object")
    for element, line in zip(elements, _object_lines(data, len(elements)), strict=True):
        try:
            if not is_set(element.findtext("deleted")):
                sheet.boxes.append(_read_object(element, line))
        except ValueError as error:
            reading.leave_out(str(error), source, line)
    return reading


def _object_lines(data: bytes, count: int) -> Sequence[int | None]:
    """ElementTree keeps no line numbers, so they are taken from the text when that is unambiguous."""
    lines, line = [], 1
    for before in _OBJECT_TAG.split(data.replace(b"<object\n", b"<object \n"))[:-1]:
        line += before.count(b"\n")
        lines.append(line)
    return lines if len(lines) == count else [None] * count


def _read_object(element: Element, line: int | None) -> Box:
    name, corners = element.findtext("name", "").strip(), element.find("bndbox")
    if corners is None:
        # The web version of LabelMe writes outlines, in a file that is otherwise the same.
        if not (points := element.findall("polygon/pt")):
            raise ValueError("an object has no <bndbox>")
        xs, ys = ([_number(point, tag) for point in points] for tag in "xy")
        return box_around(xs, ys, name, line)
    left, top = _number(corners, "xmin"), _number(corners, "ymin")
    right, bottom = _number(corners, "xmax"), _number(corners, "ymax")
    # VOC counts pixels from 1 and includes both ends.
    place = left - 1, top - 1, right - left + 1, bottom - top + 1
    return Box(
        *place, line, is_set(element.findtext("difficult")), is_set(element.findtext("truncated")), name
    )


def _number(element: Element, tag: str) -> float:
    text = element.findtext(tag, "")
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"an object's <{tag}> must be a number, not {text[:80]!r}") from None
