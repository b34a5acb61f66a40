"""Training a model of two steps: a short cascade that proposes, and then the refiner on its proposals."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from cv_premap.arrays import Image
from cv_premap.datasets.patches import Instance
from cv_premap.datasets.splits import DataSet, Split
from cv_premap.detections import Detections
from cv_premap.engine.grid import size_of
from cv_premap.engine.sizes import SizeLimits
from cv_premap.families.premapped.model import PremappedCascade
from cv_premap.families.premapped.training import recipe
from cv_premap.refiner.outputs import Heads
from cv_premap.refiner.training import recipe as refiner_recipe
from cv_premap.refiner.training.calibration import calibrated, try_on
from cv_premap.refiner.training.checkpoint import RefinerCheckpoint
from cv_premap.refiner.training.design import Design, choose_design
from cv_premap.refiner.training.rounds import RefinerTrainer
from cv_premap.refiner.training.visits import Proposer, Source, Visitor
from cv_premap.training.checkpoint import Checkpoint
from cv_premap.training.options import TrainingOptions
from cv_premap.training.steps import RunSteps

if TYPE_CHECKING:
    from cv_premap.kernels.scan import Pyramid


def add_refiner(
    steps: RunSteps, options: TrainingOptions, cascade: PremappedCascade, checkpoint: Checkpoint | None
) -> PremappedCascade:
    dataset = steps.dataset
    design, sources = design_for(dataset, options, cascade), _sources(dataset.training)
    visitor = Visitor(design, _proposer(cascade), dataset.images)
    store_bytes = int(refiner_recipe.STORE_SHARE * options.memory_budget)
    key = _key(cascade, (design, options.seed, store_bytes, len(sources)))
    saved = RefinerCheckpoint(checkpoint.folder / "refiner.npz", key) if checkpoint else None
    refiner = RefinerTrainer(visitor, sources, store_bytes, options.seed, steps.log, saved).run()
    trials = try_on(_sources(dataset.held_back), visitor, refiner)
    return replace(
        cascade,
        refiner=calibrated(refiner, trials, recipe.TYPICAL_SCORE),
        names=dataset.labelled.names or cascade.names,
        min_score=0.0,
        neighbour_score=recipe.NEIGHBOUR_SCORE,
    )


def design_for(dataset: DataSet, options: TrainingOptions, cascade: PremappedCascade) -> Design:
    width, height = np.min([view.object_size for view in cascade.views], axis=0) * cascade.first_scale
    instances = dataset.training.instances
    sought = [each for each in instances if each.box[2:].prod() >= refiner_recipe.LEAST_SIZE**2 * width * height]
    heads = Heads(max(len(dataset.labelled.names), 1), _point_count(instances), bool(options.rotation))
    return choose_design(
        np.array([instance.box[2:] for instance in sought or instances]),
        len({instance.picture for instance in instances}),
        heads,
        (float(width), float(height)),
        bool(options.mirror),
        options.rotation,
        options.refine_steps,
    )


def _point_count(instances: Sequence[Instance]) -> int:
    known = (instance.picture.points for instance in instances)
    return next((points.shape[1] for points in known if points is not None and np.isfinite(points).any()), 0)


def _sources(split: Split) -> list[Source]:
    scenes = set(split.scenes)
    pictures = dict.fromkeys([*(instance.picture for instance in split.instances), *split.scenes])
    return [Source(picture, picture in scenes) for picture in pictures]


def _proposer(cascade: PremappedCascade) -> Proposer:
    detector = cascade.detector()
    first = np.array(cascade.views[0].object_size) * cascade.first_scale

    def propose(image: Image, zoom: float) -> tuple[Pyramid, Detections]:
        limits = SizeLimits() if zoom == 1 else SizeLimits(tuple((first * zoom).tolist()))
        plan = detector.plan(size_of(image), cascade.scale_step, limits)
        pyramid = cascade.grid.octaves(image)
        return pyramid, detector.propose(pyramid, plan)

    return propose


def _key(cascade: PremappedCascade, settings: object) -> str:
    digest = hashlib.sha256(repr(settings).encode())
    for view in cascade.views:
        digest.update(view.weaks.tobytes())
    return digest.hexdigest()
