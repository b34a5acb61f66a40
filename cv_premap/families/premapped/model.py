"""Pre-mapped cascades: a running score over weak classifiers, each of which may reject the window."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from cv_premap.arrays import Array, Size
from cv_premap.detections import DEFAULT_NAMES
from cv_premap.engine.framing import SquareFraming
from cv_premap.engine.grid import WindowGrid
from cv_premap.engine.pyramid import Colours
from cv_premap.engine.reduction import Reduction
from cv_premap.errors import InputError
from cv_premap.families.description import Section, Shape
from cv_premap.families.frozen import Frozen, check_range, require
from cv_premap.families.metadata import Options, checked_names, checked_options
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
    from cv_premap.refiner.model import Refiner

CHANNELS = ("HOG", "GREY", "COLOUR")

MAX_CELLS = 256  # on a window's side
MAX_SUB_BLOCK_CELLS = 64  # so that a block's squared norm fits in 32 bits
MOST_ENLARGEMENT = 16
_LEAST_SCALE_STEP, _MOST_DENSITY = 1.01, 1e5
NEVER = float(np.float32(-1e30))  # a floor that rejects nothing

NO_WEAKS = np.empty(0, WEAK)

# What brings a cell's sum of each HOG channel to the range of a byte, out of 65536, in a new model.
_CHANNEL_GAINS = {
    "HOG": (4096,) * 9 + (0,) * 7,
    "GREY": (4096,) * 9 + (2048, 2048, 1024, 0, 512, 0, 0),
    "COLOUR": (4096,) * 9 + (2048, 2048, 1024, 512, 512, 512, 512),
}
CELL_CHANNELS = DIMENSIONS // 4  # a HOG descriptor is that of four sub-blocks
_COV_SIDE, _COV_X = 8, 6  # the covariance matrix's side, and the row that belongs to x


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
        check_range("the window's sides", self.window, 1, 1 << 16)
        check_range("the cells on a window's side", self.cells, 2, MAX_CELLS)
        check_range("the object's sides", self.object_size, 1, 2 * CELL * MAX_CELLS)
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
    octave_score: float = 0.0  # added to a score for each doubling of size, up to max_octaves
    max_octaves: float = 2.0
    agreement: float = 0.6  # the IoU from which a suppressed box helps to place the one that is kept
    max_adjustment: float = 0.4  # the share of its size by which regression may move or grow a box
    max_enlargement: float = 4.0  # past the first scale, however small a minimum size is asked for
    # These models bear less change of size than Haar cascades, so steps grow more slowly than scaleFactor.
    scale_factor_power: float = 0.7
    # A refiner is handed at most this many boxes for each million pixels of the layers, or else the least.
    proposal_density: float = 0.0
    least_proposals: float = 32.0
    proposal_score: float = NEVER  # the least score of a proposal
    proposal_overlap: float = 0.45  # the IoU above which the lower of two proposals is suppressed
    reduction: Reduction = field(default_factory=Reduction)  # of large photos, as in training
    channel_gains: tuple[int, ...] = ()  # left out, they are the usual ones for `channels`
    names: tuple[str, ...] = DEFAULT_NAMES
    options: Options = field(default_factory=dict)
    square_framing: SquareFraming | None = None  # of the boxes of detectMultiScale
    refiner: Refiner | None = None  # with one, the views only propose boxes, and the scores are its own

    def __post_init__(self) -> None:
        _check_name("featureType", self.feature_type, FEATURE_TYPES)
        _check_name("channels", self.channels, CHANNELS if self.feature_type == "HOG" else ["GREY"])
        _check_name("preMap", self.pre_map, MAPPINGS)
        check_range("the number of views", len(self.views), 1, MAX_VIEWS)
        check_range("firstScale", self.first_scale, 1 / 16, 1024)
        check_range("padding", self.padding, 0, CELL * MAX_CELLS)
        check_range("scaleStep", self.scale_step, _LEAST_SCALE_STEP, 4)
        check_range("overlap", self.overlap, 0, 1)
        check_range("minScore", self.min_score, NEVER, -NEVER)
        check_range("octaveScore", self.octave_score, 0, 1e6)
        check_range("neighbourScore", self.neighbour_score, 0, -NEVER)
        check_range("maxOctaves", self.max_octaves, 0, 32)
        check_range("agreement", self.agreement, 0, 1)
        check_range("maxAdjustment", self.max_adjustment, 0, 0.9)
        check_range("maxEnlargement", self.max_enlargement, 1, MOST_ENLARGEMENT)
        check_range("scaleFactorPower", self.scale_factor_power, 0.1, 2)
        check_range("proposalDensity", self.proposal_density, 0, _MOST_DENSITY)
        check_range("leastProposals", self.least_proposals, 1, 1e4)
        check_range("proposalScore", self.proposal_score, NEVER, -NEVER)
        check_range("proposalOverlap", self.proposal_overlap, 0, 1)
        object.__setattr__(self, "channel_gains", tuple(self.channel_gains or _CHANNEL_GAINS[self.channels]))
        if len(self.channel_gains) != CELL_CHANNELS:
            raise InputError(f"channelGains must hold {CELL_CHANNELS} numbers")
        check_range("channelGains", self.channel_gains, 0, 65535)
        object.__setattr__(self, "names", checked_names(self.names))
        if self.square_framing:
            check_range("squareSide", self.square_framing.side, 0.25, 4)
            check_range("squareDrop", self.square_framing.drop, -1, 1)
        if self.refiner and self.refiner.heads.class_count != len(self.names):
            raise InputError("the refiner's classes are not those that the model names")
        object.__setattr__(self, "options", checked_options(self.options))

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

    def thorough(self) -> PremappedCascade:
        """With twice the scales, and room for all their proposals. A cascade on its own has scales enough."""
        if not self.refiner:
            return self
        return replace(
            self,
            scale_step=max(self.scale_step**0.5, _LEAST_SCALE_STEP),
            proposal_density=min(2 * self.proposal_density, _MOST_DENSITY),
        )

    def mirror_of(self, index: int) -> int | None:
        """The earlier view of which this one is the exact mirror image, if there is one."""
        unmirrored = _contents(mirror_view(self.views[index], self.feature_type))
        return next((other for other in range(index) if _contents(self.views[other]) == unmirrored), None)

    def file_tree(self, old_format: bool = False) -> dict[str, Any]:
        from cv_premap.families.premapped.file_format import to_tree

        if old_format:
            raise InputError("the old format holds Haar cascades only")
        return to_tree(self)

    def description(self) -> Iterable[Section]:
        from cv_premap.families.premapped.description import sections

        return sections(self)

    def feature_shapes(self) -> Iterable[tuple[int, list[Shape]]]:
        from cv_premap.families.premapped.description import feature_shapes

        return feature_shapes(self)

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


def mirror_view(view: View, feature_type: str) -> View:
    """The cascade that scores a window as `view` scores its mirror image."""
    order = _mirrored_hog_order() if feature_type == "HOG" else _mirrored_cov_order()

    def mirror(records: Array) -> Array:
        records = records.copy()
        blocks = records["block"]
        blocks[:, 0] = view.cells[0] - blocks[:, 0] - 2 * blocks[:, 2]
        for name in ("reference", "coefficients"):
            records[name] = records[name][:, order]
        return records

    regressors = mirror(view.regressors)
    for name in ("gain", "offset"):
        regressors[name][::4] *= -1
    return replace(view, weaks=mirror(view.weaks), regressors=regressors)


def _mirrored_hog_order() -> Array:
    """Left and right sub-blocks change places, and orientations turn the other way."""
    channels = np.r_[-np.arange(9) % 9, 9:16]
    return np.asarray((16 * np.array([1, 0, 3, 2])[:, None] + channels).ravel())


def _mirrored_cov_order() -> Array:
    """Entries that involve x change sign, so their positive and negative parts change places."""
    rows, columns = np.tril_indices(_COV_SIDE, -1)
    flips = np.r_[np.zeros(_COV_SIDE, int), ((rows == _COV_X) | (columns == _COV_X)).repeat(2)]
    return np.asarray(np.arange(DIMENSIONS) ^ flips)


def _contents(view: View) -> tuple[object, ...]:
    arrays = view.stage_sizes, view.weaks, view.regressors
    return view.window, view.cells, view.object_size, *(array.tobytes() for array in arrays)


def _check_name(what: str, name: object, known: Collection[str]) -> None:
    if name not in known:
        raise InputError(f"{what} must be one of {', '.join(known)}, not {name}")
