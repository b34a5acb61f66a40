"""YOLO: one text file an image, with boxes as fractions of its size."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cv_premap.datasets.annotations.classes import Wanted, choose_classes
from cv_premap.datasets.annotations.records import Annotations, Box, key_points
from cv_premap.datasets.lists import ListedImage, locate, read_image_list, read_lines, read_text
from cv_premap.errors import InputError
from cv_premap.libraries import require

_NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
_SETTINGS = ("data.yaml", "dataset.yaml", "data.yml", "dataset.yml")


def label_file(image: Path) -> str | None:
    """An image's labels: in the labels/ folder that mirrors images/, or beside it."""
    beside = os.path.splitext(image)[0] + ".txt"
    for folder in ("images", "JPEGImages"):
        before, found, after = os.path.abspath(beside).rpartition(f"{os.sep}{folder}{os.sep}")
        if found and os.path.isfile(mirrored := os.path.join(before, "labels", after)):
            return mirrored
    return beside if os.path.isfile(beside) else None


def images_folder(folder: Path) -> Path | None:
    """The folder of images that a folder of labels mirrors."""
    before, found, after = f"{folder.absolute()}{os.sep}".rpartition(f"{os.sep}labels{os.sep}")
    images = Path(before, "images", after)
    return images if found and images.is_dir() else None


def read_yolo(
    source: Path,
    images: Sequence[ListedImage],
    files: Sequence[str | None],
    label: Wanted,
    settings: dict[str, Any] | None = None,
) -> Annotations:
    """`files` holds each image's label file. An image with none shows no object."""
    settings = settings or _find_settings(source, next(filter(None, files), source))
    declared, shape = _names_in(settings), _point_shape(settings, source)
    rows = [_read_rows(file, shape) if file else [] for file in files]
    used = {number: declared.get(number, number) for image_rows in rows for number, _ in image_rows}
    names, labels = choose_classes(used.values(), label, source, declared)

    annotations = Annotations(names=names, point_count=shape[0])
    for entry, file, image_rows in zip(images, files, rows, strict=True):
        fractions = [
            box._replace(label=labels[used[number]]) for number, box in image_rows if used[number] in labels
        ]
        if not file or not fractions:
            annotations.add(entry.path, entry.origin, entry.line, [])
        elif size := annotations.measure(entry):
            annotations.add(entry.path, Path(file), None, [_in_pixels(box, *size) for box in fractions])
    return annotations


def read_yolo_settings(source: Path, label: Wanted, split: str) -> Annotations:
    """One split of the data set that a data.yaml describes."""
    settings = _read_settings(source)
    places = settings.get(split)
    if not places:
        raise InputError(f'has no "{split}" entry; name the folder of images instead', source)
    roots = [source.parent / str(settings.get("path") or ""), source.parent]
    images = []
    for place in map(str, places if isinstance(places, list) else [places]):
        # Roboflow writes ../train/images for what is really ./train/images.
        candidates = [
            locate(name, [str(root)]) for name in (place, place.removeprefix("../")) for root in roots
        ]
        images += read_image_list(next(filter(os.path.exists, candidates), candidates[0]))
    return read_yolo(source, images, [label_file(entry.path) for entry in images], label, settings)


def _in_pixels(box: Box, width: int, height: int) -> Box:
    place = box.x * width, box.y * height, box.width * width, box.height * height
    return Box(*place, box.line, label=box.label, points=[(x * width, y * height) for x, y in box.points])


def _point_shape(settings: dict[str, Any], source: Path) -> tuple[int, int]:
    """The key points an object, and the numbers a point."""
    try:
        count, stride = map(int, settings.get("kpt_shape") or (0, 2))
    except (TypeError, ValueError):
        count = stride = -1
    if not 0 <= count <= 1000 or stride not in (2, 3):
        raise InputError("kpt_shape must be [points, 2] or [points, 3]", source)
    return count, stride


def _read_rows(file: str, shape: tuple[int, int]) -> list[tuple[str, Box]]:
    rows = []
    for line, text in read_lines(file):
        try:
            rows.append(_parse_row(text, line, shape))
        except ValueError:
            form = "a class number, then centre x, centre y, width and height as fractions of the image"
            raise InputError(f"expected {form}; found {text[:80]!r}", file, line) from None
    return rows


def _parse_row(text: str, line: int, shape: tuple[int, int]) -> tuple[str, Box]:
    number, *values = map(float, text.split())
    if not number.is_integer():
        raise ValueError(text)
    if shape[0] and len(values) == 4 + shape[0] * shape[1]:
        x, y, width, height = values[:4]
        points = key_points(values[4:], shape[1])
        return str(int(number)), Box(x - width / 2, y - height / 2, width, height, line, points=points)
    if len(values) >= 6 and len(values) % 2 == 0:  # the corners of an outline
        xs, ys = values[::2], values[1::2]
        return str(int(number)), Box(min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys), line)
    x, y, width, height = values[:4]  # a confidence or key points may follow
    return str(int(number)), Box(x - width / 2, y - height / 2, width, height, line)


def _find_settings(source: Path, a_label_file: str | Path) -> dict[str, Any]:
    """Class names by number, from the nearest file that lists them."""
    folders = [*Path(a_label_file).absolute().parents[:3], source if source.is_dir() else source.parent]
    for folder in folders:
        for name in _SETTINGS:
            if (folder / name).is_file():
                return _read_settings(folder / name)
        for name in _NAME_LISTS:
            if (folder / name).is_file():
                return {"names": [text for _, text in read_lines(folder / name)]}
    return {}


def _names_in(settings: dict[str, Any]) -> dict[str, str]:
    names = settings.get("names")
    pairs = names.items() if isinstance(names, dict) else enumerate(names if isinstance(names, list) else [])
    return {str(number): str(name) for number, name in pairs}


def _read_settings(path: Path) -> dict[str, Any]:
    require("reading a YOLO set's settings", "yaml")
    import yaml

    try:
        # The base loader keeps every value as text, so a class named "no" stays "no".
        settings = yaml.load(read_text(path), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or error
        raise InputError(f"damaged YAML: {problem}", path, mark.line + 1 if mark else None) from None
    if not isinstance(settings, dict):
        raise InputError("not the settings of a YOLO data set", path)
    return settings
