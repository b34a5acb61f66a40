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
from cv_premap.datasets.lists import ListedImage
from cv_premap.errors import InputError
from cv_premap.wording import counted, some

Flags = NDArray[np.bool_]
MALFORMED = (LookupError, TypeError, ValueError, AttributeError, OverflowError)  # from reading a bad record
MOST_POINTS = 1000
_MAX_COORDINATE = 1e7
_UNLABELLED = (math.nan, math.nan)


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    line: int | None = None
    ignored: bool = False
    truncated: bool = False
    name: str = ""  # of its class, as written
    points: Sequence[tuple[float, float]] = ()

    def fault(self) -> str | None:
        if not math.hypot(self.x, self.y, self.width, self.height) < _MAX_COORDINATE:
            return "is not within any image"
        return None if self.width > 0 and self.height > 0 else "has no area"

    def scaled(self, across: float, down: float) -> Box:
        place = self.x * across, self.y * down, self.width * across, self.height * down
        points = [(x * across, y * down) for x, y in self.points] if self.points else ()
        return Box(*place, self.line, self.ignored, self.truncated, self.name, points)


@dataclass(slots=True)
class Sheet:
    """What one file, line or record says about one picture."""

    picture: str  # as written, until it has been found
    origin: Path
    line: int | None
    boxes: list[Box]
    size: Size | None = None  # of the picture that was labelled, if that is recorded
    in_fractions: bool = False  # of the picture's sides, and not in pixels
    part: str | None = None  # "train", "val" or "test", where a source holds several


@dataclass
class Reading:
    """What a reader found, before classes are chosen and the boxes are checked against their pictures."""

    format: str
    sheets: list[Sheet] = field(default_factory=list)
    declared: dict[str, str] = field(default_factory=dict)  # class names by number
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    are_crops: bool = False
    ignored_are_crowds: bool = False
    are_detections: bool = False  # a table with scores, which is read only when it is named

    def leave_out(self, problem: str, origin: str | Path, line: int | None = None) -> None:
        self.problems.append(str(InputError(problem, origin, line)))

    def absorb(self, other: Reading) -> None:
        if other.sheets and other.format not in self.format:
            self.format = f"{self.format} and {other.format}" if self.sheets else other.format
        self.sheets += other.sheets
        self.declared = self.declared or other.declared
        self.problems += other.problems
        self.notes += other.notes
        self.ignored_are_crowds |= other.ignored_are_crowds


@dataclass(frozen=True, eq=False)
class AnnotatedImage(ListedImage):
    boxes: Floats  # (n, 4) as x, y, width, height; they may overhang the image
    ignored: Flags  # difficult or crowd: neither an object to find nor background
    truncated: Flags
    labels: NDArray[np.int32]  # indexes into `Annotations.names`; zeros if that is empty
    points: Floats | None = None  # (n, k, 2) key points, NaN where unlabelled
    box_lines: tuple[int | None, ...] = ()  # where each box has a line of its own
    size: Size | None = None  # of the picture, if reading its labels meant measuring it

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
        return box_problem(self, self.boxes[index], self.box_lines[index] if self.box_lines else None, fault)


@dataclass
class Annotations:
    images: list[AnnotatedImage] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # images and boxes left out, by file and line
    are_crops: bool = False  # each picture is one object, so none of it is background
    ignored_are_crowds: bool = False  # an ignored box is a region of many objects, not one difficult object
    names: tuple[str, ...] = ()  # the classes, if the source names them
    point_count: int = 0  # key points an object
    source: Path | None = None
    format: str = ""
    notes: list[str] = field(default_factory=list)  # what was chosen or mended, for the user to see

    def summary(self) -> str:
        """One line that says what was read."""
        pictures = counted(len(self.images), "picture")
        wanted = (entry.labels[~entry.ignored] for entry in self.images)
        labels = np.concatenate([np.empty(0, np.int32), *wanted])
        if self.are_crops:
            text = f"{pictures}, each taken as one object"
        else:
            text = f"{self.format or 'labels'}, {pictures}, {counted(len(labels), 'box')}"
        if self.names:
            counts = np.bincount(labels, minlength=len(self.names))
            text += f" ({some([f'{name}: {count}' for name, count in zip(self.names, counts, strict=True)])})"
        if ignored := sum(len(entry.boxes) for entry in self.images) - len(labels):
            text += f", and {ignored} marked to be ignored"
        if self.point_count:
            text += f", with {counted(self.point_count, 'key point')} each"
        return f"Read {self.source}: {text}" if self.source else f"Read {text}"


def unreadable(entry: ListedImage, error: InputError) -> str:
    """The error, led by the place that names the image unless that is just its folder."""
    if entry.line is None and entry.origin in entry.path.parents:
        return str(error)
    return str(InputError(str(error), entry.origin, entry.line))


def box_problem(entry: ListedImage, box: Iterable[float], line: int | None, fault: str) -> str:
    numbers = " ".join(f"{value:g}" for value in box)
    return str(InputError(f"box {numbers} of {entry.path.name} {fault}", entry.origin, line or entry.line))


def key_points(values: Sequence[float], stride: int) -> list[tuple[float, float]]:
    """From x, y and perhaps a visibility for each. Visibility 0, or else the place 0, 0, means unlabelled.

    The list is empty if no point is labelled.
    """
    if len(values) % stride or len(values) > stride * MOST_POINTS:
        raise ValueError("not a list of key points")
    rows = (values[start : start + stride] for start in range(0, len(values), stride))
    points = [
        (x, y) if (seen[0] > 0 if seen else x > 0 or y > 0) and math.isfinite(x + y) else _UNLABELLED
        for x, y, *seen in rows
    ]
    return points if any(point is not _UNLABELLED for point in points) else []


def stated_size(width: Any, height: Any) -> Size | None:
    """Tools often leave these out, blank or zero, and the boxes do not depend on them."""
    try:
        size = round(float(width)), round(float(height))
    except (TypeError, ValueError, OverflowError):
        return None
    return size if 1 < min(size) <= max(size) < _MAX_COORDINATE else None


def is_set(flag: object) -> bool:
    return bool(flag) and str(flag).strip().lower() in ("1", "1.0", "true", "yes")
