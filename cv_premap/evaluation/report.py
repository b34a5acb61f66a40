"""The figures of an evaluation, from any detector's boxes and scores."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from cv_premap.arrays import Array, Floats
from cv_premap.datasets.annotations import AnnotatedImage, Annotations
from cv_premap.errors import InputError
from cv_premap.evaluation.curves import Curve
from cv_premap.evaluation.matching import match_dollar, match_voc, overlaps, reshaped

Aspect = float | Literal["auto"] | None
Truth = Annotations | Sequence[AnnotatedImage] | Sequence[ArrayLike]

PEDESTRIAN_ASPECT = 0.41
_PEDESTRIAN_RANGE = 0.25, 0.55
_WINDOW_RATES = 1e-6, 1e-5, 1e-4, 1e-3, 1e-2


@dataclass(frozen=True, eq=False)
class Report:
    """Rates are fractions of 1. Printing a report gives all of its figures."""

    images: int
    objects: int
    iou: float
    aspect: float | None  # what boxes were reshaped to, for every figure but AP
    log_average_miss: float
    average_precision: float
    average_precision_voc07: float
    recall_at_equal_error: float
    threshold: float  # the next two figures are for scores of at least this
    recall: float
    false_positives_per_image: float
    miss_curve: Curve
    precision_curve: Curve
    window_curve: Curve | None = None
    problems: tuple[str, ...] = ()  # what was left out

    @property
    def miss_per_window(self) -> dict[float, float]:
        """Miss rates by false positives per window, at each rate that the windows suffice to measure."""
        curve = self.window_curve
        return {rate: curve.miss_at(rate) for rate in _WINDOW_RATES if curve and rate * curve.trials >= 1}

    def to_dict(self) -> dict[str, Any]:
        """The figures without the curves, fit for JSON."""
        figures = {name: value for name, value in vars(self).items() if not name.endswith("_curve")}
        figures.update(threshold=self.threshold if np.isfinite(self.threshold) else None)
        if self.window_curve:
            misses = {f"{rate:.0e}": miss for rate, miss in self.miss_per_window.items()}
            figures.update(windows=self.window_curve.trials, miss_per_window=misses)
        return figures

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Save the curves as a picture: PNG, JPEG, SVG or PDF."""
        from cv_premap.evaluation.plots import save_curves  # here, as matplotlib is slow to import

        save_curves(path, self.miss_curve, self.precision_curve, self.window_curve, self.threshold, self.iou)

    def __str__(self) -> str:
        matching = f"IoU {self.iou:g}"
        if self.aspect:
            matching += f"; except for AP, widths set to {self.aspect:g} x height"
        operating = f"recall {self.recall:.1%}, {self.false_positives_per_image:.3f} false positives an image"
        rows = [
            ("Data", f"{self.images} images, {self.objects} objects"),
            ("Matching", matching),
            ("Log-average miss", f"{self.log_average_miss:.1%}"),
            ("AP, all-point", f"{self.average_precision:.3f}"),
            ("AP, VOC 11-point", f"{self.average_precision_voc07:.3f}"),
            ("Recall at equal error", f"{self.recall_at_equal_error:.1%}"),
            (f"At threshold {self.threshold:.3g}", operating),
        ]
        if self.window_curve:
            rows.append(("Background windows", f"{self.window_curve.trials:,}"))
        rows += [
            (f"Miss at {rate:.0e} a window", f"{miss:.1%}") for rate, miss in self.miss_per_window.items()
        ]
        if self.problems:
            rows.append(("Left out", f"{len(self.problems)} unreadable images or bad boxes"))
        return "\n".join(f"{name:<25}{value}" for name, value in rows)


def score_detections(
    found: Iterable[tuple[ArrayLike, ArrayLike]],
    truth: Truth,
    *,
    iou: float = 0.5,
    aspect: Aspect = "auto",
    threshold: float = -np.inf,
) -> Report:
    """Score each image's (boxes, scores) against its annotations, or against a plain array of true boxes.

    With `aspect` "auto", boxes are reshaped to 0.41 if the true ones look like standing people, else not.
    """
    check_settings(iou, aspect)
    crowds = isinstance(truth, Annotations) and truth.ignored_are_crowds
    scenes = [
        _boxes_and_ignored(item) for item in (truth.images if isinstance(truth, Annotations) else truth)
    ]
    detections = [_best_first(boxes, scores) for boxes, scores in found]
    if len(detections) != len(scenes):
        raise InputError(f"there are detections for {len(detections)} images but truth for {len(scenes)}")
    objects = np.concatenate([np.empty((0, 4)), *(boxes[~ignored] for boxes, ignored in scenes)])
    if not len(objects):
        raise InputError("the annotations hold no object to find")
    ratio = _suitable_aspect(objects) if aspect == "auto" else aspect

    def curve(match: Callable[[Floats, Array, float], Array], ratio: float | None) -> Curve:
        outcomes = []
        for (boxes, _), (true_boxes, ignored) in zip(detections, scenes, strict=True):
            regions = ignored & crowds
            if ratio:
                boxes = reshaped(boxes, ratio)
                true_boxes = np.where(regions[:, None], true_boxes, reshaped(true_boxes, ratio))
            overlap = overlaps(boxes, true_boxes, regions)
            # A crowd excuses a detection, but must not take it from an object that stands in front.
            overlap[:, regions] = overlap[:, regions].clip(max=iou)
            outcomes.append(match(overlap, ignored, iou))
        scores = np.concatenate([scores for _, scores in detections])
        return Curve.of(scores, np.concatenate(outcomes), len(objects), len(scenes))

    miss, precision = curve(match_dollar, ratio), curve(match_voc, None)
    recall, false_rate = miss.at_threshold(threshold)
    return Report(
        images=len(scenes),
        objects=len(objects),
        iou=iou,
        aspect=ratio,
        log_average_miss=miss.log_average_miss(),
        average_precision=precision.average_precision(),
        average_precision_voc07=precision.eleven_point_precision(),
        recall_at_equal_error=miss.recall_at_equal_error(),
        threshold=threshold,
        recall=recall,
        false_positives_per_image=false_rate,
        miss_curve=miss,
        precision_curve=precision,
    )


def check_settings(iou: float, aspect: Aspect) -> None:
    if not 0 < iou <= 1:
        raise InputError(f"the IoU must be above 0 and at most 1, not {iou}")
    if aspect not in ("auto", None) and (isinstance(aspect, str) or not 0 < (aspect or 0) < np.inf):
        raise InputError(f"the aspect must be a positive number, auto or none, not {aspect!r}")


def as_boxes(boxes: ArrayLike) -> Floats:
    return np.asarray(boxes, np.float64).reshape(-1, 4)


def _boxes_and_ignored(item: AnnotatedImage | ArrayLike) -> tuple[Floats, Array]:
    if isinstance(item, AnnotatedImage):
        return item.boxes, item.ignored
    boxes = as_boxes(item)
    return boxes, np.zeros(len(boxes), np.bool_)


def _best_first(boxes: ArrayLike, scores: ArrayLike) -> tuple[Floats, Floats]:
    places, values = as_boxes(boxes), np.asarray(scores, np.float64).ravel()
    if len(places) != len(values) or np.isnan(values).any():
        raise InputError(f"each of an image's {len(places)} boxes needs one score that is a number")
    order = np.argsort(-values, kind="stable")
    return places[order], values[order]


def _suitable_aspect(objects: Floats) -> float | None:
    low, high = _PEDESTRIAN_RANGE
    return PEDESTRIAN_ASPECT if low <= np.median(objects[:, 2] / objects[:, 3]) <= high else None
