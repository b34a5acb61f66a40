"""Lists and folders of images, such as bg.txt."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from cv_premap.datasets.images import is_image_name
from cv_premap.datasets.layout import HOUSEKEEPING
from cv_premap.datasets.paths import find_pictures
from cv_premap.errors import InputError, InputWarning


@dataclass(frozen=True, eq=False)
class ListedImage:
    """An image file, with the list (or folder) and line that name it."""

    path: Path
    origin: Path
    line: int | None


def read_image_list(
    source: str | os.PathLike[str],
    is_wanted: Callable[[str], bool] = is_image_name,
    notes: list[str] | None = None,
) -> list[ListedImage]:
    """The images named in a list, one a line, or found in a folder and its subfolders.

    What the user should know about how they were found is added to `notes`, or else is a warning.
    """
    origin = Path(source)
    if origin.is_dir():
        images = [ListedImage(Path(path), origin, None) for path in files_under(origin) if is_wanted(path)]
    elif is_wanted(origin.name) and origin.is_file():
        images = [ListedImage(origin, origin.parent, None)]
    else:
        lines = read_lines(origin)
        found = find_pictures((text for _, text in lines), origin)
        images = [ListedImage(Path(found.paths[text]), origin, line) for line, text in lines]
        for note in (*found.notes, *list(found.ambiguous.values())[:3]):
            if notes is None:
                warnings.warn(note, InputWarning, stacklevel=2)
            else:
                notes.append(note)
    if not images:
        raise InputError("holds no images", origin)
    return images


def files_under(folder: str | os.PathLike[str]) -> list[str]:
    """The paths of all files that are not hidden, in an order that is the same on every machine."""
    return list(_walk(os.fspath(folder), set()))


def _walk(folder: str, visited: set[str]) -> Iterator[str]:
    visited.add(os.path.realpath(folder))
    with os.scandir(folder) as scan:
        entries = sorted(scan, key=lambda entry: entry.name)
    for entry in entries:
        if entry.name.startswith(".") or entry.name in HOUSEKEEPING:
            continue
        if not entry.is_dir():
            yield entry.path
        elif os.path.realpath(entry.path) not in visited:
            yield from _walk(entry.path, visited)


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError as error:
        raise InputError(error.strerror or str(error), path) from None


def read_text(path: str | os.PathLike[str]) -> str:
    data = read_bytes(path)
    try:
        return data.decode(json.detect_encoding(data))  # UTF-8, UTF-16 or UTF-32
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError("not UTF-8 text; if this is the right file, save it as UTF-8", path, line) from None


def read_lines(path: str | os.PathLike[str]) -> list[tuple[int, str]]:
    """The stripped lines that are neither blank nor comments, with their numbers."""
    return lines_of(read_text(path))


def lines_of(text: str) -> list[tuple[int, str]]:
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    # Lists that were joined with `cat` have byte-order marks in the middle.
    stripped = (line.lstrip("\ufeff").strip() for line in lines)
    return [(number, line) for number, line in enumerate(stripped, 1) if line and line[0] != "#"]
