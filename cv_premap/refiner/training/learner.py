"""The network in training: its state, one step of learning, and the refiner that it has become."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import cast

import numpy as np

from cv_premap import kernels
from cv_premap.arrays import Array
from cv_premap.engine import threads
from cv_premap.kernels.refiner_records import ACTIVATION_UNIT
from cv_premap.refiner.model import NetworkLayer, Refiner
from cv_premap.refiner.outputs import QUALITY
from cv_premap.refiner.training import recipe
from cv_premap.refiner.training.batches import Draw, draw
from cv_premap.refiner.training.design import Design
from cv_premap.refiner.training.examples import TRUE_BOX, Examples
from cv_premap.refiner.training.loss import Loss, probabilities
from cv_premap.refiner.training.network import EPSILON, Factors, Parameters, Shard
from cv_premap.refiner.training.optimiser import move_hidden, move_other, rate_at
from cv_premap.refiner.wiring import DENSE, LayerShape, in_whole_lanes, pixel_places

_LARGEST_WEIGHT = 127
_COMPARED_CROPS = 8 * recipe.BATCH


class Learner:
    def __init__(self, design: Design, rng: np.random.Generator) -> None:
        self.steps_done = 0
        self._design = design
        self._loss = Loss(design.heads)
        self._shapes = shapes = [*design.hidden, LayerShape(in_whole_lanes(self._loss.output_count), DENSE)]
        self._parameters = Parameters.initial(design.crop, shapes, rng)
        self._momenta, self._squares = self._parameters.zeros(), self._parameters.zeros()
        self._moments = np.zeros((2, sum(shape.channels for shape in design.hidden)), np.float32)
        self._gradients = [self._parameters.zeros() for _ in range(recipe.BATCH // recipe.SHARD)]
        self._shards = threading.local()  # each thread reuses one, which so stays in its cache
        self._has_a_top = np.ones((), bool)
        self._pixel_places = pixel_places(design.crop)

    def state(self) -> list[Array]:
        """Every array that later steps depend on. Writing to them restores a learner."""
        squares = [self._squares.weights[-1], *self._squares.affine]
        return [*self._parameters.arrays(), *self._momenta.arrays(), *squares, self._moments, self._has_a_top]

    def learn(
        self, examples: Examples, until: int, rng: np.random.Generator, on_steps: Callable[[int], object]
    ) -> float:
        """Takes steps until `until` are done. Returns the mean error in quality over the last of them."""
        records, errors = examples.records, np.zeros(1)
        factors = list(map(Factors, self._parameters.weights))
        # Angles must stay within the range that was asked for.
        if self._has_a_top and self.steps_done and self._design.rotation in (0, 180):
            self._has_a_top[...] = not self._accepts_upturned(examples, factors)
        turning = (0.0, recipe.LEAN) if self._has_a_top else (0.5, recipe.FREE_LEAN)
        while self.steps_done < until:
            batches = min(recipe.BATCHES_PER_DRAW, until - self.steps_done)
            drawn = draw(records, batches * recipe.BATCH, self._design, rng, *turning)
            errors = np.empty(len(drawn.examples), np.float32)
            for batch in range(batches):
                moments = self._take_gradients(examples.pixels, drawn, batch * recipe.BATCH, factors, errors)
                self.steps_done += 1
                self._follow(moments)
                # The dense layer has most of the weights, so it starts first.
                factors = threads.parallel_map(self._move_layer, reversed(range(len(factors))))[::-1]
            records["error"][drawn.examples] = (records["error"][drawn.examples] + errors) / 2
            on_steps(batches)
        return float(errors.mean())

    def refiner(self) -> Refiner:
        """With the normalisation folded into each layer, and weights of eight bits."""
        design, moments, layers = self._design, self._moments, []
        for index, (shape, weights) in enumerate(zip(self._shapes, self._parameters.weights, strict=True)):
            scales, shifts = self._parameters.affine[index].astype(np.float64)
            if index < len(design.hidden):
                (means, variances), moments = np.hsplit(moments, [shape.channels])
                gains = scales / np.sqrt(variances + EPSILON)
                biases = (shifts - gains * means) * ACTIVATION_UNIT + 0.5  # the half rounds
            else:
                kept = np.arange(in_whole_lanes(design.heads.size))
                is_used = kept < design.heads.size
                weights, biases, gains = (
                    weights[:, kept] * is_used,
                    shifts[kept] * is_used,
                    is_used / ACTIVATION_UNIT,
                )
            units = np.maximum(np.abs(weights).max(axis=0), 1e-12) / _LARGEST_WEIGHT
            layers.append(NetworkLayer(shape.stride, np.rint(weights / units), gains * units, biases))
        return Refiner(
            design.crop, design.span, design.heads, tuple(layers), checks_mirrored=design.checks_mirrored
        )

    def _take_gradients(
        self, pixels: Array, drawn: Draw, first: int, factors: list[Factors], errors: Array
    ) -> list[Array]:
        """Fills each shard's gradients and errors, and returns each one's moments, layer after layer."""

        def run(index: int) -> Array:
            shard, start = self._shard(), first + index * recipe.SHARD
            rows = slice(start, start + recipe.SHARD)
            outputs = self._forward(pixels, drawn, rows, factors)
            gradient, errors[rows] = self._loss.gradient(outputs, drawn.targets.part(rows))
            shard.backward(gradient, factors, self._gradients[index])
            return np.hstack(shard.moments)

        return threads.parallel_map(run, range(len(self._gradients)))

    def _forward(self, pixels: Array, drawn: Draw, rows: slice, factors: list[Factors]) -> Array:
        shard = self._shard()
        kernels.augmented_crops.cut(
            pixels, drawn.frames[rows], drawn.styles[rows], self._pixel_places, shard.inputs
        )
        return shard.forward(factors)

    def _accepts_upturned(self, examples: Examples, factors: list[Factors]) -> bool:
        """Whether the network, which has seen no object upside down, already takes such for objects."""
        upright, upturned = self._beliefs(examples, factors)
        return upright >= recipe.COMPETENT and upturned >= recipe.UPTURNED_BELIEF * upright

    def _beliefs(self, examples: Examples, factors: list[Factors]) -> list[float]:
        """The mean quality of true boxes either way up. Normalised apart, they would look more alike."""
        drawn = draw(examples.records, _COMPARED_CROPS, self._design, np.random.default_rng(0), 0.5)
        parts = (slice(first, first + recipe.SHARD) for first in range(0, _COMPARED_CROPS, recipe.SHARD))
        outputs = np.vstack([self._forward(examples.pixels, drawn, rows, factors) for rows in parts])
        is_true = examples.records["kind"][drawn.examples] == TRUE_BOX
        sides = is_true & ~drawn.is_upturned, is_true & drawn.is_upturned
        return [float(probabilities(outputs[side, QUALITY]).sum() / max(side.sum(), 1)) for side in sides]

    def _shard(self) -> Shard:
        if not hasattr(self._shards, "own"):
            self._shards.own = Shard(self._design.crop, self._shapes, recipe.SHARD, self._parameters)
        return cast("Shard", self._shards.own)

    def _follow(self, moments: list[Array]) -> None:
        share = max(recipe.FORGETTING, 2 / (self.steps_done + 1))
        self._moments += share * (_total(moments) / len(moments) - self._moments)

    def _move_layer(self, index: int) -> Factors:
        step, weights = self.steps_done, self._parameters.weights[index]
        rate, gradient = (
            rate_at(step, self._design.steps),
            _total([each.weights[index] for each in self._gradients]),
        )
        if index < len(self._design.hidden):
            move_hidden(weights, gradient, self._momenta.weights[index], rate)
        else:
            move_other(
                weights, gradient, self._momenta.weights[index], self._squares.weights[index], rate, step
            )
        gradient = _total([each.affine[index] for each in self._gradients])
        state = self._momenta.affine[index], self._squares.affine[index]
        move_other(self._parameters.affine[index], gradient, *state, rate, step)
        return Factors(weights)


def _total(arrays: list[Array]) -> Array:
    """Added up in the first, in a fixed order."""
    for other in arrays[1:]:
        arrays[0] += other
    return arrays[0]
