"""A pre-mapped training run: the window from the data, a cascade for each view, and the finished model."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from cv_premap.arrays import Array, Floats
from cv_premap.detection.layout import layout_of
from cv_premap.model.cascade import Cascade
from cv_premap.model.premapped import PremappedCascade
from cv_premap.training.checkpoint import Checkpoint
from cv_premap.training.loop import CascadeTrainer
from cv_premap.training.options import TrainingOptions
from cv_premap.training.patches import Instance, Patch
from cv_premap.training.positives import Positives
from cv_premap.training.premapped.family import PremappedFamily
from cv_premap.training.premapped.finishing import finish
from cv_premap.training.premapped.geometry import empty_model, usual_shape
from cv_premap.training.premapped.views import facing_other_way, group_by_shape, mirror_view, well_shown
from cv_premap.training.record import TrainingRecord
from cv_premap.training.run import Run, with_mirrors

_JITTERED_POSITIVES = 8000  # in a stage, unless the flags or the number of objects say otherwise
_MOST_COPIES = 24
_LEAST_AREA = 0.3  # of the smallest object to detect; anything smaller is a blur


@dataclass
class PremappedRun(Run):
    _finished: list[PremappedCascade] = field(default_factory=list)

    def train(self) -> TrainingRecord:
        instances = self.dataset.training.instances
        self._require_enough(len(instances))
        if sample_size := self.dataset.labelled.sample_size:
            self.options = self.options.with_defaults(width=sample_size[0], height=sample_size[1])
        empty = empty_model(self.options, instances, self._channels(instances))
        self.options = _settled(self.options, empty)
        object_size = self.options.object_size or empty.window
        large = [one for one in instances if one.box[2:].prod() >= _LEAST_AREA * math.prod(object_size)]
        if len(instances) / 2 <= len(large) < len(instances):
            self.log.note(
                f"{len(instances) - len(large)} objects are far smaller than the window, and are set aside"
            )
            instances = large
        if self.options.views == 1:
            results = [self._train_view(self.options, empty, instances, self.checkpoint)]
        else:
            if self.checkpoint:
                self.checkpoint.save_params(self.options)
            results = []
            for index, group in enumerate(group_by_shape(instances, self.options.views)):
                self._require_enough(len(group))
                self.log.say("", f"===== VIEW {index} of {self.options.views}: {len(group)} objects =====")
                options = replace(
                    self.options, width=None, height=None, object_size=usual_shape(object_size, group)
                )
                view = empty_model(options, group, empty.channels, empty.first_scale)
                folder = self.checkpoint and self.checkpoint.view(index)
                results.append(self._train_view(_settled(options, view), view, group, folder))
        return self._conclude(_joined(self._finished), [trainer for trainer, _ in results], results[-1][1])

    def _train_view(
        self,
        options: TrainingOptions,
        empty: PremappedCascade,
        instances: Sequence[Instance],
        folder: Checkpoint | None,
    ) -> tuple[CascadeTrainer[Array], str]:
        family = PremappedFamily(options, empty)
        patches = self._patches(instances, layout_of(empty))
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

        def looks(patches: list[Patch]) -> Floats:
            layout = layout_of(family.model([]))
            return family.looks(Positives(patches, layout, family.describe, stretch=False).plain.samples)

        if one_way:
            mirrored = [patch.mirrored() for patch in patches]
            turned = facing_other_way(looks(patches), looks(mirrored))
            patches = [pair[turn] for *pair, turn in zip(patches, mirrored, turned.tolist(), strict=True)]
        truncated = np.array([patch.truncated for patch in patches])
        if truncated.any():
            kept = well_shown(looks(patches), truncated)
            self.log.say(f"{np.count_nonzero(~kept)} badly cut or hidden objects are set aside.")
            patches = list(compress(patches, kept))
        self._require_enough(len(patches))
        return patches

    def _channels(self, instances: Sequence[Instance]) -> str:
        """Colour, if most positives have it. Otherwise a model would learn that objects are grey."""
        library = self.dataset.library
        if library.loader.grey or self.options.channels:
            return "GREY" if library.loader.grey else str(self.options.channels)
        images = [
            library.read(instance.picture, keep=False) for instance in instances[:: len(instances) // 30 + 1]
        ]
        coloured = [
            image.ndim == 3 and np.ptp(image[::4, ::4], axis=2).mean() > 1
            for image in images
            if image is not None
        ]
        return "COLOUR" if 2 * sum(coloured) > len(coloured) else "GREY"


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
