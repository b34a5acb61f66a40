"""What every annotation reader returns, and the steps that they share."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cv_premap.arrays import Floats, Size
from cv_premap.datasets.images import image_size
from cv_premap.datasets.lists import ListedImage
from cv_premap.errors import InputError

Flags = NDArray[np.bool_]
_MAX_COORDINATE = 1e7


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    line: int | None = None
    ignored: bool = False
    truncated: bool = False
    label: int = 0
    points: Sequence[tuple[float, float]] = ()

    def fault(self) -> str | None:
        if not math.hypot(self.x, self.y, self.width, self.height) < _MAX_COORDINATE:
            return "is not within any image"
        return None if self.width > 0 and self.height > 0 else "has no area"


@dataclass(frozen=True, eq=False)
class AnnotatedImage(ListedImage):
    boxes: Floats  # (n, 4) as x, y, width, height; they may overhang the image
    ignored: Flags  # difficult or crowd: neither an object to find nor background
    truncated: Flags
    labels: NDArray[np.int32]  # indexes into `Annotations.names`; zeros if that is empty
    points: Floats | None = None  # (n, k, 2) key points, NaN where unlabelled
    box_lines: tuple[int | None, ...] = ()  # where each box has a line of its own
    stated_size: Size | None = None  # the size of the picture that was annotated, if the format says

    def select(self, keep: Flags) -> AnnotatedImage:
        """This image with only some of its boxes."""
        lines = tuple(line for line, kept in zip(self.box_lines, keep, strict=False) if kept)
        return replace(
            self,
            boxes=self.boxes[keep],
            ignored=self.ignored[keep],
            truncated=self.truncated[keep],
            labels=self.labels[keep],
            points=None if self.points is None else self.points[keep],
            box_lines=lines,
        )

    def box_problem(self, index: int, fault: str) -> str:
        return _box_problem(self, self.boxes[index], self.box_lines[index] if self.box_lines else None, fault)


@dataclass
class Annotations:
    images: list[AnnotatedImage] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # images and boxes left out, by file and line
    are_crops: bool = False  # each picture is one object, so none of it is background
    ignored_are_crowds: bool = False  # an ignored box is a region of many objects, not one difficult object
    names: tuple[str, ...] = ()  # the classes, if the source names them
    point_count: int = 0  # key points an object

    def add(
        self, path: Path, origin: Path, line: int | None, boxes: Iterable[Box], size: Size | None = None
    ) -> None:
        """Add an image, leaving out and noting the boxes that no image could hold."""
        good = []
        for box in boxes:
            if fault := box.fault():
                self.problems.append(_box_problem(ListedImage(path, origin, line), box[:4], box.line, fault))
            else:
                good.append(box)
        places = np.array([box[:4] for box in good], np.float64).reshape(-1, 4)
        ignored = np.array([box.ignored for box in good], np.bool_)
        truncated = np.array([box.truncated for box in good], np.bool_)
        lines = tuple([box.line for box in good])
        labels = np.array([box.label for box in good], np.int32)
        points = np.full((len(good), self.point_count, 2), np.nan) if self.point_count else None
        for index, box in enumerate(good):
            if points is not None and box.points:
                points[index, : len(box.points)] = box.points
        self.images.append(
            AnnotatedImage(path, origin, line, places, ignored, truncated, labels, points, lines, size)
        )

    def measure(self, entry: ListedImage) -> Size | None:
        """The image's size, or None with a note if it cannot be read."""
        try:
            return image_size(entry.path)
        except InputError as error:
            self.problems.append(unreadable(entry, error))
            return None


def unreadable(entry: ListedImage, error: InputError) -> str:
    """The error, led by the place that names the image unless that is just its folder."""
    if entry.line is None and entry.origin in entry.path.parents:
        return str(error)
    return str(InputError(str(error), entry.origin, entry.line))


def _box_problem(entry: ListedImage, box: Iterable[float], line: int | None, fault: str) -> str:
    numbers = " ".join(f"{value:g}" for value in box)
    return str(InputError(f"box {numbers} of {entry.path.name} {fault}", entry.origin, line or entry.line))


def key_points(values: Sequence[float], stride: int) -> list[tuple[float, float]]:
    """From x, y and perhaps a visibility for each. Visibility 0, or else the place 0, 0, means unlabelled."""
    rows = (values[start : start + stride] for start in range(0, len(values), stride))
    return [
        (x, y) if (seen[0] > 0 if seen else x > 0 or y > 0) and math.isfinite(x + y) else (math.nan, math.nan)
        for x, y, *seen in rows
    ]


def stated_size(width: Any, height: Any) -> Size | None:
    """Tools often leave these out or blank, and the boxes do not depend on them."""
    try:
        return int(float(width)), int(float(height))
    except (TypeError, ValueError, OverflowError):
        return None
