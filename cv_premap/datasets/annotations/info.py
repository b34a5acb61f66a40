"""OpenCV's info.dat: a path, a count, and x y w h for each object."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from cv_premap.datasets.annotations.records import Annotations, Box
from cv_premap.datasets.lists import list_folders, locate
from cv_premap.errors import InputError

_NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?")
_FORM = "expected an image's path, the number of objects, and x y w h for each, with spaces between"


def read_info(source: Path, lines: Sequence[tuple[int, str]]) -> Annotations:
    annotations = Annotations()
    folders = list_folders(source)
    for line, name, numbers in _records(source, lines):
        if not numbers or not numbers[0].is_integer() or numbers[0] < 0:
            raise InputError(f"{_FORM}; found no count after {name[:200]!r}", source, line)
        count = int(numbers[0])
        if len(numbers) != 1 + 4 * count:
            found = len(numbers) - 1
            raise InputError(
                f"the count {count} after {name[:200]!r} needs {4 * count} numbers, not {found}; {_FORM}",
                source,
                line,
            )
        boxes = [Box(*numbers[start : start + 4]) for start in range(1, len(numbers), 4)]  # type: ignore[arg-type]
        annotations.add(locate(name, folders), source, line, boxes)
    return annotations


def _records(source: Path, lines: Sequence[tuple[int, str]]) -> Iterator[tuple[int, str, list[float]]]:
    """Each image's line, name and numbers. As in OpenCV, the numbers may run on over further lines."""
    record: tuple[int, str, list[float]] | None = None
    for line, text in lines:
        name, numbers = _split(text)
        if name:
            if record:
                yield record
            record = line, name, numbers
        elif record and (not record[2] or len(record[2]) < 1 + 4 * record[2][0]):
            record[2].extend(numbers)
        else:
            raise InputError(f"numbers with no image; {_FORM}", source, line)
    if record:
        yield record


def _split(text: str) -> tuple[str, list[float]]:
    """A line's name and the numbers that end it. Reading from the right lets names hold spaces."""
    words = text.split()
    start = len(words)
    while start and _NUMBER.fullmatch(words[start - 1]):
        start -= 1
    name = text.rsplit(None, len(words) - start)[0] if start else ""
    return name, [float(word) for word in words[start:]]
