"""Tables with a row for each box: CSV from TensorFlow, RetinaNet, makesense, Kaggle or a spreadsheet."""

from __future__ import annotations

import csv
import io
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from cv_premap.datasets.annotations.records import Box, Reading, Sheet, is_set, stated_size
from cv_premap.datasets.images import is_image_name
from cv_premap.datasets.layout import part_named
from cv_premap.errors import InputError

# The headings of each column, likeliest first, in lower case and with letters and digits alone.
_HEADINGS = {
    "picture": "filename imagename imagepath filepath imagefile imagefilename imgname imgpath image img file "
    "path picture photo imageurl fname frame imageid imgid name id",
    "class": "classname labelname categoryname class label category classes labels tag species objectclass "
    "objecttype object type celltype annotationtag name classid categoryid labelid cls target",
    "left": "xmin minx x0 x1 left xtl topleftx upperleftcornerx startx",
    "top": "ymin miny y0 y1 top ytl toplefty upperleftcornery starty",
    "right": "xmax maxx x2 x1 right xbr bottomrightx lowerrightcornerx endx",
    "bottom": "ymax maxy y2 y1 bottom ybr bottomrighty lowerrightcornery endy",
    "centre_x": "xcenter centerx xcentre centrex cx xc",
    "centre_y": "ycenter centery ycentre centrey cy yc",
    "x": "x",
    "y": "y",
    "picture_width": "imagewidth imgwidth imagew imgw",
    "picture_height": "imageheight imgheight imageh imgh",
    "w": "boxwidth w",
    "h": "boxheight h",
    "width": "width",
    "height": "height",
    "xywh": "xywh bboxxywh",
    "xyxy": "xyxy bboxxyxy",
    "bbox": "bbox box boundingbox",
    "ignored": "difficult iscrowd ignore isgroupof",
    "truncated": "truncated istruncated",
    "part": "split subset set",
    "score": "score confidence conf",
}
_CORNERS = ("left", "top", "right", "bottom")
# The columns of the tables that come with no header.
_PLAIN_LAYOUTS = {
    "RetinaNet CSV": ("picture", *_CORNERS, "class"),
    "makesense CSV": ("class", "left", "top", "w", "h", "picture", "picture_width", "picture_height"),
    "TensorFlow CSV": ("picture", "picture_width", "picture_height", "class", *_CORNERS),
    "CSV": ("picture", *_CORNERS, "class", "picture_width", "picture_height"),
}
_BOX_FORMS = (
    _CORNERS,
    ("centre_x", "centre_y", "w", "h"),
    ("left", "top", "w", "h"),
    ("x", "y", "w", "h"),
    ("xywh",),
    ("xyxy",),
    ("bbox",),
)
HEADER_ADVICE = "give it a header such as filename,class,xmin,ymin,xmax,ymax or filename,class,left,top,w,h"
_SEPARATORS = ",;\t| "
_ROWS_JUDGED = 50
_Row = tuple[int, list[str]]


class _Layout(NamedTuple):
    format: str
    separator: str
    columns: dict[str, int]
    form: tuple[str, ...]  # the columns that hold a box
    header: _Row | None


def read_table(source: Path, text: str) -> Reading | None:
    """None if the text is no table of boxes."""
    layout = _find_layout(text)
    if layout is None:
        return None
    reading = Reading(layout.format, are_detections="score" in layout.columns)
    header_line, headings = layout.header or (0, [])
    width = max(layout.columns.values()) + 1
    parsed: list[tuple[int, dict[str, str], list[float]]] = []
    try:
        for line, cells in _rows(text, layout.separator):
            if line <= header_line or cells == headings:
                continue
            cells += [""] * (width - len(cells))
            row = {key: cells[index] for key, index in layout.columns.items()}
            if row["picture"].lower() in ("", "total", "sum") and _is_remark(cells):
                continue
            try:
                if any(cells[max(len(headings), width) :]):
                    raise ValueError("more cells than columns")
                parsed.append((line, row, _box_numbers(row, layout)))
            except ValueError:
                is_title = not parsed and not layout.header and not any(map(is_image_name, cells))
                if not is_title:
                    found = layout.separator.join(cells)[:120]
                    reading.leave_out(f"expected a picture and its box; found {found!r}", source, line)
    except csv.Error as error:
        raise InputError(f"damaged table: {error}", source) from None

    places = [numbers for _, _, numbers in parsed if numbers]
    in_fractions = bool(places) and all(max(numbers) < 1.5 for numbers in places)
    _refuse_ambiguous(source, layout, places, in_fractions)
    for line, row, numbers in parsed:
        name = row.get("class", "")
        flags = is_set(row.get("ignored")), is_set(row.get("truncated"))
        boxes = [Box(*_place(numbers, layout.form), line, *flags, name)] if numbers else []
        size = (
            stated_size(row["picture_width"], row.get("picture_height")) if "picture_width" in row else None
        )
        if size and boxes and not in_fractions and math.dist(size, boxes[0][2:4]) < 2:
            size = None  # these columns repeat the box's own size
        reading.sheets.append(
            Sheet(row["picture"], source, line, boxes, size, in_fractions, part_named(row.get("part", "")))
        )
    others = [text for index, text in enumerate(headings) if text and index not in layout.columns.values()]
    if others and "class" not in layout.columns:
        reading.notes.append(
            f"no column is headed class, so there is one class; not read: {', '.join(others[:9])}"
        )
    return reading


def _rows(text: str, separator: str) -> Iterator[_Row]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip().lstrip("\ufeff") for cell in row]
        is_comment = bool(cells) and cells[0].startswith("#") and not any(cells[4:])
        if any(cells) and not is_comment:
            yield reader.line_num, cells


def _is_remark(cells: Sequence[str]) -> bool:
    """Whether a row holds a spreadsheet's totals or units."""
    first = next(filter(None, cells))
    return first.lower() in ("total", "sum") or not any(map(_is_number, cells))


def _find_layout(text: str) -> _Layout | None:
    samples = {}
    for separator in _SEPARATORS:
        try:
            samples[separator] = list(itertools.islice(_rows(text[:100_000], separator), _ROWS_JUDGED))
        except csv.Error:
            continue
        for row in samples[separator]:
            columns = _columns_of(row[1])
            form = next((form for form in _BOX_FORMS if set(form) <= columns.keys()), None)
            if form and "picture" in columns:
                return _Layout("CSV", separator, columns, form, row)
    samples.pop(" ", None)
    fits = {}
    for (separator, rows), (name, keys) in itertools.product(samples.items(), _PLAIN_LAYOUTS.items()):
        form = _CORNERS if "right" in keys else ("left", "top", "w", "h")
        layout = _Layout(name, separator, {key: index for index, key in enumerate(keys)}, form, None)
        named = [cells for _, cells in rows if any(map(is_image_name, cells))]
        has_other_header = any(
            len(cells) > 4 and all(cells) and not any(map(_is_number, cells)) for _, cells in rows[:1]
        )
        count = sum(_fits(cells, keys) for cells in named)
        if count and 2 * count >= len(named) and not has_other_header:
            fits[count] = layout if count not in fits else None
    return fits[max(fits)] if fits else None


def _columns_of(cells: Sequence[str]) -> dict[str, int]:
    headings = {}
    for index, cell in enumerate(cells[:200]):
        heading = re.sub(r"\(.*?\)|\[.*?\]|[^a-z0-9]", "", cell[:80].lower())
        # As in bbox_x, Roi.X1 and bbox_width. A box's own width must not pass for the picture's.
        short = re.sub(r"^(?:bbox|box|roi|rect|bb)(?=[xywhlt])(?!xy)", "", heading)
        headings[short[0] if short != heading and short in ("width", "height") else short] = index
    columns = {}
    for key, choices in _HEADINGS.items():
        if heading := next((choice for choice in choices.split() if choice in headings), ""):
            columns[key] = headings.pop(heading)
    has_box = any(set(form) <= columns.keys() for form in _BOX_FORMS)
    for side in ("width", "height"):
        if side in columns:
            columns.setdefault(f"picture_{side}" if has_box else side[0], columns[side])
    if {"x3", "y3"} <= headings.keys():  # four corners, of which two do not span the box
        return {}
    return columns


def _fits(cells: Sequence[str], keys: Sequence[str]) -> bool:
    if len(cells) < len(keys) or any(cells[len(keys) :]):
        return False
    return all(
        is_image_name(cell) if key == "picture" else key == "class" or not cell or _is_number(cell)
        for key, cell in zip(keys, cells, strict=False)
    )


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+]?[\d.,]+(?:[eE][-+]?\d+)?", cell))


def _box_numbers(row: dict[str, str], layout: _Layout) -> list[float]:
    """Four numbers, or none for a picture with no object."""
    cells = [row[key] for key in layout.form]
    if len(cells) == 1:
        cells = re.findall(r"[^\s,;()\[\]]+", cells[0])
    if not row["picture"]:
        raise ValueError("no picture")
    if all(cell.lower() in ("", "nan", "na", "n/a", "null", "none") for cell in cells):
        if not layout.header and not is_image_name(row["picture"]):
            raise ValueError("no picture")
        return []
    try:
        left, top, third, fourth = map(float, cells)
    except ValueError:
        # A comma is a decimal mark, unless it could as well mark thousands.
        if layout.separator != ";" and any(re.fullmatch(r"[1-9]\d?,\d{3}", cell) for cell in cells):
            raise
        left, top, third, fourth = map(_local_number, cells)
    return [left, top, third, fourth]


def _local_number(cell: str) -> float:
    """As in 1.200,5 or 1,200.5 or 1 200,5: the last mark is the decimal one."""
    text = "".join(cell.split())
    thousands = "," if text.rfind(".") > text.rfind(",") else "."
    return float(text.replace(thousands, "").replace(",", "."))


def _place(numbers: Sequence[float], form: tuple[str, ...]) -> tuple[float, float, float, float]:
    x, y, third, fourth = numbers
    if form in (_CORNERS, ("xyxy",)):
        return x, y, third - x, fourth - y
    return (x - third / 2, y - fourth / 2, third, fourth) if "centre_x" in form else (x, y, third, fourth)


def _refuse_ambiguous(
    source: Path, layout: _Layout, places: Sequence[list[float]], in_fractions: bool
) -> None:
    could_be_corners = sum(third > x and fourth > y for x, y, third, fourth in places)
    if layout.form == ("bbox",) and places and could_be_corners == len(places):
        problem = "its boxes could be x, y, w, h or two corners; head their column xywh or xyxy"
    elif layout.form[0] == "x" and in_fractions:
        problem = "x and y could be a corner or the centre; head them left and top, or x_center and y_center"
    elif layout.form == _CORNERS and len(places) - could_be_corners > 2 + len(places) // 5:
        problem = f"many of its boxes end before they start, so they are not two corners; {HEADER_ADVICE}"
    elif not layout.header and layout.form == _CORNERS and places and all(place[0] == 1 for place in places):
        problem = f"its first number could be a count or an edge; use spaces for a count, or {HEADER_ADVICE}"
    else:
        return
    raise InputError(problem, source)
