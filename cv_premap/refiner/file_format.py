"""The `refiner` entry of a model's file, as docs/file-format.md describes it."""

from __future__ import annotations

from typing import Any

import numpy as np

from cv_premap.engine.suppression import Overlaps
from cv_premap.errors import InputError
from cv_premap.families.fields import Tree, decoded, encoded, numbers, sequence, size
from cv_premap.refiner.model import CUES, MAX_LAYERS, NetworkLayer, Refiner
from cv_premap.refiner.outputs import Heads


def to_tree(refiner: Refiner) -> Tree:
    return {
        "crop": refiner.crop,
        "span": refiner.span,
        "pointCount": refiner.heads.point_count,
        "hasAngles": int(refiner.heads.has_angles),
        "leastSureness": refiner.least_sureness,
        "merging": tuple(refiner.merging),
        "cueWeights": refiner.cue_weights,
        "overlaps": tuple(refiner.overlaps),
        "checksMirrored": int(refiner.checks_mirrored),
        "layers": [
            {
                "stride": layer.stride,
                "shape": layer.weights.shape,
                **{name: encoded(getattr(layer, name)) for name in ("weights", "gains", "biases")},
            }
            for layer in refiner.layers
        ],
    }


def from_tree(tree: Any, class_count: int) -> Refiner:
    layers = sequence(tree, "layers")[: MAX_LAYERS + 1]  # one too many is enough to be refused
    return Refiner(
        size(tree, "crop"),
        numbers(tree, "span", np.float64, 2),
        Heads(class_count, numbers(tree, "pointCount", np.int32), bool(numbers(tree, "hasAngles", np.int32))),
        tuple(map(_read_layer, layers)),
        numbers(tree, "cueWeights", np.float64, len(CUES)),
        numbers(tree, "leastSureness", np.float64),
        _read_overlaps(tree, "merging"),
        _read_overlaps(tree, "overlaps"),
        bool(numbers(tree, "checksMirrored", np.int32)),
    )


def _read_overlaps(tree: Any, key: str) -> Overlaps:
    return Overlaps(*numbers(tree, key, np.float64, len(Overlaps._fields)))


def _read_layer(tree: Any) -> NetworkLayer:
    inputs, channels = size(tree, "shape")
    if min(inputs, channels) < 1:
        raise InputError("a layer's <shape> must be positive")
    return NetworkLayer(
        numbers(tree, "stride", np.int32),
        decoded(tree, "weights", np.int8, (inputs, channels)),
        decoded(tree, "gains", np.float32, (channels,)),
        decoded(tree, "biases", np.float32, (channels,)),
    )
