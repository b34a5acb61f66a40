"""A cascade laid out for the kernels. The records mirror the structs of opencv_cascade.pxd."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cv_premap.arrays import Array
from cv_premap.detection.opencv.branches import Branches, Limits, branches_of
from cv_premap.detection.opencv.corners import CORNERS, HOG_BINS, Corners, Readings, readings_of, strips_of
from cv_premap.model.opencv import FEATURE_TYPES, OpenCvCascade

BRANCH = np.dtype(
    [(name, np.int32) for name in ("kind", "factor", "gain", "slot", "parent", "flipped")]
    + [("threshold", np.float32), ("spare", np.int32)]
)
LEAF = np.dtype([("branch", np.int32), ("otherwise", np.float32), ("value", np.float32)])
STAGE = np.dtype(
    [("threshold", np.float64)]
    + [(name, np.int32) for name in ("first", "count", "low", "high", "thin_row", "thin_batch")]
)

LANES = 32
QUEUED_STAGES = 32

_TILE_PIXELS = 256
_LARGEST_PATCH = 512 << 10  # bytes; a larger one would not stay in the cache
# Rough costs for 32 windows, in cycles: a corner of a patch, a branch there, and a branch in a row.
_COSTS = {"HAAR": (1.5, 6.0, 10.0), "LBP": (1.5, 12.0, 18.0)}


class Layout(NamedTuple):
    """Offsets from a window's origin, in 16-bit words, for one arrangement of the integral images."""

    corners: Array  # int32 (branches, CORNERS)
    strips: Array  # int32 (strips, 4)


class Plan(NamedTuple):
    family: int  # the index in FEATURE_TYPES
    width: int
    height: int
    tilted: bool
    slots: int  # the most branches in a tree
    tile_pixels: int  # the windows of a tile start within this many columns
    tile_columns: int  # a row of one of its integral images
    tile_pitch: int  # a row of them all, in words
    patch_columns: int
    patch_rows: int  # 0 if windows are never queued
    contrast_limit: float  # a Haar window is flat unless its scale is below this
    hog_unit: float  # a gradient of 1 in the HOG integrals
    stages: Array
    branches: Array
    leaves: Array  # in file order
    subsets: Array  # LBP: int32 (branches, 8)
    strip_starts: Array
    weights: Array
    layouts: tuple[Layout, Layout, Layout]  # a patch, and tiles with windows 1 and 2 pixels apart


def make_plan(model: OpenCvCascade) -> Plan:
    in_file_order, limits = branches_of(model)
    readings = readings_of(model, model.trees.features[in_file_order.nodes], in_file_order.right)
    slots = int(in_file_order.slots.max(initial=1))
    # Stumps may run in any order, and the CPU foresees runs of one kind.
    order = np.argsort(in_file_order.stages * 8 + readings.kinds * (slots == 1), kind="stable")
    branches = Branches(*(column[order] for column in in_file_order))
    corners = Corners(*(column[order] for column in readings.corners))
    strips, strip_starts = strips_of(readings.rects)
    shape = _Shape(model, tilted=model.feature_type == "HAAR" and bool(corners.plane.any()))
    subsets = (
        model.trees.splits[branches.nodes] if model.feature_type == "LBP" else np.empty((0, 1), np.int32)
    )
    patch, step_1, step_2 = (
        Layout(_padded(shape.offsets(corners, step)), shape.offsets(strips, step)) for step in range(3)
    )
    return Plan(
        family=FEATURE_TYPES.index(model.feature_type),
        width=model.window[0],
        height=model.window[1],
        tilted=shape.tilted,
        slots=slots,
        tile_pixels=shape.tile_pixels,
        tile_columns=shape.tile_columns,
        tile_pitch=shape.tile_pitch,
        patch_columns=shape.patch_columns,
        patch_rows=shape.patch_rows,
        contrast_limit=_contrast_limit(model),
        hog_unit=2.0 ** math.floor(math.log2(2**31 / (361 * math.prod(model.window)))),
        stages=_stage_records(model, branches, limits, shape),
        branches=_branch_records(model, branches, readings, order),
        leaves=_records(
            LEAF, branch=order.argsort(), otherwise=in_file_order.defaults, value=in_file_order.values
        ),
        subsets=np.where(branches.right[: len(subsets), None], ~subsets, subsets),
        strip_starts=strip_starts.astype(np.int32),
        weights=readings.weights.astype(np.float32),
        layouts=(patch, step_1, step_2),
    )


class _Shape:
    """Where the kernels keep integral images.

    A tile holds those of neighbouring windows. It keeps columns apart by their remainder, so that
    the same corner of 32 windows in a row is one load. A patch holds those of any 32 windows, interleaved.
    """

    def __init__(self, model: OpenCvCascade, tilted: bool) -> None:
        width, height = model.window
        self.tilted, self.is_hog = tilted, model.feature_type == "HOG"
        self.tile_pixels = max(_TILE_PIXELS, _round_up(4 * width, 128))
        self.tile_columns = _round_up(self.tile_pixels + width + 1, 128 if self.is_hog else 64)
        words = 2 * (HOG_BINS + 1) if self.is_hog else 1 + tilted
        self.tile_pitch = words * self.tile_columns | LANES  # an odd count of cache lines spreads the rows
        self.patch_columns, self.patch_rows = _round_up(width, 4) + 1, _round_up(height, 2) + 1
        self.patch_corners = self.patch_columns * self.patch_rows * (1 + tilted)
        if self.is_hog or 2 * LANES * self.patch_corners > _LARGEST_PATCH:
            self.patch_rows = 0

    def offsets(self, corners: Corners, step: int) -> Array:
        """In a tile whose windows are `step` pixels apart, or for step 0 in a patch."""
        x, y, plane = corners
        if step == 0:
            offsets = ((plane * self.patch_rows + y) * self.patch_columns + x) * LANES
        else:
            words, bits = (2, 3) if self.is_hog else (1, step - 1)
            column = (x & (1 << bits) - 1) * (self.tile_columns >> bits) + (x >> bits)
            offsets = y * self.tile_pitch + words * (plane * self.tile_columns + column)
        return np.ascontiguousarray(offsets, np.int32)


def _branch_records(model: OpenCvCascade, branches: Branches, readings: Readings, order: Array) -> Array:
    thresholds = np.zeros(len(order), np.float32)
    if model.feature_type != "LBP":
        with np.errstate(over="ignore"):
            # The kernels hold a Haar value in the upper half of 32 bits.
            thresholds = model.trees.splits[branches.nodes] * np.float32(
                65536 if model.feature_type == "HAAR" else 1
            )
            # To go right is for the negated value to be below this.
            thresholds[branches.right] = np.nextafter(-thresholds[branches.right], np.float32(np.inf))
    factors = readings.factors[order]
    is_narrow = readings.kinds[order] < 3
    return _records(
        BRANCH,
        kind=readings.kinds[order],
        factor=np.where(is_narrow, (factors & 0xFFFF) * 0x10001, factors),  # as two 16-bit lanes
        gain=branches.gains,
        slot=branches.slots,
        parent=branches.parents,
        flipped=branches.right,
        threshold=thresholds,
    )


def _stage_records(model: OpenCvCascade, branches: Branches, limits: Limits, shape: _Shape) -> Array:
    counts = np.bincount(branches.stages, minlength=model.stage_count)
    thin_row = thin_batch = np.zeros(len(counts))
    if shape.patch_rows:
        # Few enough windows are cheaper to queue for a full batch than to carry through a stage as they are.
        corner, in_batch, in_row = _COSTS[model.feature_type]
        move = corner * shape.patch_corners
        queued = (np.arange(len(counts)) < QUEUED_STAGES) * LANES
        thin_row = queued * np.minimum(counts * in_row / (0.5 * move + counts * in_batch), 1)
        thin_batch = queued * counts * in_batch / (0.5 * move + counts * in_batch)
    return _records(
        STAGE,
        threshold=limits.exact,
        first=counts.cumsum() - counts,
        count=counts,
        low=limits.low,
        high=limits.high,
        thin_row=thin_row,
        thin_batch=thin_batch,
    )


def _contrast_limit(model: OpenCvCascade) -> float:
    """The least float32 whose product with the inner area, in float64, is 0.1 or more."""
    area = max((model.window[0] - 2) * (model.window[1] - 2), 1)
    near = np.float32(0.1 / area)
    return float(near if area * float(near) >= 0.1 else np.nextafter(near, np.float32(1)))


def _records(dtype: np.dtype[np.void], **columns: Array) -> Array:
    records = np.zeros(len(next(iter(columns.values()))), dtype)
    for name, column in columns.items():
        records[name] = column
    return records


def _padded(offsets: Array) -> Array:
    padded = np.zeros((len(offsets), CORNERS), np.int32)
    padded[:, : offsets.shape[1]] = offsets
    return padded


def _round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple
