"""One picture's detections and true boxes of one class, and what matching makes of them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from cv_premap.arrays import Array, Floats
from cv_premap.datasets.annotations import AnnotatedImage
from cv_premap.detections import Detections
from cv_premap.errors import InputError
from cv_premap.evaluation.classes import ClassPair
from cv_premap.evaluation.matching import match_greedily, match_voc, overlaps, reshaped

Found = Detections | tuple[ArrayLike, ArrayLike]

COCO_LEVELS = np.linspace(0.5, 0.95, 10)
COCO_MOST_DETECTIONS = 100  # of one class in one picture


@dataclass(frozen=True, eq=False)
class Truth:
    path: Path | None
    boxes: Floats
    labels: Array
    ignored: Array
    crowds: Array  # the ignored boxes that are regions of many objects
    points: Array | None = None

    @classmethod
    def of(cls, item: AnnotatedImage | ArrayLike, ignored_are_crowds: bool) -> Truth:
        if isinstance(item, AnnotatedImage):
            crowds = item.ignored & ignored_are_crowds
            return cls(item.path, item.boxes, item.labels, item.ignored, crowds, item.points)
        boxes = as_boxes(item)
        none = np.zeros(len(boxes), np.bool_)
        return cls(None, boxes, np.zeros(len(boxes), np.int32), none, none)

    def of_class(self, pair: ClassPair) -> Truth:
        keep = _is_among(self.labels, pair.true)
        points = None if self.points is None else self.points[keep]
        return Truth(
            self.path, self.boxes[keep], self.labels[keep], self.ignored[keep], self.crowds[keep], points
        )

    @property
    def objects(self) -> Floats:
        return self.boxes[~self.ignored]


@dataclass(frozen=True, eq=False, repr=False)
class Scene:
    """Each array of outcomes holds HIT, FALSE or IGNORED for each detection."""

    name: str  # of the class
    picture: int  # its place in the set
    found: Detections  # best first
    truth: Truth
    aspect: float | None  # what boxes were reshaped to for the next two
    outcomes: Array  # by Dollar's rule
    takers: Array  # for each true box, the detection that hit it by that rule, or -1
    voc_outcomes: Array
    coco_outcomes: Array  # (COCO_LEVELS, detections up to COCO_MOST_DETECTIONS)

    @classmethod
    def match(
        cls, pair: ClassPair, picture: int, found: Detections, truth: Truth, iou: float, aspect: float | None
    ) -> Scene:
        """`found` holds every class, and `truth` only this one."""
        found = found[_is_among(found.labels, pair.found)]
        boxes, crowds, ignored = found.boxes, truth.crowds, truth.ignored
        plain = shaped = overlaps(boxes, truth.boxes, crowds)
        if aspect:
            true_boxes = np.where(crowds[:, None], truth.boxes, reshaped(truth.boxes, aspect))
            shaped = overlaps(reshaped(boxes, aspect), true_boxes, crowds)
        (outcomes,), (takers,) = match_greedily(shaped, ignored, np.array([iou]))
        coco_outcomes, _ = match_greedily(plain[:COCO_MOST_DETECTIONS], ignored, COCO_LEVELS)
        # A crowd excuses a detection, but must not take it from an object that stands in front.
        voc_outcomes = match_voc(np.where(crowds, plain.clip(max=iou), plain), ignored, iou)
        return cls(pair.name, picture, found, truth, aspect, outcomes, takers, voc_outcomes, coco_outcomes)

    @property
    def true_scores(self) -> Floats:
        """For each true box, the score of the detection that hit it, or -inf."""
        return np.append(self.found.scores, -np.inf)[self.takers]

    def point_errors(self, threshold: float) -> Floats:
        """How far each labelled key point of a hit is off, as a share of the true box's size."""
        found, true = self.found.points, self.truth.points
        if found is None or true is None or found.shape[1:] != true.shape[1:]:
            return np.empty(0)
        hit = (self.takers >= 0) & (self.true_scores >= threshold)
        distances = np.linalg.norm(found[self.takers[hit]] - true[hit], axis=2)
        errors = distances / np.sqrt(self.truth.boxes[hit, 2:].prod(axis=1, keepdims=True))
        return np.asarray(errors[np.isfinite(errors)])


def best_first(found: Found) -> Detections:
    boxes, scores = (found.boxes, found.scores) if isinstance(found, Detections) else found
    places, values = as_boxes(boxes), np.asarray(scores, np.float64).ravel()
    if len(places) != len(values) or np.isnan(values).any():
        raise InputError(f"each of an image's {len(places)} boxes needs one score that is a number")
    whole = found.replace(boxes=places, scores=values) if isinstance(found, Detections) else None
    return (Detections(places, values) if whole is None else whole)[np.argsort(-values, kind="stable")]


def as_boxes(boxes: ArrayLike) -> Floats:
    return np.asarray(boxes, np.float64).reshape(-1, 4)


def _is_among(labels: Array, wanted: ArrayLike) -> Array:
    """np.isin, without its cost on short arrays."""
    return np.asarray((labels[:, None] == np.asarray(wanted)).any(axis=1))
