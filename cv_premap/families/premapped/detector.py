"""Detection with a pre-mapped cascade, as a chain of steps that can also be called one by one.

They are `plan`, `scan`, `to_boxes`, `limit_sizes`, `suppress` and `round_and_clip`. The steps from
`to_boxes` on give `Detections`, whose boxes are floats until the last. A model with a refiner has `propose`
and the refiner's step in place of `suppress`.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from cv_premap import kernels
from cv_premap.arrays import Array, Floats, Image, Ints, Size
from cv_premap.detections import Detections
from cv_premap.engine.clipping import round_and_clip
from cv_premap.engine.grid import size_of
from cv_premap.engine.places import Places, scan_places
from cv_premap.engine.reduction import FRAME_PIXELS, shrunk
from cv_premap.engine.scan import scan
from cv_premap.engine.sizes import SizeLimits, fit_to_limits, limit_sizes
from cv_premap.engine.suppression import Overlaps, suppress
from cv_premap.families.premapped.layers import LayerPlan, plan_layers
from cv_premap.families.premapped.model import FEATURE_TYPES, MAPPINGS, PremappedCascade
from cv_premap.families.premapped.proposals import select_proposals
from cv_premap.refiner.runner import RefinerRunner

if TYPE_CHECKING:
    from cv_premap.kernels.premap import CompiledModel
    from cv_premap.kernels.scan import Pyramid

_DEFAULT_SCALE_FACTOR, _DEFAULT_NEIGHBOURS = 1.1, 3
_MAX_COARSENESS = 100  # keeps the step finite, however large scaleFactor is


def compile_cascade(model: PremappedCascade) -> CompiledModel:
    """The model as the kernels take it."""
    return kernels.premap.CompiledModel(
        FEATURE_TYPES.index(model.feature_type),
        MAPPINGS.index(model.pre_map),
        model.channel_gains,
        [(*view.cells, view.weaks, view.regressors) for view in model.views],
    )


class PremappedDetector:
    """Holds no scratch memory, so any number of threads may share it."""

    def __init__(self, model: PremappedCascade) -> None:
        self.model = model
        self.scanner = compile_cascade(model)
        self.grid = model.grid
        # A proposer has learnt objects at the edge, so an image need not hold the whole of its window.
        self._windows = tuple((1, 1) if model.proposal_density else view.window for view in model.views)
        self.refiner = RefinerRunner(model.refiner) if model.refiner else None
        # A followed box is not scanned, and counts as one that has only just been proposed.
        self._pass_score = max(
            model.proposal_score, *(float(view.weaks["floor"][-1:].sum()) for view in model.views)
        )
        nothing = Detections.empty(model.names).replace(views=[], support=[])
        self._nothing = self.refiner.with_own_fields(nothing) if self.refiner else nothing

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
        return self._find_in_photo(image, self.model.scale_step, threshold, SizeLimits.of(min_size, max_size))

    def multi_scale(
        self, image: Image, scale_factor: float, min_neighbors: int, min_size: Size, max_size: Size
    ) -> tuple[Ints, Ints, Floats]:
        """cv2's defaults give what `detect` does. Other values keep their sense, but not their arithmetic."""
        model = self.model
        coarseness = (math.log(scale_factor) / math.log(_DEFAULT_SCALE_FACTOR)) ** model.scale_factor_power
        step = model.scale_step ** min(coarseness, _MAX_COARSENESS)
        threshold = model.min_score + (min_neighbors - _DEFAULT_NEIGHBOURS) * model.neighbour_score
        limits, framing = SizeLimits.of(min_size, max_size), model.square_framing
        own_limits = framing.own_limits(limits, model.views[0].object_size) if framing else limits
        found = self._find_in_photo(image, step, threshold, own_limits, merge=min_neighbors > 0)
        if framing and len(found):
            found = round_and_clip(limit_sizes(framing.of(found), limits), size_of(image))
        return (
            found.boxes,
            np.ones(len(found), np.int32) if found.support is None else found.support,
            found.scores,
        )

    def detect_at(self, image: Image, places: Places, min_score: float, limits: SizeLimits) -> Detections:
        size = size_of(image)
        # Layers are cheap in parts, so a large frame is not reduced, but skips the sizes that it would lose.
        shrink = max(size) / max(self._reduced_size(size, limits))
        least = limits.least
        if shrink > 1:
            side = min(self.grid.smallest_object) * shrink
            least = max(least[0], side), max(least[1], side)
        plan = self.plan(size, self.model.scale_step, limits._replace(least=least))
        return self._find_planned(image, plan, min_score, limits, places=places)

    def follow(self, image: Image, boxes: Floats, min_score: float, limits: SizeLimits) -> Detections:
        if not self.refiner:
            return self.detect_at(image, Places.around(boxes), min_score, limits)
        pyramid = self.grid.octaves(image)
        pyramid.make_on_demand()
        known = Detections(boxes, np.full(len(boxes), self._pass_score), names=self.model.names)
        return self.refiner.follow(pyramid, known, min_score)

    def plan(self, image_size: Size, scale_step: float, limits: SizeLimits) -> LayerPlan:
        """The layers to scan. `grid.pyramid(image, plan.layers)` makes their pyramid, if there are any."""
        return plan_layers(
            self.grid, self._windows, self.model.max_enlargement, image_size, scale_step, limits
        )

    def scan(self, pyramid: Pyramid, plan: LayerPlan, places: Places | None = None) -> Array:
        """The HIT records of the windows that pass the cascade."""
        if places is None:
            hits = scan(pyramid, self.scanner, plan.layers)
        else:
            hits = scan_places(pyramid, self.scanner, self.grid, plan.layers, places)
        if len(hits):
            # Large windows are few, so one is likelier to hold an object than a small one of equal score.
            octaves = np.minimum(plan.octaves[hits["layer"]], self.model.max_octaves)
            hits["score"] += self.model.octave_score * octaves
        return hits

    def to_boxes(self, hits: Array, plan: LayerPlan) -> Detections:
        """A box for each window within the size limits, as box regression places it, best first."""
        hits = hits.take((-hits["score"]).argsort(kind="stable"))  # for records, quicker than indexing
        centres, sizes = self.grid.objects(plan.layers, hits)
        if plan.limits.are_set:
            allowed = plan.limits.allow(sizes)
            hits, centres, sizes = hits.compress(allowed), centres[allowed], sizes[allowed]
        most = self.model.max_adjustment
        adjust = np.minimum(np.maximum(hits["adjust"], -most), most)
        centres += adjust[:, :2] * sizes
        sizes *= 1 + adjust[:, 2:]
        boxes = np.concatenate([centres - sizes / 2, sizes], axis=1)
        return Detections(boxes, hits["score"], names=self.model.names, views=hits["view"])

    def suppress(self, found: Detections, min_score: float) -> Detections:
        """Merges the boxes of each object. A box's vote grows with its score above the default threshold."""
        model = self.model
        votes = np.maximum(found.scores - model.min_score, 0) + (model.neighbour_score or 1)
        return suppress(found, votes, Overlaps(model.overlap, agreement=model.agreement), min_score)

    def propose(self, pyramid: Pyramid, plan: LayerPlan, places: Places | None = None) -> Detections:
        """The boxes for a refiner to look at, best first. Their number is bounded by the area scanned."""
        return select_proposals(self.to_boxes(self.scan(pyramid, plan, places), plan), plan, self.model)

    def _find_in_photo(
        self, image: Image, scale_step: float, min_score: float, limits: SizeLimits, merge: bool = True
    ) -> Detections:
        """Reduces a large photo as training did, but no further than a minimum size allows."""
        size = size_of(image)
        smaller = min(self._reduced_size(size, limits), self._halved_size(size, limits))
        if smaller == size:
            return self._find(image, scale_step, min_score, limits, merge)
        scale = max(size) / max(smaller)
        found = self._find(shrunk(image, smaller), scale_step, min_score, limits.divided(scale), merge)
        points = None if found.points is None else found.points * scale
        return round_and_clip(
            limit_sizes(found.replace(boxes=found.boxes * scale, points=points), limits), size
        )

    def _reduced_size(self, size: Size, limits: SizeLimits) -> Size:
        if self.model.reduction.factor == 1:
            return size
        smallest = np.array(self.grid.object_sizes) * self.grid.first_scale
        return self.model.reduction.size_for(
            size, float((limits.least / smallest).max(axis=1).min()) or math.inf
        )

    def _halved_size(self, size: Size, limits: SizeLimits) -> Size:
        """Where only large objects are sought, converting every pixel would take most of the time."""
        if not self.refiner or size[0] * size[1] <= FRAME_PIXELS:
            return size
        # Even an object of half the least size still has a pixel for each of its crop's and its window's.
        needed = 2 * np.max([self.refiner.box_pixels, *self.grid.object_sizes], axis=0)
        shrink = 1 << (int(max((limits.least / needed).min(), 1)).bit_length() - 1)
        return max(round(size[0] / shrink), 1), max(round(size[1] / shrink), 1)

    def _find(
        self, image: Image, scale_step: float, min_score: float, limits: SizeLimits, merge: bool = True
    ) -> Detections:
        plan = self.plan(size_of(image), scale_step, limits)
        return self._find_planned(image, plan, min_score, limits, merge)

    def _find_planned(
        self,
        image: Image,
        plan: LayerPlan,
        min_score: float,
        limits: SizeLimits,
        merge: bool = True,
        places: Places | None = None,
    ) -> Detections:
        if not len(plan.layers):
            return self._nothing
        if self.refiner:
            pyramid = self.grid.octaves(image)
            proposals = self.propose(pyramid, plan, places)
            if not len(proposals):
                return self._nothing
            found = self.refiner.refine(pyramid, proposals, min_score, merge)
            found = fit_to_limits(found, limits)
        else:
            hits = self.scan(self.grid.pyramid(image, plan.layers), plan, places)
            if not len(hits) or hits["score"].max() < min_score:
                return self._nothing
            found = limit_sizes(self.to_boxes(hits, plan), limits)
            found = self.suppress(found, min_score) if merge else found[found.scores >= min_score]
        return round_and_clip(found, size_of(image))
