"""What the names of a data set's folders and files say about their contents."""

from __future__ import annotations

import functools
import os
import re
import unicodedata
from collections.abc import Collection

# A folder's name may hold a word or two besides the one that gives its kind, as in train_images_2020.
_FOLDER = r"(?i)^(?:[^-_ .]+[-_ .]){{0,2}}(?:{})\d*(?:[-_ .][^-_ .]+)?$".format
PICTURE_FOLDER = re.compile(_FOLDER(r"[a-z]*images?|imgs?|photos?|pics|pictures?|frames?"))
LABEL_FOLDER = re.compile(
    _FOLDER(
        r"[a-z]*(?:labels?|annotations?)|labeltxt|(?:ann|anno|annot|gt|xml|txt|json)s?|b?boxes|bbox|groundtruth"
    )
)
LABEL_FILE = re.compile(r"(?i)label|annot|bbox|boxes|ground.?truth|(?<![a-z])gt(?![a-z])")
BACKGROUND_FOLDER = re.compile(r"n|neg|negatives?|negative_images|bg|backgrounds?", re.IGNORECASE)
HOUSEKEEPING = ("__MACOSX", "@eaDir")
_PARTS = {
    **dict.fromkeys(("train", "training", "trainval", "trainset"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "valset"), "val"),
    **dict.fromkeys(("test", "testing", "testset"), "test"),
}
_STAND_INS = {"train": ("train", "val"), "val": ("val", "test"), "test": ("test", "val")}
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(?:-|__)")


def name_key(name: str) -> str:
    """File names with the same key are one name on Windows or macOS."""
    return name.lower() if name.isascii() else unicodedata.normalize("NFKC", name).casefold()


def stem_key(path: str) -> str:
    name = path.rpartition(os.sep)[2].rpartition("/")[2]
    return name_key(name.rpartition(".")[0] or name)


def without_upload_prefix(name: str) -> str:
    """Label Studio puts eight hexadecimal digits before the name of each file that it is given."""
    return _UPLOAD_PREFIX.sub("", name)


@functools.lru_cache(maxsize=1024)
def part_named(text: str) -> str | None:
    """The part, "train", "val" or "test", that a name such as images/train2017 or testLabels.csv ends on."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", text)
    return next((_PARTS[word.lower()] for word in reversed(words) if word.lower() in _PARTS), None)


def choose_part(parts: Collection[str | None], wanted: str) -> str | None:
    """The part to read when `wanted` is asked for, or None if there are not several to choose among."""
    if len(set(parts) - {None}) < 2:
        return None
    if wanted == "train" and None in parts:  # what is set apart as neither of the others
        return wanted
    return next(part for part in _STAND_INS.get(wanted, _STAND_INS["val"]) if part in parts)


class Listings:
    """The contents of folders, each read once. A folder that cannot be read is empty."""

    def __init__(self) -> None:
        self._contents: dict[str, tuple[list[str], list[str]]] = {}

    def files(self, folder: str) -> list[str]:
        return self._read(folder)[0]

    def folders(self, folder: str, kind: re.Pattern[str] | None = None) -> list[str]:
        paths = self._read(folder)[1]
        return [path for path in paths if kind is None or kind.search(os.path.basename(path))]

    def counterparts(self, folder: str, kind: re.Pattern[str]) -> list[str]:
        """The folders of a `kind` that may go with this one, likeliest first.

        For the labels of set/images/train, these are set/labels/train, set/images/train/labels,
        set/images/train_labels and set/labels.
        """
        mirrors, flat = [], self.folders(folder, kind)
        other_kind = LABEL_FOLDER if kind is PICTURE_FOLDER else PICTURE_FOLDER
        here = folder
        below: list[str] = []
        for _ in range(4):
            name, parent = folder_name(here), parent_of(here)
            is_counterpart = bool(other_kind.search(name))
            for home in self.folders(parent, kind):
                if os.path.basename(home) == name:
                    continue
                if is_counterpart:
                    mirrors += self._descend(home, below)
                if is_counterpart or not below:
                    flat += [*self._descend(home, [name, *below]), home]
            here, below = parent, [name, *below]
        # Between images_2 and both labels_1 and labels_2, the names decide.
        own = _distinction(folder, other_kind)
        mirrors.sort(key=lambda place: _distinction(place, kind) != own)
        part = part_named(folder_name(folder))
        places = dict.fromkeys([*mirrors, *flat])
        return [place for place in places if not part or part_named(folder_name(place)) in (None, part)]

    def _descend(self, folder: str, names: list[str]) -> list[str]:
        places = [folder]
        for name in map(name_key, names):
            inner = (path for place in places for path in self.folders(place))
            places = [path for path in inner if name_key(os.path.basename(path)) == name]
        return places

    def _read(self, folder: str) -> tuple[list[str], list[str]]:
        if folder not in self._contents:
            _, folders, files = next(os.walk(folder or "."), ("", [], []))
            prefix = os.path.join("" if folder == "." else folder, "")
            self._contents[folder] = (
                [prefix + name for name in sorted(files) if name[0] != "."],
                [prefix + name for name in sorted(folders) if name[0] != "." and name not in HOUSEKEEPING],
            )
        return self._contents[folder]


def folder_name(folder: str) -> str:
    return os.path.basename(os.path.abspath(folder))


def parent_of(folder: str) -> str:
    return os.path.normpath(os.path.join(folder, ".."))


def _distinction(folder: str, kind: re.Pattern[str]) -> list[str]:
    """The words of a folder's name besides the one that gives its kind."""
    return [word for word in re.findall(r"[a-z]+|\d+", folder_name(folder).lower()) if not kind.search(word)]
