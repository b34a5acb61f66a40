"""Telling XML formats apart, and those with one file for the whole set: CVAT's and dlib's imglab."""

from __future__ import annotations

from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers.expat import ErrorString

from cv_premap.datasets.annotations.records import (
    MOST_POINTS,
    Box,
    Reading,
    Sheet,
    is_set,
    stated_size,
)
from cv_premap.datasets.annotations.shapes import add_sheet, box_around, turned_box
from cv_premap.datasets.annotations.voc import read_voc
from cv_premap.datasets.layout import part_named
from cv_premap.datasets.lists import read_bytes
from cv_premap.errors import InputError


def read_xml(source: Path) -> Reading | None:
    """None for XML of another kind, such as a cascade."""
    data = read_bytes(source)
    try:
        root = ElementTree.fromstring(data.lstrip() if data[:100].lstrip().startswith(b"<?xml") else data)
    except ElementTree.ParseError as error:
        raise InputError(f"damaged XML: {ErrorString(error.code)}", source, error.position[0]) from None
    except (LookupError, ValueError) as error:
        raise InputError(f"damaged XML: {error}", source, 1) from None
    if root.tag.lower() == "annotation":
        return read_voc(source, root, data)
    if root.tag == "annotations" and any(child.tag in ("image", "track") for child in root):
        return _read_cvat(source, root)
    if root.tag == "dataset" and root.find("images") is not None:
        return _read_imglab(source, root)
    return None


def _numbers(shape: Element, *keys: str) -> list[float]:
    return [float(shape.attrib[key]) for key in keys]


def _read_cvat(source: Path, root: Element) -> Reading:
    names = [label.findtext("name", "") for label in root.iterfind("meta/*/labels/label")]
    reading = Reading("CVAT XML", declared={name: name for name in names})
    images = root.findall("image")
    has_subsets = len({image.get("subset") for image in images}) > 1
    for image in images:
        # A project's pictures lie in a folder for each subset, and their names may repeat.
        subset = image.get("subset", "") if has_subsets else ""
        name = f"{subset}/{image.get('name', '')}" if subset else image.get("name", "")
        size = stated_size(image.get("width"), image.get("height"))
        sheet = Sheet(name, source, None, [], size, part=part_named(subset))
        add_sheet(reading, sheet, (shape for shape in image if shape.tag != "tag"), _cvat_box)
    size = stated_size(root.findtext(".//original_size/width"), root.findtext(".//original_size/height"))
    for track in root.iterfind("track"):
        for shape in track:
            if not is_set(shape.get("outside")):
                shape.set("label", track.get("label", ""))
                sheet = Sheet(f"frame_{shape.get('frame', ''):0>6}", source, None, [], size)
                add_sheet(reading, sheet, [shape], _cvat_box)
    return reading


def _cvat_box(shape: Element) -> Box | None:
    name, degrees = shape.get("label", ""), float(shape.get("rotation") or 0)
    if shape.tag == "box":
        left, top, right, bottom = _numbers(shape, "xtl", "ytl", "xbr", "ybr")
        box = Box(left, top, right - left, bottom - top, name=name)
        if degrees:
            box = turned_box(((left + right) / 2, (top + bottom) / 2), box[2:4], degrees, name)
    elif shape.tag == "ellipse":
        x, y, across, down = _numbers(shape, "cx", "cy", "rx", "ry")
        box = turned_box((x, y), (2 * across, 2 * down), degrees, name, is_round=True)
    elif shape.tag == "polygon":
        values = list(map(float, shape.attrib["points"].replace(";", ",").split(",")))
        box = box_around(values[::2], values[1::2], name)
    elif shape.tag == "mask":
        left, top, width, height = _numbers(shape, "left", "top", "width", "height")
        box = Box(left, top, width, height, name=name)
    else:
        return None
    marks = {item.get("name", "").lower() for item in shape if is_set(item.text)}
    if not marks:
        return box
    return box._replace(ignored=bool(marks & {"difficult", "ignore"}), truncated="truncated" in marks)


def _read_imglab(source: Path, root: Element) -> Reading:
    parts = sorted({part.get("name", "") for part in root.iter("part")}, key=lambda name: (len(name), name))
    if len(parts) > MOST_POINTS:
        raise InputError(f"names over {MOST_POINTS} parts", source)

    def to_box(shape: Element) -> Box:
        left, top, width, height = _numbers(shape, "left", "top", "width", "height")
        given = {part.get("name", ""): _numbers(part, "x", "y") for part in shape.iterfind("part")}
        places = (given.get(name, [float("nan")] * 2) for name in (parts if given else ()))
        name, ignored = (
            shape.findtext("label", ""),
            is_set(shape.get("ignore")) or is_set(shape.get("difficult")),
        )
        points = [(x, y) for x, y in places]
        return Box(left, top, width, height, None, ignored, is_set(shape.get("truncated")), name, points)

    reading = Reading("dlib's imglab XML")
    for image in root.iterfind("images/image"):
        size = stated_size(image.get("width"), image.get("height"))
        add_sheet(
            reading, Sheet(image.get("file", ""), source, None, [], size), image.iterfind("box"), to_box
        )
    return reading
