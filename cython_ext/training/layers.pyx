"""The arithmetic of training the refiner's network.

The forward pass and both gradients are the detector's own product of 16-bit numbers. Weights and gradients
are scaled to that range as they are needed, and everything between two products is done in floats.
"""
from libc.stdint cimport int16_t, int32_t

from refiner.records cimport ACTIVATION_UNIT, LARGEST_ACTIVATION
from refiner.tiles cimport MOST_TILE_ROWS, Operands, has_wide_tiles, store_narrowed, sum_tile, tile_rows
from simd.lanes cimport (
    F32, I32, absolute, f32, i32, lane, load, maximum, minimum, multiply_add, square_root, store, to_f32,
    to_i32, where_less, zip_high, zip_low,
)


cdef enum:
    # Pairs summed at once. So few keep their part of the right operand in the first cache.
    LONGEST_SUM = 160
    # Of weights and gradients: 2 * LONGEST_SUM * LARGEST_ACTIVATION times this just fits in 32 bits.
    LARGEST_FACTOR = 1600


cdef struct Result:
    float* values
    const int32_t* rows
    const int32_t* columns
    float scale
    bint add


cdef inline void store_tile(
    const Operands* of, Py_ssize_t first, Py_ssize_t column, int wide, const Result* result
) noexcept nogil:
    cdef I32 sums[2 * MOST_TILE_ROWS]
    cdef float* target
    cdef F32 values
    cdef int i, j
    sum_tile(of, first, column, wide, sums)
    for i in range(tile_rows()):
        if first + i < of.row_count:
            for j in range(wide):
                target = result.values + result.rows[first + i] + result.columns[(column >> 4) + j]
                values = to_f32(sums[wide * i + j]) * f32(result.scale)
                store(target, values + load(target) if result.add else values)


cdef void sum_piece(Operands of, Result result) noexcept nogil:
    cdef Py_ssize_t first = 0, column
    while first < of.row_count:
        column = 0
        while has_wide_tiles() and column + 32 <= of.columns:
            store_tile(&of, first, column, 2, &result)
            column += 32
        while column < of.columns:
            store_tile(&of, first, column, 1, &result)
            column += 16
        first += tile_rows()


def product(
    const int16_t[::1] left, const int32_t[::1] rows, const int32_t[::1] steps,
    const int16_t[:, :, ::1] right, float scale, float[::1] values, const int32_t[::1] value_rows,
    const int32_t[::1] value_columns, bint add,
):
    """Puts the scaled product into `values`, or adds it to them.

    Row i's j-th lane of columns goes to value_rows[i] + value_columns[j].
    """
    cdef Operands of = Operands(
        &left[0], &rows[0], &steps[0], &right[0, 0, 0], rows.shape[0], 0, right.shape[1]
    )
    cdef Result result = Result(&values[0], &value_rows[0], &value_columns[0], scale, add)
    cdef Py_ssize_t remaining = steps.shape[0]
    with nogil:
        while remaining:
            of.step_count = min(remaining, <Py_ssize_t>LONGEST_SUM)
            sum_piece(of, result)
            remaining -= of.step_count
            of.steps += of.step_count
            of.right += 2 * of.step_count * of.columns
            result.add = True


def quantise(const float[::1] values, int16_t[::1] whole):
    """Fills `whole` with the values, scaled to the range of a factor. Returns what 1 then stands for."""
    cdef F32 largest = f32(1e-30), gain, raised
    cdef float most = 0
    cdef Py_ssize_t i
    with nogil:
        for i in range(0, values.shape[0], 16):
            largest = maximum(absolute(load(&values[i])), largest)
        for i in range(16):
            most = max(most, lane(largest, i))
        gain = f32(<float>LARGEST_FACTOR / most)
        for i in range(0, values.shape[0], 16):
            # Conversion cuts towards zero, so values are made positive for it to round them.
            raised = multiply_add(load(&values[i]), gain, f32(<float>LARGEST_FACTOR + 0.5))
            store_narrowed(&whole[i], to_i32(raised) - i32(LARGEST_FACTOR))
    return most / <float>LARGEST_FACTOR


def pair_halves(const int16_t[::1] values, int16_t[::1] paired):
    """Puts each value of the second half beside its match in the first, for a sum over crops."""
    cdef Py_ssize_t i, half = values.shape[0] // 2
    with nogil:
        for i in range(0, half, 32):
            store(&paired[2 * i], zip_low(load(&values[i]), load(&values[half + i])))
            store(&paired[2 * i + 32], zip_high(load(&values[i]), load(&values[half + i])))


cdef inline F32 inverse_spread(const float* variances, float epsilon) noexcept nogil:
    return f32(1) / square_root(load(variances) + f32(epsilon))


def normalise(
    const float[:, ::1] sums, const float[:, ::1] affine, float epsilon, float[:, ::1] moments,
    int16_t[::1] result, const int32_t[::1] result_rows,
):
    """Brings each column to the scale and shift in `affine`, and writes it as rectified activations.

    `moments` receives the columns' means and variances.
    """
    cdef Py_ssize_t row, j, count = sums.shape[0], columns = sums.shape[1]
    cdef F32 value, total, squares, gain, shift
    with nogil:
        for j in range(0, columns, 16):
            total = squares = f32(0)
            for row in range(count):
                value = load(&sums[row, j])
                total, squares = total + value, multiply_add(value, value, squares)
            total = total / f32(count)
            store(&moments[0, j], total)
            store(&moments[1, j], maximum(squares / f32(count) - total * total, f32(0)))
            gain = load(&affine[0, j]) * inverse_spread(&moments[1, j], epsilon)
            shift = (load(&affine[1, j]) - gain * total) * f32(ACTIVATION_UNIT) + f32(0.5)
            gain = gain * f32(ACTIVATION_UNIT)
            for row in range(count):
                value = multiply_add(load(&sums[row, j]), gain, shift)
                value = minimum(maximum(value, f32(0)), f32(LARGEST_ACTIVATION))
                store_narrowed(&result[result_rows[row] + j], to_i32(value))


def normalise_backwards(
    float[:, ::1] sums, const float[:, ::1] affine, float epsilon, const float[:, ::1] moments,
    const float[::1] result_gradient, const int32_t[::1] result_rows, float[:, ::1] affine_gradient,
):
    """Replaces `sums` by their gradient, and fills `affine_gradient`."""
    cdef Py_ssize_t row, j, count = sums.shape[0], columns = sums.shape[1]
    cdef F32 mean, inverse, scale, shift, standard, passed, total, along
    with nogil:
        for j in range(0, columns, 16):
            mean, inverse = load(&moments[0, j]), inverse_spread(&moments[1, j], epsilon)
            scale, shift = load(&affine[0, j]), load(&affine[1, j])
            total = along = f32(0)
            for row in range(count):
                standard = (load(&sums[row, j]) - mean) * inverse
                passed = passed_back(standard, scale, shift, &result_gradient[result_rows[row] + j])
                total, along = total + passed, multiply_add(passed, standard, along)
            store(&affine_gradient[0, j], along)
            store(&affine_gradient[1, j], total)
            total, along = total / f32(count), along / f32(count)
            for row in range(count):
                standard = (load(&sums[row, j]) - mean) * inverse
                passed = passed_back(standard, scale, shift, &result_gradient[result_rows[row] + j])
                store(&sums[row, j], (passed - total - standard * along) * (scale * inverse))


cdef inline F32 passed_back(F32 standard, F32 scale, F32 shift, const float* gradient) noexcept nogil:
    return where_less(f32(0), multiply_add(standard, scale, shift), load(gradient), f32(0))
