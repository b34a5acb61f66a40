"""How a model's windows lie on the pyramid: which layers there are, and the box that a window stands for."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from cv_premap.arrays import Array, Floats, Image, Size
from cv_premap.engine.pyramid import LAYER, Colours, make_pyramid
from cv_premap.errors import InputError

if TYPE_CHECKING:
    from cv_premap.kernels.scan import Pyramid

MAX_SCALES = 2000
MAX_WINDOWS = 1_000_000_000  # in all scales and views of one image


@dataclass(frozen=True)
class WindowGrid:
    """Sizes are in a layer's pixels, one for each view. A scale is image pixels to one of those."""

    reaches: tuple[Size, ...]  # what a window reads
    object_sizes: tuple[tuple[float, float], ...]  # in the middle of that
    step: int
    padding: Size
    first_scale: float
    colours: Colours
    from_octaves: bool  # layers come from the halved image nearest in size, which spares them aliasing

    @property
    def smallest_object(self) -> tuple[float, float]:
        """The least width and the least height that are sought by default, in image pixels."""
        width, height = (min(sides) * self.first_scale for sides in zip(*self.object_sizes, strict=True))
        return width, height

    def scales(self, image_size: Size, first: float, step: float, last: float = math.inf) -> Floats:
        """The ladder from `first`, for as long as a window fits in the padded image."""
        inner = np.maximum(np.array(self.reaches) - 2 * np.array(self.padding), self.step)
        top = min(float((image_size / inner).min(axis=1).max()), last) * (1 + 1e-9)
        if top < first:
            return np.empty(0)
        if math.log(top / first) >= MAX_SCALES * math.log(step):
            raise InputError(f"the scale factor is so near 1 that it makes over {MAX_SCALES} scales")
        return first * step ** np.arange(1 + int(math.log(top / first) / math.log(step)), dtype=np.float64)

    def layers(self, image_size: Size, scales: Floats) -> Array:
        """The whole padded image at each scale."""
        widths, heights = (
            side / scales + 2 * border + 1e-6 for side, border in zip(image_size, self.padding, strict=True)
        )
        if (windows := len(self.reaches) * (widths @ heights) / self.step**2) > MAX_WINDOWS:
            raise InputError(
                f"the search has {windows:,.0f} windows, and the limit is {MAX_WINDOWS:,}; "
                "use a smaller image, or a larger minimum size or scale factor"
            )
        layers = self._layers(image_size, scales)
        layers["left"], layers["top"] = -self.padding[0], -self.padding[1]
        layers["width"], layers["height"] = widths, heights
        return layers

    def windows_at(self, image_size: Size, centres: Floats, scales: Floats, view: int = 0) -> Array:
        """Layers of one window each, for objects with these centres in the image."""
        layers = self._layers(image_size, scales)
        layers["width"], layers["height"] = self.reaches[view]
        layers["left"], layers["top"] = (centres / scales[:, None] - np.array(self.reaches[view]) / 2).T
        return layers

    def window_counts(self, layers: Array, view: int = 0) -> tuple[Array, Array]:
        """How many windows lie across and down each layer."""
        width, height = self.reaches[view]
        across, down = (
            (layers["width"] - width) // self.step + 1,
            (layers["height"] - height) // self.step + 1,
        )
        return np.maximum(across, 0).astype(np.int64), np.maximum(down, 0).astype(np.int64)

    def pyramid(self, image: Image, layers: Array) -> Pyramid:
        return make_pyramid(image, self.colours, int(layers["level"].max()) + 1)

    def octaves(self, image: Image) -> Pyramid:
        """A pyramid that serves any layer, and any crop: it is halved for as long as a window's step fits."""
        return make_pyramid(image, self.colours, max((min(size_of(image)) // self.step).bit_length(), 1))

    def objects(self, layers: Array, hits: Array) -> tuple[Floats, Floats]:
        """The centres and sizes, in the image, of the objects that these windows stand for."""
        own = layers.take(hits["layer"])
        scales = np.ldexp(own["ratio_x"], own["level"])[:, None]
        centres = np.array(self.reaches).take(hits["view"], axis=0) / 2
        centres[:, 0] += hits["x"] + own["left"]
        centres[:, 1] += hits["y"] + own["top"]
        return centres * scales, np.array(self.object_sizes).take(hits["view"], axis=0) * scales

    def _layers(self, image_size: Size, scales: Floats) -> Array:
        layers = np.zeros(len(scales), LAYER)
        if self.from_octaves:
            layers["level"] = np.clip(np.log2(scales) + 1e-9, 0, min(image_size).bit_length() - 1)
        layers["ratio_x"] = layers["ratio_y"] = np.ldexp(scales, -layers["level"])
        layers["step"] = self.step
        return layers


def size_of(image: Image) -> Size:
    return image.shape[1], image.shape[0]
