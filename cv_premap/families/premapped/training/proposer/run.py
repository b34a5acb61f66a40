"""A proposer's training: settings from the data, a cascade for each view, and the limit on its boxes."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from cv_premap.datasets.patches import Instance, Patch, with_mirrors
from cv_premap.families.premapped.model import PremappedCascade
from cv_premap.families.premapped.training.family import PremappedFamily
from cv_premap.families.premapped.training.preparation import settle, settle_view
from cv_premap.families.premapped.training.proposer import recipe
from cv_premap.families.premapped.training.proposer.budget import affordable_rate, frame_windows
from cv_premap.families.premapped.training.proposer.family import ProposerFamily
from cv_premap.families.premapped.training.proposer.geometry import empty_proposer, least_area, sought_objects
from cv_premap.families.premapped.training.proposer.positives import ProposerPositives, cut_by_edges
from cv_premap.families.premapped.training.proposer.tuning import tuned
from cv_premap.families.premapped.training.recipe import PATCH_BYTES_PER_PIXEL
from cv_premap.families.premapped.training.regression import with_regressors
from cv_premap.families.premapped.training.views import group_by_shape, join_views
from cv_premap.training.check import TrainedView
from cv_premap.training.checkpoint import Checkpoint
from cv_premap.training.options import TrainingOptions
from cv_premap.training.steps import RunSteps


def train_proposer(
    steps: RunSteps,
    options: TrainingOptions,
    checkpoint: Checkpoint | None,
    on_stage: Callable[[PremappedCascade], object] = lambda model: None,
    on_settled: Callable[[TrainingOptions, PremappedCascade], object] = lambda options, empty: None,
) -> tuple[TrainingOptions, PremappedCascade, list[TrainedView]]:
    """The settled options, the cascade, and its trainers. `on_stage` gets the cascade so far."""
    in_scenes = any(len(scene.boxes) for scene in steps.dataset.training.scenes)
    geometry = functools.partial(empty_proposer, in_scenes=in_scenes)
    options, empty = settle(steps, options.with_defaults(**recipe.DEFAULTS), geometry)
    rate = affordable_rate(options, frame_windows(empty, options.views))
    options = options.with_defaults(max_false_alarm_rate=rate)
    on_settled(options, empty)
    instances = sought_objects(steps.dataset.training.instances, empty)
    if small := len(steps.dataset.training.instances) - len(instances):
        steps.log.note(f"objects far smaller than the window are set aside: {small} in all")
    models: list[PremappedCascade] = []
    views = []

    def report(unfinished: PremappedCascade) -> None:
        on_stage(join_views([*models, unfinished]))

    if checkpoint and options.views > 1:
        checkpoint.save_params(options)
    groups = group_by_shape(instances, options.views) if options.views > 1 else [instances]
    for index, group in enumerate(groups):
        settled, folder = (options, empty), checkpoint
        if options.views > 1:
            steps.require_enough(len(group))
            steps.log.view_start(index, options.views, len(group))
            settled = settle_view(options, empty, group, geometry)
            folder = checkpoint and checkpoint.view(index)
        model, view = _train_view(steps, *settled, group, folder, report)
        models.append(model)
        views.append(view)
    return options, tuned(join_views(models), steps.dataset), views


def _train_view(
    steps: RunSteps,
    options: TrainingOptions,
    empty: PremappedCascade,
    instances: Sequence[Instance],
    checkpoint: Checkpoint | None,
    on_stage: Callable[[PremappedCascade], None],
) -> tuple[PremappedCascade, TrainedView]:
    family = ProposerFamily(options, empty)
    patches = _patches(steps, options, empty, instances)
    if options.augment is None:
        copies = min(math.ceil(recipe.POSITIVES / len(patches)), recipe.MOST_COPIES)
        most = options.num_pos or min(recipe.POSITIVES, copies * len(patches))
        options = replace(options, augment=copies, num_pos=most)
    options, positive_count = steps.fit_counts(options, family, len(patches))
    has_classes = len(steps.dataset.labelled.names) > 1
    augmentation = recipe.CLASSES_AUGMENTATION if has_classes else recipe.ONE_CLASS_AUGMENTATION
    plain = steps.background_miner(family)
    backgrounds = replace(
        plain,
        scenes=[
            replace(scene, augmentation=augmentation, least_area=least_area(empty)) for scene in plain.scenes
        ],
        augmented=bool(options.augment),
        most_windows=recipe.PATIENCE * options.num_neg,
        least_quota=recipe.LEAST_QUOTA,
    )
    has_edges = options.augment and not steps.dataset.labelled.are_crops
    cut = cut_by_edges(patches, np.random.default_rng(options.seed)) if has_edges else []
    trainer = steps.trainer(
        options,
        family,
        ProposerPositives(patches, cut, family, augmentation, options.rotation),
        positive_count,
        backgrounds=backgrounds,
        checkpoint=checkpoint,
        save_cascade=lambda stages: on_stage(family.model(stages)),
    )
    trainer.goal = recipe.FEWEST_WINDOWS / frame_windows(empty, options.views)
    reason = trainer.run()
    # The last number keeps these draws apart from those of any stage.
    rng = np.random.default_rng([options.seed, len(trainer.stages), 1])
    model = family.model(trainer.stages)
    model = with_regressors(model, trainer, rng, recipe.REGRESSION_BLOCKS, recipe.REGRESSION_SPREAD)
    return model, TrainedView(trainer, reason)


def _patches(
    steps: RunSteps, options: TrainingOptions, empty: PremappedCascade, instances: Sequence[Instance]
) -> list[Patch]:
    if options.rotation:
        # The corners of a turned window reach further into the surroundings.
        side = math.ceil(recipe.TURNING_ROOM * max(empty.views[0].cells))
        empty = replace(empty, views=(replace(empty.views[0], cells=(side, side)),))
    patches = steps.patches(instances, PremappedFamily(options, empty), PATCH_BYTES_PER_PIXEL)
    return with_mirrors(patches) if options.mirror else patches
