"""One training run: sets up the cascade loop for the feature type, and finishes its model."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cv_premap.detection.layout import Layout, layout_of
from cv_premap.errors import InputError
from cv_premap.model.cascade import Cascade
from cv_premap.training.check import check_model
from cv_premap.training.checkpoint import Checkpoint
from cv_premap.training.classic.family import ClassicFamily
from cv_premap.training.dataset import DataSet
from cv_premap.training.family import Family
from cv_premap.training.log import TrainingLog
from cv_premap.training.loop import LEAST_SAMPLES, CascadeTrainer
from cv_premap.training.mining import LEAST_QUOTA, Miner
from cv_premap.training.options import TrainingOptions
from cv_premap.training.patches import Instance, Patch, cut_patches
from cv_premap.training.positives import Positives
from cv_premap.training.premapped.family import PremappedFamily
from cv_premap.training.premapped.geometry import empty_model
from cv_premap.training.record import StageRecord, TrainingRecord
from cv_premap.training.scenes import Scene

_JITTERED_POSITIVES = 8000  # in a stage, unless the flags or the number of objects say otherwise
_MOST_COPIES = 24
_MOST_WINDOWS = 60e6  # that a stage scans of backgrounds which never run out
_CLASSIC_QUOTA = 10  # Haar and LBP scan so fast that visits, not windows, are what mining costs
# Shares of the memory budget. Each class of samples is held twice for a moment.
_PATCH_SHARE, _SAMPLE_SHARE = 0.2, 0.1


@dataclass
class Run:
    dataset: DataSet
    options: TrainingOptions
    checkpoint: Checkpoint | None
    log: TrainingLog

    def train(self) -> TrainingRecord:
        trainer = self._trainer(self.dataset.training.instances)
        reason = trainer.run()
        model: Cascade = trainer.family.model(trainer.stages)
        if self.checkpoint:
            self.checkpoint.save_cascade(trainer.options, model)
        record = check_model(model, [trainer], self.dataset, reason)
        self._note_problems()
        return record

    def _trainer(self, instances: Sequence[Instance]) -> CascadeTrainer[Any]:
        self._require_enough(len(instances))
        options, family = self._family(instances)
        layout = layout_of(family.model([]))
        patches = self._patches(instances, layout)
        positives = Positives(patches, layout, family.describe, stretch=not options.is_premapped)
        options, count = self._sample_counts(options, positives, family.describe(_blank(layout)).nbytes)
        folder = self.checkpoint and self.checkpoint.folder
        self.log.parameters(options, family.pool_size, folder, *self.dataset.names)
        stages = self.checkpoint.load_stages(family, options.num_stages) if self.checkpoint else []
        records = self.checkpoint.load_records(len(stages)) if self.checkpoint else []
        self.log.stages_loaded(len(stages))

        def miner(scenes: list[Scene], most_windows: float) -> Miner:
            varied = options.is_premapped and bool(options.augment)
            limit = most_windows if varied else math.inf
            quota = LEAST_QUOTA if options.is_premapped else _CLASSIC_QUOTA
            return Miner(scenes, self.dataset.library, layout, family.describe, varied, limit, quota)

        def save(stages: Sequence[Any], record: StageRecord) -> None:
            if self.checkpoint:
                self.checkpoint.save_stage(options, family, stages, record)
                self.checkpoint.save_cascade(options, family.model(stages))

        backgrounds = miner([Scene(picture) for picture in self.dataset.training.scenes], _MOST_WINDOWS)
        parts = None
        if backgrounds.varied:
            parts = miner([Scene.of_parts(patch, layout) for patch in patches], _MOST_WINDOWS / 20)
        return CascadeTrainer(
            options, family, positives, count, backgrounds, parts, self.log, stages, save, records
        )

    def _family(self, instances: Sequence[Instance]) -> tuple[TrainingOptions, Family[Any]]:
        """The feature family, and the options with all that was left to the data."""
        options = self.options
        if not options.is_premapped:
            return options, ClassicFamily(options)
        if sample_size := self.dataset.labelled.sample_size:
            options = options.with_defaults(width=sample_size[0], height=sample_size[1])
        empty = empty_model(options, instances, options.channels or self._channels(instances))
        width, height = empty.window
        object_size = tuple(round(side * empty.first_scale) for side in empty.views[0].object_size)
        options = replace(
            options, width=width, height=height, object_size=object_size, channels=empty.channels
        )
        return options, PremappedFamily(options, empty)

    def _channels(self, instances: Sequence[Instance]) -> str:
        """Colour, if most positives have it. Otherwise a model would learn that objects are grey."""
        images = [
            self.dataset.library.read(i.picture, keep=False) for i in instances[:: len(instances) // 30 + 1]
        ]
        coloured = [
            image.ndim == 3 and np.ptp(image[::4, ::4], axis=2).mean() > 1
            for image in images
            if image is not None
        ]
        return "COLOUR" if 2 * sum(coloured) > len(coloured) else "GREY"

    def _patches(self, instances: Sequence[Instance], layout: Layout) -> list[Patch]:
        options = self.options
        # A pre-mapped patch is in colour, with its surroundings, and finer than the window.
        # Any other is the window itself, and is held as a sample too.
        size = math.prod(layout.reaches[0]) * (10 if options.is_premapped else 2) + 600
        room = int(_PATCH_SHARE * options.memory_budget / size)
        if len(instances) > room:
            self.log.note(
                f"the memory budget holds {room} of the {len(instances)} positives; they are taken at random"
            )
            kept = np.sort(np.random.default_rng(options.seed).permutation(len(instances))[:room])
            instances = [instances[index] for index in kept]
        patches = cut_patches(instances, self.dataset.library, layout, stretch=not options.is_premapped)
        self._require_enough(len(patches))
        self._note_problems()
        return (
            [both for patch in patches for both in (patch, patch.mirrored())] if options.mirror else patches
        )

    def _sample_counts(
        self, options: TrainingOptions, positives: Positives, size: int
    ) -> tuple[TrainingOptions, int]:
        """The options with what the budget allows, and the positives in a stage."""
        objects = len(positives.patches)
        if options.augment is None:
            copies = min(max(round(_JITTERED_POSITIVES / objects), 1), _MOST_COPIES)
            options = replace(options, augment=copies)
        available = objects * max(options.augment or 0, 1)
        if (options.num_pos or 0) > available:
            self.log.note(
                f"-numPos is {options.num_pos}, but there are {available} positives, besides "
                f"{len(self.dataset.held_back.instances)} held back for the closing check; all are used"
            )
        count = min(options.num_pos or available, available)
        room = max(int(_SAMPLE_SHARE * options.memory_budget / size), LEAST_SAMPLES)
        if max(count, options.num_neg) > room:
            self.log.note(f"the memory budget allows {room} positives and as many negatives in a stage")
            options, count = replace(options, num_neg=min(options.num_neg, room)), min(count, room)
        return options, count

    def _require_enough(self, count: int) -> None:
        if count < LEAST_SAMPLES:
            problem = f"has {count} usable positives; training needs at least {LEAST_SAMPLES}"
            raise InputError(f"{problem}\n{self.dataset.problems()}".strip(), self.dataset.names[0])

    def _note_problems(self) -> None:
        if problems := self.dataset.problems():
            self.log.note(f"left out {problems}")


def _blank(layout: Layout) -> np.ndarray:
    width, height = layout.reaches[0]
    return np.zeros((1, 1, height, width), np.uint8)
