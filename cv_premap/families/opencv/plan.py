"""A cascade laid out for the kernels.

cython_ext/opencv/plan.pxd explains each record beside its struct. The kernels take the records as typed
views, and so refuse any whose types differ.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cv_premap import kernels
from cv_premap.arrays import Array
from cv_premap.families.opencv.branches import Branches, Limits, branches_of
from cv_premap.families.opencv.corners import Corners, Kind, Readings, readings_of
from cv_premap.families.opencv.model import SUBSET_WORDS, HaarFeatures, OpenCvCascade

BRANCH = np.dtype(
    [
        ("corners", np.uint64, 2),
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
STAGE_RECORD = np.dtype(
    [("pass_mark", np.float64)]
    + [(name, np.int32) for name in ("first", "count", "low", "high", "thin_row", "thin_batch")]
)

_KERNEL = kernels.opencv_scan.constants

_TILE_PIXELS = 256  # wide enough to repay the window's width by which tiles overlap, yet kept in the cache
_OFFSET_LIMIT = 1 << 16  # a branch has 16 bits for each corner
_STRONGEST_GRADIENT = math.ceil(math.hypot(255, 255))
# Moving 32 windows into a pack costs about as much as a branch for each so many of its corners.
_CORNERS_A_BRANCH = {"HAAR": 4.5, "LBP": 15.0}
_ROW_COST = 1.2  # of a branch in a row, against one in a pack, whose loads are aligned


class Offsets(NamedTuple):
    """Offsets from a window's origin, in 16-bit words, for one arrangement of the integral images."""

    branches: Array
    strips: Array  # int32 (strips, 4)


class Plan(NamedTuple):
    """All that the kernels need to scan with one cascade.

    Trees become flat lists of branches, and features become offsets into integral images. That work is
    done here, once, so that the kernels' inner loop only loads, adds and compares.
    """

    feature_type: int  # the kernels' number for the feature type
    width: int
    height: int
    tilted: bool  # whether any feature needs the tilted integral image
    stumps: bool  # whether every tree is a single branch
    slots: int  # for remembering which windows took a branch
    tile_pixels: int  # the windows of a tile start within this many columns
    tile_columns: int  # a row of one of its integral images
    tile_pitch: int  # a row of them all, in words
    pack_columns: int
    pack_rows: int  # 0 if windows are never queued
    hog_unit: float  # a gradient of 1 in the HOG integrals
    stages: Array
    leaves: Array  # in file order
    subsets: Array  # LBP: 32 bytes for each branch, with a bit for each code
    strip_starts: Array  # for each rectangle of the wide features
    weights: Array  # likewise
    offsets: tuple[Offsets, Offsets, Offsets]  # a pack, and tiles with windows 1 and 2 pixels apart


def make_plan(model: OpenCvCascade) -> Plan:
    branches, limits = branches_of(model)
    storage = _Storage(model)
    used = model.trees.features[branches.nodes]
    readings = readings_of(model, used, branches.right, _OFFSET_LIMIT // storage.tile_pitch - 1)
    stumps = len(branches.nodes) == len(model.trees)
    # Stumps may run in any order, and the CPU foresees runs of one kind.
    order = np.argsort(branches.stages * len(Kind) + readings.kinds * stumps, kind="stable")
    records = _branch_records(model, branches, readings)
    pack, step_1, step_2 = (_offsets(records, readings, storage, step, order) for step in range(3))
    subsets = np.empty(0, np.int32)
    if model.feature_type == "LBP":
        subsets = model.trees.splits[branches.nodes] ^ -branches.right[:, None].astype(np.int32)
    return Plan(
        feature_type=getattr(_KERNEL, model.feature_type),
        width=model.window[0],
        height=model.window[1],
        tilted=storage.tilted,
        stumps=stumps,
        slots=int(branches.slots.max(initial=0)) + _KERNEL.FROM_PREVIOUS + 1,
        tile_pixels=storage.tile_pixels,
        tile_columns=storage.tile_columns,
        tile_pitch=storage.tile_pitch,
        pack_columns=storage.pack_columns,
        pack_rows=storage.pack_rows,
        # The finest power of two at which a whole window's gradients still sum to under 2**31.
        hog_unit=2.0 ** math.floor(math.log2(2**31 / (_STRONGEST_GRADIENT * math.prod(model.window)))),
        stages=_stage_records(model, branches, limits, storage),
        leaves=_records(
            LEAF,
            branch=order.argsort(),
            starts_tree=branches.slots == 1,
            otherwise=branches.defaults,
            value=branches.values,
        ),
        subsets=subsets.ravel().view(np.uint8),
        strip_starts=readings.strip_starts.astype(np.int32),
        weights=readings.weights.astype(np.float32),
        offsets=(pack, step_1, step_2),
    )


class _Storage:
    """Where the kernels keep integral images.

    A tile holds those of neighbouring windows. It keeps columns apart by their remainder, so that
    the same corner of 32 windows in a row is one load. A pack holds those of any 32 windows, interleaved.
    """

    def __init__(self, model: OpenCvCascade) -> None:
        width, height = model.window
        tilted = isinstance(model.features, HaarFeatures) and bool(model.features.tilted.any())
        self.tilted, self.is_hog = tilted, model.feature_type == "HOG"
        # Tiles overlap by a window's width, which this keeps to a quarter. Whole groups fit at any step.
        self.tile_pixels = max(_TILE_PIXELS, _round_up(4 * width, _KERNEL.HOG_RUN))
        run = _KERNEL.HOG_RUN if self.is_hog else _KERNEL.RUN
        self.tile_columns = _round_up(self.tile_pixels + width + 1, run)
        # HOG has a 32-bit integral for each bin, and one for them all.
        words = 2 * (_KERNEL.HOG_BINS + 1) if self.is_hog else 1 + tilted
        # An odd count of cache lines spreads the rows over the cache.
        self.tile_pitch: int = words * self.tile_columns | _KERNEL.LANES
        # A pack is filled four columns and two rows at a time, after a first column and row of zeros.
        self.pack_columns, self.pack_rows = _round_up(width, 4) + 1, _round_up(height, 2) + 1
        self.pack_corners = self.pack_columns * self.pack_rows * (1 + tilted)
        if self.is_hog or _KERNEL.LANES * self.pack_corners > _OFFSET_LIMIT:  # it would outgrow the cache too
            self.pack_rows = 0

    def offsets(self, corners: Corners, step: int) -> Array:
        """In a tile whose windows are `step` pixels apart, or for step 0 in a pack."""
        x, y, integral = corners
        if step == 0:
            offsets = ((integral * self.pack_rows + y) * self.pack_columns + x) * _KERNEL.LANES
        else:
            # HOG windows of one parity are 2**3 columns apart.
            words, bits = (2, 3) if self.is_hog else (1, step - 1)
            column = (x & (1 << bits) - 1) * (self.tile_columns >> bits) + (x >> bits)
            offsets = y * self.tile_pitch + words * (integral * self.tile_columns + column)
        return np.ascontiguousarray(offsets, np.int32)


def _branch_records(model: OpenCvCascade, branches: Branches, readings: Readings) -> Array:
    """BRANCH records in file order, without their offsets."""
    thresholds = np.zeros(len(branches.nodes), np.float32)
    if model.feature_type != "LBP":
        unit = np.float32(_KERNEL.HAAR_UNIT if model.feature_type == "HAAR" else 1)
        with np.errstate(over="ignore"):
            thresholds = model.trees.splits[branches.nodes] * unit
            # To go right is for the negated value to be below this.
            thresholds[branches.right] = np.nextafter(-thresholds[branches.right], np.float32(np.inf))
    # The kernels remember who took the previous branch. Others that lead on are kept in slots, from 2 up.
    from_slot = (branches.parents > 0) & (branches.parents != branches.slots - 1)
    unkept = np.where(branches.parents > 0, _KERNEL.FROM_PREVIOUS, _KERNEL.FROM_ROOT)
    sources = np.where(from_slot, branches.parents + _KERNEL.FROM_PREVIOUS, unkept)
    kept = (np.arange(len(sources)) - branches.slots + branches.parents)[from_slot]
    sources[kept] += (branches.slots[kept] + _KERNEL.FROM_PREVIOUS) << 16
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


def _offsets(records: Array, readings: Readings, storage: _Storage, step: int, order: Array) -> Offsets:
    offsets = storage.offsets(readings.corners, step)[order].astype(np.uint16)
    branches = records.take(order)
    branches["corners"] = offsets[:, :8].astype("<u2", order="C").view("<u8")
    branches["form"] += offsets[:, 8].astype(np.uint32) << 16
    return Offsets(branches, storage.offsets(readings.strips, step))


def _stage_records(model: OpenCvCascade, branches: Branches, limits: Limits, storage: _Storage) -> Array:
    counts = np.bincount(branches.stages, minlength=model.stage_count)
    thin_row = thin_batch = np.zeros(len(counts))
    if storage.pack_rows:
        # Few enough windows are cheaper to queue for a full batch than to carry through a stage as they are.
        move = storage.pack_corners / _CORNERS_A_BRANCH[model.feature_type]
        lanes = _KERNEL.LANES * (np.arange(len(counts)) < _KERNEL.QUEUED_STAGES)
        thin_batch = lanes * counts / (move + counts)
        thin_row = np.minimum(lanes * counts * _ROW_COST / (move + counts), lanes)
    return _records(
        STAGE_RECORD,
        pass_mark=limits.exact,
        first=counts.cumsum() - counts,
        count=counts,
        low=limits.low,
        high=limits.high,
        thin_row=thin_row,
        thin_batch=thin_batch,
    )


def _records(dtype: np.dtype[np.void], **columns: Array) -> Array:
    records = np.zeros(len(next(iter(columns.values()))), dtype)
    for name, column in columns.items():
        records[name] = column
    return records


def _round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple
