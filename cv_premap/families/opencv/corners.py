"""Features as the corners of integral images that the kernels read.

Haar and LBP integrals are 16 bits wide and wrap around. A narrow feature, whose value fits in 16 bits,
is read straight from its corners. Any other is wide: its rectangles are cut into strips that each fit.
"""

from __future__ import annotations

import enum
from typing import NamedTuple

import numpy as np

from cv_premap import kernels
from cv_premap.arrays import Array
from cv_premap.errors import InputError
from cv_premap.families.opencv.model import HaarFeatures, HogFeatures, LbpFeatures, OpenCvCascade

MAX_STRIPS = 1_000_000  # bounds the memory that a file can ask for

_KERNEL = kernels.opencv_scan.constants
# The most white pixels whose sum fits in 16 bits, with a sign and without.
_SIGNED_PIXELS = 32767 // 255
_UNSIGNED_PIXELS = 65535 // 255
_CORNER_SIGNS = np.array([1, -1, -1, 1], np.float32)
_ACROSS, _DOWN = np.array([0, 1, 0, 1], np.int32), np.array([0, 0, 1, 1], np.int32)


class Kind(enum.IntEnum):
    """How a value follows from corners a, b, c, ... and a whole number k."""

    EDGE = _KERNEL.EDGE  # a + b - c - d + 2 * (e - f)
    LINE = _KERNEL.LINE  # a + b - c - d + k * (e + f - g - h)
    CHECKER = _KERNEL.CHECKER  # k * (a + b + c + d - 2 * (e + f + g + h) + 4 * i)
    GRID = _KERNEL.GRID  # LBP: a to d are its columns, and e to h its rows
    WIDE = _KERNEL.WIDE  # from the rectangles that start at number k
    NESTED = _KERNEL.NESTED  # the same, where a to d surround e to h, and both parts fit in 16 bits


class Corners(NamedTuple):
    """Places in a window's integral images. The three arrays broadcast together."""

    x: Array
    y: Array
    integral: Array  # Haar: 1 if tilted. HOG: the bin, or _KERNEL.HOG_BINS for all of them


class Readings(NamedTuple):
    """How to read the feature of each branch."""

    kinds: Array
    factors: Array  # k
    corners: Corners  # (branches, 9)
    # Wide features' rectangles; a Haar cascade's first is the one whose variance it takes.
    strips: Corners  # (strips, 4)
    strip_starts: Array  # for each rectangle, and the end
    weights: Array


def readings_of(
    model: OpenCvCascade, used: Array, negated: Array, last_row: int, may_be_narrow: Array
) -> Readings:
    """For the features numbered `used`, with values `negated` or not. Narrow ones end by `last_row`."""
    features = model.features
    if isinstance(features, HogFeatures):
        return _hog_readings(features, used, negated)
    if isinstance(features, LbpFeatures):
        return _lbp_readings(features, used, last_row)
    inner = [1, 1, model.window[0] - 2, model.window[1] - 2, 0]
    return _haar_readings(features, used, negated, last_row, may_be_narrow, inner)


def _strips_of(rects: Array) -> tuple[Corners, Array]:
    """The corners of strips that tile the rectangles, (strips, 4), and where each one's strips start."""
    x, y, w, h, tilted = rects.T
    most = _UNSIGNED_PIXELS >> tilted  # a tilted cell holds two pixels
    strip_w = np.clip(w, 1, most)
    strip_h = most // strip_w
    columns = -(-w // strip_w)
    counts = columns * -(-h // strip_h)
    starts = np.concatenate([[0], counts.cumsum()])
    if starts[-1] > MAX_STRIPS:
        limit = MAX_STRIPS * _UNSIGNED_PIXELS
        raise InputError(f"the features cover too many pixels in all; the limit is about {limit:,}")
    of = np.arange(len(rects)).repeat(counts)
    row, column = np.divmod(np.arange(len(of)) - starts[of], columns[of])
    across = np.minimum((column[:, None] + _ACROSS) * strip_w[of, None], w[of, None])
    down = np.minimum((row[:, None] + _DOWN) * strip_h[of, None], h[of, None])
    return _corners_from(x[of, None], y[of, None], across, down, tilted[of, None]), starts


def _corners_from(x: Array, y: Array, across: Array, down: Array, tilted: Array) -> Corners:
    """The places so far along a rectangle's width and height from (x, y)."""
    return Corners(x + across - down * tilted, y + down + across * tilted, tilted)


def _haar_readings(
    features: HaarFeatures, used: Array, negated: Array, last_row: int, may_be_narrow: Array, inner: list[int]
) -> Readings:
    rects, tilted = features.rects[used], features.tilted[used, None].astype(np.int32)
    weights = np.where(negated[:, None], -features.weights[used], features.weights[used])
    rects[weights == 0] = 0
    x, y, w, h = rects.transpose(2, 0, 1)[..., None]
    corners = _corners_from(x, y, w * _ACROSS, h * _DOWN, tilted[..., None])
    small_weights = weights.clip(-1000, 1000)  # any larger is wide anyway
    kinds, factors, order = _match_patterns(corners.x + (corners.y << 16), small_weights)
    narrow, nested = _fit_16_bits(rects, small_weights, tilted)
    kinds[~(narrow & may_be_narrow)] = Kind.WIDE
    nested &= kinds == Kind.WIDE
    kinds[nested] = Kind.NESTED
    # Of 12 corners, the outer rectangle's and then the inner one's, each with its added two first.
    order[nested] = 12 * nested.nonzero()[0][:, None] + [0, 3, 1, 2, 4, 7, 5, 6, 0]
    kinds[corners.y[:, 0, 3] > last_row] = Kind.WIDE
    wide = kinds >= Kind.WIDE
    factors[wide] = 1 + 3 * np.arange(wide.sum())  # three rectangles each, after the one for contrast
    wide_rects = np.column_stack([rects[wide].reshape(-1, 4), tilted[wide].repeat(3)])
    return Readings(
        kinds,
        factors,
        Corners(corners.x.ravel()[order], corners.y.ravel()[order], tilted),
        *_strips_of(np.vstack([inner, wide_rects])),
        np.append(1, weights[wide]),
    )


def _match_patterns(places: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Each feature's kind, its factor, and the flat indices of its corners in that kind's order.

    A feature has 12 corners, four to each rectangle, and each counts with some weight, its share. Corners
    that coincide are merged, and the shares, sorted by size, are compared with each kind's formula.
    """
    shares = weights[..., None] * _CORNER_SIGNS
    # An inner rectangle may share a corner with the outer one, or its opposite corner with the other.
    for keeper, giver, turn in ((0, 1, 1), (0, 2, 1), (1, 2, -1)):
        moved = shares[:, giver, ::turn] * (places[:, keeper] == places[:, giver, ::turn])
        shares[:, keeper] += moved
        shares[:, giver, ::turn] -= moved
    shares = shares.reshape(-1, 12)
    ranks = np.where(shares == 0, np.float32(np.inf), 2 * np.abs(shares) + (shares < 0))
    order = ranks.argsort(axis=1) + 12 * np.arange(len(shares))[:, None]
    shares = shares.ravel()[order]
    # Each kind, where its k is found, and the shares that are fixed and that are multiples of k.
    patterns = (
        (Kind.EDGE, 4, [1, 1, -1, -1, 2, -2, 0, 0, 0, 0, 0, 0], [0] * 12),
        (Kind.LINE, 4, [1, 1, -1, -1, 0, 0, 0, 0, 0, 0, 0, 0], [0, 0, 0, 0, 1, 1, -1, -1, 0, 0, 0, 0]),
        (Kind.CHECKER, 0, [0] * 12, [1, 1, 1, 1, -2, -2, -2, -2, 4, 0, 0, 0]),
    )
    kinds, factors = np.full(len(shares), Kind.WIDE.value), np.zeros(len(shares), np.int64)
    for kind, at, fixed, scaled in patterns:
        expected = np.array(fixed, np.float32) + shares[:, at, None] * np.array(scaled, np.float32)
        matches = (shares == expected).all(axis=1)
        kinds[matches], factors[matches] = kind, shares[matches, at]
    return kinds, factors, order[:, :9]


def _fit_16_bits(rects: Array, weights: Array, tilted: Array) -> tuple[Array, Array]:
    """Whether each feature's value is sure to fit, and whether its two parts are."""
    x, y, w, h = rects.transpose(2, 1, 0)
    tilted = tilted[:, 0]
    # Along its own sides, in half steps, a tilted rectangle is upright.
    left, top = np.where(tilted, x + y, 2 * x), np.where(tilted, y - x, 2 * y)
    right, bottom = left + 2 * w, top + 2 * h
    inside = (left >= left[0]) & (right <= right[0]) & (top >= top[0]) & (bottom <= bottom[0])
    areas = w * h << tilted
    inside = (inside & ((left - left[0]) % 2 == 0)) | (areas == 0)
    apart = (left[1] >= right[2]) | (left[2] >= right[1]) | (top[1] >= bottom[2]) | (top[2] >= bottom[1])
    is_nested = inside[1] & inside[2] & (apart | (areas[2] == 0))
    rest = areas[0] - areas[1] - areas[2]
    # The rest counts once, with one sign. The inner rectangles count `excess` times, with the other.
    excess = -weights[:, 1:].T * weights[:, 0] - 1
    is_usual = (np.abs(weights[:, 0]) == 1) & (((excess >= 0) & (excess % 1 == 0)) | (areas[1:] == 0)).all(
        axis=0
    )
    return (
        is_nested & is_usual & (np.maximum(rest, (excess * areas[1:]).sum(axis=0)) <= _SIGNED_PIXELS),
        is_nested & (areas[2] == 0) & (np.maximum(rest, areas[1]) <= _UNSIGNED_PIXELS),
    )


def _lbp_readings(features: LbpFeatures, used: Array, last_row: int) -> Readings:
    x, y, w, h = features.rects[used].T[..., None]
    wide = ((w * h > _SIGNED_PIXELS) | (y + 3 * h > last_row))[:, 0]
    steps, upright = np.arange(9) % 4, np.zeros_like(x)
    corners = Corners((x + w * steps) * (np.arange(9) < 4), (y + h * steps) * (np.arange(9) >= 4), upright)
    row, column = np.divmod(np.arange(9), 3)
    cells = np.broadcast_arrays(*(part[wide] for part in (x + w * column, y + h * row, w, h, upright)))
    strips = _strips_of(np.stack(cells, axis=-1).reshape(-1, 5))
    kinds = np.where(wide, Kind.WIDE, Kind.GRID)
    return Readings(kinds, 9 * (wide.cumsum() - 1), corners, *strips, np.empty(0))


def _hog_readings(features: HogFeatures, used: Array, negated: Array) -> Readings:
    """Four uncut rectangles each: the cell and the block of even windows, and of odd ones a step on."""
    x, y, w, h = features.rects[used].T[..., None]
    cell, orientation = np.divmod(features.components[used, None], _KERNEL.HOG_BINS)
    xs = np.hstack([x + w * (cell % 2 + _ACROSS), x + 2 * w * _ACROSS])
    ys = np.hstack([y + h * (cell // 2 + _DOWN), y + 2 * h * _DOWN])
    integrals = np.where(np.arange(8) < 4, orientation, _KERNEL.HOG_BINS)
    parts = np.hstack([xs, xs + _KERNEL.HOG_STEP]), np.tile(ys, 2), np.tile(integrals, 2)
    unused = np.zeros((len(used), 9), np.int32)
    return Readings(
        np.full(len(used), Kind.WIDE.value),
        4 * np.arange(len(used)),
        Corners(unused, unused, unused),
        Corners(*(part.reshape(-1, 4) for part in parts)),
        np.arange(4 * len(used) + 1),
        np.where(negated, -1, 1).repeat(4),
    )
