"""The refiner's arithmetic in plain NumPy: its crops, and its network in detection and in training."""

from dataclasses import replace

import numpy as np
from premap_twin import random_model

from cv_premap.refiner.model import NetworkLayer, Refiner
from cv_premap.refiner.outputs import Heads
from cv_premap.refiner.wiring import DENSE, LayerShape, in_whole_lanes, input_counts


def random_refiner(rng, crop=(24, 16), heads=None, hidden=((16, 2), (48, 1), (32, 2), (64, DENSE))):
    heads = heads or Heads()
    shapes = [*(LayerShape(*shape) for shape in hidden), LayerShape(in_whole_lanes(heads.size), DENSE)]
    layers = []
    for inputs, shape in zip(input_counts(crop, shapes), shapes, strict=True):
        unit = 256 if len(layers) < len(hidden) else 1
        gains = rng.uniform(0.5, 2, shape.channels) * unit / (256 * 73 * inputs**0.5)
        weights = rng.integers(-127, 128, (inputs, shape.channels))
        layers.append(NetworkLayer(shape.stride, weights, gains, rng.normal(0, 0.3 * unit, shape.channels)))
    return Refiner(crop, (1.3, 1.5), heads, tuple(layers))


def two_step_model(seed, names=("a", "b", "c"), point_count=2, has_angles=True, **cascade):
    """A random cascade that proposes boxes to a tiny random refiner."""
    heads = Heads(len(names), point_count, has_angles)
    refiner = random_refiner(np.random.default_rng(seed), (8, 12), heads, ((16, 2), (16, 1), (16, DENSE)))
    refiner = replace(refiner, cue_weights=(0.7, 0.3, 0.1, 0.2, 0.0), checks_mirrored=True)
    model = random_model(seed, **cascade)
    return replace(model, names=tuple(names), refiner=refiner, proposal_density=500.0, scale_step=2**0.5)


def network_input(planes, frame, crop):
    """(height + 1, width + 1, 4) in the network's units, from a source of (planes, height, width)."""
    v, u = np.mgrid[: crop[1] + 1, : crop[0] + 1] - np.array([crop[1] / 2, crop[0] / 2])[:, None, None]
    x, y = (frame["centre"][k] + u * frame["across"][k] + v * frame["down"][k] for k in (0, 1))
    left, top, right, bottom = frame["bounds"]
    inside = (x >= left) & (x < right) & (y >= top) & (y < bottom)
    x, y = np.clip(x - 0.5, 0, planes.shape[2] - 1), np.clip(y - 0.5, 0, planes.shape[1] - 1)
    padded = np.pad(planes.astype(float), ((0, 0), (0, 1), (0, 1)), "edge")
    column, row = x.astype(int), y.astype(int)
    upper, lower = (
        padded[:, row + k, column] * (1 + column - x) + padded[:, row + k, column + 1] * (x - column)
        for k in (0, 1)
    )
    values = upper * (1 + row - y) + lower * (y - row)
    tone = (values[0] - values[0][inside].mean()) / (values[0][inside].std() + 4)
    colours = (values[1:] - 128) / 24 if len(planes) == 3 else np.zeros((2, *tone.shape))
    channels = np.stack([tone, *colours, np.full(tone.shape, frame["stretch"])], axis=2)
    return np.trunc(np.clip(256 * channels * inside[..., None], -4095, 4095))


def unfolded(maps, stride, padding):
    """Each output pixel's inputs: (crops, height, width, inputs)."""
    if stride == DENSE:
        return maps.reshape(len(maps), 1, 1, -1)
    padded = np.pad(maps, ((0, 0), (padding, padding), (padding, padding), (0, 0)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(1, 2))[:, ::stride, ::stride]
    return windows.transpose(0, 1, 2, 4, 5, 3).reshape(*windows.shape[:3], -1)


def whole_outputs(refiner, inputs):
    maps = inputs.astype(np.int64)
    for index, layer in enumerate(refiner.layers):
        sums = unfolded(maps, layer.stride, int(index > 0)) @ layer.weights.astype(np.int64)
        values = sums.astype(np.float32) * layer.gains + layer.biases
        maps = np.clip(values, 0, 4095).astype(np.int64)
    return values[:, 0, 0]


def trained_outputs(parameters, shapes, inputs):
    """In doubles, with batch normalisation."""
    maps = inputs / 256
    for index, (shape, weights, (scale, shift)) in enumerate(
        zip(shapes, parameters.weights, parameters.affine, strict=True)
    ):
        sums = unfolded(maps, shape.stride, int(index > 0)) @ weights
        standard = (sums - sums.mean(axis=(0, 1, 2))) / np.sqrt(sums.var(axis=(0, 1, 2)) + 1e-4)
        maps = np.maximum(standard * scale + shift, 0)
    return sums[:, 0, 0] + shift
