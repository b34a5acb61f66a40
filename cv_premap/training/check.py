"""Tries a finished model on the held-back pictures, and gathers what the report shows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Any

import cv2
import numpy as np

from cv_premap.arrays import Image
from cv_premap.datasets.copies import FLAT_OBJECT_LIKENESS, OBJECT_LIKENESS, CopyFinder, thumbnail
from cv_premap.datasets.patches import Instance
from cv_premap.datasets.splits import DataSet
from cv_premap.engine import threads
from cv_premap.engine.pyramid import Colours
from cv_premap.evaluation.matching import FALSE, HIT, overlaps
from cv_premap.evaluation.mistakes import worst_mistakes
from cv_premap.evaluation.scenes import Scene
from cv_premap.families.protocol import Cascade
from cv_premap.training.loop import CascadeTrainer
from cv_premap.training.record import ClassCount, Example, HeldBack, TrainingRecord
from cv_premap.training.trials import FOUND_IOU, LEAST_PHOTO, Trial, colour_image, run_trials, smallest_area

_EXAMPLES = 48  # in each of the report's galleries
_AVERAGED = 500  # objects in the mean positive
_TINY = 0.5  # of the smallest area that is sought: no box of that area could match such an object
# To tell whether the positives are warped copies, this many are compared with this many others.
_SOUGHT_COPIES, _COMPARED_OBJECTS = 20, 300


@dataclass(frozen=True)
class TrainedView:
    trainer: CascadeTrainer[Any]
    stop_reason: str


def check_model(
    model: Cascade, views: Sequence[TrainedView], dataset: DataSet, *, most_pixels: float = math.inf
) -> TrainingRecord:
    """Runs the model at its default threshold, on up to `most_pixels` of positives and of backgrounds."""
    trainers = [view.trainer for view in views]
    first = trainers[0]
    trials = run_trials(model, dataset, most_pixels=most_pixels)
    by_place = {trial.scenes[0].picture: trial for trial in trials}
    misses, false_alarms = worst_mistakes(
        [scene for trial in trials for scene in trial.scenes],
        (-math.inf, -math.inf),
        FOUND_IOU,
        _EXAMPLES,
        lambda scene: (by_place[scene.picture].picture.name, colour_image(by_place[scene.picture], model)),
    )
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
        misses,
        false_alarms,
        _held_back(trials, model, dataset),
    )


def _held_back(trials: Sequence[Trial], model: Cascade, dataset: DataSet) -> HeldBack:
    classes = []
    for label, name in enumerate(model.names):
        scenes = [trial.scenes[label] for trial in trials]
        outcomes = np.concatenate([np.empty(0), *(scene.outcomes for scene in scenes)])
        objects = sum(len(scene.truth.objects) for scene in scenes)
        classes.append(ClassCount(name, objects, int(sum(outcomes == HIT)), int(sum(outcomes == FALSE))))
    areas = [trial.pixel_count for trial in trials if trial.has_background]
    crops = [trial.is_crop for trial in trials if len(trial.picture.boxes)]
    return HeldBack(
        classes,
        backgrounds=len(areas),
        background_pixels=sum(areas),
        backgrounds_are_tiny=bool(areas) and median(areas) < LEAST_PHOTO * smallest_area(model),
        are_crops=2 * sum(crops) > len(crops),
        are_from_vec=dataset.labelled.vec_window is not None,
        are_copies=dataset.shares_copies or (bool(crops) and _objects_are_copies(dataset)),
        tiny_misses=sum(_tiny_misses(scene, model) for trial in trials for scene in trial.scenes),
    )


def _tiny_misses(scene: Scene, model: Cascade) -> int:
    objects = scene.truth.objects
    is_found = (overlaps(scene.found.boxes, objects) >= FOUND_IOU).any(axis=0)
    return int(np.count_nonzero(~is_found & (objects[:, 2:].prod(axis=1) < _TINY * smallest_area(model))))


def _objects_are_copies(dataset: DataSet) -> bool:
    """Whether most objects are warps of others, as when one picture is pasted on many backgrounds."""

    def look(instance: Instance) -> Image | None:
        image = dataset.images.read(instance.picture, keep=False)
        left, top = np.maximum(np.rint(instance.box[:2]), 0).astype(int)
        right, bottom = np.maximum(np.rint(instance.box[:2] + instance.box[2:]), 0).astype(int)
        inside = np.empty(0, np.uint8) if image is None else image[top:bottom, left:right]
        return thumbnail(inside) if inside.size else None

    instances = dataset.training.instances
    some = instances[:: len(instances) // _COMPARED_OBJECTS + 1]
    thumbnails = [each for each in threads.parallel_map(look, some) if each is not None]
    sought = range(0, len(thumbnails), len(thumbnails) // _SOUGHT_COPIES + 1)
    # With just one object in every picture, as createsamples makes them, less evidence will do.
    one_each = all(len(picture.boxes) == 1 for picture in dataset.labelled.pictures)
    finder = CopyFinder(thumbnails, OBJECT_LIKENESS if one_each else FLAT_OBJECT_LIKENESS)
    among = np.ones(len(thumbnails), bool)
    return 2 * sum(next(finder.copies(index, among), None) is not None for index in sought) > len(sought)


def _grey(image: Image) -> Image:
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if image.ndim == 3 else image


def _as_picture(plane: Image, colours: Colours) -> Image:
    """A pyramid's first plane is either grey or the square root of brightness."""
    return plane if colours == Colours.GREY else (plane.astype(np.uint16) ** 2 // 255).astype(np.uint8)
