"""A Haar or LBP training run: one cascade, on the windows and backgrounds as they are."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from cv_premap.datasets.annotations import require_one_class
from cv_premap.datasets.patches import with_mirrors
from cv_premap.datasets.pictures import Labelled
from cv_premap.families.files import save_cascade
from cv_premap.families.opencv import file_format
from cv_premap.families.opencv.model import OpenCvCascade
from cv_premap.families.opencv.training import recipe
from cv_premap.families.opencv.training.family import OpenCvFamily
from cv_premap.storage.files import write_storage
from cv_premap.training.check import TrainedView, check_model
from cv_premap.training.checkpoint import Checkpoint, params_tree
from cv_premap.training.log import TrainingLog
from cv_premap.training.memory import MemoryShares
from cv_premap.training.options import TrainingOptions, show
from cv_premap.training.positives import Positives
from cv_premap.training.record import StageRecord, TrainingRecord
from cv_premap.training.steps import Request, RunSteps


def train(request: Request) -> TrainingRecord:
    options, checkpoint = _with_window(request.options, request.labelled, request.log), request.checkpoint
    steps = RunSteps(replace(request, options=options), memory_shares(options), grey=True)
    require_one_class(steps.dataset.labelled.names, "a Haar or LBP cascade")
    family = OpenCvFamily(options)
    patches = steps.patches(steps.dataset.training.instances, family, recipe.PATCH_BYTES_PER_PIXEL)
    if options.mirror:
        patches = with_mirrors(patches)
    options, positive_count = steps.fit_counts(options, family, len(patches))
    trainer = steps.trainer(
        options,
        family,
        Positives(patches, family),
        positive_count,
        backgrounds=replace(steps.background_miner(family), least_quota=recipe.LEAST_QUOTA),
        checkpoint=checkpoint,
        save_cascade=lambda stages: _save(family.model(stages), options, checkpoint, finished=False),
    )
    reason = trainer.run()
    model = family.model(trainer.stages)
    _save(model, options, checkpoint, finished=True)
    view = TrainedView(trainer, reason)
    record = check_model(model, [view], steps.dataset, most_pixels=_pixels_to_check(trainer.records))
    steps.note_problems()
    return record


def memory_shares(options: TrainingOptions) -> MemoryShares:
    sample_bytes = ((options.num_pos or 0) + options.num_neg) * math.prod(options.window)
    return MemoryShares.of(options.memory_budget, recipe.MEMORY_SHARES, recipe.SAMPLE_COPIES * sample_bytes)


def _save(
    model: OpenCvCascade, options: TrainingOptions, checkpoint: Checkpoint | None, *, finished: bool
) -> None:
    """Writes the model with the training parameters in it, as opencv_traincascade does."""

    def write(path: Path) -> None:
        if options.base_format_save and options.uses("base_format_save"):
            save_cascade(model, path, old_format=True)
        else:
            params = params_tree(options)
            tree = file_format.to_tree(model, params["stageParams"], params["featureParams"])
            write_storage(path, "cascade", tree)

    if checkpoint:
        checkpoint.home.save_cascade(write, finished=finished)


def _pixels_to_check(records: Sequence[StageRecord]) -> float:
    if not records:
        return math.inf
    return max(recipe.FEWEST_CHECKED_PIXELS, recipe.CHECKED_PIXELS / max(records[-1].acceptance_ratio, 1e-9))


def _with_window(options: TrainingOptions, labelled: Labelled, log: TrainingLog) -> TrainingOptions:
    """A side that was left out follows from the boxes' usual shape. A .vec file has no boxes to go by."""
    sizes = np.vstack([np.empty((0, 2)), *(each.boxes[~each.ignored, 2:] for each in labelled.pictures)])
    if labelled.vec_window or not len(sizes):
        return options
    aspect = float(np.median(sizes[:, 0] / sizes[:, 1]))
    width, height = map(float, options.window)
    given = options.given & {"width", "height"}
    if len(given) == 2:
        if abs(math.log(aspect * height / width)) > math.log(recipe.MOST_STRETCH):
            log.note(
                f"the boxes are {aspect:.2f} times as wide as high, and the {show(options.window)} window is "
                "not, so it will find few objects as they are. Leave out -w and -h to have it fit them"
            )
        return options
    if not given:
        if abs(math.log(aspect)) < math.log(recipe.NEARLY_SQUARE):
            return options
        # The default window's area is kept, and with it the size of the pool and the time to train.
        height = max(math.sqrt(width * height / aspect), recipe.LEAST_SIDE, recipe.LEAST_SIDE / aspect)
    width, height = (width, width / aspect) if "width" in given else (round(height) * aspect, height)
    options = replace(options, width=max(round(width), 3), height=max(round(height), 3))
    log.note(f"the window is {show(options.window)}, to match the shape of the boxes")
    return options
