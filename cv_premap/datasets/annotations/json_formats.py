"""Telling JSON formats apart, and the small ones: LabelMe, Create ML, Label Studio and VGG's annotator."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from cv_premap.datasets.annotations.coco import is_coco, read_coco
from cv_premap.datasets.annotations.records import MALFORMED, Box, Reading, Sheet, stated_size
from cv_premap.datasets.annotations.shapes import add_sheet, box_around, turned_box
from cv_premap.datasets.images import is_image_name
from cv_premap.datasets.lists import read_text
from cv_premap.errors import InputError

LABELME = "LabelMe"


def read_json(source: Path) -> Reading | None:
    """None for JSON of another kind."""
    try:
        tree = json.loads(read_text(source), object_hook=_without_outline)
    except json.JSONDecodeError as error:
        raise InputError(f"damaged JSON: {error.msg}", source, error.lineno) from None
    except InputError:
        raise
    except (RecursionError, ValueError) as error:
        raise InputError(f"damaged JSON: {error}", source) from None
    if is_coco(tree):
        return read_coco(source, tree)
    if isinstance(tree, dict) and isinstance(tree.get("shapes"), list):
        return _read_records(LABELME, source, [tree], _labelme)
    if isinstance(tree, dict):
        tree = tree.get("_via_img_metadata", tree)
    records = list(tree.values()) if isinstance(tree, dict) else tree
    if not isinstance(records, list) or not records or not isinstance(records[0], dict):
        return None
    keys = records[0].keys()
    if {"filename", "regions"} <= keys:
        return _read_records("VGG Image Annotator", source, records, _vgg)
    if "annotations" in keys and {"image", "imagefilename"} & keys:
        return _read_records("Create ML", source, records, _create_ml)
    if {"data", "annotations"} <= keys or {"annotation_id", "image"} <= keys:
        reading = _read_records("Label Studio", source, records, _label_studio)
        return reading if any(sheet.boxes for sheet in reading.sheets) else None
    return None


def _without_outline(item: dict[str, Any]) -> dict[str, Any]:
    """Outlines are most of a COCO file. Dropping them at once saves gigabytes."""
    item.pop("segmentation", None)
    return item


# A picture's sheet, its shapes, and what makes a box of a shape; None if the picture awaits its labels.
_Record = tuple[Sheet, Iterable[Any], Callable[[Any], Box | None]] | None


def _read_records(
    name: str, source: Path, records: list[Any], read: Callable[[Any, Path], _Record]
) -> Reading:
    reading = Reading(name)
    for index, record in enumerate(records):
        try:
            if (parsed := read(record, source)) is None:
                reading.notes.append(f"pictures that have not been labelled in {source.name} are not used")
                continue
            sheet, shapes, to_box = parsed
            shapes = list(shapes)
        except MALFORMED:
            reading.leave_out(f"record {index + 1} does not name a picture and its shapes", source)
            continue
        add_sheet(reading, sheet, shapes, to_box)
    return reading


def _labelme(record: Any, source: Path) -> _Record:
    def to_box(shape: Any) -> Box | None:
        kind, name = shape.get("shape_type"), str(shape.get("label") or "")
        if kind in ("point", "points", "line", "linestrip"):
            return None
        xs, ys = ([float(point[axis]) for point in shape["points"]] for axis in (0, 1))
        if kind == "circle":
            radius = math.hypot(xs[1] - xs[0], ys[1] - ys[0])
            return Box(xs[0] - radius, ys[0] - radius, 2 * radius, 2 * radius, name=name)
        return box_around(xs, ys, name)

    size = stated_size(record.get("imageWidth"), record.get("imageHeight"))
    return Sheet(str(record.get("imagePath") or ""), source, None, [], size), record["shapes"], to_box


def _create_ml(record: Any, source: Path) -> _Record:
    def to_box(shape: Any) -> Box:
        x, y, width, height = (float(shape["coordinates"][key]) for key in ("x", "y", "width", "height"))
        return Box(x - width / 2, y - height / 2, width, height, name=str(shape.get("label") or ""))

    name = record.get("image") or record["imagefilename"]
    return Sheet(str(name), source, None, []), record["annotations"], to_box


def _vgg(record: Any, source: Path) -> _Record:
    def to_box(region: Any) -> Box | None:
        shape = region["shape_attributes"]
        texts = {
            key: text for key, text in region.get("region_attributes", {}).items() if isinstance(text, str)
        }
        name = texts.get("label") or texts.get("class") or next(iter(texts.values()), "")
        if shape["name"] == "rect":
            x, y, width, height = (float(shape[key]) for key in ("x", "y", "width", "height"))
            return Box(x, y, width, height, name=name)
        if shape["name"] in ("circle", "ellipse"):
            centre = float(shape["cx"]), float(shape["cy"])
            size = 2 * float(shape.get("r") or shape["rx"]), 2 * float(shape.get("r") or shape["ry"])
            return turned_box(centre, size, math.degrees(shape.get("theta", 0)), name, is_round=True)
        if shape["name"] == "point":
            return None
        return box_around([*map(float, shape["all_points_x"])], [*map(float, shape["all_points_y"])], name)

    regions = record["regions"]
    return (
        Sheet(str(record["filename"]), source, None, []),
        regions.values() if isinstance(regions, dict) else regions,
        to_box,
    )


def _label_studio(record: Any, source: Path) -> _Record:
    """The full export, of which the last annotation that was not skipped counts, or JSON-MIN."""
    if "data" in record:
        done = [item for item in record["annotations"] if not item.get("was_cancelled")]
        if not done:
            return None
        shapes = [result | result["value"] for result in done[-1]["result"] if "value" in result]
    else:
        lists = (value for value in record.values() if isinstance(value, list))
        shapes = [shape for value in lists for shape in value if isinstance(shape, dict)]
    shapes = [shape for shape in shapes if "x" in shape or "points" in shape]
    data = record.get("data", record)
    name = data[
        "image" if "image" in data else next((key for key in data if is_image_name(str(data[key]))), "")
    ]
    sizes = (stated_size(shape.get("original_width"), shape.get("original_height")) for shape in shapes)
    size = next(filter(None, sizes), None)
    across, down = (size[0] / 100, size[1] / 100) if size else (0.01, 0.01)

    def to_box(shape: Any) -> Box | None:
        names = [value[0] for key, value in shape.items() if key.endswith("labels") and value]
        label = str(names[0]) if names else ""
        if "points" in shape:
            xs, ys = ([float(point[axis]) for point in shape["points"]] for axis in (0, 1))
            return box_around(xs, ys, label).scaled(across, down)
        x, y, degrees = (
            float(shape["x"]) * across,
            float(shape["y"]) * down,
            float(shape.get("rotation") or 0),
        )
        if "radiusX" in shape:
            axes = 2 * float(shape["radiusX"]) * across, 2 * float(shape["radiusY"]) * down
            return turned_box((x, y), axes, degrees, label, is_round=True)
        if "height" not in shape:
            return None
        width, height = float(shape["width"]) * across, float(shape["height"]) * down
        # It turns about its top left corner.
        cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        centre = x + (width * cos - height * sin) / 2, y + (width * sin + height * cos) / 2
        return turned_box(centre, (width, height), degrees, label)

    return Sheet(str(name), source, None, [], size, in_fractions=size is None), shapes, to_box
