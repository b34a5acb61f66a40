"""Where each layer of the network finds its inputs and puts its outputs, for training and detection alike.

A map of activations is stored crop by crop, then row by row, with each pixel's channels side by side. A map
that a 3x3 convolution reads has a border of zeros. The first layer's input needs none, as a crop is cut one
pixel larger.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cv_premap.arrays import Array, Ints, Size
from cv_premap.kernels.refiner_records import INPUT_CHANNELS

LANES = 16  # every layer's channels, and a crop's pixels, fill whole lanes of this many
DENSE = 0  # the stride of a layer that reads its whole input at once


class LayerShape(NamedTuple):
    """A 3x3 convolution, or a dense layer."""

    channels: int
    stride: int


class Wiring(NamedTuple):
    """One layer's places, in activations from the start of its input or output map."""

    rows: Ints  # the first input of each output pixel
    steps: Ints  # from there to each of its inputs
    targets: Ints  # each output pixel's first channel
    input_size: int


def in_whole_lanes(count: int) -> int:
    return -(-count // LANES) * LANES


def pixel_places(crop: Size) -> Array:
    """Each input pixel's column and row from the middle, (2, pixels). The filling lies far outside."""
    rows, columns = np.indices((crop[1] + 1, crop[0] + 1)).reshape(2, -1)
    places = np.full((2, in_whole_lanes(len(rows))), 1e5, np.float32)
    places[:, : len(rows)] = columns - crop[0] / 2, rows - crop[1] / 2
    return places


def input_counts(crop: Size, shapes: Sequence[LayerShape]) -> list[int]:
    """How many inputs one output of each layer has."""
    width, height, channels, counts = *crop, INPUT_CHANNELS, []
    for shape in shapes:
        counts.append(channels * (width * height if shape.stride == DENSE else 9))
        width, height = _output_size(width, height, shape.stride)
        channels = shape.channels
    return counts


def multiplications(crop: Size, shapes: Sequence[LayerShape]) -> int:
    """For one crop."""
    size, total = crop, 0
    for inputs, shape in zip(input_counts(crop, shapes), shapes, strict=True):
        size = _output_size(*size, shape.stride)
        total += size[0] * size[1] * inputs * shape.channels
    return total


def wire(crop: Size, shapes: Sequence[LayerShape], crops: int) -> list[Wiring]:
    """The first layer must be a convolution of stride 2."""
    width, height = crop
    places = _map(crops, height + 1, width + 1, INPUT_CHANNELS)
    crop_size = INPUT_CHANNELS * in_whole_lanes((height + 1) * (width + 1))
    places = places[:1] + crop_size * np.arange(crops, dtype=np.int32).reshape(-1, 1, 1, 1)
    size, wirings = crops * crop_size, []
    for shape, following in zip(shapes, [*shapes[1:], LayerShape(0, DENSE)], strict=True):
        width, height = _output_size(width, height, shape.stride)
        if shape.stride == DENSE:
            rows, steps = places[:, 0, 0, 0], places[0]
        else:
            rows, steps = (
                places[:, :: shape.stride, :: shape.stride, 0][:, :height, :width],
                places[0, :3, :3],
            )
        border = int(following.stride != DENSE)
        places = _map(crops, height + 2 * border, width + 2 * border, shape.channels)
        targets = places[:, border : border + height, border : border + width, 0]
        wirings.append(Wiring(rows.flatten(), steps.flatten(), targets.flatten(), size))
        size = places.size
    return wirings


def aligned(values: Array) -> Array:
    """A copy that starts on a cache line, since a lane that straddles two takes twice as long to load."""
    memory = np.empty(values.nbytes + 64, np.uint8)
    copy = memory[-memory.ctypes.data % 64 :][: values.nbytes].view(values.dtype).reshape(values.shape)
    copy[...] = values
    return copy


def paired_rows(weights: Array) -> Array:
    """Whole weights (inputs, channels) as the product takes them: (inputs / 2, channels, 2)."""
    pairs = weights[0::2].astype(np.int32) & 0xFFFF | weights[1::2].astype(np.int32) << 16
    return aligned(pairs).view(np.int16).reshape(*pairs.shape, 2)


def _output_size(width: int, height: int, stride: int) -> Size:
    return (1, 1) if stride == DENSE else (-(-width // stride), -(-height // stride))


def _map(*shape: int) -> Ints:
    return np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
