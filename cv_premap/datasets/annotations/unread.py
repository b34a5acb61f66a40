"""Noticing labels in a form that is not read, so that whole photos are never taken for objects."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable

from cv_premap.datasets import layout
from cv_premap.datasets.annotations.files import is_text_name
from cv_premap.datasets.images import is_image_name
from cv_premap.datasets.layout import LABEL_FILE, name_key, stem_key

_TEXT = (
    ".json",
    ".jsonl",
    ".ndjson",
    ".xml",
    ".yaml",
    ".yml",
    ".idl",
    ".odgt",
    ".manifest",
    ".pts",
    ".ann",
    ".gt",
    ".label",
    ".labels",
    ".al",
    ".xgtf",
)
_BINARY = (".xlsx", ".xls", ".ods", ".tfrecord", ".tfrecords", ".record", ".mat", ".parquet")
_PROSE = ("readme", "licen", "changelog", "credits", "attribution")
_WORD = re.compile(r"[^\s\"'<>,;:/\\|=()\[\]{}]+")
_COORDINATE = re.compile(r"-?(?:\d{1,5}\.\d+|[2-9]|[1-9]\d{1,4})")  # 0 and 1 are more often flags
_BOX_WORDS = {"bbox", "bndbox", "xmin", "x_min", "xtl", "boundingbox", "bounding_box", "box2d"}
_BYTES_JUDGED = 1 << 20


class LabelSniffer:
    """Judges whether files label some pictures."""

    def __init__(self, pictures: Iterable[str], folder: str) -> None:
        self._seem_photos = bool(layout.PICTURE_FOLDER.search(layout.folder_name(folder)))
        names = [name_key(os.path.basename(path)) for path in pictures]
        self._stems = {name.rpartition(".")[0] for name in names} | set(names)
        # Text is cut at spaces, so a name is known by its last word. A short stem could be anything.
        self._mentions = {word for name in names for word in _WORD.findall(name)[-1:]}
        self._mentions |= {
            stem for stem in self._stems if len(stem) > 5 or not (stem.isdigit() or stem.isalpha())
        }

    def is_named_for_a_picture(self, path: str) -> bool:
        stem = stem_key(path)
        return stem in self._stems or layout.without_upload_prefix(stem) in self._stems

    def looks_like_labels(self, path: str, is_inside: bool) -> bool:
        """Less proof is needed of a file inside the folder that was named."""
        name = os.path.basename(path).lower()
        is_own = self.is_named_for_a_picture(path)
        is_so_named = bool(LABEL_FILE.search(name.rpartition(".")[0]))
        if name.endswith(_BINARY):
            return is_so_named or is_inside
        if name.endswith(".zip"):
            return is_so_named and (is_inside or self._seem_photos)
        if not (is_text_name(name) or name.endswith(_TEXT)) or name.startswith(_PROSE):
            return False
        words = _words(path)
        numbers = sum(map(bool, map(_COORDINATE.fullmatch, words)))
        if is_own:
            return numbers >= 3
        mentions = sum(word in self._mentions for word in words)
        pictures = sum(map(is_image_name, words))
        names_boxes = bool(_BOX_WORDS.intersection(words))
        if mentions:
            return numbers >= 3 * max(mentions, pictures) or names_boxes
        # Some formats give their pictures by number alone.
        is_suspect = is_inside or (self._seem_photos and not pictures)
        return is_suspect and numbers >= 4 and (is_so_named or names_boxes)


def _words(path: str) -> list[str]:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return []
    with open(path, "rb") as file:
        data = file.read(_BYTES_JUDGED)
    return _WORD.findall(name_key(data.decode(json.detect_encoding(data), "replace")))
