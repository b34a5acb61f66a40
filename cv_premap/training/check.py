"""Tries a finished model on the held-back pictures, and gathers what the report shows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from cv_premap.arrays import Floats, Image
from cv_premap.datasets.patches import cut_patches
from cv_premap.datasets.pictures import ImageCache, Picture
from cv_premap.datasets.splits import DataSet
from cv_premap.engine import threads
from cv_premap.engine.pyramid import Colours
from cv_premap.families.protocol import Cascade, Detector
from cv_premap.training.loop import CascadeTrainer
from cv_premap.training.positives import Positives
from cv_premap.training.record import Example, HeldBack, TrainingRecord
from cv_premap.training.scenes import Scene

_EXAMPLES = 48  # in each of the report's galleries
_AVERAGED = 500  # objects in the mean positive


@dataclass(frozen=True)
class TrainedView:
    """One trainer, and what became of its cascade in the finished model."""

    trainer: CascadeTrainer[Any]
    cascades: Sequence[Sequence[Any]]  # the finished stages, and those of their mirror image if there is one
    stop_reason: str


def check_model(
    model: Cascade,
    views: Sequence[TrainedView],
    dataset: DataSet,
    *,
    least_score: float = -np.inf,
    most_scenes: int | None = None,
) -> TrainingRecord:
    """Counts the held-back objects that are found, and the false alarms in up to `most_scenes` scenes.

    An object is found if its window passes every stage with at least `least_score`.
    """
    trainers = [view.trainer for view in views]
    first = trainers[0]
    held_back, scores = _score_held_back(views, dataset)
    missed = [
        index
        for index in np.argsort(scores).tolist()
        if scores[index] == -np.inf or scores[index] < least_score
    ]
    scenes = dataset.held_back.scenes[:most_scenes]
    alarms = _false_alarms(model.detector(), scenes, dataset.images)
    hardest = sorted(
        (item for trainer in trainers for item in trainer.last_mined.examples), key=lambda item: -item[0]
    )
    averaged = range(0, len(first.positives.patches), len(first.positives.patches) // _AVERAGED + 1)
    return TrainingRecord(
        first.options,
        model,
        [replace(record, view=view) for view, trainer in enumerate(trainers) for record in trainer.records],
        views[-1].stop_reason,
        np.mean([_grey(first.positives.picture(index)) for index in averaged], axis=0).astype(np.uint8),
        [Example(_as_picture(plane, model.grid.colours), name) for _, name, plane in hardest[:_EXAMPLES]],
        [Example(held_back.picture(index), held_back.patches[index].name) for index in missed[:_EXAMPLES]],
        HeldBack(len(scores), len(scores) - len(missed), len(alarms), sum(map(len, alarms))),
    )


def _score_held_back(views: Sequence[TrainedView], dataset: DataSet) -> tuple[Positives, Floats]:
    """The held-back objects as the first view sees them, and each one's best score in any view."""
    seen, scores = [], []
    for view in views:
        family = view.trainer.family
        grid = family.model([]).grid
        patches = cut_patches(dataset.held_back.instances, dataset.images, grid, family.stretches_boxes)
        seen.append(Positives(patches, family))
        for stages in view.cascades:
            scores.append(family.score(stages, seen[-1].plain.samples) if patches else np.empty(0))
    return seen[0], np.max(scores, axis=0)


def _false_alarms(detector: Detector, pictures: Sequence[Picture], images: ImageCache) -> list[Floats]:
    """For each picture that can be read, the scores of the boxes drawn on it that are no labelled object."""

    def scores_in(picture: Picture) -> Floats | None:
        image = images.read(picture)
        if image is None:
            return None
        found = detector.detect(image)
        sizes = found.boxes[:, 2:].astype(np.float64)
        return found.scores[Scene(picture).negative(picture.boxes, found.boxes[:, :2] + sizes / 2, sizes)]

    return [scores for scores in threads.parallel_map(scores_in, pictures) if scores is not None]


def _grey(image: Image) -> Image:
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if image.ndim == 3 else image


def _as_picture(plane: Image, colours: Colours) -> Image:
    """A pyramid's first plane is either grey or the square root of brightness."""
    return plane if colours == Colours.GREY else (plane.astype(np.uint16) ** 2 // 255).astype(np.uint8)
