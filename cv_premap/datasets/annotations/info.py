"""Text with a line for each picture: OpenCV's info.dat, and the Keras YOLO text that Roboflow writes."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from cv_premap.datasets.annotations.records import Box, Reading, Sheet
from cv_premap.datasets.images import is_image_name

INFO = "OpenCV's info format"
Lines = Sequence[tuple[int, str]]
_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_IS_NUMBER = re.compile(_NUMBER).fullmatch
_IS_CORNERS = re.compile(rf"(?:{_NUMBER},){{4}}[^,]+").fullmatch
_FORM = "expected an image's path, the number of objects, and x y w h for each, with spaces between"
_LINES_JUDGED = 200


def is_info(source: Path, lines: Lines) -> bool:
    """Whether a fair share of the first lines are sound."""
    reading = read_info(source, lines[:_LINES_JUDGED])
    sound = sum(is_image_name(sheet.picture.rstrip("\"'")) for sheet in reading.sheets)
    return sound > len(reading.problems) // 4


def read_info(source: Path, lines: Lines) -> Reading:
    reading = Reading(INFO)
    for line, name, numbers in _records(lines):
        if not name:
            reading.leave_out(f"numbers with no image; {_FORM}", source, line)
        elif not numbers or not numbers[0].is_integer() or numbers[0] < 0:
            reading.leave_out(f"{_FORM}; found no count after {name[:200]!r}", source, line)
        elif len(numbers) != 1 + 4 * numbers[0]:
            needs = f"needs {4 * numbers[0]:.0f} numbers, x y w h for each object, not {len(numbers) - 1}"
            reading.leave_out(f"the count {numbers[0]:.0f} after {name[:200]!r} {needs}", source, line)
        else:
            places = zip(numbers[1::4], numbers[2::4], numbers[3::4], numbers[4::4], strict=True)
            reading.sheets.append(Sheet(name, source, line, [Box(*place, line) for place in places]))
    return reading


def _records(lines: Lines) -> Iterator[tuple[int, str, list[float]]]:
    """Each image's line, name and numbers. As in OpenCV, the numbers may run on over further lines."""
    record: tuple[int, str, list[float]] | None = None
    for line, text in lines:
        name, words = _split(text, _IS_NUMBER)
        numbers = list(map(float, words))
        if not name and record and (not record[2] or len(record[2]) < 1 + 4 * record[2][0]):
            record[2].extend(numbers)
            continue
        if record:
            yield record
        record = line, name, numbers
    if record:
        yield record


def is_corner_text(lines: Lines) -> bool:
    """Pictures with no object, whose lines have no comma, may come first."""
    texts = itertools.islice((text for _, text in lines if "," in text), _LINES_JUDGED)
    splits = (_split(text, _IS_CORNERS) for text in texts)
    return any(words and is_image_name(name.rstrip("\"'")) for name, words in splits)


def read_corner_text(source: Path, lines: Lines, names: dict[str, str]) -> Reading:
    """Lines such as `a.jpg 10,20,50,80,0 60,20,90,70,1`: two corners and a class for each object."""
    reading = Reading("Roboflow's text format", declared=names)
    for line, text in lines:
        name, words = _split(text, _IS_CORNERS)
        if not is_image_name(name.rstrip("\"'")):
            form = "an image's path, and xmin,ymin,xmax,ymax,class for each object"
            reading.leave_out(f"expected {form}; found {text[:80]!r}", source, line)
            continue
        boxes = []
        for *corners, number in (word.split(",") for word in words):
            left, top, right, bottom = map(float, corners)
            boxes.append(Box(left, top, right - left, bottom - top, line, name=names.get(number, number)))
        reading.sheets.append(Sheet(name, source, line, boxes))
    return reading


def _split(text: str, is_value: Callable[[str], object]) -> tuple[str, list[str]]:
    """A line's name and the values that end it. Reading from the right lets names hold spaces."""
    words = text.split()
    start = len(words)
    while start and is_value(words[start - 1]):
        start -= 1
    return text.rsplit(None, len(words) - start)[0] if start else "", words[start:]
