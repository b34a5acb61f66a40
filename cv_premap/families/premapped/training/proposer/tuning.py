"""The last step of a proposer's training: which of its boxes it hands on, set by scanning real photos."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cv_premap.arrays import Array, Floats
from cv_premap.datasets.pictures import Picture
from cv_premap.datasets.splits import DataSet
from cv_premap.engine import threads
from cv_premap.engine.grid import size_of
from cv_premap.engine.sizes import SizeLimits
from cv_premap.evaluation.matching import overlaps
from cv_premap.families.premapped.model import CELL, NEVER, PremappedCascade
from cv_premap.families.premapped.training.proposer import recipe
from cv_premap.families.premapped.training.proposer.geometry import class_weights, least_area
from cv_premap.families.premapped.training.recipe import FRAME


class Scanned(NamedTuple):
    """One scene's proposals, with no limit on their number."""

    frames: float  # the work of scanning it, in frames
    scores: Floats  # (proposals,)
    octaves: Floats  # (proposals,): how many times each doubles the smallest box
    finds: Array  # (proposals, objects): whether the refiner could move the one onto the other
    is_spare: Array  # (proposals,): whether it is the best for no object
    labels: Array  # (objects,)


def tuned(model: PremappedCascade, dataset: DataSet) -> PremappedCascade:
    """The model with its bonus for large boxes, its least score and its limit on the number of boxes."""
    model = replace(model, max_octaves=recipe.MAX_OCTAVES, least_proposals=recipe.LEAST_PROPOSALS)
    frame_pixels = max(
        model.detector().plan(FRAME, model.scale_step, SizeLimits()).pixels,
        CELL**2 * recipe.LEAST_FRAME_WINDOWS,
    )
    scenes = _scan_scenes(model, dataset, frame_pixels)
    bonus = max(recipe.OCTAVE_SCORES, key=lambda bonus: _recalls(scenes, bonus).mean())
    crowd = np.quantile(
        [0, *(scene.finds.shape[1] / scene.frames for scene in scenes)], recipe.CROWD_QUANTILE
    )
    most = recipe.BASE_PROPOSALS + recipe.PROPOSALS_PER_OBJECT * float(crowd)
    return replace(
        model,
        octave_score=bonus,
        proposal_score=_least_score(scenes, bonus, _spares_needed(_recalls(scenes, bonus))),
        proposal_density=min(most * 1e6 / frame_pixels, recipe.MOST_DENSITY),
    )


def _scan_scenes(model: PremappedCascade, dataset: DataSet, frame_pixels: int) -> list[Scanned]:
    detector = replace(model, proposal_density=recipe.MOST_DENSITY).detector()
    smallest = np.prod(model.views[0].object_size) * model.first_scale**2

    def scan(picture: Picture) -> Scanned | None:
        image = dataset.images.read(picture)
        if image is None:
            return None
        plan = detector.plan(size_of(image), model.scale_step, SizeLimits())
        if not len(plan.layers):
            return None
        found = detector.propose(model.grid.pyramid(image, plan.layers), plan)
        octaves = np.clip(np.log2(found.boxes[:, 2:].prod(axis=1) / smallest) / 2, 0, model.max_octaves)
        finds = overlaps(found.boxes, picture.boxes) >= recipe.USEFUL_IOU
        sought = ~picture.ignored & (picture.boxes[:, 2:].prod(axis=1) >= least_area(model))
        is_spare = np.asarray(~(finds & (finds.cumsum(axis=0) == 1)).any(axis=1))
        frames = plan.pixels / frame_pixels
        return Scanned(frames, found.scores, octaves, finds[:, sought], is_spare, picture.labels[sought])

    pictures = dataset.training.scenes
    scenes = threads.parallel_map(scan, pictures[:: len(pictures) // recipe.TUNING_SCENES + 1])
    return [scene for scene in scenes if scene]


def _least_score(scenes: Sequence[Scanned], bonus: float, spare: float) -> float:
    """The score that so many spare proposals exceed in a frame, on average."""
    scores = [(scene.scores + bonus * scene.octaves)[scene.is_spare] for scene in scenes]
    allowed = int(spare * sum(max(scene.frames, recipe.LEAST_FRAMES) for scene in scenes))
    return float(np.sort(np.concatenate(scores))[-allowed - 1]) if allowed < sum(map(len, scores)) else NEVER


def _recalls(scenes: Sequence[Scanned], bonus: float) -> Floats:
    """The share of the objects found, with all classes alike, at each judged number of spare boxes."""
    if not any(len(scene.labels) for scene in scenes):
        return np.zeros(len(recipe.JUDGED_SPARES))
    best = np.concatenate(
        [
            np.where(scene.finds.T, scene.scores + bonus * scene.octaves, -np.inf).max(1, initial=-np.inf)
            for scene in scenes
        ]
    )
    weights = class_weights(np.concatenate([scene.labels for scene in scenes]))
    return np.array([weights @ (best >= _least_score(scenes, bonus, n)) for n in recipe.JUDGED_SPARES])


def _spares_needed(recalls: Floats) -> float:
    """The number whose recall is most worth its time, with a margin because these objects were trained on."""
    if not recalls.any():
        return recipe.MOST_SPARES
    worthwhile = recipe.JUDGED_SPARES[np.argmax(recalls - recipe.BOX_PRICE * np.array(recipe.JUDGED_SPARES))]
    return min(recipe.SPARE_MARGIN * worthwhile, recipe.MOST_SPARES)
