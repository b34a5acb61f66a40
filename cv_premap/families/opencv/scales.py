"""The scales that OpenCV scans, and its roundings between a layer and the image."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cv_premap import kernels
from cv_premap.arrays import Array, Ints, Size
from cv_premap.engine.pyramid import LAYER
from cv_premap.errors import InputError

MAX_SCALES = 10_000


class Scales(NamedTuple):
    layers: Array  # LAYER records
    factors: Array  # from a layer to the image, in the precision that OpenCV uses
    boxes: Array  # (layers, 2): the window's size in the image
    sparse: bool  # the layers read few of the image's rows

    def boxes_of(self, hits: Array) -> Ints:
        """HIT records as boxes in the image, which they may overhang."""
        layer = hits["layer"]
        factors = self.factors[layer]
        boxes = np.empty((len(hits), 4), np.int32)
        boxes[:, 0] = np.rint(hits["x"].astype(factors.dtype) * factors)
        boxes[:, 1] = np.rint(hits["y"].astype(factors.dtype) * factors)
        boxes[:, 2:] = self.boxes[layer]
        return boxes


def choose_scales(
    image: Size, window: Size, scale_factor: float, least: Size, most: Size, is_hog: bool, at_least_one: bool
) -> Scales:
    """The scales whose boxes lie between two sizes, for an image no smaller than the window.

    If there are none, cv2 scans the one nearest to `least`; `at_least_one` asks for that.
    HOG cascades follow OpenCV 2.4, the last to run them.
    """
    real = np.float64 if is_hog else np.float32
    factors = np.array(_ladder(image, window, scale_factor), real)
    boxes = np.rint(factors[:, None] * np.array(window, real)).astype(np.int64)
    kept = ((boxes >= least) & (boxes <= (most if all(most) else image))).all(axis=1)
    if at_least_one and not is_hog and not kept.any():
        kept[((boxes - least) ** 2).sum(axis=1).astype(np.int32).argmin()] = True  # it wraps in cv2 too
    factors, boxes = factors[kept], boxes[kept]
    sizes = np.rint(np.array(image, real) / factors[:, None]).astype(np.float64)
    layers = np.zeros(len(factors), LAYER)
    layers["width"], layers["height"] = sizes.T
    layers["ratio_x"], layers["ratio_y"] = (1 / (np.maximum(sizes, 1) / image)).T
    layers["step"] = kernels.opencv_scan.constants.HOG_STEP if is_hog else 1 + (factors < 2)
    if len(layers):
        layers["height"] -= 1 if is_hog else _loses_last_row(layers, window)
    fits = (layers["width"] >= window[0]) & (layers["height"] >= window[1])
    sparse = len(layers) > 0 and factors[0] > 2 and layers["height"].sum() < 2 * image[1]
    return Scales(layers[fits], factors[fits], boxes[fits], sparse)


def _ladder(image: Size, window: Size, scale_factor: float) -> list[float]:
    span = min((image[0] + 0.5) / window[0], (image[1] + 0.5) / window[1])
    count = math.log(span) / math.log(scale_factor)
    if count > MAX_SCALES:
        raise InputError(
            f"scaleFactor={scale_factor} makes {count:,.0f} scales of this image, and the limit is "
            f"{MAX_SCALES:,}; usual values are 1.05 to 1.3"
        )
    factors, factor = [], 1.0
    while (
        factor < 2 * span and round(window[0] * factor) <= image[0] and round(window[1] * factor) <= image[1]
    ):
        factors.append(factor)
        factor *= scale_factor
    return factors


def _loses_last_row(layers: Array, window: Size) -> Array:
    """cv2 deals rows out in stripes, whose number the first layer sets, and may leave the last one out."""
    # One stripe for every 32 columns at which a window can start, rounded up.
    stripes = max((int(layers["width"][0]) - window[0] + 32) // 32, 1)
    rows = layers["height"] - (window[1] - 1)
    return np.asarray((layers["step"] == 2) & (rows > 1) & (rows % (2 * stripes) == 1))
