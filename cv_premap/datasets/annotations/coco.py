"""COCO: one JSON file with lists of images, annotations and categories."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cv_premap.datasets.annotations.classes import Wanted, choose_classes
from cv_premap.datasets.annotations.records import Annotations, Box, key_points, stated_size
from cv_premap.datasets.lists import locate, read_text
from cv_premap.errors import InputError

_MALFORMED = (KeyError, TypeError, ValueError, AttributeError, OverflowError)


def read_coco(source: Path, label: Wanted) -> Annotations:
    tree = _parse(source)
    files = _by_id(tree["images"], "file_name", "images", source)
    categories = _by_id(tree.get("categories") or [], "name", "categories", source)
    objects = [_read_object(item, index, source) for index, item in enumerate(tree["annotations"])]
    used = [categories.get(category, category) for _, category, _ in objects]
    names, labels = choose_classes(used, label, source, categories)
    annotations = Annotations(ignored_are_crowds=True, names=names)
    boxes: dict[str, list[Box]] = {image: [] for image in files}
    for index, ((image, _, box), name) in enumerate(zip(objects, used, strict=True)):
        if name not in labels:
            continue
        if image in boxes:
            boxes[image].append(box._replace(label=labels[name]))
            if any(math.isfinite(x) for x, _ in box.points):
                annotations.point_count = max(annotations.point_count, len(box.points))
        else:
            annotations.problems.append(
                f"{source}: annotations[{index}] is of image {image}, which is not listed"
            )
    folders = _image_folders(source, list(files.values())[:20])
    for (image, name), item in zip(files.items(), tree["images"], strict=True):
        size = stated_size(item.get("width"), item.get("height"))
        stated = source.parent / str(item.get("path") or "")  # as `cv-premap detect` writes
        path = stated if item.get("path") and os.path.isfile(stated) else locate(name, folders)
        annotations.add(path, source, None, boxes[image], size)
    return annotations


def _parse(source: Path) -> dict[str, Any]:
    text = read_text(source)
    try:
        tree = json.loads(text, object_hook=_without_outline)
    except json.JSONDecodeError as error:
        raise InputError(f"damaged JSON: {error.msg}", source, error.lineno) from None
    except (RecursionError, ValueError) as error:
        raise InputError(f"damaged JSON: {error}", source) from None
    if not isinstance(tree, dict) or not all(
        isinstance(tree.get(key), list) for key in ("images", "annotations")
    ):
        raise InputError('not COCO JSON, which has lists named "images" and "annotations"', source)
    return tree


def _without_outline(item: dict[str, Any]) -> dict[str, Any]:
    """Outlines are most of a COCO file. Dropping them at once saves gigabytes."""
    item.pop("segmentation", None)
    return item


def _by_id(items: Any, key: str, section: str, source: Path) -> dict[str, str]:
    try:
        table = {str(item["id"]): str(item[key]).strip() for item in items}
    except _MALFORMED:
        raise InputError(f'each of "{section}" needs an "id" and a "{key}"', source) from None
    if len(table) < len(items):
        raise InputError(f'two of "{section}" have the same "id"', source)
    return table


def _read_object(item: Any, index: int, source: Path) -> tuple[str, str, Box]:
    try:
        x, y, width, height = map(float, item["bbox"])
        ignored = bool(int(item.get("iscrowd") or 0) or int(item.get("ignore") or 0))
        points = key_points([float(value) for value in item.get("keypoints") or ()], 3)
        box = Box(x, y, width, height, None, ignored, points=points if any(x == x for x, _ in points) else ())
        return str(item["image_id"]), str(item.get("category_id")), box
    except _MALFORMED:
        problem = 'needs an "image_id", a "bbox" of four numbers, and 0 or 1 for any "iscrowd"'
        raise InputError(f"annotations[{index}] {problem}", source) from None


def _image_folders(source: Path, some_names: Sequence[str]) -> list[str]:
    """The usual places for the images, likeliest first: instances_val2017.json goes with val2017/."""
    split = source.stem.rpartition("_")[2]
    below = (split, f"images/{split}", source.stem, "", "images", "data", "JPEGImages")
    bases = (source.parent, source.parent / "..")
    folders = [*(os.path.normpath(base / name) for base in bases for name in below), ""]

    def misses(folder: str) -> int:
        return sum(not os.path.isfile(locate(name, [folder])) for name in some_names)

    return sorted((folder for folder in dict.fromkeys(folders) if os.path.isdir(folder or ".")), key=misses)
