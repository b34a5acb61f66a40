"""A cascade laid out for the kernels. The records mirror the structs of opencv_cascade.pxd."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cv_premap.arrays import Array
from cv_premap.families.opencv.branches import Branches, Limits, branches_of
from cv_premap.families.opencv.corners import HOG_BINS, Corners, Kind, Readings, readings_of
from cv_premap.families.opencv.model import FEATURE_TYPES, SUBSET_WORDS, HaarFeatures, OpenCvCascade

BRANCH = np.dtype(
    [
        ("offsets", np.uint64, 2),
        ("form", np.uint32),
        ("slots", np.uint32),
        ("factor", np.int32),
        ("gain", np.int32),
        ("threshold", np.float32),
        ("subset", np.int32),
    ]
)
LEAF = np.dtype(
    [("branch", np.int32), ("starts_tree", np.int32), ("otherwise", np.float32), ("value", np.float32)]
)
STAGE = np.dtype(
    [("threshold", np.float64)]
    + [(name, np.int32) for name in ("first", "count", "low", "high", "thin_row", "thin_batch")]
)

LANES = 32
QUEUED_STAGES = 32

_TILE_PIXELS = 256
_OFFSET_LIMIT = 1 << 16
# Moving 32 windows into a patch costs about as much as a branch for each so many of its corners.
_CORNERS_A_BRANCH = {"HAAR": 4.5, "LBP": 15.0}
_ROW_COST = 1.2  # of a branch in a row, against one in a patch, whose loads are aligned


class Layout(NamedTuple):
    """Offsets from a window's origin, in 16-bit words, for one arrangement of the integral images."""

    branches: Array
    strips: Array  # int32 (strips, 4)


class Plan(NamedTuple):
    family: int  # the index in FEATURE_TYPES
    width: int
    height: int
    tilted: bool
    stumps: bool
    slots: int
    tile_pixels: int  # the windows of a tile start within this many columns
    tile_columns: int  # a row of one of its integral images
    tile_pitch: int  # a row of them all, in words
    patch_columns: int
    patch_rows: int  # 0 if windows are never queued
    contrast_limit: float  # a Haar window is flat unless its scale is below this
    hog_unit: float  # a gradient of 1 in the HOG integrals
    stages: Array
    leaves: Array  # in file order
    subsets: Array  # LBP: int32 (branches, 8)
    strip_starts: Array
    weights: Array
    layouts: tuple[Layout, Layout, Layout]  # a patch, and tiles with windows 1 and 2 pixels apart


def make_plan(model: OpenCvCascade) -> Plan:
    branches, limits = branches_of(model)
    shape = _Shape(model)
    used = model.trees.features[branches.nodes]
    readings = readings_of(model, used, branches.right, _OFFSET_LIMIT // shape.tile_pitch - 1)
    stumps = len(branches.nodes) == len(model.trees)
    # Stumps may run in any order, and the CPU foresees runs of one kind.
    order = np.argsort(branches.stages * len(Kind) + readings.kinds * stumps, kind="stable")
    records = _branch_records(model, branches, readings)
    patch, step_1, step_2 = (_layout(records, readings, shape, step, order) for step in range(3))
    subsets = np.empty(0, np.int32)
    if model.feature_type == "LBP":
        subsets = model.trees.splits[branches.nodes] ^ -branches.right[:, None].astype(np.int32)
    return Plan(
        family=FEATURE_TYPES.index(model.feature_type),
        width=model.window[0],
        height=model.window[1],
        tilted=shape.tilted,
        stumps=stumps,
        slots=int(branches.slots.max(initial=0)) + 2,
        tile_pixels=shape.tile_pixels,
        tile_columns=shape.tile_columns,
        tile_pitch=shape.tile_pitch,
        patch_columns=shape.patch_columns,
        patch_rows=shape.patch_rows,
        contrast_limit=_contrast_limit(model),
        hog_unit=2.0 ** math.floor(math.log2(2**31 / (361 * math.prod(model.window)))),
        stages=_stage_records(model, branches, limits, shape),
        leaves=_records(
            LEAF,
            branch=order.argsort(),
            starts_tree=branches.slots == 1,
            otherwise=branches.defaults,
            value=branches.values,
        ),
        subsets=subsets,
        strip_starts=readings.strip_starts.astype(np.int32),
        weights=readings.weights.astype(np.float32),
        layouts=(patch, step_1, step_2),
    )


class _Shape:
    """Where the kernels keep integral images.

    A tile holds those of neighbouring windows. It keeps columns apart by their remainder, so that
    the same corner of 32 windows in a row is one load. A patch holds those of any 32 windows, interleaved.
    """

    def __init__(self, model: OpenCvCascade) -> None:
        width, height = model.window
        tilted = isinstance(model.features, HaarFeatures) and bool(model.features.tilted.any())
        self.tilted, self.is_hog = tilted, model.feature_type == "HOG"
        self.tile_pixels = max(_TILE_PIXELS, _round_up(4 * width, 128))
        self.tile_columns = _round_up(self.tile_pixels + width + 1, 128 if self.is_hog else 64)
        words = 2 * (HOG_BINS + 1) if self.is_hog else 1 + tilted
        self.tile_pitch = words * self.tile_columns | LANES  # an odd count of cache lines spreads the rows
        self.patch_columns, self.patch_rows = _round_up(width, 4) + 1, _round_up(height, 2) + 1
        self.patch_corners = self.patch_columns * self.patch_rows * (1 + tilted)
        if self.is_hog or LANES * self.patch_corners > _OFFSET_LIMIT:  # it would outgrow the cache too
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


def _branch_records(model: OpenCvCascade, branches: Branches, readings: Readings) -> Array:
    """BRANCH records in file order, without their offsets."""
    thresholds = np.zeros(len(branches.nodes), np.float32)
    if model.feature_type != "LBP":
        # The kernels hold a Haar value in the upper half of 32 bits.
        unit = np.float32(1 << 16 if model.feature_type == "HAAR" else 1)
        with np.errstate(over="ignore"):
            thresholds = model.trees.splits[branches.nodes] * unit
            # To go right is for the negated value to be below this.
            thresholds[branches.right] = np.nextafter(-thresholds[branches.right], np.float32(np.inf))
    # The kernels remember who took the previous branch. Others that lead on are kept in slots, from 2 up.
    from_slot = (branches.parents > 0) & (branches.parents != branches.slots - 1)
    sources = np.where(from_slot, branches.parents + 1, branches.parents > 0)
    kept = (np.arange(len(sources)) - branches.slots + branches.parents)[from_slot]
    sources[kept] += (branches.slots[kept] + 1) << 16
    twice = (readings.factors & 0xFFFF) * 0x10001  # as two 16-bit lanes
    return _records(
        BRANCH,
        form=readings.kinds,
        slots=sources,
        factor=np.where(readings.kinds >= Kind.WIDE, readings.factors, twice),
        gain=branches.gains,
        threshold=thresholds,
        subset=4 * SUBSET_WORDS * np.arange(len(sources)),
    )


def _layout(records: Array, readings: Readings, shape: _Shape, step: int, order: Array) -> Layout:
    offsets = shape.offsets(readings.corners, step)[order].astype(np.uint16)
    branches = records.take(order)
    branches["offsets"] = offsets[:, :8].astype("<u2", order="C").view("<u8")
    branches["form"] += offsets[:, 8].astype(np.uint32) << 16
    return Layout(branches, shape.offsets(readings.strips, step))


def _stage_records(model: OpenCvCascade, branches: Branches, limits: Limits, shape: _Shape) -> Array:
    counts = np.bincount(branches.stages, minlength=model.stage_count)
    thin_row = thin_batch = np.zeros(len(counts))
    if shape.patch_rows:
        # Few enough windows are cheaper to queue for a full batch than to carry through a stage as they are.
        move = shape.patch_corners / _CORNERS_A_BRANCH[model.feature_type]
        lanes = LANES * (np.arange(len(counts)) < QUEUED_STAGES)
        thin_batch = lanes * counts / (move + counts)
        thin_row = np.minimum(lanes * counts * _ROW_COST / (move + counts), lanes)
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


def _round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple
