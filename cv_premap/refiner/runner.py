"""The refiner's step of detection: up to three looks at each box, then one score and one suppression."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from cv_premap import kernels
from cv_premap.arrays import Array, Floats
from cv_premap.detections import Detections
from cv_premap.engine import threads
from cv_premap.engine.pyramid import workspace
from cv_premap.engine.suppression import suppress
from cv_premap.errors import InputError
from cv_premap.kernels import placing
from cv_premap.kernels.refiner_records import GROUP
from cv_premap.refiner import outputs as meaning
from cv_premap.refiner.model import Refiner
from cv_premap.refiner.wiring import paired_rows, pixel_places, wire

if TYPE_CHECKING:
    from cv_premap.kernels.network import Network
    from cv_premap.kernels.scan import Pyramid

# For one look at all the boxes of an image.
MAX_WORK = 5_000_000_000_000  # multiplications
MAX_OUTPUTS = 50_000_000

# Waking a thread costs about as much as this many multiplications.
_MULTIPLICATIONS_PER_THREAD = 30_000_000
# Size counts in a score for this many doublings of the crop's own size. Beyond that, boxes are equally rare.
_MOST_OCTAVES = 2.0
# A second class is reported unless its logit is this far behind the first.
_MOST_DOUBT = 9.0
_TINY = 1e-3


class Candidates(NamedTuple):
    """Boxes after all their looks, in no order. The id of each is its row in the other fields."""

    found: Detections
    cues: Floats  # (n, CUES): what its score will be made of
    second_choices: Detections | None  # its next likeliest class, scored by how much less sure that is


class RefinerRunner:
    """A refiner that is ready to run. It holds no scratch memory, so any number of threads may share it."""

    def __init__(self, refiner: Refiner) -> None:
        self.refiner = refiner
        self._network = _compiled(refiner)
        self._workspace_kind = kernels.network.Workspace
        self._crop = np.array(refiner.crop, np.float32)
        self.box_pixels = refiner.crop[0] / refiner.span[0], refiner.crop[1] / refiner.span[1]
        self._crops_per_thread = max(_MULTIPLICATIONS_PER_THREAD // refiner.multiplications, 1)
        self._output_count = len(refiner.layers[-1].gains)
        self._most_boxes = min(MAX_WORK // refiner.multiplications, MAX_OUTPUTS // self._output_count)

    def refine(
        self, pyramid: Pyramid, proposals: Detections, min_score: float = -math.inf, merge: bool = True
    ) -> Detections:
        """The objects among the proposals, best first. Without `merge`, each may have several boxes."""
        candidates = self.candidates(pyramid, proposals, merge)
        found = self.scored(candidates)
        found = self.suppress(found, min_score) if merge else found[found.scores >= min_score]
        if min_score < 0 and candidates.second_choices is not None:
            found = self._with_second_choices(found, candidates.second_choices, min_score)
        return found.replace(ids=None)

    def follow(self, pyramid: Pyramid, known: Detections, min_score: float) -> Detections:
        """One look at each box, which is enough for those that are nearly in place."""
        found = self.look(pyramid, known)
        scores = (self.cues(found, found.scores, known.scores) * self.refiner.cue_weights).sum(axis=1)
        found = found.replace(scores=scores)
        return found if scores.min() >= min_score else found[scores >= min_score]

    def with_own_fields(self, nothing: Detections) -> Detections:
        """An empty result, with the key points and angles that any other would have."""
        heads = self.refiner.heads
        points = np.empty((0, heads.point_count, 2)) if heads.point_count else None
        return nothing.replace(points=points, angles=np.empty(0) if heads.has_angles else None)

    def outputs(self, pyramid: Pyramid, boxes: Floats, mirrored: bool = False) -> Array:
        """The network's own outputs for each box."""
        if len(boxes) > self._most_boxes:
            raise InputError(
                f"{len(boxes):,} boxes are proposed, and the limit for this refiner is {self._most_boxes:,}; "
                "use a smaller image or a larger minimum size"
            )
        boxes = boxes.astype(np.float64, copy=False)
        frames = placing.frames_around(boxes, self.box_pixels, pyramid.octaves(), pyramid.planes)
        if pyramid.is_on_demand:
            pyramid.demand(
                frames["start"], frames["centre"], (frames["across"] + frames["down"]) * self._crop
            )
        if mirrored:
            frames["across"] *= -1
        pixels = memoryview(pyramid)
        outputs = np.empty((len(boxes), self._output_count), np.float32)

        def run(part: slice) -> None:
            self._network.run(pixels, frames[part], outputs[part], workspace(self._workspace_kind))

        parts = max(min(threads.free_threads(), len(boxes) // self._crops_per_thread), 1)
        if parts == 1:
            run(slice(None))
            return outputs
        share = math.ceil(len(boxes) / parts)
        threads.parallel_map(run, [slice(start, start + share) for start in range(0, len(boxes), share)])
        return outputs

    def look(self, pyramid: Pyramid, found: Detections) -> Detections:
        """The same objects as the network places and names them. A score is a logit: its sureness."""
        return self._read(found, self.outputs(pyramid, found.boxes))

    def candidates(self, pyramid: Pyramid, proposals: Detections, merge: bool = True) -> Candidates:
        """Boxes that land together are merged. The likely ones, now centred, get a second and surer look."""
        outputs = self.outputs(pyramid, proposals.boxes)
        first = self._read(proposals, outputs).replace(ids=np.arange(len(proposals)))
        first = first[np.argsort(-first.scores, kind="stable")]
        if merge:
            votes = np.maximum(first.scores - self.refiner.least_sureness, 0) + 0.01
            first = suppress(first, votes * votes, self.refiner.merging)
        origins = proposals[cast("Array", first.ids)]
        outputs, boxes = outputs[first.ids], origins.boxes
        count = int(np.count_nonzero(first.scores >= self.refiner.least_sureness))
        boxes[:count] = first.boxes[:count]
        outputs[:count] = self.outputs(pyramid, boxes[:count])
        found = self._read(origins, outputs).replace(ids=np.arange(len(first)))
        if self.refiner.checks_mirrored:
            self._check_mirrored(pyramid, found, outputs)
        second_choices = None
        if self.refiner.heads.class_count > 1:
            labels, sureness = meaning.ranked_classes(outputs, self.refiner.heads)
            second_choices = found.replace(labels=labels[:, 1], scores=sureness[:, 1] - sureness[:, 0])
        return Candidates(found, self.cues(found, first.scores, origins.scores), second_choices)

    def cues(self, found: Detections, first_sureness: Floats, cascade_scores: Floats) -> Floats:
        areas = found.boxes[:, 2] * found.boxes[:, 3] / (self.box_pixels[0] * self.box_pixels[1])
        fractions, exponents = np.frexp(areas)  # a logarithm in straight pieces, which every CPU rounds alike
        cues = np.ones((len(found), len(self.refiner.cue_weights)))
        cues[:, 0], cues[:, 1], cues[:, 2] = found.scores, first_sureness, cascade_scores
        cues[:, 3] = np.minimum(exponents / 2 + fractions - 1, _MOST_OCTAVES)
        return cues

    def scored(self, candidates: Candidates) -> Detections:
        """With their final scores, best first."""
        scores = (candidates.cues * self.refiner.cue_weights).sum(axis=1)
        return candidates.found.replace(scores=scores)[np.argsort(-scores, kind="stable")]

    def suppress(self, found: Detections, min_score: float = -math.inf) -> Detections:
        """The network has placed each box well, so those that are suppressed hardly move it."""
        votes = np.maximum(found.scores, 0) + 0.1
        kept = suppress(found, votes * votes, self.refiner.overlaps, min_score)
        return kept.replace(support=None if found.support is None else _supports(found)[kept.ids])

    def _read(self, found: Detections, outputs: Array) -> Detections:
        """The objects as these outputs, for crops around their boxes, have them."""
        heads = self.refiner.heads
        labels, sureness = meaning.ranked_classes(outputs, heads)
        return found.replace(
            boxes=meaning.moved_boxes(found.boxes, outputs),
            scores=sureness[:, 0],
            labels=labels[:, 0],
            points=meaning.points_of(found.boxes, outputs[:, heads.points]) if heads.point_count else None,
            angles=meaning.degrees_of(outputs[:, heads.angles]) if heads.has_angles else None,
        )

    def _check_mirrored(self, pyramid: Pyramid, found: Detections, outputs: Array) -> None:
        """Averages the likely boxes and their qualities, in place, with those of their mirror images.

        The network errs differently on those. Classes and key points stay, as a mirror may change them.
        """
        likely = np.flatnonzero(found.scores >= self.refiner.least_sureness)
        if not len(likely):
            return
        boxes = found.boxes[likely]
        again = self.outputs(pyramid, boxes, mirrored=True)
        again[:, meaning.BOX.start] *= -1
        found.boxes[likely] = (boxes + meaning.moved_boxes(boxes, again)) / 2
        outputs[likely, meaning.QUALITY] = (outputs[likely, meaning.QUALITY] + again[:, meaning.QUALITY]) / 2
        found.scores[:] = meaning.ranked_classes(outputs, self.refiner.heads)[1][:, 0]

    def _with_second_choices(self, found: Detections, choices: Detections, min_score: float) -> Detections:
        """An object whose class is in doubt comes again as the other, under the default threshold."""
        choices = choices[cast("Array", found.ids)]
        scores = np.minimum(found.scores + choices.scores * sum(self.refiner.cue_weights[:2]), -_TINY)
        others = found.replace(labels=choices.labels, scores=scores)
        both = Detections.joined([found, others[(scores >= min_score) & (choices.scores > -_MOST_DOUBT)]])
        return both[np.argsort(-both.scores, kind="stable")]


def _supports(found: Detections) -> Array:
    """The number of windows behind each candidate, by its id."""
    supports = np.empty(len(found), np.int32)
    supports[found.ids] = cast("Array", found.support)
    return supports


def _compiled(refiner: Refiner) -> Network:
    """All of the network's maps lie one after another in a thread's memory."""
    layers, start = [], 0
    for layer, wiring in zip(refiner.layers, wire(refiner.crop, refiner.shapes, GROUP), strict=True):
        end = start + wiring.input_size
        places = wiring.rows + np.int32(start), wiring.steps[::2].copy(), wiring.targets + np.int32(end)
        layers.append((*places, paired_rows(layer.weights).ravel(), layer.gains, layer.biases))
        start = end
    return kernels.network.Network(pixel_places(refiner.crop), start, layers)
