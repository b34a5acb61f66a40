"""From any detector's boxes and scores to a report."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from cv_premap.arrays import Array, Floats
from cv_premap.datasets.annotations import AnnotatedImage, Annotations
from cv_premap.detections import DEFAULT_NAMES
from cv_premap.errors import InputError
from cv_premap.evaluation.classes import pair_classes
from cv_premap.evaluation.curves import Curve
from cv_premap.evaluation.report import Report
from cv_premap.evaluation.scenes import COCO_LEVELS, Found, Scene, Truth, best_first

Aspect = float | Literal["auto"] | None

PEDESTRIAN_ASPECT = 0.41
_PEDESTRIAN_RANGE = 0.25, 0.55
_MEAN_FIGURES = (
    "log_average_miss",
    "average_precision",
    "average_precision_voc07",
    "average_precision_coco",
    "average_precision_75",
    "recall_at_equal_error",
)


def score_detections(
    found: Iterable[Found],
    truth: Annotations | Sequence[AnnotatedImage] | Sequence[ArrayLike],
    *,
    iou: float = 0.5,
    aspect: Aspect = "auto",
    threshold: float = -np.inf,
) -> Report:
    """Score each image's `Detections` or (boxes, scores) against its annotations or array of true boxes.

    Classes are matched by name, so scoring several needs `Detections` and `Annotations`.
    With `aspect` "auto", a class's boxes are reshaped to 0.41 if its true ones look like standing people.
    """
    check_settings(iou, aspect)
    detections = [best_first(item) for item in found]
    if isinstance(truth, Annotations):
        true_names, pictures = (
            truth.names,
            [Truth.of(item, truth.ignored_are_crowds) for item in truth.images],
        )
    else:
        true_names, pictures = (), [Truth.of(item, False) for item in truth]
    if not true_names:
        pictures = [replace(picture, labels=np.zeros_like(picture.labels)) for picture in pictures]
    if len(detections) != len(pictures):
        raise InputError(f"there are detections for {len(detections)} images but truth for {len(pictures)}")
    model_names = next((item.names for item in detections if item.names != DEFAULT_NAMES), DEFAULT_NAMES)
    pairs = pair_classes(model_names, true_names)

    scenes: list[Scene] = []
    classes = {}
    for pair in pairs:
        truths = [picture.of_class(pair) for picture in pictures]
        objects = np.concatenate([np.empty((0, 4)), *(each.objects for each in truths)])
        ratio = _suitable_aspect(objects) if aspect == "auto" else aspect
        own = [
            Scene.match(pair, index, detections[index], each, iou, ratio) for index, each in enumerate(truths)
        ]
        scenes += own
        if len(objects):
            classes[pair.name] = _report(own, len(pictures), iou, ratio, threshold)
    if not classes:
        raise InputError("the annotations hold no object to find")

    whole = next(iter(classes.values()))
    if len(pairs) > 1:
        ratios = {report.aspect for report in classes.values()}
        whole = _report(scenes, len(pictures), iou, ratios.pop() if len(ratios) == 1 else None, threshold)
        means: dict[str, Any] = {
            figure: fmean(getattr(each, figure) for each in classes.values()) for figure in _MEAN_FIGURES
        }
        whole = replace(whole, **means)
    known = {label for pair in pairs for label in pair.true}
    unknown = tuple(name for label, name in enumerate(true_names) if label not in known)
    return replace(whole, classes=classes, unknown_classes=unknown)


def check_settings(iou: float, aspect: Aspect) -> None:
    if not 0 < iou <= 1:
        raise InputError(f"the IoU must be above 0 and at most 1, not {iou}")
    if aspect not in ("auto", None) and (isinstance(aspect, str) or not 0 < (aspect or 0) < np.inf):
        raise InputError(f"the aspect must be a positive number, auto or none, not {aspect!r}")


def _report(scenes: list[Scene], images: int, iou: float, aspect: float | None, threshold: float) -> Report:
    objects = sum(len(scene.truth.objects) for scene in scenes)

    def curve(outcomes: list[Array]) -> Curve:
        scores = [scene.found.scores[: len(own)] for scene, own in zip(scenes, outcomes, strict=True)]
        return Curve.of(np.concatenate(scores), np.concatenate(outcomes), objects, images)

    miss = curve([scene.outcomes for scene in scenes])
    precision = curve([scene.voc_outcomes for scene in scenes])
    by_level = [
        curve([scene.coco_outcomes[level] for scene in scenes]).coco_precision()
        for level in range(len(COCO_LEVELS))
    ]
    point_errors = np.concatenate([scene.point_errors(threshold) for scene in scenes])
    recall, false_rate = miss.at_threshold(threshold)
    return Report(
        images=images,
        objects=objects,
        iou=iou,
        aspect=aspect,
        log_average_miss=miss.log_average_miss(),
        average_precision=precision.average_precision(),
        average_precision_voc07=precision.eleven_point_precision(),
        average_precision_coco=fmean(by_level),
        average_precision_75=by_level[np.abs(COCO_LEVELS - 0.75).argmin()],
        recall_at_equal_error=miss.recall_at_equal_error(),
        threshold=threshold,
        recall=recall,
        false_positives_per_image=false_rate,
        point_error=float(point_errors.mean()) if len(point_errors) else None,
        miss_curve=miss,
        precision_curve=precision,
        scenes=scenes,
    )


def _suitable_aspect(objects: Floats) -> float | None:
    low, high = _PEDESTRIAN_RANGE
    are_standing = len(objects) and low <= np.median(objects[:, 2] / objects[:, 3]) <= high
    return PEDESTRIAN_ASPECT if are_standing else None
