"""Box regression: from a few blocks of a window that passes, how far off the object's true box is."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from cv_premap.arrays import Array, Floats, Ints
from cv_premap.families.premapped.model import DIMENSIONS, WEAK

if TYPE_CHECKING:
    from cv_premap.kernels.premap import CompiledModel

_BLOCKS = 16
_CANDIDATES = 12  # tried for each
_RIDGE = 0.1  # of the diagonal
_COEFFICIENT_UNIT = 8191


def fit_regressors(
    cascade: CompiledModel,
    pool: Ints,
    samples: Array,
    chosen: Ints,
    adjustments: Floats,
    rng: np.random.Generator,
) -> Array:
    """Blocks are chosen one at a time for what the earlier ones leave unexplained, then fitted together."""
    targets = (adjustments - adjustments.mean(axis=0)).astype(np.float32)
    residuals = targets
    blocks, columns = [], []
    for _ in range(_BLOCKS):
        candidates = pool[rng.integers(len(pool), size=_CANDIDATES)]
        descriptors = np.empty((_CANDIDATES, len(chosen), DIMENSIONS), np.int16)
        cascade.describe(samples, chosen, candidates, descriptors)
        left = [residuals - centred @ _ridge(centred, residuals) for centred in map(_centred, descriptors)]
        best = int(np.argmin([np.square(rest).sum() for rest in left]))
        residuals = left[best]
        blocks.append(candidates[best])
        columns.append(descriptors[best].copy())
    values = np.hstack(columns)
    hyperplanes = _ridge(_centred(values), targets).reshape(_BLOCKS, DIMENSIONS, 4).transpose(0, 2, 1)
    regressors = np.zeros((_BLOCKS, 4), WEAK)
    regressors["block"] = np.array(blocks)[:, None]
    regressors["gain"] = np.maximum(np.abs(hyperplanes).max(axis=2) / _COEFFICIENT_UNIT, 1e-20)
    regressors["coefficients"] = np.rint(hyperplanes / regressors["gain"][..., None])
    means = values.mean(axis=0).reshape(_BLOCKS, 1, DIMENSIONS)
    regressors["offset"] = adjustments.mean(axis=0) / _BLOCKS - regressors["gain"] * (
        regressors["coefficients"] * means
    ).sum(2)
    return regressors.ravel()


def _centred(values: Array) -> Array:
    return np.asarray(values - values.mean(axis=0, dtype=np.float32))


def _ridge(centred: Array, targets: Array) -> Array:
    products = (centred.T @ centred).astype(np.float64)
    products += np.diag(_RIDGE * np.diag(products) + 100 * len(centred))
    return np.linalg.solve(products, centred.T @ targets).astype(np.float32)
