"""Pre-mapped cascades: a running score over weak classifiers, each of which may reject the window."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from cv_premap.arrays import Array, Size
from cv_premap.engine.grid import WindowGrid
from cv_premap.engine.pyramid import Colours
from cv_premap.errors import InputError
from cv_premap.families.frozen import Frozen, require
from cv_premap.kernels.premap_records import CELL as CELL
from cv_premap.kernels.premap_records import DIMENSIONS as DIMENSIONS
from cv_premap.kernels.premap_records import FEATURE_TYPES as FEATURE_TYPES
from cv_premap.kernels.premap_records import MAPPINGS as MAPPINGS
from cv_premap.kernels.premap_records import MARGIN as MARGIN
from cv_premap.kernels.premap_records import MAX_VIEWS as MAX_VIEWS
from cv_premap.kernels.premap_records import TABLE_BINS as TABLE_BINS
from cv_premap.kernels.premap_records import WEAK as WEAK

if TYPE_CHECKING:
    from cv_premap.families.premapped.detector import PremappedDetector

CHANNELS = ("HOG", "GREY", "COLOUR")

MAX_CELLS = 256  # on a window's side
MAX_SUB_BLOCK_CELLS = 64  # so that a block's squared norm fits in 32 bits
MAX_OCTAVES = 2
NEVER = float(np.float32(-1e30))  # a floor that rejects nothing

NO_WEAKS = np.empty(0, WEAK)


@dataclass(frozen=True, eq=False)
class View(Frozen):
    """The cascade for one shape of object. The object lies in the middle of the cells."""

    window: Size  # as trained, in the pixels of an image at the model's first scale
    cells: Size
    object_size: tuple[float, float]  # in a layer's pixels
    weaks: Array  # WEAK
    stage_sizes: Array  # int32 (stages,)
    regressors: Array  # WEAK, unmapped and without tables; four to a block: x, y, width, height

    def __post_init__(self) -> None:
        _check_range("the window's sides", self.window, 1, 1 << 16)
        _check_range("the cells on a window's side", self.cells, 2, MAX_CELLS)
        _check_range("the object's sides", self.object_size, 1, 2 * CELL * MAX_CELLS)
        self._freeze("stage_sizes", np.int32, (-1,))
        require(self.stage_sizes > 0, "stage {} has no weak classifiers")
        for name in ("weaks", "regressors"):
            self._freeze(name, WEAK, (-1,))
            check_weaks(getattr(self, name), self.cells)
        if self.stage_sizes.sum(dtype=np.int64) != len(self.weaks):
            raise InputError("the stages do not add up to the weak classifiers")
        if len(self.regressors) % 4:
            raise InputError("box regressors must come in fours")

    @property
    def stages(self) -> list[Array]:
        """Each stage's weak classifiers."""
        return np.split(self.weaks, self.stage_sizes.cumsum())[:-1]

    @property
    def reach(self) -> Size:
        """The pixels of a layer that a window reads."""
        return CELL * self.cells[0] + 2 * MARGIN, CELL * self.cells[1] + 2 * MARGIN


@dataclass(frozen=True, eq=False)
class PremappedCascade(Frozen):
    """A checked, immutable model, with every setting that detection needs."""

    feature_type: str
    channels: str
    pre_map: str
    views: tuple[View, ...]
    first_scale: float  # image pixels to a pixel of the first layer; below 1, images are enlarged
    padding: Size  # layer pixels of repeated border
    scale_step: float = 2 ** (1 / 8)
    overlap: float = 0.65  # of the smaller box, above which the lower score is suppressed
    min_score: float = 0.0
    neighbour_score: float = 1.0  # what each step of minNeighbors adds to min_score
    octave_score: float = 0.0  # added to a score for each doubling of size, up to MAX_OCTAVES

    def __post_init__(self) -> None:
        _check_name("featureType", self.feature_type, FEATURE_TYPES)
        _check_name("channels", self.channels, CHANNELS if self.feature_type == "HOG" else ["GREY"])
        _check_name("preMap", self.pre_map, MAPPINGS)
        _check_range("the number of views", len(self.views), 1, MAX_VIEWS)
        _check_range("firstScale", self.first_scale, 1 / 16, 1024)
        _check_range("padding", self.padding, 0, CELL * MAX_CELLS)
        _check_range("scaleStep", self.scale_step, 1.01, 4)
        _check_range("overlap", self.overlap, 0, 1)
        _check_range("minScore", self.min_score, NEVER, -NEVER)
        _check_range("octaveScore", self.octave_score, 0, 1e6)
        _check_range("neighbourScore", self.neighbour_score, 0, -NEVER)

    @property
    def window(self) -> Size:
        """The first view's."""
        return self.views[0].window

    @property
    def grid(self) -> WindowGrid:
        return WindowGrid(
            tuple(view.reach for view in self.views),
            tuple(view.object_size for view in self.views),
            CELL,
            self.padding,
            self.first_scale,
            Colours.TONE if self.channels == "GREY" else Colours.OPPONENT,
            from_octaves=True,
        )

    def detector(self) -> PremappedDetector:
        from cv_premap.families.premapped.detector import PremappedDetector

        return PremappedDetector(self)

    @property
    def stage_count(self) -> int:
        """In the view that has most."""
        return max(len(view.stage_sizes) for view in self.views)


def check_weaks(weaks: Array, cells: Size) -> None:
    """Raises InputError unless the kernels can run these records on a window of these cells."""
    corner, size = np.split(weaks["block"].astype(np.int64), 2, axis=1)
    inside = (corner >= 0) & (size > 0) & (corner + 2 * size <= cells)
    require(inside, f"the block of weak classifier {{}} is outside the {cells[0]}x{cells[1]} cells")
    require(size.prod(axis=1) <= MAX_SUB_BLOCK_CELLS, "the block of weak classifier {} is too large")
    require(weaks["reference"] >= 0, "weak classifier {} has a negative reference value")
    for name in ("gain", "offset", "floor", "table"):
        limit = -NEVER if name == "floor" else 1e15
        require(np.abs(weaks[name]) <= limit, f"weak classifier {{}} has a {name} out of range")


def _check_name(what: str, name: object, known: Collection[str]) -> None:
    if name not in known:
        raise InputError(f"{what} must be one of {', '.join(known)}, not {name}")


def _check_range(what: str, values: float | tuple[float, ...], least: float, most: float) -> None:
    if not all(least <= value <= most for value in np.ravel(values)):
        raise InputError(f"{what} must be from {least:g} to {most:g}, not {values}")
