"""Box regression: from a few blocks of a window that passes, how far off the object's true box is."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from cv_premap.arrays import Array, Floats, Ints
from cv_premap.families.premapped.detector import compile_cascade
from cv_premap.families.premapped.model import DIMENSIONS, WEAK, PremappedCascade
from cv_premap.families.premapped.training import recipe
from cv_premap.families.premapped.training.search import block_pool
from cv_premap.training.loop import CascadeTrainer

if TYPE_CHECKING:
    from cv_premap.kernels.premap import CompiledModel

_COEFFICIENT_UNIT = 8191  # the largest coefficient, so that no dot product passes 32 bits


def with_regressors(
    model: PremappedCascade,
    trainer: CascadeTrainer[Array],
    rng: np.random.Generator,
    block_count: int = recipe.REGRESSION_BLOCKS,
    spread: float = recipe.REGRESSION_SPREAD,
) -> PremappedCascade:
    """The model of the trainer's stages, with box regression if enough widely jittered positives pass."""
    drawn = trainer.positives.jittered(trainer.positive_count, rng, spread)
    passing = np.flatnonzero(trainer.family.score(trainer.stages, drawn.samples) > -np.inf).astype(np.int32)
    if len(passing) < recipe.LEAST_REGRESSION_SAMPLES:
        return model
    (view,) = model.views
    pool = block_pool(model.feature_type, view.cells)
    regressors = fit_regressors(
        compile_cascade(model), pool, drawn.samples, passing, drawn.adjustments[passing], rng, block_count
    )
    return replace(model, views=(replace(view, regressors=regressors),))


def fit_regressors(
    cascade: CompiledModel,
    pool: Ints,
    samples: Array,
    chosen: Ints,
    adjustments: Floats,
    rng: np.random.Generator,
    block_count: int = recipe.REGRESSION_BLOCKS,
) -> Array:
    """Blocks are chosen one at a time for what the earlier ones leave unexplained, then fitted together."""
    targets = (adjustments - adjustments.mean(axis=0)).astype(np.float32)
    residuals = targets
    blocks, columns = [], []
    for _ in range(block_count):
        candidates = pool[rng.integers(len(pool), size=recipe.REGRESSION_CANDIDATES)]
        descriptors = np.empty((recipe.REGRESSION_CANDIDATES, len(chosen), DIMENSIONS), np.int16)
        cascade.describe(samples, chosen, candidates, descriptors)
        left = [residuals - centred @ _ridge(centred, residuals) for centred in map(_centred, descriptors)]
        best = int(np.argmin([np.square(rest).sum() for rest in left]))
        residuals = left[best]
        blocks.append(candidates[best])
        columns.append(descriptors[best].copy())
    values = np.hstack(columns)
    hyperplanes = _ridge(_centred(values), targets).reshape(block_count, DIMENSIONS, 4).transpose(0, 2, 1)
    regressors = np.zeros((block_count, 4), WEAK)
    regressors["block"] = np.array(blocks)[:, None]
    regressors["gain"] = np.maximum(np.abs(hyperplanes).max(axis=2) / _COEFFICIENT_UNIT, 1e-20)
    regressors["coefficients"] = np.rint(hyperplanes / regressors["gain"][..., None])
    means = values.mean(axis=0).reshape(block_count, 1, DIMENSIONS)
    regressors["offset"] = adjustments.mean(axis=0) / block_count - regressors["gain"] * (
        regressors["coefficients"] * means
    ).sum(2)
    return regressors.ravel()


def _centred(values: Array) -> Array:
    return np.asarray(values - values.mean(axis=0, dtype=np.float32))


def _ridge(centred: Array, targets: Array) -> Array:
    products = (centred.T @ centred).astype(np.float64)
    products += np.diag(recipe.REGRESSION_RIDGE * np.diag(products) + recipe.REGRESSION_NOISE * len(centred))
    return np.linalg.solve(products, centred.T @ targets).astype(np.float32)
