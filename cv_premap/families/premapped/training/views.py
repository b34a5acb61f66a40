"""Multi-view models: objects grouped by shape, and turned to face one way."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from cv_premap.arrays import Array, Floats
from cv_premap.datasets.patches import Instance
from cv_premap.families.premapped.model import PremappedCascade
from cv_premap.families.premapped.training import recipe
from cv_premap.training.recipe import LEAST_SAMPLES


def group_by_shape(instances: Sequence[Instance], count: int) -> list[list[Instance]]:
    """Groups of equal size, narrowest first. Whole objects set the borders, as cut ones have any shape."""
    aspects = np.array([instance.box[2] / instance.box[3] for instance in instances])
    whole = np.array([not instance.truncated for instance in instances])
    borders = np.quantile(aspects[whole] if whole.any() else aspects, np.linspace(0, 1, count + 1))
    groups = borders[1:-1].searchsorted(aspects, "right")
    plausible = (aspects >= borders[0]) & (aspects <= borders[-1])
    if np.bincount(groups[plausible], minlength=count).min() < LEAST_SAMPLES:
        # No border can part boxes of one exact shape, so they are shared out by their rank.
        order = np.flatnonzero(plausible)[aspects[plausible].argsort(kind="stable")]
        groups[order] = np.arange(len(order)) * count // len(order)
    return [list(compress(instances, plausible & (groups == group))) for group in range(count)]


def join_views(models: Sequence[PremappedCascade]) -> PremappedCascade:
    """One model with the views of all, and the settings of the first."""
    across, down = np.max([model.padding for model in models], axis=0).tolist()
    views = tuple(view for model in models for view in model.views)
    return replace(models[0], views=views, padding=(across, down))


def face_both_ways(appearances: Floats, mirrored: Floats) -> bool:
    """Whether mirror images would pass for examples: the others seldom reveal which of a pair is real."""
    differences = appearances - mirrored
    agreement = (differences * (differences.sum(axis=0) - differences)).sum(axis=1)
    return bool(np.mean(agreement > 0) < recipe.ONE_WAY_SHARE)


def facing_direction(differences: Floats) -> Floats:
    """From each object's appearance less its mirror image's, a vector against which some must be mirrored.

    All then look most alike. This is two-means, with mirror pairs kept apart.
    """
    direction = np.linalg.svd(differences[:: len(differences) // 500 + 1], full_matrices=False)[2][0]
    for _ in range(20):
        direction = np.where(differences @ direction < 0, -1, 1) @ differences
    return np.asarray(direction)


def well_shown(appearances: Floats, truncated: Array) -> Array:
    """Whole objects, and those cut or hidden ones that still look like them."""
    if truncated.all():
        return truncated
    centred = appearances - appearances.mean(axis=1, keepdims=True)
    likeness = centred @ centred[~truncated].mean(axis=0) / (np.linalg.norm(centred, axis=1) + 1e-9)
    return np.asarray(~truncated | (likeness >= np.quantile(likeness[~truncated], recipe.LIKENESS_QUANTILE)))
