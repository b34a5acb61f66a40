"""Running a model over annotated pictures and scoring it."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import TypeVar

import numpy as np

from cv_premap.arrays import Array, Floats, Size
from cv_premap.datasets.annotations import AnnotatedImage, Annotations, Wanted, read_annotations
from cv_premap.datasets.lists import ListedImage, read_image_list
from cv_premap.datasets.loading import Loader, summarise
from cv_premap.detections import Detections
from cv_premap.engine.threads import threaded_map
from cv_premap.errors import InputError, InputWarning
from cv_premap.evaluation.classes import pair_classes
from cv_premap.evaluation.curves import Curve
from cv_premap.evaluation.report import Report
from cv_premap.evaluation.scoring import Aspect, check_settings, score_detections
from cv_premap.evaluation.windows import scan_windows, score_boxes
from cv_premap.families.protocol import Detector
from cv_premap.progress import tracked
from cv_premap.video.batches import ModelSource, as_classifier

Item = TypeVar("Item")
Result = TypeVar("Result")
FilePath = str | os.PathLike[str]

TEST_SPLIT = "val"
WINDOW_SCALE_STEP = 1.2  # Dalal and Triggs's


def evaluate(
    model: ModelSource,
    annotations: FilePath | Annotations,
    *,
    label: Wanted = None,
    backgrounds: FilePath | Sequence[ListedImage] | None = None,
    iou: float = 0.5,
    aspect: Aspect = "auto",
    min_score: float | None = None,
    min_size: Size | None = None,
    max_size: Size | None = None,
    skip_bad: bool = False,
    progress: bool = False,
) -> Report:
    """Measure a model on an info.dat, a folder of crops, or a VOC, COCO or YOLO data set.

    `label` names the classes to measure; by default they are all that the model and the set share.
    The curves use every detection; `min_score` only chooses the threshold whose recall is reported.
    `backgrounds`, a list or folder of pictures with no object, adds the per-window figures.
    Unreadable pictures and bad boxes raise InputError, or with `skip_bad` are listed in `Report.problems`.
    """
    check_settings(iou, aspect)
    classifier = as_classifier(model)
    detector = classifier.model.detector()
    if not isinstance(annotations, Annotations):
        annotations = read_annotations(annotations, label, TEST_SPLIT)
        for note in annotations.notes:
            warnings.warn(note, InputWarning, stacklevel=2)
    labels = [
        label for pair in pair_classes(classifier.model.names, annotations.names) for label in pair.true
    ]
    if isinstance(backgrounds, str | os.PathLike):
        backgrounds = read_image_list(backgrounds)
    if all(entry.ignored.all() for entry in annotations.images):
        origin = annotations.images[0].origin if annotations.images else None
        raise InputError(f"there is no object to find\n{summarise(annotations.problems)}".rstrip(), origin)
    run = _Run(Loader(problems=annotations.problems), skip_bad, progress)

    def examine(entry: AnnotatedImage) -> tuple[AnnotatedImage, Detections, Floats] | None:
        loaded = run.loader.annotated(entry)
        if loaded is None or run.is_doomed:
            return None
        image, entry = loaded
        objects = entry.boxes[~entry.ignored & np.isin(entry.labels, labels)]
        own_scores = score_boxes(detector, image, objects) if backgrounds else np.empty(0)
        return entry, classifier.detect(image, -math.inf, min_size, max_size), own_scores

    examined = list(run.over(examine, annotations.images, "pictures"))
    report = score_detections(
        [found for _, found, _ in examined],
        replace(annotations, images=[entry for entry, _, _ in examined]),
        iou=iou,
        aspect=aspect,
        threshold=classifier.model.min_score if min_score is None else min_score,
    )
    if backgrounds:
        positives = np.concatenate([scores for _, _, scores in examined])
        report = replace(report, window_curve=_window_curve(detector, positives, backgrounds, run))
    return replace(report, problems=tuple(run.loader.problems))


class _Run:
    """Passes over pictures that refuse to give figures for part of a set, unless asked to."""

    def __init__(self, loader: Loader, skip_bad: bool, progress: bool) -> None:
        self.loader, self._skip_bad, self._progress = loader, skip_bad, progress

    @property
    def is_doomed(self) -> bool:
        """Once so, the remaining pictures are only read, so that one message can name every fault."""
        return not self._skip_bad and bool(self.loader.problems)

    def over(
        self, function: Callable[[Item], Result | None], items: Sequence[Item], unit: str
    ) -> Iterator[Result]:
        with closing(threaded_map(function, items, len(items))) as results:
            yield from (r for r in tracked(results, len(items), unit, self._progress) if r is not None)
        if self.is_doomed:
            remedy = "Mend them, or give --skip-bad (skip_bad=True) to evaluate the rest."
            raise InputError(f"{summarise(self.loader.problems)}\n{remedy}")


def _window_curve(
    detector: Detector, positives: Floats, backgrounds: Sequence[ListedImage], run: _Run
) -> Curve:
    """Misses change only at the positives' scores, so counts at those stand in for millions of windows."""
    thresholds = np.append(np.inf, np.unique(positives[positives > -np.inf])[::-1])

    def at_least(scores: Floats) -> Array:
        return len(scores) - np.searchsorted(np.sort(scores), thresholds)

    def scan(entry: ListedImage) -> tuple[Array, int] | None:
        image = run.loader.pixels(entry)
        if image is None or run.is_doomed:
            return None
        scores, count = scan_windows(detector, image, WINDOW_SCALE_STEP)
        return at_least(scores), count

    false_positives, windows = np.zeros(len(thresholds), np.int64), 0
    for passed, count in run.over(scan, backgrounds, "backgrounds"):
        false_positives += passed
        windows += int(count)
    if not windows:
        raise InputError("no background can be read and holds the model's window", backgrounds[0].origin)
    return Curve(thresholds, at_least(positives), false_positives, len(positives), windows)
