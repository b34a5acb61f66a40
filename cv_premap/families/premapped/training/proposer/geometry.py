"""The proposer's window: the smallest object to seek, and how many layer pixels it gets."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cv_premap.arrays import Array, Floats, Size
from cv_premap.datasets.patches import Instance
from cv_premap.datasets.rotation import random_angles, turned_sizes
from cv_premap.families.premapped.model import PremappedCascade
from cv_premap.families.premapped.training.geometry import empty_model
from cv_premap.families.premapped.training.proposer import recipe
from cv_premap.training.options import TrainingOptions


def empty_proposer(
    options: TrainingOptions,
    instances: Sequence[Instance],
    channels: str,
    first_scale: float | None,
    *,
    in_scenes: bool,
) -> PremappedCascade:
    """A model with no stages. Flags that give the object's size or the window's count.

    If the objects are `in_scenes` that also give the negatives, a repeated border gives nothing away.
    """
    window = (options.width, options.height) if options.width and options.height else None
    object_size = options.object_size or window or smallest_object(instances, options.rotation)
    options = replace(options, object_size=object_size)
    first_scale = first_scale or _first_scale(object_size)
    model = empty_model(
        options, instances, channels, first_scale, recipe.FRAMING._replace(keeps_inside=not in_scenes)
    )
    return replace(model, scale_step=recipe.SCALE_STEP, max_adjustment=recipe.MAX_ADJUSTMENT)


def smallest_object(instances: Sequence[Instance], rotation: float) -> Size:
    """The box of the first layer, in the objects' usual shape."""
    sizes = np.array([instance.box[2:] for instance in instances])
    sizes = turned_sizes(sizes, random_angles(rotation, len(sizes), np.random.default_rng(0)))
    sides = np.sqrt(sizes.prod(axis=1))
    least = _least_side(sides, np.array([instance.label for instance in instances]))
    sought = sizes[sides >= min(least, sides.max())]
    root = math.sqrt(np.median(sought[:, 0] / sought[:, 1]))
    return max(round(recipe.REACH * least * root), 3), max(round(recipe.REACH * least / root), 3)


def least_area(model: PremappedCascade) -> float:
    """Objects smaller than this are out of the first layer's reach."""
    return math.prod(model.views[0].object_size) * (recipe.LEAST_SIDE_SHARE * model.first_scale) ** 2


def sought_objects(instances: Sequence[Instance], empty: PremappedCascade) -> list[Instance]:
    """Without those far smaller than the first layer's box, unless that would leave hardly any."""
    least = least_area(empty)
    large = [instance for instance in instances if instance.box[2] * instance.box[3] >= least]
    return large if len(large) >= min(recipe.LEAST_CLASS, len(instances) / 2) else list(instances)


def class_weights(labels: Array, balance: float = 1.0) -> Floats:
    """A share for each object. With a `balance` of 1 all classes get the same, and with 0 all objects."""
    weights = np.maximum(np.bincount(labels), recipe.LEAST_CLASS)[labels] ** -balance
    return np.asarray(weights / weights.sum())


def _least_side(sides: Floats, labels: Array) -> float:
    """The side that best trades the objects below it, with all classes alike, against the scan's time."""
    if np.mean(sides < recipe.VISIBLE_SIDE) > recipe.INVISIBLE_SHARE:
        return float(
            np.clip(np.quantile(sides, recipe.PLAIN_QUANTILE), recipe.VISIBLE_SIDE, recipe.PLAIN_SIDE)
        )
    order = sides.argsort()
    weights = class_weights(labels[order])
    lost = weights.cumsum() - weights
    candidates = np.maximum(sides[order], recipe.VISIBLE_SIDE)
    return float(candidates[np.argmin(lost + recipe.TIME_WEIGHT * (recipe.PLAIN_SIDE / candidates) ** 2)])


def _first_scale(object_size: Size) -> float:
    """Small objects get the fewest layer pixels that will do. Large ones have few windows, and get more."""
    side = math.sqrt(math.prod(object_size))
    coarsest = min(side / recipe.OBJECT_SIDE, min(object_size) / recipe.LEAST_SHORT_SIDE)
    return min(coarsest, max(recipe.CHEAP_SCALE, side / recipe.MOST_OBJECT_SIDE))
