"""What a model says of itself, in terms that suit every family: facts to print and shapes to draw."""

from __future__ import annotations

import enum
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cv_premap.arrays import Array


class Section(NamedTuple):
    """A part of a model's description."""

    facts: Mapping[str, str]
    stages: Sequence[tuple[int, float]] | None = None  # each stage's number of weak classifiers and threshold
    title: str = ""


class Role(enum.Enum):
    """What a region means to its feature."""

    ADDED = enum.auto()
    SUBTRACTED = enum.auto()
    MARKED = enum.auto()  # the one cell of a grid that is special


class Shape(NamedTuple):
    """One region of a feature."""

    corners: Array  # (4, 2), in the window's pixels
    role: Role


def rectangle(x: float, y: float, w: float, h: float, role: Role, tilted: bool = False) -> Shape:
    """A tilted rectangle hangs from (x, y) at 45 degrees."""
    if tilted:
        return Shape(np.array([(x, y), (x + w, y + w), (x + w - h, y + w + h), (x - h, y + h)]), role)
    return Shape(np.array([(x, y), (x + w, y), (x + w, y + h), (x, y + h)]), role)


def cell_grid(first_cell: Array, side: int, marked: int | None = None) -> list[Shape]:
    """A square of cells, row by row from the top-left one."""
    x, y, w, h = first_cell.tolist()
    return [
        rectangle(
            x + w * (cell % side), y + h * (cell // side), w, h, Role.MARKED if cell == marked else Role.ADDED
        )
        for cell in range(side * side)
    ]


def size_text(size: tuple[float, float]) -> str:
    return f"{size[0]:.0f}x{size[1]:.0f}"
