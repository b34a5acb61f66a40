"""Training a model of two steps: a short cascade that proposes, and then the refiner on its proposals."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from cv_premap.arrays import Image
from cv_premap.datasets.digests import combined, content_digests
from cv_premap.datasets.patches import Instance
from cv_premap.datasets.splits import DataSet, Split
from cv_premap.detections import Detections
from cv_premap.engine.grid import size_of
from cv_premap.engine.sizes import SizeLimits
from cv_premap.families.premapped.model import PremappedCascade
from cv_premap.families.premapped.training import recipe
from cv_premap.families.premapped.training.calibration import calibrated_on_photos
from cv_premap.families.premapped.training.crop_sets import are_framed_alike, backdrops
from cv_premap.families.premapped.training.proposer import train_proposer
from cv_premap.refiner.model import Refiner
from cv_premap.refiner.outputs import Heads
from cv_premap.refiner.training import recipe as refiner_recipe
from cv_premap.refiner.training.calibration import Trial, calibrated, curve_of, refined_curve, try_on
from cv_premap.refiner.training.checkpoint import RefinerCheckpoint
from cv_premap.refiner.training.design import Design, choose_design
from cv_premap.refiner.training.rounds import RefinerTrainer
from cv_premap.refiner.training.visits import Proposer, Source, Visitor
from cv_premap.training.check import TrainedView
from cv_premap.training.checkpoint import Checkpoint
from cv_premap.training.options import TrainingOptions
from cv_premap.training.steps import RunSteps

if TYPE_CHECKING:
    from cv_premap.kernels.scan import Pyramid


def wants_refiner(dataset: DataSet, options: TrainingOptions) -> bool:
    """By default it is left out for crops of one class, which hold no photo to learn its work from."""
    if options.refine is not None:
        return options.refine
    instances = dataset.training.instances
    return _needs_refiner(dataset, options) or not (dataset.labelled.are_crops or are_framed_alike(instances))


def train_two_steps(
    steps: RunSteps, options: TrainingOptions, names: tuple[str, ...], checkpoint: Checkpoint | None
) -> tuple[TrainingOptions, PremappedCascade, list[TrainedView]]:
    """The settled options, the model, and its cascade's trainers."""
    dataset = steps.dataset

    def announce(settled: TrainingOptions, empty: PremappedCascade) -> None:
        design = design_for(dataset, settled, empty)
        steps.log.planned(settled.num_stages * settled.views, design.steps, design.multiplications)

    def save_unfinished(cascade: PremappedCascade) -> None:
        if checkpoint:
            checkpoint.save_cascade(cascade, finished=False)

    options, cascade, views = train_proposer(steps, options, checkpoint, save_unfinished, announce)
    design = design_for(dataset, options, cascade)
    visitor = Visitor(design, _proposer(cascade), dataset.images, backdrops(dataset))
    refiner = _train_refiner(steps, options, cascade, visitor, checkpoint)
    trials = try_on(_sources(dataset.held_back), visitor, refiner)
    refiner = calibrated(refiner, trials, _sources(dataset.training), recipe.TYPICAL_SCORE)
    if options.refine or _needs_refiner(dataset, options) or _helps(refiner, trials):
        return options, _with_refiner(cascade, refiner, names), views
    steps.log.note("the refiner is left out, as the cascade does better without it on the held-back photos")
    alone = replace(cascade, names=names, scale_factor_power=recipe.PROPOSER_SCALE_FACTOR_POWER)
    return options, calibrated_on_photos(alone, dataset), views


def _needs_refiner(dataset: DataSet, options: TrainingOptions) -> bool:
    """A cascade alone gives no classes, angles or key points."""
    return len(dataset.labelled.names) > 1 or bool(
        options.rotation or _point_count(dataset.training.instances)
    )


def _train_refiner(
    steps: RunSteps,
    options: TrainingOptions,
    cascade: PremappedCascade,
    visitor: Visitor,
    checkpoint: Checkpoint | None,
) -> Refiner:
    sources = _sources(steps.dataset.training)
    store_bytes = int(refiner_recipe.STORE_SHARE * options.memory_budget)
    pictures = combined(content_digests([source.picture for source in sources]))
    key = _key(cascade, (visitor.design, options.seed, store_bytes, pictures, steps.dataset.labelled.names))
    saved = RefinerCheckpoint(checkpoint.folder / "refiner.npz", key) if checkpoint else None
    return RefinerTrainer(visitor, sources, store_bytes, options.seed, steps.log, saved).run()


def _with_refiner(cascade: PremappedCascade, refiner: Refiner, names: tuple[str, ...]) -> PremappedCascade:
    return replace(
        cascade,
        refiner=refiner,
        names=names,
        min_score=0.0,
        neighbour_score=recipe.NEIGHBOUR_SCORE,
        scale_factor_power=recipe.PROPOSER_SCALE_FACTOR_POWER,
    )


def _helps(refiner: Refiner, trials: Sequence[Trial]) -> bool:
    """True unless enough held-back objects show that the proposals are better left as they are."""
    alone = curve_of([trial.proposals for trial in trials], trials)
    if alone.objects < recipe.LEAST_JUDGED_OBJECTS:
        return True
    return refined_curve(refiner, trials).average_precision() >= alone.average_precision()


def design_for(dataset: DataSet, options: TrainingOptions, cascade: PremappedCascade) -> Design:
    width, height = np.min([view.object_size for view in cascade.views], axis=0) * cascade.first_scale
    instances = dataset.training.instances
    sought = [
        each for each in instances if each.box[2:].prod() >= refiner_recipe.LEAST_SIZE**2 * width * height
    ]
    heads = Heads(max(len(dataset.labelled.names), 1), _point_count(instances), bool(options.rotation))
    return choose_design(
        np.array([instance.box[2:] for instance in sought or instances]),
        len({instance.picture for instance in instances}),
        heads,
        (float(width), float(height)),
        options,
    )


def _point_count(instances: Sequence[Instance]) -> int:
    known = (instance.picture.points for instance in instances)
    return next((points.shape[1] for points in known if points is not None and np.isfinite(points).any()), 0)


def _sources(split: Split) -> list[Source]:
    scenes = set(split.scenes)
    return [Source(picture, picture in scenes) for picture in split.pictures]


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
