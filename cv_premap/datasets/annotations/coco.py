"""COCO: one JSON file with lists of images, annotations and categories."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from cv_premap.datasets.annotations.records import (
    MALFORMED,
    Box,
    Reading,
    Sheet,
    is_set,
    key_points,
    stated_size,
)
from cv_premap.errors import InputError


def is_coco(tree: Any) -> bool:
    if not isinstance(tree, dict) or not all(
        isinstance(tree.get(key), list) for key in ("images", "annotations")
    ):
        return False
    return not any(
        isinstance(item, dict) and "caption" in item and "bbox" not in item
        for item in tree["annotations"][:1]
    )


def read_coco(source: Path, tree: dict[str, Any]) -> Reading:
    files = _by_id(tree["images"], "file_name", "images", source)
    categories = _by_id(tree.get("categories") or [], "name", "categories", source)
    sheets = {
        image: Sheet(
            _located(item, source) or name,
            source,
            None,
            [],
            stated_size(item.get("width"), item.get("height")),
        )
        for (image, name), item in zip(files.items(), tree["images"], strict=True)
    }
    reading = Reading("COCO", list(sheets.values()), categories, ignored_are_crowds=True)
    for index, item in enumerate(tree["annotations"]):
        try:
            image, box = _id(item["image_id"]), _read_box(item, categories)
        except MALFORMED:
            needs = 'an "image_id", a "bbox" of four numbers, and three numbers for each of any "keypoints"'
            reading.leave_out(f"annotations[{index}] needs {needs}", source)
            continue
        if image in sheets:
            sheets[image].boxes.append(box)
        else:
            reading.leave_out(f"annotations[{index}] is of image {image}, which is not listed", source)
    return reading


def _located(image: dict[str, Any], source: Path) -> str | None:
    """`cv-premap detect` and some other tools record a path besides the file's name."""
    path = image.get("path")
    return path if isinstance(path, str) and os.path.isfile(source.parent / path) else None


def _id(value: object) -> str:
    """pandas writes 1.0 for 1."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _by_id(items: Any, key: str, section: str, source: Path) -> dict[str, str]:
    try:
        table = {
            _id(item["id"]): ("" if item[key] is None else str(item[key]).strip()) or _id(item["id"])
            for item in items
        }
    except MALFORMED:
        raise InputError(f'each of "{section}" needs an "id" and a "{key}"', source) from None
    if len(table) < len(items):
        raise InputError(f'two of "{section}" have the same "id"', source)
    return table


def _read_box(item: Any, categories: dict[str, str]) -> Box:
    x, y, width, height = map(float, item["bbox"])
    ignored = is_set(item.get("iscrowd")) or is_set(item.get("ignore"))
    points = key_points(list(map(float, values)), 3) if (values := item.get("keypoints")) else ()
    category = "" if item.get("category_id") is None else _id(item["category_id"])
    return Box(x, y, width, height, None, ignored, False, categories.get(category, category), points)
