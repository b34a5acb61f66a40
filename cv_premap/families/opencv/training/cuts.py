"""The final split of one feature: a threshold on Haar values, or a subset of LBP codes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

import numpy as np

from cv_premap import kernels
from cv_premap.arrays import Array, Floats
from cv_premap.families.opencv.training import recipe

_CODES = kernels.splits.CODES
_KINSHIP = reduce(np.kron, [np.array([[1, recipe.CODE_KINSHIP], [recipe.CODE_KINSHIP, 1]])] * 8)


@dataclass(frozen=True)
class Cut:
    gain: float  # 0 if the feature tells nothing apart
    split: Array  # as in Trees.splits: a float32 threshold, or eight words with a bit for each code


def best_cut(responses: Array, weights: Floats, targets: Floats, discrete: bool) -> Cut:
    cut = _best_threshold if responses.dtype == np.float32 else _best_subset
    return cut(responses, weights, weights * targets, discrete)


def goes_left(responses: Array, split: Array) -> Array:
    if responses.dtype == np.float32:
        return np.asarray(responses < split)
    return np.unpackbits(split.astype("<i4").view(np.uint8), bitorder="little").view(bool).take(responses)


def _best_threshold(values: Array, weights: Floats, pulls: Floats, discrete: bool) -> Cut:
    order = np.argsort(values)
    ascending = values[order]
    gains = _gains(weights[order], pulls[order], discrete) * (ascending[:-1] < ascending[1:])
    at = int(gains.argmax())
    below, above = ascending[at : at + 2]
    middle = (below + above) / np.float32(2)
    return Cut(float(gains[at]), np.asarray(middle if middle > below else above))


def _best_subset(codes: Array, weights: Floats, pulls: Floats, discrete: bool) -> Cut:
    weights, pulls = (np.bincount(codes, amounts, _CODES).astype(np.float64) for amounts in (weights, pulls))
    # Few samples have any one code, so each code's mean borrows from the codes a bit or two away.
    means = np.einsum("ij,j->i", _KINSHIP, pulls) / np.einsum("ij,j->i", _KINSHIP, weights)
    order = np.argsort(means, kind="stable")
    gains = _gains(weights[order], pulls[order], discrete)
    at = int(gains.argmax())
    is_left = np.zeros(_CODES, bool)
    is_left[order[: at + 1]] = True
    return Cut(float(gains[at]), np.packbits(is_left, bitorder="little").view("<i4"))


def _gains(weights: Floats, pulls: Floats, discrete: bool) -> Floats:
    """The gain of cutting after each entry but the last.

    Real boosting's Gini rule ranks cuts just as the squared error of gentle and logit boosting does.
    """
    weight, pull = weights.cumsum(), pulls.cumsum()
    left, right = weight[:-1], weight[-1] - weight[:-1]
    is_cut = np.minimum(left, right) > 1e-9 * weight[-1]
    if discrete:
        return np.asarray(np.abs(2 * pull[:-1] - pull[-1]) * is_cut)
    spread = pull[:-1] * weight[-1] - pull[-1] * left
    return np.asarray(np.divide(spread**2, left * right * weight[-1], out=np.zeros(len(left)), where=is_cut))
