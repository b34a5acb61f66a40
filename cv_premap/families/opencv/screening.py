"""The 16-bit numbers with which the kernels screen windows before a stage.

cython_ext/opencv/screening.pxd explains screening. Every rounding here favours the window.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cv_premap import kernels
from cv_premap.arrays import Array, Floats, Size
from cv_premap.families.opencv.branches import Branches, Limits
from cv_premap.families.opencv.corners import Kind, Readings
from cv_premap.families.opencv.model import HAAR_RECTS, HaarFeatures, OpenCvCascade

_KERNEL = kernels.opencv_scan.constants
_MOST_NODES = {"HAAR": 2, "LBP": 1, "HOG": 0}  # in a tree
_ALL_LOSSES = 0xFFFF  # of one stage
_LARGEST_VALUE = 30_000  # of a wide feature. The rest of 15 bits is room for each strip's errors
_LARGEST_WINDOW = 40_000  # pixels, which bounds a feature's strips to about 1,200
_LARGEST_LIMIT = 32_000
_LARGEST_NUMBER = 1e20  # of a weight or threshold; OpenCV's float32 arithmetic might overflow on much more
_MOST_TRIED = 12  # branches whose outcomes are all tried
# A spread is off by 0.8 at most, and is at least this large unless the window is flat.
_SPREAD_ERROR = 0.8 / (_KERNEL.FLAT_DEVIATION * _KERNEL.SPREAD_UNIT)


class HaarScreens(NamedTuple):
    """A value surely fails its test if it is above spread * limit // 65536, and else may not.

    It surely passes unless it is above spread * low_limit // 65536.
    """

    limits: Array  # for each branch
    low_limits: Array
    first_terms: Array  # of the sum that stands for a wide feature's value
    strip_weights: Array  # out of 65536, for each strip of the wide features


class Losses(NamedTuple):
    gains: Array  # each branch's, in 16 bits
    first: Array  # for each stage: what is lost by taking every branch
    most: Array  # a window that loses more surely fails
    safe: int  # for stage 0: a window that loses no more surely passes


def can_screen(model: OpenCvCascade) -> bool:
    if not 0 < model.trees.sizes.max(initial=0) <= _MOST_NODES[model.feature_type]:
        return False
    if not isinstance(model.features, HaarFeatures):
        return True
    largest = max(np.abs(model.features.weights).max(), np.abs(model.trees.splits).max())
    is_small = _inner_area(model.window) <= _KERNEL.SIGNED_AREA and math.prod(model.window) <= _LARGEST_WINDOW
    return bool(largest < _LARGEST_NUMBER and is_small)


def exact_limits(thresholds: Array, window: Size) -> Floats:
    """The limits, unrounded, for values in grey levels."""
    unit: float = _inner_area(window) * 65536 / _KERNEL.SPREAD_UNIT
    return thresholds.astype(np.float64) * unit


def fit_16_bits(limits: Floats) -> Array:
    """Whether each of the exact limits can go with a narrow feature."""
    return np.asarray(np.abs(limits) <= _LARGEST_LIMIT)


def haar_screens(limits: Floats, readings: Readings) -> HaarScreens:
    """From the exact limits. A wide feature gets a unit in which its value, weights and limit all fit."""
    wide = readings.kinds >= Kind.WIDE
    weights = readings.weights.astype(np.float64)
    strips = np.diff(readings.strip_starts)

    def by_feature(of_rects: Array) -> Array:
        return np.asarray(of_rects[1:].reshape(-1, HAAR_RECTS).sum(axis=1))  # the first is for contrast

    largest_values = by_feature(np.abs(weights) * strips) * 0xFFFF
    units = np.ones(len(limits))
    units[wide] = np.maximum(largest_values / _LARGEST_VALUE, np.abs(limits[wide]) / _LARGEST_LIMIT).clip(1)
    shares = weights * 65536 / np.append(np.inf, units[wide].repeat(HAAR_RECTS))
    # The kernel takes 32768 off each strip's sum, and a rounded weight is then off by a quarter at most.
    first_terms = np.zeros(len(limits))
    first_terms[wide] = np.floor(by_feature((shares / 2 - 0.26) * strips))
    limits = limits / units
    errors = np.abs(limits) * _SPREAD_ERROR
    return HaarScreens(
        np.ceil(limits + errors), np.ceil(limits - errors) - 1, first_terms, np.rint(shares).repeat(strips)
    )


def losses_of(branches: Branches, limits: Limits) -> Losses:
    sizes, negative = np.abs(branches.gains), branches.gains < 0
    totals = np.bincount(branches.stages, sizes * ~negative)
    scales = _ALL_LOSSES / np.maximum(np.bincount(branches.stages, sizes), 1)
    losses = np.floor(sizes * scales[branches.stages])
    most = np.ceil((totals - limits.low) * scales).clip(0, _ALL_LOSSES)
    count = np.count_nonzero(branches.stages == 0)
    safe = np.floor((totals[0] - limits.high[0]) * scales[0]) - count
    if count <= _MOST_TRIED:
        # A short stage's threshold lies right by a common sum, which that margin would leave unsettled.
        gains, lost = totals[:1], np.zeros(1)
        for gain, loss in zip(sizes[:count], losses[:count], strict=True):
            gains, lost = np.concatenate([gains, gains - gain]), np.concatenate([lost, lost + loss])
        most[0] = lost[gains >= limits.low[0]].max(initial=0)
        safe = lost[gains < limits.high[0]].min(initial=_ALL_LOSSES + 1) - 1
    first = np.bincount(branches.stages, losses * negative)
    return Losses(np.where(negative, -losses, losses), first, most, int(min(safe, _ALL_LOSSES)))


def _inner_area(window: Size) -> int:
    return (window[0] - 2) * (window[1] - 2)
