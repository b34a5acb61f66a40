"""A Haar or LBP training run: one cascade, on the windows and backgrounds as they are."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cv_premap.datasets.annotations import require_one_class
from cv_premap.datasets.patches import with_mirrors
from cv_premap.families.files import save_cascade
from cv_premap.families.opencv import file_format
from cv_premap.families.opencv.model import OpenCvCascade
from cv_premap.families.opencv.training import recipe
from cv_premap.families.opencv.training.family import OpenCvFamily
from cv_premap.storage.files import write_storage
from cv_premap.training.check import TrainedView, check_model
from cv_premap.training.checkpoint import Checkpoint, params_tree
from cv_premap.training.memory import MemoryShares
from cv_premap.training.options import TrainingOptions
from cv_premap.training.positives import Positives
from cv_premap.training.record import StageRecord, TrainingRecord
from cv_premap.training.steps import Request, RunSteps


def train(request: Request) -> TrainingRecord:
    options, checkpoint = request.options, request.checkpoint
    steps = RunSteps(request, memory_shares(options), grey=True)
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
    view = TrainedView(trainer, [trainer.stages], reason)
    record = check_model(model, [view], steps.dataset, most_scenes=_scenes_to_check(trainer.records))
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


def _scenes_to_check(records: Sequence[StageRecord]) -> int | None:
    if not records:
        return None
    scenes = int(recipe.CHECKED_WINDOWS_SHARE / max(records[-1].acceptance_ratio, 1e-9))
    return max(recipe.FEWEST_CHECKED_SCENES, scenes)
