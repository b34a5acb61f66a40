"""Detection with a pre-mapped cascade: scan, threshold, box regression and suppression."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING

import numpy as np

from cv_premap import kernels
from cv_premap.arrays import Array, Floats, Image, Ints, Size
from cv_premap.detections import Detections
from cv_premap.engine.grid import WindowGrid, size_of
from cv_premap.engine.scan import scan
from cv_premap.errors import InputError
from cv_premap.families.premapped.model import FEATURE_TYPES, MAPPINGS, MAX_OCTAVES, PremappedCascade

if TYPE_CHECKING:
    from cv_premap.kernels.premap import CompiledModel

MAX_ENLARGEMENT = 4  # past the model's own first scale, however small a minimum size is asked for
MAX_COMPARISONS = 5_000_000_000  # of a window with a kept box

# What brings a cell's sum of each channel to the range of a byte, out of 65536.
_CHANNEL_GAINS = {
    "HOG": [4096] * 9 + [0] * 7,
    "GREY": [4096] * 9 + [2048, 2048, 1024, 0, 512, 0, 0],
    "COLOUR": [4096] * 9 + [2048, 2048, 1024, 512, 512, 512, 512],
}
_DEFAULT_SCALE_FACTOR, _DEFAULT_NEIGHBOURS = 1.1, 3
_AGREEMENT = 0.6  # the IoU from which a suppressed box helps to place the one that is kept
_LARGEST_ADJUSTMENT = 0.4


def compile_cascade(model: PremappedCascade) -> CompiledModel:
    """The model as the kernels take it."""
    return kernels.premap.CompiledModel(
        FEATURE_TYPES.index(model.feature_type),
        MAPPINGS.index(model.pre_map),
        _CHANNEL_GAINS[model.channels],
        [(*view.cells, view.weaks, view.regressors) for view in model.views],
    )


class PremappedDetector:
    """Holds no scratch memory, so any number of threads may share it."""

    def __init__(self, model: PremappedCascade) -> None:
        self.model = model
        self.scanner = compile_cascade(model)
        self._grid = model.grid
        self._windows = tuple(view.window for view in model.views)

    def __reduce__(self) -> tuple[type[PremappedDetector], tuple[PremappedCascade]]:
        return PremappedDetector, (self.model,)

    def detect(
        self,
        image: Image,
        min_score: float | None = None,
        min_size: Size | None = None,
        max_size: Size | None = None,
    ) -> Detections:
        threshold = self.model.min_score if min_score is None else min_score
        boxes, _, scores = self._find(image, self.model.scale_step, threshold, min_size, max_size, True)
        return Detections(boxes, scores)

    def multi_scale(
        self, image: Image, scale_factor: float, min_neighbors: int, min_size: Size, max_size: Size
    ) -> tuple[Ints, Ints, Floats]:
        """cv2's defaults give what `detect` does. Other values keep their sense, but not their arithmetic."""
        # These models bear less change of size than Haar cascades, so their steps grow more slowly.
        coarseness = (math.log(scale_factor) / math.log(_DEFAULT_SCALE_FACTOR)) ** 0.7
        step = self.model.scale_step ** min(coarseness, 100)
        threshold = self.model.min_score + (min_neighbors - _DEFAULT_NEIGHBOURS) * self.model.neighbour_score
        return self._find(image, step, threshold, min_size, max_size, min_neighbors > 0)

    def _find(
        self, image: Image, step: float, threshold: float, least: Size | None, most: Size | None, merge: bool
    ) -> tuple[Ints, Ints, Floats]:
        least = least or (0, 0)
        limit = most if most and min(most) != 0 else (math.inf, math.inf)
        layers, octaves = _plan(self._grid, self._windows, size_of(image), step, least, limit)
        if len(layers):
            hits = scan(self._grid.pyramid(image, layers), self.scanner, layers)
            # Large windows are few, so one is likelier to hold an object than a small one of equal score.
            hits["score"] += self.model.octave_score * octaves[hits["layer"]]
            if len(hits) and hits["score"].max() >= threshold:
                boxes, scores = self._boxes(layers, hits, least, limit)
                support = np.ones(len(boxes), np.int32)
                if merge:
                    boxes, support, scores = _suppress(boxes, scores, threshold, self.model)
                whole = _whole_boxes(boxes, size_of(image))
                kept = (scores >= threshold) & (whole[:, 2] > 0) & (whole[:, 3] > 0)
                return whole[kept], support[kept], scores[kept]
        return np.empty((0, 4), np.int32), np.empty(0, np.int32), np.empty(0)

    def _boxes(
        self, layers: Array, hits: Array, least: Size, most: tuple[float, float]
    ) -> tuple[Floats, Floats]:
        """The hits within the size limits, best first."""
        hits = hits[np.argsort(-hits["score"], kind="stable")]
        centres, sizes = self._grid.objects(layers, hits)
        limited = max(least) > 0 or most[0] < math.inf
        if limited:
            fits = ((sizes + 1e-6 >= least) & (sizes - 1e-6 <= most)).all(axis=1)
            hits, centres, sizes = hits[fits], centres[fits], sizes[fits]
        adjust = np.minimum(np.maximum(hits["adjust"], -_LARGEST_ADJUSTMENT), _LARGEST_ADJUSTMENT)
        centres += adjust[:, :2] * sizes
        sizes *= 1 + adjust[:, 2:]
        if limited:
            sizes *= np.maximum((least / sizes).max(axis=1, keepdims=True), 1)
            sizes *= np.minimum((most / sizes).min(axis=1, keepdims=True), 1)
        return np.concatenate([centres - sizes / 2, sizes], axis=1), hits["score"]


@functools.lru_cache(maxsize=64)
def _plan(
    grid: WindowGrid,
    windows: tuple[Size, ...],
    size: Size,
    step: float,
    least: Size,
    most: tuple[float, float],
) -> tuple[Array, Floats]:
    """The layers to scan, from the minimum size where there is one, and the octaves that count for each."""
    objects = np.array(grid.object_sizes)
    first = grid.first_scale
    if max(least) > 0:
        first = max(float((least / objects).max(axis=1).min()), first / MAX_ENLARGEMENT)
    shrink = min(1.0, first / grid.first_scale)
    scales = np.empty(0)
    if any(size[0] >= width * shrink and size[1] >= height * shrink for width, height in windows):
        scales = grid.scales(size, first, step, float((most / objects).min(axis=1).max()))
    return grid.layers(size, scales), np.clip(np.log2(scales / grid.first_scale), 0, MAX_OCTAVES)


def _suppress(
    boxes: Floats, scores: Floats, threshold: float, model: PremappedCascade
) -> tuple[Floats, Ints, Floats]:
    """Windows under the threshold still place and support a box, so that it is the same at any threshold."""
    eligible = np.count_nonzero(scores >= threshold)
    leaders, support, merged = np.empty(len(boxes), np.int32), np.empty(len(boxes), np.int32), boxes.copy()
    votes = np.maximum(scores - model.min_score, 0) + (model.neighbour_score or 1)
    count = kernels.suppression.suppress(
        boxes, votes, int(eligible), model.overlap, _AGREEMENT, MAX_COMPARISONS, leaders, support, merged
    )
    if count < 0:
        raise InputError(
            f"merging {len(boxes):,} windows passes the limit of {MAX_COMPARISONS:,} comparisons; "
            "use a smaller image, or a larger minimum size or score"
        )
    return merged[:count], support[:count], scores[leaders[:count]]


def _whole_boxes(boxes: Floats, image_size: Size) -> Ints:
    """Rounded and cut to the image. Square ones move inside instead, since scripts count on their shape."""
    whole = np.rint(boxes).astype(np.int32)
    square = boxes[:, 2] == boxes[:, 3]
    if square.any():
        sides = np.minimum(whole[square, 2:], min(image_size))
        whole[square] = np.hstack([np.clip(whole[square, :2], 0, image_size - sides), sides])
    ends = np.minimum(whole[:, :2] + whole[:, 2:], image_size)
    np.maximum(whole[:, :2], 0, out=whole[:, :2])
    whole[:, 2:] = ends - whole[:, :2]
    return whole
