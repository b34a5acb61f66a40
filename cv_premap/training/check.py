"""Tries a finished model on the held-back pictures, and gathers what the report shows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from cv_premap.arrays import Floats, Image
from cv_premap.datasets.pictures import ImageCache, Picture
from cv_premap.engine import threads
from cv_premap.families.premapped.model import PremappedCascade
from cv_premap.families.protocol import Cascade, Detector
from cv_premap.training.dataset import DataSet
from cv_premap.training.loop import CascadeTrainer
from cv_premap.training.patches import cut_patches
from cv_premap.training.positives import Positives
from cv_premap.training.record import Example, HeldBack, TrainingRecord
from cv_premap.training.scenes import Scene

_EXAMPLES = 48
_AVERAGED = 500
_FEWEST_SCENES = 3
_PASSING_SCENES = 0.1  # the windows that pass add up to about this share of one scene's


def check_model(
    model: Cascade, trainers: Sequence[CascadeTrainer[Any]], dataset: DataSet, stop_reason: str
) -> TrainingRecord:
    """`trainers` has one for each view."""
    first = trainers[0]
    held_back, scores = _score_held_back(model, trainers, dataset)
    threshold = model.min_score if isinstance(model, PremappedCascade) else -np.inf
    missed = [
        index
        for index in np.argsort(scores).tolist()
        if scores[index] == -np.inf or scores[index] < threshold
    ]
    scenes = dataset.held_back.scenes[: _scenes_to_try(first)]
    alarms = _false_alarms(model.detector(), scenes, dataset.library)
    hardest = sorted(
        (item for trainer in trainers for item in trainer.last_haul.examples), key=lambda item: -item[0]
    )
    averaged = range(0, len(first.positives.patches), len(first.positives.patches) // _AVERAGED + 1)
    return TrainingRecord(
        first.options,
        model,
        [replace(record, view=view) for view, trainer in enumerate(trainers) for record in trainer.records],
        stop_reason,
        np.mean([_grey(first.positives.picture(index)) for index in averaged], axis=0).astype(np.uint8),
        [Example(_shown(plane, model), name) for _, name, plane in hardest[:_EXAMPLES]],
        [Example(held_back.picture(index), held_back.patches[index].name) for index in missed[:_EXAMPLES]],
        HeldBack(len(scores), len(scores) - len(missed), len(alarms), sum(map(len, alarms))),
    )


def _scenes_to_try(trainer: CascadeTrainer[Any]) -> int | None:
    """A short Haar or LBP cascade passes so many windows that grouping them would outlast its training."""
    if trainer.options.is_premapped or not trainer.records:
        return None
    return max(_FEWEST_SCENES, int(_PASSING_SCENES / max(trainer.records[-1].acceptance_ratio, 1e-9)))


def _score_held_back(
    model: Cascade, trainers: Sequence[CascadeTrainer[Any]], dataset: DataSet
) -> tuple[Positives, Floats]:
    """The held-back objects as the first view sees them, and each one's best score in any view."""
    seen, scores = [], []
    for index, trainer in enumerate(trainers):
        grid, stretch = trainer.family.model([]).grid, not trainer.options.is_premapped
        patches = cut_patches(dataset.held_back.instances, dataset.library, grid, stretch)
        seen.append(Positives(patches, grid, trainer.family.describe, stretch))
        for stages in _finished_stages(model, trainers, index):
            scores.append(trainer.family.score(stages, seen[-1].plain.samples) if patches else np.empty(0))
    return seen[0], np.max(scores, axis=0)


def _finished_stages(model: Cascade, trainers: Sequence[CascadeTrainer[Any]], index: int) -> list[list[Any]]:
    """What one trainer's cascade became: a pre-mapped one is rescaled, and may have a mirror image."""
    if not isinstance(model, PremappedCascade):
        return [trainers[index].stages]
    copies = len(model.views) // len(trainers)
    return [view.stages for view in model.views[index * copies : (index + 1) * copies]]


def _false_alarms(detector: Detector, pictures: Sequence[Picture], library: ImageCache) -> list[Floats]:
    """For each picture that can be read, the scores of the boxes drawn on it that are no labelled object."""

    def scores_in(picture: Picture) -> Floats | None:
        image = library.read(picture)
        if image is None:
            return None
        found = detector.detect(image)
        sizes = found.boxes[:, 2:].astype(np.float64)
        return found.scores[Scene(picture).negative(picture.boxes, found.boxes[:, :2] + sizes / 2, sizes)]

    return [scores for scores in threads.parallel_map(scores_in, pictures) if scores is not None]


def _grey(image: Image) -> Image:
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if image.ndim == 3 else image


def _shown(plane: Image, model: Cascade) -> Image:
    """A pre-mapped model's first plane is the square root of brightness."""
    return (
        (plane.astype(np.uint16) ** 2 // 255).astype(np.uint8)
        if isinstance(model, PremappedCascade)
        else plane
    )
