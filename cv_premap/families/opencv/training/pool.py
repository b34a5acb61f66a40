"""OpenCV's Haar and LBP feature pools, numbered in its order but never built: they can hold a billion."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cv_premap.arrays import Array, Ints, Size

Cells = tuple[int, int, int, int]  # x, y, w, h, counted in cells


@dataclass(frozen=True)
class Shape:
    """A grid of equal cells. As a Haar feature the whole weighs -1, and each of its parts `weight`."""

    across: int
    down: int
    parts: tuple[Cells, ...] = ()
    weight: int = 2
    mode: str = "BASIC"  # the least -mode that has it; those of ALL are tilted


_MODES = ("BASIC", "CORE", "ALL")
_HAAR_SHAPES = (
    Shape(2, 1, ((1, 0, 1, 1),)),
    Shape(1, 2, ((0, 1, 1, 1),)),
    Shape(3, 1, ((1, 0, 1, 1),)),
    Shape(1, 3, ((0, 1, 1, 1),)),
    Shape(4, 1, ((1, 0, 2, 1),), 2, "CORE"),
    Shape(1, 4, ((0, 1, 1, 2),), 2, "CORE"),
    Shape(2, 2, ((0, 0, 1, 1), (1, 1, 1, 1))),
    Shape(3, 3, ((1, 1, 1, 1),), 9, "CORE"),
    Shape(2, 1, ((0, 0, 1, 1),), 2, "ALL"),
    Shape(1, 2, ((0, 0, 1, 1),), 2, "ALL"),
    Shape(3, 1, ((1, 0, 1, 1),), 3, "ALL"),
    Shape(1, 3, ((0, 1, 1, 1),), 3, "ALL"),
    Shape(4, 1, ((1, 0, 2, 1),), 2, "ALL"),
    Shape(1, 4, ((0, 1, 1, 2),), 2, "ALL"),
)
LBP_SHAPES = (Shape(3, 3),)
_FITS_ANY_WINDOW = (0, 0, 1, 1, 0)


def haar_shapes(mode: str) -> tuple[Shape, ...]:
    return tuple(shape for shape in _HAAR_SHAPES if _MODES.index(shape.mode) <= _MODES.index(mode))


class Pool:
    """Every placement of some shapes in a window.

    A placement is a row of x, y, cell width, cell height and shape. The pool's order is that of the rows.
    """

    def __init__(self, window: Size, shapes: tuple[Shape, ...]) -> None:
        self.window = window
        self._across = np.array([shape.across for shape in shapes], np.int32)
        self._down = np.array([shape.down for shape in shapes], np.int32)
        self._tilted = np.array([shape.mode == "ALL" for shape in shapes])
        self._cells = np.zeros((len(shapes), 3, 4), np.int32)
        self._weights = np.zeros((len(shapes), 3), np.float32)
        for index, shape in enumerate(shapes):
            used = slice(1 + len(shape.parts))
            self._cells[index, used] = [(0, 0, shape.across, shape.down), *shape.parts]
            self._weights[index, used] = [-1] + [shape.weight] * len(shape.parts)

    def __len__(self) -> int:
        return int(self._starts[-1])

    def can_be_numbered(self) -> bool:
        """Whether every placement's number fits the 32 bits that stage files have for it."""
        columns = np.arange(self.window[0] + 1, dtype=np.int64) // self._across[0]
        rows = np.arange(self.window[1] + 1, dtype=np.int64) // self._down[0]
        # The first shape's share alone settles it for windows too large to count quickly.
        return bool(columns.sum() * rows.sum() < 2**31) and len(self) < 2**31

    def placement(self, index: int) -> Ints:
        """The placement with this number."""
        origin = int(np.searchsorted(self._starts, index, side="right")) - 1
        x, y = divmod(origin, self.window[1])
        tallest = self._tallest_at(x, y)
        ends = tallest.sum(axis=1).cumsum()
        rank = index - self._starts[origin]
        column = int(np.searchsorted(ends, rank, side="right"))
        fitting = np.argwhere(np.arange(self.window[1])[:, None] < tallest[column])
        row, shape = fitting[rank - ends[column]]
        return np.array([x, y, column + 1, row + 1, shape], np.int32)

    def index(self, placement: Ints) -> int:
        """The inverse of `placement`."""
        x, y, width, height, shape = placement.tolist()
        tallest = self._tallest_at(x, y)
        narrower, same_width = tallest[: width - 1], tallest[width - 1]
        rank = (
            narrower.sum() + np.minimum(same_width, height - 1).sum() + np.sum(same_width[:shape] >= height)
        )
        return int(self._starts[x * self.window[1] + y] + rank)

    def draw(self, rng: np.random.Generator, count: int) -> Ints:
        """About `count` random placements, with every shape and every octave of size about as likely."""
        shape = rng.integers(len(self._across), size=count)
        across, down, tilted = self._across[shape], self._down[shape], self._tilted[shape]
        chance = rng.random((4, count))
        width = ((self.window[0] // across + 1) ** chance[0]).astype(np.int32)
        height = ((self.window[1] // down + 1) ** chance[1]).astype(np.int32)
        left = tilted * down * height
        x = left + chance[2] * (self.window[0] + 1 - across * width - left)
        y = chance[3] * (self.window[1] + 1 - down * height - tilted * across * width)
        drawn = np.column_stack([x, y, width, height, shape]).astype(np.int32)
        return self._fitting(np.concatenate([drawn, np.array([_FITS_ANY_WINDOW], np.int32)]))

    def vary(self, rng: np.random.Generator, placements: Ints, count: int) -> Ints:
        """Up to `count` placements, each a small random step from one of these."""
        varied = placements[np.arange(count) % len(placements)]
        strides = rng.integers(1, max(self.window) // 32 + 1, (count, 1), np.int32, endpoint=True)
        varied[:, :4] += strides * rng.integers(-1, 2, (count, 4), np.int32)
        return self._fitting(varied)

    def distinct(self, placements: Ints) -> Ints:
        """The first of each placement, in the order given."""
        keys = placements @ (max(*self.window, len(self._across)) + 1) ** np.arange(5, dtype=np.int64)
        return placements[np.sort(np.unique(keys, return_index=True)[1])]

    def rectangles(self, placements: Ints) -> tuple[Ints, Array, Array]:
        """As Haar features: rectangles (n, 3, 4), their weights (n, 3), and which features are tilted."""
        shape = placements[:, 4]
        weights, tilted = self._weights[shape], self._tilted[shape]
        rects = self._cells[shape] * placements[:, None, [2, 3, 2, 3]]
        if tilted.any():
            x, y = rects[tilted, :, 0], rects[tilted, :, 1]
            rects[tilted, :, 0], rects[tilted, :, 1] = x - y, x + y
        rects[..., :2] += placements[:, None, :2] * (weights != 0)[..., None]
        return rects, weights, tilted

    def _fitting(self, placements: Ints) -> Ints:
        x, y, width, height, shape = placements.T
        is_real = (x >= 0) & (y >= 0) & (width > 0) & (height > 0)
        return placements[is_real & (height <= self._tallest(x, y, width, shape))]  # type: ignore[no-any-return]

    def _tallest(self, x: Array | int, y: Array | int, width: Array | int, shape: Array) -> Array:
        """The greatest cell height that fits, or 0. The arguments broadcast."""
        extent = self._across[shape] * width
        below = self.window[1] - y
        room = np.where(self._tilted[shape], np.minimum(x, below - extent), below)
        return np.asarray(np.maximum(room, 0) // self._down[shape] * (x + extent <= self.window[0]))

    def _tallest_at(self, x: int, y: int) -> Array:
        """`_tallest` by cell width, from 1, and shape."""
        return self._tallest(x, y, np.arange(1, self.window[0] + 1)[:, None], np.arange(len(self._across)))

    @cached_property
    def _starts(self) -> Array:
        """The number of the first placement at each (x, y), and then the size of the pool."""
        width, height = self.window
        rows, shapes = np.arange(height)[:, None, None], np.arange(len(self._across))
        counts = [
            self._tallest(x, rows, np.arange(1, width - x + 1)[:, None], shapes).sum(axis=(1, 2))
            for x in range(width)
        ]
        return np.concatenate([[0], np.cumsum(counts)])
