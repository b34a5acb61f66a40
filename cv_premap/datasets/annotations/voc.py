"""PASCAL VOC: one XML file an image, as LabelImg and others write."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.parsers.expat import ErrorString

from cv_premap.arrays import Size
from cv_premap.datasets.annotations.classes import Wanted, choose_classes
from cv_premap.datasets.annotations.records import Annotations, Box, stated_size
from cv_premap.datasets.images import is_image_name
from cv_premap.datasets.lists import read_bytes
from cv_premap.errors import InputError

_OBJECT_TAG = re.compile(rb"<object[\s>]")
_IMAGE_FOLDERS = ("JPEGImages", "images", "Images", "img", "imgs")


class _Sheet(NamedTuple):
    path: Path
    image_name: str
    objects: list[tuple[str, Box]]
    size: Size | None


def read_voc(source: Path, xml_files: Iterable[str], label: Wanted) -> Annotations:
    """The annotations in these files. XML of other kinds, such as a cascade, is passed over."""
    sheets = [sheet for path in xml_files if (sheet := _read_sheet(Path(path)))]
    annotations = Annotations()
    if not sheets:
        return annotations
    used = (name for sheet in sheets for name, _ in sheet.objects)
    annotations.names, labels = choose_classes(used, label, source)
    finder = _ImageFinder()
    for sheet in sheets:
        boxes = [box._replace(label=labels[name]) for name, box in sheet.objects if name in labels]
        annotations.add(finder.find(sheet), sheet.path, None, boxes, sheet.size)
    return annotations


def image_set_files(source: Path, lines: Sequence[tuple[int, str]]) -> list[str] | None:
    """The XML files that a list such as ImageSets/Main/train.txt stands for, or None for another list."""
    sets = source.absolute().parent.parent
    if sets.name != "ImageSets":
        return None
    return [os.fspath(sets.parent / "Annotations" / f"{text.split()[0]}.xml") for _, text in lines]


def sheets_for(folder: Path, files: Sequence[str]) -> list[str]:
    """The XML files in a neighbouring Annotations folder that go with the pictures of this one."""
    if folder.absolute().name not in _IMAGE_FOLDERS:
        return []
    homes = [os.path.normpath(folder / ".." / name) for name in ("Annotations", "annotations")]
    home = next(filter(os.path.isdir, homes), None)
    sheets = (os.path.join(home, f"{Path(path).stem}.xml") for path in files if home and is_image_name(path))
    return list(filter(os.path.isfile, sheets))


def _read_sheet(path: Path) -> _Sheet | None:
    data = read_bytes(path)
    try:
        root = ElementTree.fromstring(data)
    except ElementTree.ParseError as error:
        raise InputError(f"damaged XML: {ErrorString(error.code)}", path, error.position[0]) from None
    except (LookupError, ValueError) as error:
        raise InputError(f"damaged XML: {error}", path, 1) from None
    if root.tag != "annotation":
        return None
    elements = root.findall("object")
    lines = _object_lines(data, len(elements))
    objects = [_read_object(element, path, line) for element, line in zip(elements, lines, strict=True)]
    size = stated_size(root.findtext("size/width"), root.findtext("size/height"))
    return _Sheet(path, root.findtext("filename", "").strip(), objects, size)


def _object_lines(data: bytes, count: int) -> Sequence[int | None]:
    """ElementTree keeps no line numbers, so they are taken from the text when that is unambiguous."""
    lines, line = [], 1
    for before in _OBJECT_TAG.split(data.replace(b"<object\n", b"<object \n"))[:-1]:
        line += before.count(b"\n")
        lines.append(line)
    return lines if len(lines) == count else [None] * count


def _read_object(element: ElementTree.Element, path: Path, line: int | None) -> tuple[str, Box]:
    corners = element.find("bndbox")
    if corners is None:
        raise InputError("an object has no <bndbox>", path, line)
    numbers = []
    for tag in ("xmin", "ymin", "xmax", "ymax"):
        text = corners.findtext(tag, "")
        try:
            numbers.append(float(text))
        except ValueError:
            raise InputError(f"an object's <{tag}> must be a number, not {text!r}", path, line) from None
    left, top, right, bottom = numbers
    # VOC counts pixels from 1 and includes both ends.
    place = left - 1, top - 1, right - left + 1, bottom - top + 1
    box = Box(*place, line, _is_set(element, "difficult"), _is_set(element, "truncated"))
    return element.findtext("name", "").strip(), box


def _is_set(element: ElementTree.Element, tag: str) -> bool:
    return element.findtext(tag, "").strip().lower() in ("1", "1.0", "true", "yes")


class _ImageFinder:
    """Finds each sheet's image beside it or in the usual folders nearby."""

    def __init__(self) -> None:
        self._nearby: dict[str, dict[str, str]] = {}

    def find(self, sheet: _Sheet) -> Path:
        folder = os.path.dirname(sheet.path)
        if folder not in self._nearby:
            self._nearby[folder] = _images_near(Path(folder))
        images = self._nearby[folder]
        name = sheet.image_name.replace("\\", "/").rpartition("/")[2]
        # Files get renamed in pairs, which leaves <filename> stale, so the sheet's own name comes first.
        stem = sheet.path.stem
        for key in (stem + os.path.splitext(name)[1], stem, name, os.path.splitext(name)[0]):
            if key in images:
                return Path(images[key])
        return Path(folder, name or f"{stem}.jpg")


def _images_near(folder: Path) -> dict[str, str]:
    """Paths by file name and by stem. The nearer folder wins."""
    parent = Path(os.path.normpath(folder / ".."))
    places = [folder, *(base / name for base in (folder, parent) for name in _IMAGE_FOLDERS), parent]
    places += [parent / ".." / name / folder.absolute().name for name in _IMAGE_FOLDERS]
    images: dict[str, str] = {}
    for place in map(os.path.normpath, places):
        if not os.path.isdir(place) or not os.access(place, os.R_OK):
            continue
        for name in sorted(filter(is_image_name, os.listdir(place))):
            path = os.path.join(place, name)
            images.setdefault(name, path)
            images.setdefault(name.rpartition(".")[0], path)
    return images
