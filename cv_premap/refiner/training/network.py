"""The network as it is trained: with batch normalisation, and its gradients."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cv_premap import kernels
from cv_premap.arrays import Array, Size
from cv_premap.kernels.refiner_records import ACTIVATION_UNIT
from cv_premap.refiner.wiring import LANES, LayerShape, Wiring, aligned, input_counts, paired_rows, wire

EPSILON = 1e-4  # added to each variance


@dataclass
class Parameters:
    """One array for each layer. The last is not normalised, so only the shift of its `affine` counts."""

    weights: list[Array]  # (inputs, channels)
    affine: list[Array]  # (2, channels): the scale and the shift after normalising

    @classmethod
    def initial(cls, crop: Size, shapes: Sequence[LayerShape], rng: np.random.Generator) -> Parameters:
        """Columns of about unit length, but for the last layer's, which start at nothing."""
        weights = [
            rng.standard_normal((count, shape.channels), np.float32) / np.float32(count**0.5)
            for count, shape in zip(input_counts(crop, shapes), shapes, strict=True)
        ]
        weights[-1][:] = 0
        return cls(
            weights, [np.repeat(np.array([[1], [0]], np.float32), shape.channels, axis=1) for shape in shapes]
        )

    def arrays(self) -> list[Array]:
        return self.weights + self.affine

    def zeros(self) -> Parameters:
        return Parameters(list(map(np.zeros_like, self.weights)), list(map(np.zeros_like, self.affine)))


class Factors:
    """One layer's weights as the product takes them, for the forward and the backward pass."""

    def __init__(self, weights: Array) -> None:
        whole = np.empty(weights.shape, np.int16)
        self.unit = kernels.layers.quantise(weights.ravel(), whole.ravel())
        self.forward = paired_rows(whole)
        self.backward = aligned(whole.view(np.int32).T).view(np.int16).reshape(-1, len(whole), 2)


class _LayerPass:
    """One layer's memory and products. `sums` holds its raw outputs, and later their gradient."""

    def __init__(self, wiring: Wiring, channels: int) -> None:
        rows, inputs = len(wiring.rows), len(wiring.steps)
        self.inputs = aligned(np.zeros(wiring.input_size, np.int16))
        self.input_gradient = aligned(np.zeros(wiring.input_size, np.float32))
        self.sums = aligned(np.zeros((rows, channels), np.float32))
        self.targets = wiring.targets
        self._paired_inputs = aligned(self.inputs)
        self._whole = aligned(np.zeros(rows * channels, np.int16))
        self._paired = aligned(np.zeros((rows // 2, channels, 2), np.int16))
        self._unit = 1.0
        sum_rows, lanes = _multiples(channels, rows), _multiples(LANES, channels // LANES)
        self._forward = (wiring.rows, wiring.steps[::2].copy()), (sum_rows, lanes)
        self._to_weights = (
            (2 * wiring.steps, 2 * wiring.rows[: rows // 2]),
            (_multiples(channels, inputs), lanes),
        )
        self._to_inputs = (
            (sum_rows, _multiples(2, channels // 2)),
            (wiring.rows, wiring.steps[::LANES].copy()),
        )

    def forward(self, factors: Factors) -> None:
        reading, writing = self._forward
        scale = factors.unit / ACTIVATION_UNIT
        kernels.layers.product(
            self.inputs, *reading, factors.forward, scale, self.sums.ravel(), *writing, False
        )

    def to_weights(self, gradient: Array) -> None:
        layers, (reading, writing) = kernels.layers, self._to_weights
        self._unit = layers.quantise(self.sums.ravel(), self._whole)
        layers.pair_halves(self._whole, self._paired.ravel())
        layers.pair_halves(self.inputs, self._paired_inputs)
        scale = self._unit / ACTIVATION_UNIT
        layers.product(self._paired_inputs, *reading, self._paired, scale, gradient.ravel(), *writing, False)

    def to_inputs(self, factors: Factors) -> None:
        """After `to_weights`."""
        (reading, writing), scale = self._to_inputs, self._unit * factors.unit
        self.input_gradient.view(np.uint8).fill(0)
        kernels.layers.product(
            self._whole, *reading, factors.backward, scale, self.input_gradient, *writing, True
        )


class Shard:
    """The memory in which one part of a batch goes forwards and backwards. Its crops are a multiple of four.

    A shard is normalised by its own moments. So it needs nothing from the others, any thread may run it, and
    the result does not depend on how many threads there are.
    """

    def __init__(self, crop: Size, shapes: Sequence[LayerShape], crops: int, parameters: Parameters) -> None:
        self._affine = parameters.affine
        wirings = wire(crop, shapes, crops)
        self._layers = [
            _LayerPass(wiring, shape.channels) for wiring, shape in zip(wirings, shapes, strict=True)
        ]
        self.inputs = self._layers[0].inputs
        self.moments = [np.zeros((2, shape.channels), np.float32) for shape in shapes[:-1]]

    def forward(self, factors: Sequence[Factors]) -> Array:
        """The outputs for `inputs`: (crops, channels)."""
        for index, layer in enumerate(self._layers):
            layer.forward(factors[index])
            if index < len(self.moments):
                following = self._layers[index + 1].inputs, layer.targets
                kernels.layers.normalise(
                    layer.sums, self._affine[index], EPSILON, self.moments[index], *following
                )
        return np.asarray(self._layers[-1].sums + self._affine[-1][1])

    def backward(self, output_gradient: Array, factors: Sequence[Factors], gradients: Parameters) -> None:
        """Fills `gradients`, after `forward`."""
        self._layers[-1].sums[:] = output_gradient
        gradients.affine[-1][1] = output_gradient.sum(axis=0)
        for index, layer in reversed(list(enumerate(self._layers))):
            if index < len(self.moments):
                normalisation = self._affine[index], EPSILON, self.moments[index]
                following = self._layers[index + 1].input_gradient, layer.targets
                kernels.layers.normalise_backwards(
                    layer.sums, *normalisation, *following, gradients.affine[index]
                )
            layer.to_weights(gradients.weights[index])
            if index:
                layer.to_inputs(factors[index])


def _multiples(step: int, count: int) -> Array:
    return np.arange(count, dtype=np.int32) * np.int32(step)
