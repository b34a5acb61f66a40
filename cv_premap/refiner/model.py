"""A trained refiner: its network in whole numbers, and how its outputs become scores."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cv_premap.arrays import Array, Size
from cv_premap.engine.suppression import Overlaps
from cv_premap.errors import InputError
from cv_premap.families.frozen import Frozen, check_range
from cv_premap.kernels.refiner_records import MOST_PIXELS
from cv_premap.refiner.outputs import Heads
from cv_premap.refiner.wiring import DENSE, LANES, LayerShape, in_whole_lanes, input_counts, multiplications

MAX_LAYERS = 16
MAX_CHANNELS = 2048
MAX_MULTIPLICATIONS = 200_000_000  # for one crop
MAX_POINTS = 256

# What a box's score is made of. The network's sureness is taken on the moved box and on the proposed one.
CUES = ("second look", "first look", "cascade score", "octaves of size", "constant")

_MERGING = Overlaps(iou=0.6, iou_across_classes=0.6)
_OVERLAPS = Overlaps(cover=0.85, iou=0.4, iou_across_classes=0.7)


@dataclass(frozen=True, eq=False)
class NetworkLayer(Frozen):
    """Each channel is gain * (weights . inputs) + bias. All layers but the last are then rectified."""

    stride: int  # of a 3x3 convolution, or DENSE
    weights: Array  # int8 (inputs, channels); inputs go by row, then column, then channel
    gains: Array  # float32 (channels,)
    biases: Array  # float32 (channels,)

    def __post_init__(self) -> None:
        check_range("a layer's stride", self.stride, DENSE, 2)
        self._freeze("weights", np.int8, (-1, -1))
        channels = self.weights.shape[1]
        if channels % LANES or not 0 < channels <= MAX_CHANNELS:
            raise InputError(
                f"a layer has {channels} channels, not a multiple of {LANES} up to {MAX_CHANNELS}"
            )
        self._freeze("gains", np.float32, (channels,))
        self._freeze("biases", np.float32, (channels,))
        check_range("a layer's gains and biases", float(np.abs([self.gains, self.biases]).max()), 0, 1e9)


@dataclass(frozen=True, eq=False)
class Refiner(Frozen):
    """A checked, immutable network, with every setting that its step of detection needs."""

    crop: Size  # pixels that a box and its surroundings are resampled to
    span: tuple[float, float]  # the crop's width and height, in those of the box
    heads: Heads
    layers: tuple[NetworkLayer, ...]
    cue_weights: tuple[float, ...] = (0.7, 0.3, 0.0, 0.0, 0.0)  # for each of CUES
    least_sureness: float = -1.5  # a box under this after the first look gets no second
    merging: Overlaps = _MERGING  # between the first two looks
    overlaps: Overlaps = _OVERLAPS  # at the end
    checks_mirrored: bool = False  # whether a box that is still likely gets a last look, at its mirror image

    def __post_init__(self) -> None:
        check_range("the crop's sides", self.crop, 8, 256)
        check_range("the crop's pixels", (self.crop[0] + 1) * (self.crop[1] + 1), 1, MOST_PIXELS)
        check_range("span", self.span, 0.5, 16)
        check_range("the number of layers", len(self.layers), 2, MAX_LAYERS)
        check_range("the number of key points", self.heads.point_count, 0, MAX_POINTS)
        check_range("leastSureness", self.least_sureness, -1e6, 1e6)
        check_range("overlaps", (*self.merging, *self.overlaps), 0, 1)
        check_range("cueWeights", self.cue_weights, -1e6, 1e6)
        if len(self.cue_weights) != len(CUES):
            raise InputError(f"cueWeights must hold {len(CUES)} numbers")
        if (
            any(side % 2 for side in self.crop)
            or self.layers[0].stride != 2
            or self.layers[-1].stride != DENSE
        ):
            raise InputError(
                "a refiner needs a crop of even sides, a first stride of 2 and a dense last layer"
            )
        if [len(layer.weights) for layer in self.layers] != input_counts(self.crop, self.shapes):
            raise InputError("the refiner's layers do not fit one another")
        if self.shapes[-1].channels != in_whole_lanes(self.heads.size):
            raise InputError("the refiner's last layer does not fit its classes, angles and key points")
        check_range("the refiner's multiplications", self.multiplications, 1, MAX_MULTIPLICATIONS)

    @property
    def shapes(self) -> list[LayerShape]:
        return [LayerShape(layer.weights.shape[1], layer.stride) for layer in self.layers]

    @property
    def multiplications(self) -> int:
        """For one look at one box."""
        return multiplications(self.crop, self.shapes)
