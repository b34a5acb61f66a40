"""A pre-mapped training run: the window from the data, a cascade for each view, and the finished model."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from cv_premap.arrays import Array, Floats
from cv_premap.datasets.pictures import ImageCache, Picture
from cv_premap.errors import InputError
from cv_premap.families.premapped.model import PremappedCascade, mirror_view
from cv_premap.families.premapped.training.family import PremappedFamily
from cv_premap.families.premapped.training.finishing import finish
from cv_premap.families.premapped.training.geometry import empty_model, usual_shape
from cv_premap.families.premapped.training.views import (
    face_both_ways,
    facing_other_way,
    group_by_shape,
    well_shown,
)
from cv_premap.families.protocol import Cascade
from cv_premap.training.checkpoint import Checkpoint
from cv_premap.training.loop import CascadeTrainer
from cv_premap.training.options import TrainingOptions
from cv_premap.training.patches import Instance, Patch, cut_patches
from cv_premap.training.positives import Positives
from cv_premap.training.record import TrainingRecord
from cv_premap.training.run import Run, with_mirrors

_JITTERED_POSITIVES = 12000  # in a stage, unless the flags or the number of objects say otherwise
_MOST_COPIES = 24
_COMPARED = 400  # objects, with their mirror images
_LEAST_AREA = 0.3  # of the smallest object to detect; anything smaller is a blur


@dataclass
class PremappedRun(Run):
    _finished: list[PremappedCascade] = field(default_factory=list)

    def train(self) -> TrainingRecord:
        instances = self.dataset.training.instances
        self._require_enough(len(instances))
        empty = self._settle(instances)
        instances = self._large_enough(instances, empty)
        if self.options.views == 1:
            results = [self._train_view(self.options, empty, instances, self.checkpoint)]
        else:
            if self.checkpoint:
                self.checkpoint.save_params(self.options)
            groups = group_by_shape(instances, self.options.views)
            results = [self._train_group(index, group, empty) for index, group in enumerate(groups)]
        return self._conclude(_joined(self._finished), [trainer for trainer, _ in results], results[-1][1])

    def _settle(self, instances: Sequence[Instance]) -> PremappedCascade:
        """Takes from the data all that the flags leave open, and returns a model with no stages."""
        options = self.options
        if sample_size := self.dataset.labelled.sample_size:
            options = options.with_defaults(width=sample_size[0], height=sample_size[1])
        if (options.width is None) != (options.height is None):
            raise InputError("give both -w and -h, or neither to have the window fit the boxes")
        channels = self._channels(instances)
        self.options = _settled(options, empty_model(options, instances, channels))
        # From the settings as a checkpoint keeps them, so that a resumed run has the same cells.
        empty = empty_model(self.options, instances, channels)
        if "mirror" not in options.given:
            family = PremappedFamily(options, empty)
            some = instances[:: len(instances) // _COMPARED + 1]
            patches = cut_patches(some, self.dataset.library, empty.grid, stretch=False)
            self._require_enough(len(patches))
            mirrored = [patch.mirrored() for patch in patches]
            self.options = replace(
                self.options, mirror=face_both_ways(_looks(patches, family), _looks(mirrored, family))
            )
        return empty

    def _large_enough(self, instances: list[Instance], empty: PremappedCascade) -> list[Instance]:
        least = _LEAST_AREA * math.prod(empty.views[0].object_size) * empty.first_scale**2
        large = [instance for instance in instances if instance.box[2:].prod() >= least]
        if not len(instances) / 2 <= len(large) < len(instances):
            return instances
        self.log.note(
            f"objects far smaller than the window are set aside: {len(instances) - len(large)} in all"
        )
        return large

    def _train_group(
        self, index: int, group: Sequence[Instance], overall: PremappedCascade
    ) -> tuple[CascadeTrainer[Array], str]:
        self._require_enough(len(group))
        self.log.say("", f"===== VIEW {index} of {self.options.views}: {len(group)} objects =====")
        object_size = usual_shape(self.options.object_size or overall.window, group)
        options = replace(self.options, width=None, height=None, object_size=object_size)
        empty = empty_model(options, group, overall.channels, overall.first_scale)
        folder = self.checkpoint and self.checkpoint.view(index)
        return self._train_view(_settled(options, empty), empty, group, folder)

    def _train_view(
        self,
        options: TrainingOptions,
        empty: PremappedCascade,
        instances: Sequence[Instance],
        folder: Checkpoint | None,
    ) -> tuple[CascadeTrainer[Array], str]:
        family = PremappedFamily(options, empty)
        patches = self._patches(instances, empty.grid)
        # With several views, one cascade learns one direction, and its mirror image finds the other.
        one_way = options.mirror and options.views > 1
        patches = self._tidied(patches, family, one_way)
        if options.mirror and not one_way:
            patches = with_mirrors(patches)
        if options.augment is None:
            options = replace(
                options, augment=min(max(round(_JITTERED_POSITIVES / len(patches)), 1), _MOST_COPIES)
            )
        trainer = self._trainer(options, family, patches, folder)
        reason = trainer.run()
        model = finish(trainer, family.model(trainer.stages), options.views * (1 + one_way))
        if one_way:
            model = replace(model, views=(model.views[0], mirror_view(model.views[0], model.feature_type)))
        self._finished.append(model)
        return trainer, reason

    def _so_far(self, model: Cascade) -> Cascade:
        assert isinstance(model, PremappedCascade)
        return _joined([*self._finished, model])

    def _tidied(self, patches: list[Patch], family: PremappedFamily, one_way: bool) -> list[Patch]:
        """Facing one way if asked, and without objects that are badly cut or hidden."""
        if one_way:
            mirrored = [patch.mirrored() for patch in patches]
            turned = facing_other_way(_looks(patches, family), _looks(mirrored, family))
            patches = [pair[turn] for *pair, turn in zip(patches, mirrored, turned.tolist(), strict=True)]
        truncated = np.array([patch.truncated for patch in patches])
        if truncated.any():
            kept = well_shown(_looks(patches, family), truncated)
            self.log.say(f"{np.count_nonzero(~kept)} badly cut or hidden objects are set aside.")
            patches = list(compress(patches, kept))
        self._require_enough(len(patches))
        return patches

    def _channels(self, instances: Sequence[Instance]) -> str:
        """Colour, if most positives and backgrounds have it. Otherwise it would give them away."""
        library = self.dataset.library
        if library.loader.grey or self.options.channels:
            return "GREY" if library.loader.grey else str(self.options.channels)
        sides = [instance.picture for instance in instances], self.dataset.training.scenes
        return "COLOUR" if all(_mostly_colour(pictures, library) for pictures in sides) else "GREY"


def _mostly_colour(pictures: Sequence[Picture], library: ImageCache) -> bool:
    images = [library.read(picture, keep=False) for picture in pictures[:: len(pictures) // 30 + 1]]
    coloured = [
        image.ndim == 3 and np.ptp(image[::4, ::4], axis=2).mean() > 1
        for image in images
        if image is not None
    ]
    return 2 * sum(coloured) > len(coloured)


def _looks(patches: list[Patch], family: PremappedFamily) -> Floats:
    grid = family.model([]).grid
    return family.looks(Positives(patches, grid, family.describe, stretch=False).plain.samples)


def _settled(options: TrainingOptions, empty: PremappedCascade) -> TrainingOptions:
    """With all that was left to the data, so that a resumed run has the same."""
    across, down = (round(side * empty.first_scale) for side in empty.views[0].object_size)
    width, height = empty.window
    return replace(options, width=width, height=height, object_size=(across, down), channels=empty.channels)


def _joined(models: Sequence[PremappedCascade]) -> PremappedCascade:
    across, down = np.max([model.padding for model in models], axis=0).tolist()
    return replace(
        models[0], views=tuple(view for model in models for view in model.views), padding=(across, down)
    )
