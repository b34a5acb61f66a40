"""How the parameters follow their gradients.

Hidden weights move along their momentum made orthogonal, as in Jordan's Muon, which learns more from each
example than Adam does. Batch normalisation makes their length meaningless, so it is held fixed and the rate
is a share of it. The last layer and the normalisation's scales and shifts follow Adam.
"""

from __future__ import annotations

import numpy as np

from cv_premap.arrays import Array
from cv_premap.refiner.training import recipe

# Repeating x -> a x + b x^3 + c x^5 takes every singular value from about 0.01 up to somewhere near 1.
_POLYNOMIAL = (3.4445, -4.775, 2.0315)
_REPEATS = 4
_SQUARES_MOMENTUM = 0.99


def rate_at(step: int, steps: int) -> float:
    """The factor on the recipe's rates, for a step that counts from 1."""
    progress = step / (steps + 1)
    peak = max(steps / recipe.RATED_STEPS, 1) ** recipe.RATE_POWER
    return float(peak * min(progress / recipe.WARM_UP, (1 - progress) / (1 - recipe.WARM_UP)))


def orthogonalised(matrix: Array) -> Array:
    """The iteration runs on the Gram matrix of the shorter side, so the longer one is read only twice."""
    if len(matrix) < matrix.shape[1]:
        return orthogonalised(matrix.T).T
    gram = matrix.T @ matrix
    largest = np.sqrt(np.linalg.norm(gram)) + np.float32(1e-12)  # no singular value is above this
    gram /= largest * largest
    product = np.eye(len(gram), dtype=np.float32) / largest
    first, third, fifth = _POLYNOMIAL
    for repeat in range(_REPEATS):
        step = third * gram + fifth * (gram @ gram)
        step.flat[:: len(step) + 1] += first
        product = product @ step
        if repeat + 1 < _REPEATS:
            gram = step @ gram @ step
    return np.asarray(matrix @ product)


def move_hidden(weights: Array, gradient: Array, momentum: Array, rate: float) -> None:
    momentum *= recipe.MOMENTUM
    momentum += gradient
    weights -= rate * recipe.HIDDEN_RATE * orthogonalised(gradient + recipe.MOMENTUM * momentum)
    weights *= np.float32(weights.shape[1] ** 0.5 / np.linalg.norm(weights))


def move_other(
    values: Array, gradient: Array, momentum: Array, squares: Array, rate: float, step: int
) -> None:
    """`step` counts from 1."""
    momentum += (1 - recipe.MOMENTUM) * (gradient - momentum)
    squares += (1 - _SQUARES_MOMENTUM) * (gradient * gradient - squares)
    correction = (1 - _SQUARES_MOMENTUM**step) ** 0.5 / (1 - recipe.MOMENTUM**step)
    values -= rate * recipe.OTHER_RATE * correction * momentum / (np.sqrt(squares) + 1e-6)
