"""OpenCV's cascades: stages of boosted trees on Haar, LBP or HOG features."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from cv_premap.arrays import Array, Ints, Size
from cv_premap.detections import DEFAULT_NAMES
from cv_premap.engine.grid import WindowGrid
from cv_premap.engine.pyramid import Colours
from cv_premap.errors import InputError
from cv_premap.families.description import Section, Shape
from cv_premap.families.frozen import Frozen, require
from cv_premap.families.metadata import NO_OPTIONS, Options

if TYPE_CHECKING:
    from cv_premap.families.opencv.detector import OpenCvDetector

FEATURE_TYPES = ("HAAR", "LBP", "HOG")  # in the order of getFeatureType()
MAX_WINDOW = 1024
MAX_TREE_NODES = 10_000
HAAR_RECTS = 3
SUBSET_WORDS = 8  # 256 LBP codes, a bit each
HOG_COMPONENTS = 36


@dataclass(frozen=True, eq=False)
class Trees(Frozen):
    """Decision trees, end to end. A tree of n nodes has n + 1 leaves.

    A child c > 0 is node c of the same tree, and c <= 0 is its leaf -c; a stump's children are (0, -1).
    """

    sizes: Array  # int32 (trees,): the nodes in each
    children: Array  # int32 (nodes, 2): left, right
    features: Array  # int32 (nodes,)
    splits: Array  # float32 (nodes,): left if below; for LBP int32 (nodes, 8): left if the code's bit is set
    leaves: Array  # float32 (nodes + trees,); a window that reaches a NaN passes the stage, as in OpenCV

    def __post_init__(self) -> None:
        self._freeze("sizes", np.int32, (-1,))
        nodes = int(self.sizes.sum(dtype=np.int64))
        sized = (self.sizes > 0) & (self.sizes <= MAX_TREE_NODES)
        require(sized, f"weak classifier {{}} must have 1 to {MAX_TREE_NODES:,} nodes")
        self._freeze("children", np.int32, (nodes, 2))
        self._freeze("features", np.int32, (nodes,))
        if np.ndim(self.splits) == 2:
            self._freeze("splits", np.int32, (nodes, SUBSET_WORDS))
        else:
            self._freeze("splits", np.float32, (nodes,))
        self._freeze("leaves", np.float32, (nodes + len(self),), allow_nan=True)
        if nodes > len(self) or np.count_nonzero(self.children != (0, -1)):
            self._check_links()

    def _check_links(self) -> None:
        nodes = len(self.children)
        size = self.sizes.repeat(self.sizes)[:, None]
        own = (np.arange(nodes) - self.first_nodes.repeat(self.sizes))[:, None]
        # Children that come after their parent leave no room for a cycle.
        valid = np.where(
            self.children > 0, (self.children > own) & (self.children < size), self.children >= -size
        )
        require(valid, "node {} has a child that is not a leaf or a later node of its tree")
        if nodes > len(self):
            parents = np.bincount(
                (np.arange(nodes)[:, None] - own + self.children)[self.children > 0], minlength=nodes
            )
            require(parents == (own[:, 0] > 0), "node {} does not have exactly one parent")

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def first_nodes(self) -> Array:
        """Where each tree's nodes start. Its leaves start at that plus the tree's index."""
        return np.asarray(self.sizes.cumsum() - self.sizes)

    @classmethod
    def joined(cls, parts: Sequence[Trees]) -> Trees:
        """The trees of one or more parts, in order."""
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def section(self, start: int, stop: int) -> Trees:
        """The trees from `start` up to `stop`."""
        first, last = int(self.sizes[:start].sum()), int(self.sizes[:stop].sum())
        nodes = slice(first, last)
        leaves = self.leaves[first + start : last + stop]
        return Trees(
            self.sizes[start:stop], self.children[nodes], self.features[nodes], self.splits[nodes], leaves
        )


@dataclass(frozen=True, eq=False)
class Stage:
    """Rejects a window whose leaves sum to less than the threshold's `pass_mark`."""

    threshold: float
    trees: Trees


@dataclass(frozen=True, eq=False)
class HaarFeatures(Frozen):
    """Weighted sums of up to three rectangles. An absent rectangle is all zeros, with weight 0."""

    rects: Array  # int32 (n, 3, 4): x, y, w, h
    weights: Array  # float32 (n, 3)
    tilted: Array  # bool (n,)

    def __post_init__(self) -> None:
        self._freeze("rects", np.int32, (-1, HAAR_RECTS, 4))
        self._freeze("weights", np.float32, (len(self.rects), HAAR_RECTS))
        self._freeze("tilted", np.bool_, (len(self.rects),))

    def inside(self, window: Size) -> Array:
        """Whether each rectangle's corners are in the window. A tilted one hangs from (x, y)."""
        x, y, w, h = self.rects.astype(np.int64).transpose(2, 0, 1)
        tilted = self.tilted[:, None]
        fits = (x >= h * tilted) & (x + w <= window[0]) & (y + h + w * tilted <= window[1])
        return np.asarray(fits & ((y | w | h) >= 0))


@dataclass(frozen=True, eq=False)
class LbpFeatures(Frozen):
    """Grids of 3x3 cells."""

    rects: Array  # int32 (n, 4): the top-left cell

    def __post_init__(self) -> None:
        self._freeze("rects", np.int32, (-1, 4))

    def inside(self, window: Size) -> Array:
        """Whether each grid is in the window."""
        return _grid_inside(self.rects, 3, window)


@dataclass(frozen=True, eq=False)
class HogFeatures(Frozen):
    """One orientation bin of one cell in a block of 2x2 cells, as OpenCV 2.4 had them."""

    rects: Array  # int32 (n, 4): the top-left cell
    components: Array  # int32 (n,): 9 * cell + bin

    def __post_init__(self) -> None:
        self._freeze("rects", np.int32, (-1, 4))
        self._freeze("components", np.int32, (len(self.rects),))
        known = (self.components >= 0) & (self.components < HOG_COMPONENTS)
        require(known, "feature {} has a component outside 0 to 35")

    def inside(self, window: Size) -> Array:
        """Whether each block is in the window."""
        return _grid_inside(self.rects, 2, window)


Features = HaarFeatures | LbpFeatures | HogFeatures


@dataclass(frozen=True, eq=False)
class OpenCvCascade(Frozen):
    """A checked, immutable cascade. With no stages, it accepts every window that it visits."""

    window: Size
    features: Features
    trees: Trees
    stage_sizes: Array  # int32 (stages,): the trees in each
    stage_thresholds: Array  # float32 (stages,), as a file holds them

    def __post_init__(self) -> None:
        width, height = map(int, self.window)
        object.__setattr__(self, "window", (width, height))
        least = 3 if self.feature_type == "HAAR" else 1  # its variance is taken inside a one-pixel border
        if not least <= min(width, height) <= max(width, height) <= MAX_WINDOW:
            raise InputError(f"the window is {width}x{height}; its sides must be {least} to {MAX_WINDOW}")
        self._freeze("stage_sizes", np.int32, (-1,))
        self._freeze("stage_thresholds", np.float32, self.stage_sizes.shape)
        require(self.stage_sizes > 0, "stage {} has no weak classifiers")
        if self.stage_sizes.sum(dtype=np.int64) != len(self.trees):
            raise InputError("the stages do not add up to the weak classifiers")
        if (self.trees.splits.ndim == 2) != (self.feature_type == "LBP"):
            raise InputError(f"the nodes are not of the kind that {self.feature_type} features take")
        count = len(self.features.rects)
        known = (self.trees.features >= 0) & (self.trees.features < count)
        require(known, f"node {{}} uses a feature that is not among the {count} listed")
        require(
            self.features.inside(self.window), f"feature {{}} reaches outside the {width}x{height} window"
        )

    @classmethod
    def from_stages(cls, window: Size, features: Features, stages: Sequence[Stage]) -> OpenCvCascade:
        """The cascade of these stages, keeping only the features that they use, in the same order."""
        splits = np.empty((0, SUBSET_WORDS) if isinstance(features, LbpFeatures) else 0)
        none = Trees(np.empty(0), np.empty((0, 2)), np.empty(0), splits, np.empty(0))
        trees = Trees.joined([stage.trees for stage in stages] or [none])
        used, renumbered = np.unique(trees.features, return_inverse=True)
        if len(used) and not 0 <= used[0] <= used[-1] < len(features.rects):
            raise InputError(f"a node uses a feature that is not among the {len(features.rects)} listed")
        return cls(
            window,
            select_features(features, used),
            replace(trees, features=renumbered),
            np.array([len(stage.trees) for stage in stages]),
            np.array([stage.threshold for stage in stages]),
        )

    @property
    def feature_type(self) -> str:
        """HAAR, LBP or HOG."""
        return FEATURE_TYPES[(HaarFeatures, LbpFeatures, HogFeatures).index(type(self.features))]

    @property
    def grid(self) -> WindowGrid:
        """For mining and per-window figures. Detection follows cv2's own ladder of scales."""
        step = 4 if self.feature_type == "HOG" else 2
        return WindowGrid((self.window,), (self.window,), step, (0, 0), 1.0, Colours.GREY, from_octaves=False)

    @property
    def names(self) -> tuple[str, ...]:
        """OpenCV's formats record none."""
        return DEFAULT_NAMES

    @property
    def options(self) -> Options:
        return NO_OPTIONS

    @property
    def min_score(self) -> float:
        """What minNeighbors=3 keeps."""
        return 4.0

    def detector(self) -> OpenCvDetector:
        from cv_premap.families.opencv.detector import OpenCvDetector

        return OpenCvDetector(self)

    def thorough(self) -> OpenCvCascade:
        return self

    def file_tree(self, old_format: bool = False) -> dict[str, Any]:
        from cv_premap.families.opencv import file_format
        from cv_premap.families.opencv.old_format import to_tree as to_old_tree

        return to_old_tree(self) if old_format else file_format.to_tree(self)

    def description(self) -> Iterable[Section]:
        from cv_premap.families.opencv.description import sections

        return sections(self)

    def feature_shapes(self) -> Iterable[tuple[int, list[Shape]]]:
        from cv_premap.families.opencv.description import feature_shapes

        return feature_shapes(self)

    @property
    def stage_count(self) -> int:
        return len(self.stage_sizes)

    @property
    def stages(self) -> list[Stage]:
        """The stages, each with trees of its own."""
        ends = self.stage_sizes.cumsum().tolist()
        return [
            Stage(threshold, self.trees.section(start, stop))
            for threshold, start, stop in zip(self.stage_thresholds.tolist(), [0, *ends], ends, strict=False)
        ]


def select_features(features: Features, indices: Ints | slice) -> Features:
    """Some of the features."""
    return type(features)(*(getattr(features, field.name)[indices] for field in fields(features)))


def _grid_inside(rects: Array, cells: int, window: Size) -> Array:
    corners = rects[:, :2] + cells * rects[:, 2:].astype(np.int64)
    return np.asarray((rects[:, :2] >= 0) & (rects[:, 2:] >= 0) & (corners <= window))
