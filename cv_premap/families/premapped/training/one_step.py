"""Training the paper's model: one long cascade for each view, which detects on its own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from cv_premap.arrays import Array
from cv_premap.datasets.annotations import require_one_class
from cv_premap.datasets.patches import Instance, Patch
from cv_premap.families.premapped.model import PremappedCascade, mirror_view
from cv_premap.families.premapped.training import recipe
from cv_premap.families.premapped.training.calibration import calibrated, calibrated_on_photos
from cv_premap.families.premapped.training.family import PremappedFamily
from cv_premap.families.premapped.training.preparation import large_enough, settle, settle_view, view_patches
from cv_premap.families.premapped.training.regression import with_regressors
from cv_premap.families.premapped.training.views import group_by_shape, join_views
from cv_premap.training.check import TrainedView
from cv_premap.training.checkpoint import Checkpoint
from cv_premap.training.mining import Miner
from cv_premap.training.options import TrainingOptions
from cv_premap.training.positives import Positives
from cv_premap.training.scenes import Scene
from cv_premap.training.steps import RunSteps


def train_one_step(
    steps: RunSteps, options: TrainingOptions, names: tuple[str, ...], checkpoint: Checkpoint | None
) -> tuple[TrainingOptions, PremappedCascade, list[TrainedView]]:
    """The settled options, the model, and its trainers."""
    require_one_class(names, "a cascade with -refine 0")
    options, empty = settle(steps, replace(options, refine=False))
    steps.log.planned(options.num_stages * options.views, 0, 0)
    instances = large_enough(steps, empty)
    builder = ModelBuilder(steps, names, checkpoint)
    if options.views == 1:
        builder.train_view(options, empty, instances, checkpoint)
    else:
        if checkpoint:
            checkpoint.save_params(options)
        for index, group in enumerate(group_by_shape(instances, options.views)):
            steps.require_enough(len(group))
            steps.log.view_start(index, options.views, len(group))
            view_options, view_empty = settle_view(options, empty, group)
            builder.train_view(view_options, view_empty, group, checkpoint and checkpoint.view(index))
    return options, calibrated_on_photos(builder.joined(), steps.dataset), builder.views


@dataclass
class ModelBuilder:
    """Trains views one after another, and keeps cascade.xml up to date with all of them."""

    steps: RunSteps
    names: tuple[str, ...]
    checkpoint: Checkpoint | None
    views: list[TrainedView] = field(default_factory=list)
    _finished: list[PremappedCascade] = field(default_factory=list)

    def train_view(
        self,
        options: TrainingOptions,
        empty: PremappedCascade,
        instances: Sequence[Instance],
        checkpoint: Checkpoint | None,
    ) -> None:
        """`options`, `empty` and `checkpoint` are this view's own."""
        family = PremappedFamily(options, empty)
        # With several views, one cascade learns one direction, and its mirror image finds the other.
        one_way = options.mirror and options.views > 1
        patches = view_patches(self.steps, instances, family, mirror=options.mirror, one_way=one_way)
        if options.augment is None:
            copies = round(recipe.JITTERED_POSITIVES / len(patches))
            options = replace(options, augment=min(max(copies, 1), recipe.MOST_COPIES))
        options, positive_count = self.steps.fit_counts(options, family, len(patches))
        backgrounds, parts = _miners(self.steps.background_miner(family), patches, options)

        def save_cascade(stages: Sequence[Array]) -> None:
            if self.checkpoint:
                self.checkpoint.save_cascade(self.joined(family.model(stages)), finished=False)

        trainer = self.steps.trainer(
            options,
            family,
            Positives(patches, family),
            positive_count,
            backgrounds=backgrounds,
            parts=parts,
            checkpoint=checkpoint,
            save_cascade=save_cascade,
        )
        reason = trainer.run()
        # The last number keeps these draws apart from those of any stage.
        rng = np.random.default_rng([options.seed, len(trainer.stages), 1])
        model = family.model(trainer.stages)
        if options.augment:
            model = with_regressors(model, trainer, rng)
        model = calibrated(model, trainer, options.views * (1 + one_way), rng)
        if one_way:
            model = replace(model, views=(model.views[0], mirror_view(model.views[0], model.feature_type)))
        self._finished.append(model)
        self.views.append(TrainedView(trainer, reason))

    def joined(self, *unfinished: PremappedCascade) -> PremappedCascade:
        """The model of all views so far."""
        return replace(join_views([*self._finished, *unfinished]), names=self.names)


def _miners(plain: Miner, patches: Sequence[Patch], options: TrainingOptions) -> tuple[Miner, Miner | None]:
    """The miners of backgrounds and of parts of objects. Without augmentation, scenes stay as they are."""
    if not options.augment:
        return plain, None
    patience = recipe.PATIENCE[options.feature_type] * max(options.num_neg, recipe.LEAST_PATIENT_NEGATIVES)
    backgrounds = replace(plain, augmented=True, most_windows=patience)
    parts = [Scene.of_parts(patch, plain.grid) for patch in patches]
    return backgrounds, replace(backgrounds, scenes=parts, most_windows=recipe.PARTS_PATIENCE * patience)
