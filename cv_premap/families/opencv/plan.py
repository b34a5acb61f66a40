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
from cv_premap.families.opencv import screening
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
        ("start", np.int32),
        ("limit", np.int32),
        ("low_limit", np.int32),
        ("loss", np.int32),
        ("refund", np.int32),
    ]
)
LEAF = np.dtype(
    [("branch", np.int32), ("starts_tree", np.int32), ("otherwise", np.float32), ("value", np.float32)]
)
STAGE_RECORD = np.dtype(
    [("pass_mark", np.float64)]
    + [(name, np.int32) for name in ("first", "count", "low", "high", "thin_row", "thin_batch")]
    + [(name, np.int32) for name in ("screens", "first_loss", "most_lost", "safely_lost")]
)

_KERNEL = kernels.opencv_scan.constants

_TILE_PIXELS = 192  # wide enough to repay the window's width by which tiles overlap, yet kept in the cache
_OFFSET_LIMIT = 1 << 16  # a branch has 16 bits for each corner
_STRONGEST_GRADIENT = math.ceil(math.hypot(255, 255))
# Moving 32 windows into a pack costs about as much as a branch for each so many of its corners.
_CORNERS_A_BRANCH = {"HAAR": 4.5, "LBP": 15.0}
_ROW_COST = 1.2  # of a branch in a row, against one in a pack
_SCREENED_STAGES = 16  # a window that gets further is likely to pass them all, and would meet each twice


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
    stages: Array  # in the order that they are run
    scoring_stage: int  # where the file's last is among those
    leaves: Array  # in file order
    subsets: Array  # LBP: 32 bytes for each branch, with a bit for each code
    strip_starts: Array  # for each rectangle of the wide features
    weights: Array  # likewise
    strip_weights: Array  # for screening, in both halves of a word
    offsets: tuple[Offsets, Offsets, Offsets]  # a pack, and tiles with windows 1 and 2 pixels apart


def make_plan(model: OpenCvCascade) -> Plan:
    branches, limits = branches_of(model)
    storage = _Storage(model)
    used = model.trees.features[branches.nodes]
    stumps = len(branches.nodes) == len(model.trees)
    thresholds = _thresholds(model, branches)
    screens = screening.can_screen(model)
    exact_limits = screening.exact_limits(thresholds if screens else np.zeros_like(thresholds), model.window)
    exact_limits /= _KERNEL.HAAR_UNIT
    last_row = _OFFSET_LIMIT // storage.tile_pitch - 1
    readings = readings_of(model, used, branches.right, last_row, screening.fit_16_bits(exact_limits))
    # Stumps may run in any order, and the CPU foresees runs of one kind.
    order = np.argsort(branches.stages * len(Kind) + readings.kinds * stumps, kind="stable")
    records = _branch_records(branches, readings, thresholds)
    strip_weights, losses = np.empty(0, np.int32), None
    if screens:
        losses = screening.losses_of(branches, limits)
        records["loss"], records["refund"] = _twice(losses.gains.clip(0)), _twice(losses.gains.clip(max=0))
    if screens and model.feature_type == "HAAR":
        numbers = map(_twice, screening.haar_screens(exact_limits, readings))
        records["limit"], records["low_limit"], records["start"], strip_weights = numbers
    stages, scoring_stage = _stage_records(model, branches, limits, losses, storage)
    pack, step_1, step_2 = (_offsets(records, readings, storage, step, order) for step in range(3))
    subsets = np.empty(0, np.uint8)
    if model.feature_type == "LBP":
        words = model.trees.splits[branches.nodes] ^ -branches.right[:, None].astype(np.int32)
        # The kernels invert a code's bits, which reverses the table.
        codes = np.unpackbits(words.view(np.uint8), axis=1, bitorder="little")
        subsets = np.packbits(codes[:, ::-1], axis=1, bitorder="little")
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
        stages=stages,
        scoring_stage=scoring_stage,
        leaves=_records(
            LEAF,
            branch=order.argsort(),
            starts_tree=branches.slots == 1,
            otherwise=branches.defaults,
            value=branches.values,
        ),
        subsets=subsets.ravel(),
        strip_starts=readings.strip_starts.astype(np.int32),
        weights=readings.weights.astype(np.float32),
        strip_weights=strip_weights,
        offsets=(pack, step_1, step_2),
    )


class _Storage:
    """Where the kernels keep integral images.

    A tile holds those of neighbouring windows. It keeps columns apart by their remainder, so that
    the same corner of 16 windows in a row is one load. A pack holds those of any 32 windows, interleaved.
    """

    def __init__(self, model: OpenCvCascade) -> None:
        width, height = model.window
        tilted = isinstance(model.features, HaarFeatures) and bool(model.features.tilted.any())
        self.tilted, self.is_hog = tilted, model.feature_type == "HOG"
        run = _KERNEL.HOG_RUN if self.is_hog else _KERNEL.RUN
        # Tiles overlap by a window's width, which this keeps to a quarter. Whole pairs of groups fit.
        self.tile_pixels = _round_up(max(_TILE_PIXELS, 4 * width), run)
        self.tile_columns = _round_up(self.tile_pixels + width + 1, run)
        # HOG has a 32-bit integral for each bin, and one for them all.
        words = 2 * (_KERNEL.HOG_BINS + 1) if self.is_hog else _KERNEL.COPIES * (1 + tilted)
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
            bits = 3 if self.is_hog else step - 1
            column = (x & (1 << bits) - 1) * (self.tile_columns >> bits) + (x >> bits)
            column = column + integral * self.tile_columns
            # A HOG entry takes two words. Otherwise, each 16 words are followed by a copy of the next 16.
            skipped = column if self.is_hog else column & -_KERNEL.GROUP
            offsets = y * self.tile_pitch + column + skipped
        return np.ascontiguousarray(offsets, np.int32)


def _thresholds(model: OpenCvCascade, branches: Branches) -> Array:
    """A branch is taken where its value, negated if it goes right, is below this."""
    thresholds = np.zeros(len(branches.nodes), np.float32)
    if model.feature_type != "LBP":
        unit = np.float32(_KERNEL.HAAR_UNIT if model.feature_type == "HAAR" else 1)
        with np.errstate(over="ignore"):
            thresholds = model.trees.splits[branches.nodes] * unit
            # To go right is for the negated value to be below this.
            thresholds[branches.right] = np.nextafter(-thresholds[branches.right], np.float32(np.inf))
    return thresholds


def _branch_records(branches: Branches, readings: Readings, thresholds: Array) -> Array:
    """BRANCH records in file order, without their offsets or the numbers for screening."""
    # The kernels remember who took the previous branch. Others that lead on are kept in slots, from 2 up.
    from_slot = (branches.parents > 0) & (branches.parents != branches.slots - 1)
    unkept = np.where(branches.parents > 0, _KERNEL.FROM_PREVIOUS, _KERNEL.FROM_ROOT)
    sources = np.where(from_slot, branches.parents + _KERNEL.FROM_PREVIOUS, unkept)
    kept = (np.arange(len(sources)) - branches.slots + branches.parents)[from_slot]
    sources[kept] += (branches.slots[kept] + _KERNEL.FROM_PREVIOUS) << 16
    return _records(
        BRANCH,
        form=readings.kinds,
        slots=sources,
        factor=np.where(readings.kinds >= Kind.WIDE, readings.factors, _twice(readings.factors)),
        gain=branches.gains,
        threshold=thresholds,
        start=4 * SUBSET_WORDS * np.arange(len(sources)),
    )


def _offsets(records: Array, readings: Readings, storage: _Storage, step: int, order: Array) -> Offsets:
    offsets = storage.offsets(readings.corners, step)[order].astype(np.uint16)
    branches = records.take(order)
    branches["corners"] = offsets[:, :8].astype("<u2", order="C").view("<u8")
    branches["form"] += offsets[:, 8].astype(np.uint32) << 16
    return Offsets(branches, storage.offsets(readings.strips, step))


def _stage_records(
    model: OpenCvCascade,
    branches: Branches,
    limits: Limits,
    losses: screening.Losses | None,
    storage: _Storage,
) -> tuple[Array, int]:
    """The STAGE_RECORDs in the order that they are run, and where the file's last stage is among them.

    Stage 0 comes first, as it decides which windows OpenCV skips. The others may come in any order.
    """
    counts = np.bincount(branches.stages, minlength=model.stage_count)
    stages = _records(
        STAGE_RECORD,
        pass_mark=limits.exact,
        first=counts.cumsum() - counts,
        count=counts,
        low=limits.low,
        high=limits.high,
    )
    order = np.arange(len(stages))
    if losses is not None:
        early, late = order[1:_SCREENED_STAGES], order[_SCREENED_STAGES:]
        order = np.concatenate([order[:1], early, late, early])
        stages["first_loss"], stages["most_lost"] = losses.first, losses.most
        stages = stages[order]
        stages["screens"][1 : 1 + len(early)] = True
        stages["screens"][0], stages["safely_lost"][0] = losses.safe >= 0, losses.safe
    if storage.pack_rows:
        # Few enough windows are cheaper to queue for a full batch than to carry through a stage as they are.
        move = storage.pack_corners / _CORNERS_A_BRANCH[model.feature_type]
        share = stages["count"] / (move + stages["count"]) * (np.arange(len(stages)) < _KERNEL.QUEUED_STAGES)
        stages["thin_batch"] = _KERNEL.LANES * share
        stages["thin_row"] = np.minimum(_KERNEL.GROUP * share * _ROW_COST, _KERNEL.GROUP)
    return stages, int(order.argmax()) if len(order) else 0


def _records(dtype: np.dtype[np.void], **columns: Array) -> Array:
    records = np.zeros(len(next(iter(columns.values()))), dtype)
    for name, column in columns.items():
        records[name] = column
    return records


def _twice(numbers: Array) -> Array:
    """Whole numbers modulo 65536, each as two 16-bit lanes."""
    return np.asarray((numbers.astype(np.int64) & 0xFFFF) * 0x10001).astype(np.int32)


def _round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple
