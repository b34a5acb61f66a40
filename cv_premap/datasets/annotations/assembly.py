"""From what any reader found to `Annotations`: one entry a picture, with boxes in that picture's pixels."""

from __future__ import annotations

import itertools
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from cv_premap.arrays import Size
from cv_premap.datasets.annotations.classes import Wanted, choose_classes
from cv_premap.datasets.annotations.records import (
    AnnotatedImage,
    Annotations,
    Box,
    Reading,
    Sheet,
    box_problem,
    unreadable,
)
from cv_premap.datasets.images import image_size
from cv_premap.datasets.lists import ListedImage
from cv_premap.errors import InputError
from cv_premap.wording import counted

_MOST_POINTS_IN_ALL = 100_000_000


def assemble(reading: Reading, label: Wanted, source: Path) -> Annotations:
    used = Counter([box.name for sheet in reading.sheets for box in sheet.boxes])
    named = {name: count for name, count in used.items() if name.strip()}
    names, labels = choose_classes(named, label, source, reading.declared)
    labels |= dict.fromkeys(used.keys() - named, 0)
    annotations = Annotations(
        problems=reading.problems,
        are_crops=reading.are_crops,
        ignored_are_crowds=reading.ignored_are_crowds,
        names=names,
        source=source,
        format=reading.format,
        notes=list(dict.fromkeys(reading.notes)),
    )
    pictures: dict[str, list[Sheet]] = {}
    working_folder = os.getcwd()
    for sheet in reading.sheets:
        if len(labels) < len(used):
            sheet.boxes = [box for box in sheet.boxes if box.name in labels]
        pictures.setdefault(os.path.normpath(os.path.join(working_folder, sheet.picture)), []).append(sheet)

    kept, rescaled = [], list[str]()
    for sheets in pictures.values():
        first = sheets[0]
        entry = ListedImage(Path(first.picture), first.origin, first.line)
        try:
            boxes, size = _in_pixels(sheets, rescaled)
        except InputError as error:
            annotations.problems.append(unreadable(entry, error))
            continue
        good = []
        for box in boxes:
            is_nameless = named and box.name not in named and not box.ignored
            if fault := box.fault() or (is_nameless and "has no class name"):
                annotations.problems.append(box_problem(entry, box[:4], box.line, fault))
            else:
                good.append(box)
        kept.append((entry, good, size))
    if rescaled:
        annotations.notes.append(
            f"the boxes of {counted(len(rescaled), 'picture')} are scaled, because the recorded size "
            f"differs from the real one: {rescaled[0]}"
        )
    _fill(annotations, kept, labels)
    return annotations


def differ_in_scale_alone(one: Size, other: Size) -> bool:
    """Whether the smaller is the larger times one factor, to within a pixel."""
    (width, height), (large_width, large_height) = sorted((one, other))
    return abs(width * large_height - height * large_width) <= large_width + large_height


def _in_pixels(sheets: Sequence[Sheet], rescaled: list[str]) -> tuple[list[Box], Size | None]:
    """The boxes of one picture, with no repeats from other sheets, and its size if that was needed."""
    size, was_scaled = None, False
    merged: list[Box] = []
    seen: set[object] = set()
    for sheet in sheets:
        boxes = sheet.boxes
        if boxes and (sheet.size or sheet.in_fractions):
            size = size or image_size(sheet.picture)
            if sheet.in_fractions:
                boxes = [box.scaled(*size) for box in boxes]
            elif sheet.size and sheet.size != size:
                mismatch = "is {}x{} but was annotated as {}x{}".format(*size, *sheet.size)
                if cause := _why_not_scaled(boxes, sheet.size, size):
                    raise InputError(f"{mismatch}; {cause}", sheet.picture)
                boxes = [box.scaled(size[0] / sheet.size[0], size[1] / sheet.size[1]) for box in boxes]
                rescaled += [] if was_scaled else [f"{os.path.basename(sheet.picture)} {mismatch}"]
                was_scaled = True
        if len(sheets) == 1:
            return boxes, size
        merged += [box for box in boxes if (box[:4], box.name) not in seen]
        seen.update((box[:4], box.name) for box in boxes)
    return merged, size


def _why_not_scaled(boxes: Sequence[Box], recorded: Size, real: Size) -> str | None:
    if not differ_in_scale_alone(recorded, real):
        turned = differ_in_scale_alone((recorded[1], recorded[0]), real)
        return "check its EXIF rotation" if turned else "it has been cropped or stretched since"
    centres = ((box.x + box.width / 2, box.y + box.height / 2) for box in boxes)
    if any((x > recorded[0] or y > recorded[1]) and x < real[0] and y < real[1] for x, y in centres):
        return "its boxes lie beyond the recorded size, so correct or remove that"
    return None


def _fill(
    annotations: Annotations,
    kept: Sequence[tuple[ListedImage, list[Box], Size | None]],
    numbers: Mapping[str, int],
) -> None:
    """Each picture's arrays are slices of the whole set's, which is much quicker than making them singly."""
    boxes = [box for _, some, _ in kept for box in some]
    places = np.fromiter(itertools.chain.from_iterable(box[:4] for box in boxes), np.float64).reshape(-1, 4)
    ignored = np.array([box.ignored for box in boxes], np.bool_)
    truncated = np.array([box.truncated for box in boxes], np.bool_)
    labels = np.array([numbers[box.name] for box in boxes], np.int32)
    lines = tuple([box.line for box in boxes])
    count = annotations.point_count = max((len(box.points) for box in boxes), default=0)
    if count * len(boxes) > _MOST_POINTS_IN_ALL:
        raise InputError(f"has over {_MOST_POINTS_IN_ALL:,} key points", annotations.source)
    points = np.full((len(boxes), count, 2), np.nan)
    for index, box in enumerate(boxes if count else ()):
        if box.points:
            points[index, : len(box.points)] = box.points
    start = 0
    for entry, some, size in kept:
        own = slice(start, start := start + len(some))
        arrays = places[own], ignored[own], truncated[own], labels[own], points[own] if count else None
        annotations.images.append(
            AnnotatedImage(entry.path, entry.origin, entry.line, *arrays, lines[own], size)
        )
