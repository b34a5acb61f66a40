"""Finding the pictures that a file names, even if it was written on another machine."""

from __future__ import annotations

import os
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from cv_premap.datasets import layout
from cv_premap.datasets.images import is_image_name
from cv_premap.datasets.layout import Listings, name_key

_ROOTED = re.compile(r"/|[A-Za-z][\w+]*:/")  # also a drive or a URL
_MOST_SEARCHED = 500_000  # files and folders
_Index = dict[str, list[str]]


@dataclass
class Found:
    paths: dict[str, str] = field(default_factory=dict)  # by name; a missing picture has a path too
    ambiguous: dict[str, str] = field(default_factory=dict)  # a message, by name
    notes: list[str] = field(default_factory=list)


def find_pictures(names: Iterable[str], source: Path, folders: Sequence[str] = ()) -> Found:
    """Relative names start in one of `folders`, beside `source`, or in the working folder.

    The names of one folder are judged together. If some are where they say, the rest are missing, and
    are not looked for elsewhere: pos/1.jpg must never become neg/1.jpg.
    """
    found, bases = Found(), [*folders, os.fspath(source.parent), ""]
    lost: dict[str, dict[str, str]] = defaultdict(dict)
    homes: dict[str, str] = {}
    for name in dict.fromkeys(names):
        text = _tidy(name)
        folder, _, file = text.rpartition("/")
        for base in bases:
            if os.path.isfile(path := os.path.join(base, text)):
                if folder not in homes:
                    homes[folder] = os.path.dirname(path)
                break
        else:
            path = text if _ROOTED.match(text) else os.path.join(bases[0], text)
            lost[folder][name] = file
        found.paths[name] = path

    search, moved = _Search(source), []
    for folder, files in lost.items():
        if folders and os.path.isdir(usual := os.path.join(folders[0], folder)):
            homes.setdefault(folder, usual)
        for name, paths in search.candidates(folder, files, homes.get(folder)).items():
            if len(paths) > 1:
                found.ambiguous[name] = f"{name} could be {paths[0]} or {paths[1]}; write more of its path"
            elif paths:
                found.paths[name] = paths[0]
                if folder or is_image_name(name):
                    moved.append(name)
    if moved:
        what = "1 picture is" if len(moved) == 1 else f"{len(moved)} pictures are"
        found.notes.append(
            f"{what} not where {source.name} says, but found by the tail of the path: "
            f"{moved[0]} is {found.paths[moved[0]]}"
        )
    return found


def _tidy(name: str) -> str:
    if len(name) > 2 and name[0] == name[-1] and name[0] in "\"'":
        name = name[1:-1]
    name = name.replace("\\", "/").replace("\0", "")
    if "/?d=" in name:  # Label Studio's local storage
        return "/" + unquote(name.partition("/?d=")[2])
    if "://" in name:
        return unquote(name.partition("?")[0])
    return os.path.expanduser(name) if name[:1] == "~" else name


class _Search:
    """The pictures in and below the folder of a list, or around a folder of labels."""

    def __init__(self, source: Path) -> None:
        self._listings, self._part = Listings(), layout.part_named(source.stem)
        self._indexes: dict[str, _Index] = {}
        self._everything: _Index | None = None
        self._home = self._root = os.fspath(source.parent)
        for folder in (layout.parent_of(self._home), self._home):
            if re.match(r"(?i)(labels?|annot[a-z]*|anns?|lists?)$", layout.folder_name(folder)):
                self._root = layout.parent_of(folder)
                break

    def candidates(self, folder: str, files: dict[str, str], home: str | None) -> dict[str, list[str]]:
        """The files that each name may mean. `home` is where others of this `folder` were found."""
        if home is not None:
            return _look_up(files, self._index(home))
        parts = [part for part in folder.split("/") if part not in ("", ".", "..")][-32:]
        for start in range(len(parts)):
            for base in (self._home, layout.parent_of(self._home), "."):
                place = os.path.normpath(os.path.join(base, *parts[start:]))
                if os.path.isdir(place) and self._may_be(folder, place, base):
                    options = _look_up(files, self._index(place))
                    if any(options.values()):
                        return options
        options = _look_up(files, self._all_pictures())
        places = {os.path.dirname(path) for paths in options.values() for path in paths}
        shared = {
            place: _shared_tail(parts, place) for place in places if self._may_be(folder, place, self._root)
        }
        longest = max(shared.values(), default=0)
        return {
            name: [path for path in paths if shared.get(os.path.dirname(path)) == longest]
            for name, paths in options.items()
        }

    def _may_be(self, folder: str, place: str, base: str) -> bool:
        """Training pictures are not among the test pictures, nor objects among backgrounds."""
        named = layout.part_named("/".join(folder.split("/")[-2:])) or self._part
        actual = layout.part_named(os.path.relpath(place or ".", base))
        if named and actual and named != actual:
            return False
        is_background = layout.BACKGROUND_FOLDER.fullmatch
        last = folder.rpartition("/")[2]
        if is_background(layout.folder_name(place)):
            return bool(is_background(last)) or os.path.normpath(place) == os.path.normpath(base)
        return not (is_background(last) and layout.folder_name(place).lower().startswith("pos"))

    def _index(self, folder: str) -> _Index:
        if folder not in self._indexes:
            self._indexes[folder] = _by_name(self._listings.files(folder))
        return self._indexes[folder]

    def _all_pictures(self) -> _Index:
        if self._everything is None:
            files: list[str] = []
            waiting, seen = deque([self._root]), set[str]()
            while waiting and len(files) + 20 * len(seen) < _MOST_SEARCHED:
                folder = waiting.popleft()
                if (real := os.path.realpath(folder)) not in seen:
                    seen.add(real)
                    files += self._listings.files(folder)
                    waiting += self._listings.folders(folder)
            self._everything = _by_name(files)
        return self._everything


def _by_name(files: Iterable[str]) -> _Index:
    """By stem as well, since many tables leave out the extension."""
    index: _Index = defaultdict(list)
    for path in filter(is_image_name, files):
        name = name_key(os.path.basename(path))
        index[name].append(path)
        index[name.rpartition(".")[0]].append(path)
    return index


def _look_up(files: dict[str, str], index: _Index) -> dict[str, list[str]]:
    def paths(file: str) -> list[str]:
        if exact := index.get(key := name_key(file)):
            return exact
        plain = name_key(unquote(key))
        return index.get(plain) or index.get(layout.without_upload_prefix(plain)) or []

    return {name: paths(file) for name, file in files.items()}


def _shared_tail(parts: Sequence[str], folder: str) -> int:
    pairs = zip(reversed(parts), reversed(Path(folder).absolute().parts), strict=False)
    same = [name_key(written) == name_key(actual) for written, actual in pairs]
    return [*same, False].index(False)
