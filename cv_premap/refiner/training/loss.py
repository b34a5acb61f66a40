"""How wrong the network's outputs are, and the gradient of that.

A mirrored crop's class and key points need not be the original's: a left arrow becomes a right one, and the
eyes change names. Nor need those of a crop that is upside down.
So they are learnt by spare outputs of their own, which are dropped when training ends. The
hidden layers still learn from every such crop, and nobody has to say which labels change.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cv_premap.arrays import Array, Floats
from cv_premap.boxes import paired_ious
from cv_premap.refiner.outputs import QUALITY, Heads, moved_boxes
from cv_premap.refiner.training import recipe

UNIT_BOX = np.array([[-0.5, -0.5, 1, 1]])  # the box that a crop is cut around, in its own terms


class Targets(NamedTuple):
    """Every field has a row for each crop."""

    values: Array  # the right outputs, and each class's right probability; the quality's depends on the box
    weights: Array  # of each output in the loss
    boxes: Floats  # the true box, relative to UNIT_BOX
    is_object: Array
    is_altered: Array  # mirrored or upside down

    def part(self, rows: slice) -> Targets:
        return Targets(*(values[rows] for values in self))


def probabilities(logits: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * logits))


class Loss:
    def __init__(self, heads: Heads) -> None:
        self._heads = heads
        changed = np.r_[heads.classes, heads.points]
        self.output_count = heads.size + len(changed)
        self._columns = np.tile(np.arange(heads.size), (2, 1))
        self._columns[1, changed] = np.arange(heads.size, self.output_count)

    def gradient(self, outputs: Array, targets: Targets) -> tuple[Array, Array]:
        """The loss's gradient for each output, and each crop's error in quality, from 0 to 1.

        The quality and the classes have cross-entropy losses, and the other outputs Huber's.
        """
        places = np.arange(len(outputs))[:, None], self._columns[targets.is_altered.astype(np.intp)]
        own = outputs[places]
        slopes = np.minimum(np.maximum((own - targets.values) / np.float32(recipe.SQUARED_ERRORS), -1), 1)
        if self._heads.class_count > 1:
            classes = self._heads.classes
            odds = np.exp(own[:, classes] - own[:, classes].max(axis=1, keepdims=True))
            slopes[:, classes] = odds / odds.sum(axis=1, keepdims=True) - targets.values[:, classes]
        slopes *= targets.weights
        ious = paired_ious(
            moved_boxes(UNIT_BOX.repeat(len(own), axis=0), own.astype(np.float32, copy=False)), targets.boxes
        )
        slopes[:, QUALITY] = (
            probabilities(own[:, QUALITY]) - np.interp(ious, recipe.QUALITY_IOUS, (0, 1)) * targets.is_object
        )
        gradient = np.zeros_like(outputs)
        gradient[places] = slopes
        return gradient, np.abs(slopes[:, QUALITY])
