# Integrals of the moments that region covariances need, in 32 bits that wrap around.
#
# A pixel's six values, from 0 to 255, are |Ix|, |Iy|, the gradient's magnitude, |Ixx|, |Iyy| and its angle.
# The moments of position alone follow from a region's size, so they are not stored.
from libc.stdint cimport int16_t, int32_t
from libc.string cimport memset

from premapped.cell_grid cimport unshuffle
from premapped.records cimport CELL
from simd.lanes cimport (
    F32, I16, I32, absolute, add_neighbours, as_i16, dot_pairs, f32, i16, i32, load, minimum, square_root,
    store, to_i32,
)
from premapped.mapping cimport even_floats, odd_floats
from engine.scanner cimport round_up
from premapped.smoothing cimport Smoother, smoothed_row


cdef enum:
    VALUES = 6
    # Where each kind of moment starts. Products are of each value with every earlier one.
    SUMS = 0
    SQUARES = 6
    WITH_X = 12
    WITH_Y = 18
    PRODUCTS = 24
    MOMENTS = 40  # those 24 and the 15 products, rounded up to a multiple of 32 bytes
    PADDED_MOMENTS = 48  # three whole vectors


cdef inline int product_at(int value, int earlier) noexcept nogil:
    return PRODUCTS + value * (value - 1) // 2 + earlier


cdef inline size_t cov_cells_size(int width) noexcept nogil:
    return 4 * PADDED_MOMENTS * round_up(width, 32) // CELL


cdef inline I32 magnitude(F32 dx, F32 dy) noexcept nogil:
    return to_i32(square_root(dx * dx + dy * dy) + f32(0.5))


cdef inline I32 angle(F32 dx, F32 dy) noexcept nogil:
    """arctan(|Ix| / |Iy|) at 160 to a radian, so that a right angle, 251, fits a byte."""
    # This is pi / 4 + arctan(slope), and for |s| <= 1, arctan(s) is within 0.005 of 0.9724 s - 0.1919 s^3.
    # Times 160, those are 125.66 (and 0.5 to round), 155.58 and 30.7. The 1e-3 keeps a flat pixel finite.
    cdef F32 slope = (dx - dy) / (dx + dy + f32(1e-3))
    return to_i32(f32(126.16) + slope * (f32(155.58) - f32(30.7) * slope * slope))


cdef inline void pixel_values(const Smoother* rows, int y, Py_ssize_t x, I16* values) noexcept nogil:
    cdef I16 left = load(smoothed_row(rows, 0, y + 1) + x), right = load(smoothed_row(rows, 0, y + 1) + x + 2)
    cdef I16 above = load(smoothed_row(rows, 0, y) + x + 1)
    cdef I16 below = load(smoothed_row(rows, 0, y + 2) + x + 1)
    cdef I16 centre = load(smoothed_row(rows, 0, y + 1) + x + 1)
    cdef I16 dx = absolute(right - left), dy = absolute(below - above)
    cdef F32 even_dx = even_floats(dx), even_dy = even_floats(dy)
    cdef F32 odd_dx = odd_floats(dx), odd_dy = odd_floats(dy)
    # Smoothed pixels are 16 times too large, so this is twice the first derivatives and 4 times the second.
    values[0] = dx >> 3
    values[1] = dy >> 3
    values[2] = as_i16(magnitude(even_dx, even_dy) | (magnitude(odd_dx, odd_dy) << 16)) >> 3
    values[3] = absolute(left + right - centre - centre) >> 2
    values[4] = absolute(above + below - centre - centre) >> 2
    values[5] = as_i16(angle(even_dx, even_dy) | (angle(odd_dx, odd_dy) << 16))
    cdef int k
    for k in range(VALUES):
        values[k] = minimum(values[k], i16(255))


cdef inline void sum_run(const Smoother* rows, int top, int left, int32_t* cells) noexcept nogil:
    """The moments of eight cells."""
    cdef int16_t places[32]
    cdef I16 values[CELL][VALUES]
    cdef I32 pairs[PADDED_MOMENTS]
    cdef I32 parts[8]
    cdef int y, k, other, group
    for k in range(32):
        places[k] = k
    for k in range(PADDED_MOMENTS):
        pairs[k] = i32(0)
    for y in range(CELL):
        pixel_values(rows, y, left, values[y])
    for k in range(VALUES):
        for y in range(CELL):
            pairs[SUMS + k] = pairs[SUMS + k] + dot_pairs(values[y][k], i16(1))
            pairs[SQUARES + k] = pairs[SQUARES + k] + dot_pairs(values[y][k], values[y][k])
            pairs[WITH_X + k] = pairs[WITH_X + k] + dot_pairs(values[y][k], load(&places[0]))
            pairs[WITH_Y + k] = pairs[WITH_Y + k] + dot_pairs(values[y][k], i16(y))
            for other in range(k):
                pairs[product_at(k, other)] = pairs[product_at(k, other)] + dot_pairs(
                    values[y][k], values[y][other]
                )
        pairs[WITH_X + k] = pairs[WITH_X + k] + pairs[SUMS + k] * i32(left)
        pairs[WITH_Y + k] = pairs[WITH_Y + k] + pairs[SUMS + k] * i32(top)
    for group in range(3):
        for k in range(8):
            parts[k] = add_neighbours(pairs[16 * group + 2 * k], pairs[16 * group + 2 * k + 1])
        unshuffle(parts, 8, 3)
        for k in range(8):
            store(cells + PADDED_MOMENTS * k + 16 * group, parts[k])


cdef inline void add_cov_row(const Smoother* rows, int columns, int32_t* corners) noexcept nogil:
    """Fills the integral's next row, and may scribble on the 32 bytes after it."""
    cdef int32_t* cells = <int32_t*>rows.spare
    cdef const int32_t* above = corners - (columns + 1) * <int>MOMENTS
    cdef I32 running[3]
    cdef Py_ssize_t x, at
    cdef int k
    for x in range((columns + 7) >> 3):
        sum_run(rows, rows.rows_read - 2 * CELL, 32 * x, cells + 8 * PADDED_MOMENTS * x)
    memset(corners, 0, 4 * MOMENTS)
    for k in range(3):
        running[k] = i32(0)
    for x in range(columns):
        for k in range(3):
            at = (x + 1) * MOMENTS + 16 * k
            running[k] = running[k] + load(&cells[x * PADDED_MOMENTS + 16 * k])
            store(corners + at, running[k] + load(above + at))
