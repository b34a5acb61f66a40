"""Haar and LBP features of training samples, and how well each feature could split them.

Samples lie in lanes. Integral images exist for one block of samples at a time, so they stay in
the cache and their memory does not grow with the number of samples.
"""

from simd.lanes cimport *
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from opencv.definitions cimport LBP_CODES, contrast_norm, flat_norm, haar_value, inner_area, lbp_code
from training.sample_integrals cimport SAMPLES, gather, integrate_tilted, integrate_upright

import math

import numpy as np

cdef enum:
    HAAR_BINS = 64  # enough to rank features; the best few are then cut exactly

BLOCK = SAMPLES
CODES = LBP_CODES


# A rectangle's four corners in the integral images of a block. Each points at that corner of every sample,
# and the rectangle's sum is first - second - third + last.
cdef struct Rect:
    const int32_t* first
    const int32_t* second
    const int32_t* third
    const int32_t* last


cdef inline I32 rect_sum(Rect rect, int at) noexcept nogil:
    return load(rect.first + at) - load(rect.second + at) - load(rect.third + at) + load(rect.last + at)


cdef aligned_zeros(shape):
    """Lanes that straddle two cache lines would halve the speed of loads."""
    spare = np.zeros(math.prod(shape) + 16, np.int32)
    return spare[-spare.ctypes.data % 64 // 4:][:math.prod(shape)].reshape(shape)


def haar_norms(const uint8_t[:, :, ::1] windows):
    """Each window's contrast norm, or 0 where the detector rejects the window as flat."""
    cdef Py_ssize_t index, y, x, height = windows.shape[1], width = windows.shape[2]
    cdef double area = inner_area(width, height)
    cdef float norm, flat = flat_norm(area)
    cdef float[::1] norms = np.empty(windows.shape[0], np.float32)
    cdef uint32_t level, total, squares
    with nogil:
        for index in range(windows.shape[0]):
            total = squares = 0
            for y in range(1, height - 1):
                for x in range(1, width - 1):
                    level = windows[index, y, x]
                    total += level
                    squares += level * level
            norm = contrast_norm(area, total, squares)
            norms[index] = norm if norm < flat else 0
    return np.asarray(norms)


cdef class Splitter:
    """Features on samples. One thread may use it at a time.

    chosen: which of the windows (n, height, width) are the samples; a multiple of BLOCK of them.
    norms: each sample's contrast norm, or None for LBP.
    rects, weights, tilted: as in HaarFeatures; an LBP feature's first rectangle is its whole grid.
    """

    cdef const uint8_t[:, :, ::1] windows
    cdef const Py_ssize_t[::1] chosen
    cdef const float[::1] norms
    cdef const int32_t[:, :, ::1] rects
    cdef const float[:, ::1] weights
    cdef const uint8_t[::1] tilted
    cdef int32_t[:, :, :, ::1] integrals  # upright and perhaps tilted, y, x, sample
    cdef int32_t[:, ::1] quads
    cdef bint is_lbp

    def __init__(self, windows, chosen, norms, rects, weights, tilted):
        self.windows = windows
        self.chosen = chosen
        self.is_lbp = norms is None
        self.norms = norms
        self.rects = rects
        self.weights = weights
        self.tilted = tilted.view(np.uint8)
        height, width = windows.shape[1:]
        self.integrals = aligned_zeros((2 if tilted.any() else 1, height + 1, width + 1, SAMPLES))
        # Four pixels a word, and room for `gather` to finish its last piece of 16 words.
        self.quads = aligned_zeros((height * width // 4 + 16, SAMPLES))

    def responses(self):
        """(features, samples): Haar values as the detector computes them, or LBP codes."""
        shape = self.rects.shape[0], self.chosen.shape[0]
        result = np.empty(shape, np.int32 if self.is_lbp else np.float32)
        cdef int32_t[:, ::1] out = result.view(np.int32)
        cdef Py_ssize_t block, first, feature
        with nogil:
            for block in range(self.chosen.shape[0] // SAMPLES):
                first = block * SAMPLES
                self.integrate(first)
                for feature in range(self.rects.shape[0]):
                    if self.is_lbp:
                        self.lbp(feature, &out[feature, first])
                    else:
                        self.haar(feature, first, <float*>&out[feature, first])
        return result

    def gains(self, const int64_t[::1] masses, bint discrete):
        """Each feature's gain (see `gain`) at its best split, estimated from a histogram.

        A mass holds a sample's weight in its low half and its weight times its target in its high
        half, as integers, so that one exact addition sums both. The first block sets each Haar
        feature's range of values, so it should be a fair sample.
        """
        cdef Py_ssize_t count = self.rects.shape[0], block, first, feature
        cdef int64_t[:, ::1] histograms = np.zeros((count, LBP_CODES if self.is_lbp else HAAR_BINS), np.int64)
        cdef float[:, ::1] ranges = np.empty((count, 2), np.float32)
        cdef double[::1] result = np.empty(count)
        cdef float[SAMPLES] values
        cdef int32_t[SAMPLES] bins
        with nogil:
            for block in range(self.chosen.shape[0] // SAMPLES):
                first = block * SAMPLES
                self.integrate(first)
                for feature in range(count):
                    if self.is_lbp:
                        self.lbp(feature, bins)
                    else:
                        self.haar(feature, first, values)
                        if first == 0:
                            find_range(values, &ranges[feature, 0])
                        put_in_bins(values, &ranges[feature, 0], bins)
                    accumulate(bins, &masses[first], &histograms[feature, 0])
            for feature in range(count):
                if self.is_lbp:
                    result[feature] = subset_gain(&histograms[feature, 0], discrete)
                else:
                    result[feature] = threshold_gain(&histograms[feature, 0], discrete)
        return np.asarray(result)

    cdef void integrate(self, Py_ssize_t first) noexcept nogil:
        cdef int height = self.windows.shape[1], width = self.windows.shape[2]
        gather(&self.windows[0, 0, 0], height * width, &self.chosen[first], &self.quads[0, 0])
        integrate_upright(&self.quads[0, 0], width, height, &self.integrals[0, 0, 0, 0])
        if self.integrals.shape[0] == 2:
            integrate_tilted(&self.quads[0, 0], width, height, &self.integrals[1, 0, 0, 0])

    cdef inline Rect rect(self, Py_ssize_t feature, int index) noexcept nogil:
        cdef const int32_t* box = &self.rects[feature, index, 0]
        cdef int x = box[0], y = box[1], w = box[2], h = box[3], tilt = self.tilted[feature]
        return Rect(
            &self.integrals[tilt, y, x, 0],
            &self.integrals[tilt, y + tilt * w, x + w, 0],
            &self.integrals[tilt, y + h, x - tilt * h, 0],
            &self.integrals[tilt, y + h + tilt * w, x + w - tilt * h, 0],
        )

    cdef void haar(self, Py_ssize_t feature, Py_ssize_t first, float* out) noexcept nogil:
        cdef Rect whole = self.rect(feature, 0), part = self.rect(feature, 1), other = self.rect(feature, 2)
        cdef const float* weights = &self.weights[feature, 0]
        cdef const float* norms = &self.norms[first]
        cdef float whole_weight = weights[0], part_weight = weights[1], other_weight = weights[2]
        cdef I32 third = i32(0)
        cdef F32 value
        cdef int at
        for at in range(0, SAMPLES, 16):
            if other_weight != 0:
                third = rect_sum(other, at)
            value = haar_value(
                rect_sum(whole, at), whole_weight, rect_sum(part, at), part_weight, third, other_weight
            )
            store(out + at, value * load(norms + at))

    cdef void lbp(self, Py_ssize_t feature, int32_t* out) noexcept nogil:
        cdef const int32_t* grid = &self.rects[feature, 0, 0]
        cdef const int32_t* origin = &self.integrals[0, grid[1], grid[0], 0]
        cdef Py_ssize_t across = grid[2] // 3 * SAMPLES
        cdef Py_ssize_t down = grid[3] // 3 * self.integrals.shape[2] * SAMPLES
        cdef I32[4][3] strips  # the three columns of cells, summed from the top of the window to each line
        cdef I32[9] cells
        cdef const int32_t* line
        cdef int at, row, column
        for at in range(0, SAMPLES, 16):
            for row in range(4):
                line = origin + row * down + at
                for column in range(3):
                    strips[row][column] = load(line + (column + 1) * across) - load(line + column * across)
            for row in range(3):
                for column in range(3):
                    cells[3 * row + column] = strips[row + 1][column] - strips[row][column]
            store(out + at, lbp_code(cells))


cdef void find_range(const float* values, float* start_and_scale) noexcept nogil:
    cdef float low = values[0], high = values[0]
    cdef int at
    for at in range(SAMPLES):
        low, high = min(low, values[at]), max(high, values[at])
    start_and_scale[0] = low
    start_and_scale[1] = <float>HAAR_BINS / max(high - low, <float>1e-12)  # finite if all are equal


cdef inline void put_in_bins(const float* values, const float* start_and_scale, int32_t* bins) noexcept nogil:
    cdef F32 start = f32(start_and_scale[0]), scale = f32(start_and_scale[1]), place
    cdef int at
    for at in range(0, SAMPLES, 16):
        place = (load(values + at) - start) * scale
        store(bins + at, to_i32(minimum(maximum(place, f32(0)), f32(HAAR_BINS - 1))))


cdef inline void accumulate(const int32_t* bins, const int64_t* masses, int64_t* histogram) noexcept nogil:
    cdef int at, step
    for at in range(0, SAMPLES, 16):
        for step in range(16):  # short enough for the compiler to unroll
            histogram[bins[at + step]] += masses[at + step]


cdef inline double weight_of(int64_t mass) noexcept nogil:
    return <int32_t>mass


cdef inline double pull_of(int64_t mass) noexcept nogil:
    return <int32_t>(mass >> 32)


cdef inline double gain(int64_t left, int64_t right, bint discrete) noexcept nogil:
    """For discrete boosting, the weight voted right less that voted wrong; else the fall in squared error."""
    cdef double spread = pull_of(left) * weight_of(right) - pull_of(right) * weight_of(left)
    if weight_of(left) == 0 or weight_of(right) == 0:
        return 0
    if discrete:
        return max(pull_of(left) - pull_of(right), pull_of(right) - pull_of(left))
    return spread * spread / (weight_of(left) * weight_of(right) * weight_of(left + right))


cdef inline int64_t total_of(const int64_t* histogram, int count) noexcept nogil:
    cdef int64_t total = 0
    cdef int at
    for at in range(count):
        total += histogram[at]
    return total


cdef double threshold_gain(const int64_t* histogram, bint discrete) noexcept nogil:
    cdef int64_t total = total_of(histogram, HAAR_BINS), left = 0
    cdef double best = 0
    cdef int at
    for at in range(HAAR_BINS - 1):
        left += histogram[at]
        best = max(best, gain(left, total - left, discrete))
    return best


cdef double subset_gain(const int64_t* histogram, bint discrete) noexcept nogil:
    """The best subset holds the codes whose mean target is below a level that lies midway between the
    two sides' means. Two steps towards that level come close, at a fraction of the cost of a sort."""
    cdef int64_t total = total_of(histogram, LBP_CODES), left
    cdef double level = 0 if discrete else pull_of(total) / weight_of(total)
    left = mass_below(histogram, level)
    if not discrete and 0 < weight_of(left) < weight_of(total):
        level = (pull_of(left) / weight_of(left) + pull_of(total - left) / weight_of(total - left)) / 2
        left = mass_below(histogram, level)
    return gain(left, total - left, discrete)


cdef int64_t mass_below(const int64_t* histogram, float level) noexcept nogil:
    cdef const int32_t* halves = <const int32_t*>histogram
    cdef I32 low, high, chosen, sums = i32(0)
    cdef F32 weights, pulls
    cdef int64_t[8] masses
    cdef int at
    for at in range(0, 2 * LBP_CODES, 32):
        low, high = load(halves + at), load(halves + at + 16)
        weights, pulls = to_f32(evens(low, high)), to_f32(odds(low, high))
        chosen = as_i32(where_less(pulls, f32(level) * weights, as_f32(i32(-1)), f32(0)))
        sums = sums + (low & zip_low(chosen, chosen)) + (high & zip_high(chosen, chosen))
    store(<int32_t*>masses, sums)
    return total_of(masses, 8)
