"""The steps that every family's run is made of: read the data, cut patches, set up the loop, and save."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cv_premap.datasets.annotations import Annotations
from cv_premap.datasets.patches import Instance, Patch, cut_patches
from cv_premap.datasets.pictures import Labelled, Source
from cv_premap.datasets.spill import SpillFile
from cv_premap.datasets.splits import DataSet
from cv_premap.errors import InputError
from cv_premap.training import recipe
from cv_premap.training.checkpoint import Checkpoint
from cv_premap.training.family import Family, TrainedStage
from cv_premap.training.fingerprint import held_back_digest
from cv_premap.training.log import TrainingLog
from cv_premap.training.loop import CascadeTrainer
from cv_premap.training.memory import MemoryShares
from cv_premap.training.mining import Miner
from cv_premap.training.options import TrainingOptions
from cv_premap.training.positives import Positives
from cv_premap.training.record import StageRecord
from cv_premap.training.scenes import Scene


@dataclass(frozen=True)
class Request:
    """What the user asked for. A family's run turns it into a `TrainingRecord`."""

    positives: Source | Annotations
    backgrounds: Source | None
    labelled: Labelled  # the positives, as they were read
    options: TrainingOptions
    checkpoint: Checkpoint | None
    log: TrainingLog


class RunSteps:
    """Holds one run's data set, and keeps what is made from it within the memory budget."""

    def __init__(self, request: Request, memory: MemoryShares, *, grey: bool) -> None:
        options = request.options
        self.log = request.log
        self.memory_limited = False  # whether the budget has cost samples, and so shaped the result
        self._memory = memory
        self._options = options
        self.dataset = DataSet.read(
            request.positives,
            request.backgrounds,
            request.labelled,
            window=(options.width, options.height) if options.width and options.height else None,
            object_size=options.object_size,
            reduce_by=options.reduction,
            held_share=options.hold_back,
            most_held=recipe.MOST_HELD_BACK,
            mine_positives=options.mine_positives,
            grey=grey if grey or options.channels else None,
            cache_bytes=memory.cache,
        )
        self._note_reductions()
        if request.checkpoint:
            request.checkpoint.home.expect_held_back(held_back_digest(self.dataset))

    def patches(
        self, instances: Sequence[Instance], family: Family[TrainedStage], bytes_per_pixel: int
    ) -> list[Patch]:
        """All of the objects. They stay in memory if they fit, at so many bytes to a pixel of the window."""
        grid = family.model([]).grid
        count = len(instances) * self._options.views
        pixel_bytes = math.prod(grid.reaches[0]) * bytes_per_pixel
        spill = None if self._memory.holds_patches(count, pixel_bytes) else SpillFile()
        patches = cut_patches(instances, self.dataset.images, grid, family.stretches_boxes, spill)
        self.require_enough(len(patches))
        self.note_problems()
        return patches

    def fit_counts(
        self, options: TrainingOptions, family: Family[TrainedStage], patches: int
    ) -> tuple[TrainingOptions, int]:
        """The options with the negatives that the budget allows, and the positives in a stage."""
        available = patches * max(options.augment or 0, 1)
        if (options.num_pos or 0) > available:
            self.log.note(
                f"-numPos is {options.num_pos}, but there are {available} positives, besides "
                f"{len(self.dataset.held_back.instances)} held back for the closing check; all are used"
            )
        count = min(options.num_pos or available, available)
        blank = np.zeros((1, 1, *family.model([]).grid.reaches[0][::-1]), np.uint8)
        room = self._memory.most_samples(family.describe(blank).nbytes)
        if max(count, options.num_neg) > room:
            self._note_limit(f"allows {room} positives and as many negatives in a stage, drawn from all")
        return replace(options, num_neg=min(options.num_neg, room)), min(count, room)

    def background_miner(self, family: Family[TrainedStage]) -> Miner:
        """A miner of the training scenes as they are."""
        scenes = list(map(Scene, self.dataset.training.scenes))
        return Miner(scenes, self.dataset.images, family.model([]).grid, family.describe)

    def trainer(
        self,
        options: TrainingOptions,
        family: Family[TrainedStage],
        positives: Positives,
        positive_count: int,
        *,
        backgrounds: Miner,
        parts: Miner | None = None,
        checkpoint: Checkpoint | None,
        save_cascade: Callable[[Sequence[TrainedStage]], None],
    ) -> CascadeTrainer[TrainedStage]:
        """The loop for one cascade. It resumes from the checkpoint, and saves there after each stage."""
        folder = checkpoint.folder if checkpoint else None
        self.log.cascade_start(options, family.pool_size, folder, *self.dataset.source_names)
        stages = checkpoint.load_stages(family, options.num_stages) if checkpoint else []
        records = checkpoint.load_records(len(stages)) if checkpoint else []
        self.log.stages_loaded(len(stages))

        def save(stages: Sequence[TrainedStage], record: StageRecord) -> None:
            if checkpoint:
                checkpoint.save_stage(options, family, stages, record)
                save_cascade(stages)

        return CascadeTrainer(
            options, family, positives, positive_count, backgrounds, parts, self.log, stages, save, records
        )

    def require_enough(self, count: int) -> None:
        """Raises InputError if this many positives are too few to train on."""
        if count < recipe.LEAST_SAMPLES:
            where = " for one of the views" if self._options.views > 1 else ""
            problem = f"has {count} usable positives{where}; training needs at least {recipe.LEAST_SAMPLES}"
            raise InputError(f"{problem}\n{self.dataset.problems()}".strip(), self.dataset.source_names[0])

    def note_problems(self) -> None:
        """Tells the user of the unreadable images and bad boxes met so far."""
        if problems := self.dataset.problems():
            self.log.note(f"left out {problems}")

    def _note_reductions(self) -> None:
        dataset = self.dataset
        backgrounds = [picture for picture in dataset.training.scenes if not len(picture.boxes)]
        if dataset.reduction:
            self.log.note(
                f"large photos are reduced by up to {dataset.reduction.factor:g} times (-reduction); "
                "the window and the closing check are in the reduced photos' pixels"
            )
        elif reduced := sum(picture.reduced_size is not None for picture in backgrounds):
            self.log.note(f"{reduced} large backgrounds are reduced to an ordinary size (-reduction)")

    def _note_limit(self, effect: str) -> None:
        self.memory_limited = True
        self.log.note(f"the memory budget {effect}")
