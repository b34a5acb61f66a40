"""The first step of pre-mapped detection: choosing the layers to scan."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from cv_premap.arrays import Array, Floats, Size
from cv_premap.engine.grid import WindowGrid
from cv_premap.engine.sizes import SizeLimits


class LayerPlan(NamedTuple):
    """What to scan in images of one size. Plans are cached, so their arrays must not be changed."""

    layers: Array  # LAYER
    octaves: Floats  # (layers,): how many times each layer's scale doubles the model's first, from 0
    limits: SizeLimits
    image_size: Size
    pixels: int  # in all the layers


@functools.lru_cache(maxsize=64)
def plan_layers(
    grid: WindowGrid,
    windows: tuple[Size, ...],
    max_enlargement: float,
    image_size: Size,
    scale_step: float,
    limits: SizeLimits,
) -> LayerPlan:
    """A ladder from the minimum size, if there is one. It is empty if no view's window fits in the image."""
    objects = np.array(grid.object_sizes)
    first = grid.first_scale
    if max(limits.least) > 0:
        first = max(float((limits.least / objects).max(axis=1).min()), first / max_enlargement)
    shrink = min(1.0, first / grid.first_scale)
    scales = np.empty(0)
    if any(image_size[0] >= width * shrink and image_size[1] >= height * shrink for width, height in windows):
        scales = grid.scales(image_size, first, scale_step, float((limits.most / objects).min(axis=1).max()))
    layers = grid.layers(image_size, scales)
    pixels = int(layers["width"].astype(np.int64) @ layers["height"])
    return LayerPlan(layers, np.maximum(np.log2(scales / grid.first_scale), 0), limits, image_size, pixels)
