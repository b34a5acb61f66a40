"""Lists and folders of images, such as bg.txt."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from cv_premap.datasets.images import is_image_name
from cv_premap.errors import InputError

_HOUSEKEEPING = ("__MACOSX", "@eaDir")


@dataclass(frozen=True, eq=False)
class ListedImage:
    """An image file, with the list (or folder) and line that name it."""

    path: Path
    origin: Path
    line: int | None


def read_image_list(
    source: str | os.PathLike[str], is_wanted: Callable[[str], bool] = is_image_name
) -> list[ListedImage]:
    """The images named in a list, one a line, or found in a folder and its subfolders."""
    origin = Path(source)
    if origin.is_dir():
        images = [ListedImage(Path(path), origin, None) for path in files_under(origin) if is_wanted(path)]
    elif is_wanted(origin.name) and origin.is_file():
        images = [ListedImage(origin, origin.parent, None)]
    else:
        folders = list_folders(origin)
        images = [ListedImage(locate(text, folders), origin, line) for line, text in read_lines(origin)]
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
        if entry.name.startswith(".") or entry.name in _HOUSEKEEPING:
            continue
        if not entry.is_dir():
            yield entry.path
        elif os.path.realpath(entry.path) not in visited:
            yield from _walk(entry.path, visited)


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise InputError(error.strerror or str(error), path) from None


def read_text(path: str | os.PathLike[str]) -> str:
    data = read_bytes(path)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError("not UTF-8 text; if this is the right file, save it as UTF-8", path, line) from None


def read_lines(path: str | os.PathLike[str]) -> list[tuple[int, str]]:
    """The stripped lines that are neither blank nor comments, with their numbers."""
    lines = read_text(path).replace("\r\n", "\n").replace("\r", "\n").split("\n")
    # Lists that were joined with `cat` have byte-order marks in the middle.
    stripped = (line.lstrip("\ufeff").strip() for line in lines)
    return [(number, line) for number, line in enumerate(stripped, 1) if line and line[0] != "#"]


def list_folders(list_file: Path) -> tuple[str, str]:
    """Where a list's relative paths may start: beside the list, or else in the working folder."""
    return os.fspath(list_file.parent), ""


def locate(name: str, folders: Sequence[str]) -> Path:
    """The file that `name` means in the first folder that has it; if none has, in the first folder."""
    if len(name) > 2 and name[0] == name[-1] and name[0] in "\"'":
        name = name[1:-1]
    name = os.path.expanduser(name.replace("\\", "/"))
    for folder in folders:
        candidate = os.path.join(folder, name)
        if os.path.isfile(candidate):
            return Path(candidate)
    return Path(folders[0], name)
