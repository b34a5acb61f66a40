"""One training run: sets up the cascade loop from the data set and the checkpoint."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cv_premap.engine.grid import WindowGrid
from cv_premap.errors import InputError
from cv_premap.families.opencv.training.family import OpenCvFamily
from cv_premap.families.protocol import Cascade
from cv_premap.training.check import check_model
from cv_premap.training.checkpoint import Checkpoint
from cv_premap.training.dataset import DataSet
from cv_premap.training.family import Family
from cv_premap.training.log import TrainingLog
from cv_premap.training.loop import LEAST_SAMPLES, CascadeTrainer
from cv_premap.training.memory import shares_of
from cv_premap.training.mining import LEAST_QUOTA, Miner
from cv_premap.training.options import TrainingOptions
from cv_premap.training.patches import Instance, Patch, cut_patches
from cv_premap.training.positives import Positives
from cv_premap.training.record import StageRecord, TrainingRecord
from cv_premap.training.scenes import Scene

# Varied scenes never run out, so a stage gives up after scanning this many windows for each negative sought.
_PATIENCE = {"HOG": 12_000, "COV": 8_000}
_PARTS_PATIENCE = 0.08  # of that
_CLASSIC_QUOTA = 10  # Haar and LBP scan so fast that visits, not windows, are what mining costs


@dataclass
class Run:
    """Trains one cascade of OpenCV's kind. Pre-mapped runs build on the same steps."""

    dataset: DataSet
    options: TrainingOptions
    checkpoint: Checkpoint | None
    log: TrainingLog

    def train(self) -> TrainingRecord:
        family = OpenCvFamily(self.options)
        patches = self._patches(self.dataset.training.instances, family.model([]).grid)
        patches = with_mirrors(patches) if self.options.mirror else patches
        trainer = self._trainer(self.options, family, patches, self.checkpoint)
        reason = trainer.run()
        return self._conclude(family.model(trainer.stages), [trainer], reason)

    def _conclude(
        self, model: Cascade, trainers: Sequence[CascadeTrainer[Any]], reason: str
    ) -> TrainingRecord:
        if self.checkpoint:
            self.checkpoint.save_cascade(self.options, model)
        record = check_model(model, trainers, self.dataset, reason)
        self._note_problems()
        return record

    def _so_far(self, model: Cascade) -> Cascade:
        """What cascade.xml holds while this cascade is in training."""
        return model

    def _trainer(
        self, options: TrainingOptions, family: Family[Any], patches: list[Patch], folder: Checkpoint | None
    ) -> CascadeTrainer[Any]:
        grid = family.model([]).grid
        positives = Positives(patches, grid, family.describe, stretch=not options.is_premapped)
        blank = np.zeros((1, 1, *grid.reaches[0][::-1]), np.uint8)
        options, count = self._sample_counts(options, len(patches), family.describe(blank).nbytes)
        self.log.parameters(options, family.pool_size, folder and folder.folder, *self.dataset.names)
        stages = folder.load_stages(family, options.num_stages) if folder else []
        records = folder.load_records(len(stages)) if folder else []
        self.log.stages_loaded(len(stages))

        def save(stages: Sequence[Any], record: StageRecord) -> None:
            if folder and self.checkpoint:
                folder.save_stage(options, family, stages, record)
                self.checkpoint.save_cascade(options, self._so_far(family.model(stages)))

        library, scenes = self.dataset.library, list(map(Scene, self.dataset.training.scenes))
        if options.is_premapped and options.augment:
            most_windows = _PATIENCE[options.feature_type] * max(options.num_neg, 1000)
            backgrounds = Miner(scenes, library, grid, family.describe, True, most_windows)
            scenes = [Scene.of_parts(patch, grid) for patch in patches]
            parts = Miner(scenes, library, grid, family.describe, True, _PARTS_PATIENCE * most_windows)
        else:
            quota = LEAST_QUOTA if options.is_premapped else _CLASSIC_QUOTA
            backgrounds, parts = Miner(scenes, library, grid, family.describe, False, math.inf, quota), None
        return CascadeTrainer(
            options, family, positives, count, backgrounds, parts, self.log, stages, save, records
        )

    def _sample_counts(
        self, options: TrainingOptions, patches: int, size: int
    ) -> tuple[TrainingOptions, int]:
        """The options with the negatives that the budget allows, and the positives in a stage."""
        available = patches * max(options.augment or 0, 1)
        if (options.num_pos or 0) > available:
            self.log.note(
                f"-numPos is {options.num_pos}, but there are {available} positives, besides "
                f"{len(self.dataset.held_back.instances)} held back for the closing check; all are used"
            )
        count = min(options.num_pos or available, available)
        room = max(shares_of(options).samples // size, LEAST_SAMPLES)
        if max(count, options.num_neg) > room:
            self.log.note(f"the memory budget allows {room} positives and as many negatives in a stage")
        return replace(options, num_neg=min(options.num_neg, room)), min(count, room)

    def _patches(self, instances: Sequence[Instance], grid: WindowGrid) -> list[Patch]:
        options = self.options
        # A pre-mapped patch is in colour, with its surroundings, and finer than the window.
        # Any other is the window itself, and is held as a sample too.
        size = math.prod(grid.reaches[0]) * (10 if options.is_premapped else 2) + 600
        room = max(shares_of(options).patches // (size * options.views), LEAST_SAMPLES)
        if len(instances) > room:
            self.log.note(f"the memory budget holds {room} of {len(instances)} positives, taken at random")
            kept = np.sort(np.random.default_rng(options.seed).permutation(len(instances))[:room])
            instances = [instances[index] for index in kept]
        patches = cut_patches(instances, self.dataset.library, grid, stretch=not options.is_premapped)
        self._require_enough(len(patches))
        self._note_problems()
        return patches

    def _require_enough(self, count: int) -> None:
        if count < LEAST_SAMPLES:
            where = " for one of the views" if self.options.views > 1 else ""
            problem = f"has {count} usable positives{where}; training needs at least {LEAST_SAMPLES}"
            raise InputError(f"{problem}\n{self.dataset.problems()}".strip(), self.dataset.names[0])

    def _note_problems(self) -> None:
        if problems := self.dataset.problems():
            self.log.note(f"left out {problems}")


def with_mirrors(patches: list[Patch]) -> list[Patch]:
    return [either for patch in patches for either in (patch, patch.mirrored())]
