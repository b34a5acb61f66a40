# What a Haar value, an LBP code and a window's contrast are, rounded exactly as OpenCV rounds them.
#
# Detection and training both take these from here. They differ only in how they reach the sums of pixels:
# detection has neighbouring windows in its lanes, and training has unrelated samples.
from libc.math cimport nextafterf, sqrt
from libc.stdint cimport int32_t, uint32_t

from simd.lanes cimport F32, I16, I32, add_where, f32, i16, i32, less, to_f32

cdef enum:
    LBP_CODES = 256  # a bit for each of the eight outer cells
    FLAT_DEVIATION = 10  # OpenCV rejects a Haar window whose grey levels deviate by no more than this

ctypedef fused Sums:
    I16
    I32


cdef inline F32 haar_value(
    I32 first, float first_weight, I32 second, float second_weight, I32 third, float third_weight
) noexcept nogil:
    """From the sums of its rectangles, of which the third may be absent. The order sets the rounding."""
    cdef F32 value = f32(first_weight) * to_f32(first) + f32(second_weight) * to_f32(second)
    if third_weight != 0:
        value = value + f32(third_weight) * to_f32(third)
    return value


cdef inline Sums next_bit(Sums bits, Sums cell, Sums centre) noexcept nogil:
    """Counts downwards, by 1 where the cell is darker, because the lanes can test that in one step."""
    if Sums is I16:
        return add_where(less(cell, centre), bits + bits, i16(-1))
    else:
        return add_where(less(cell, centre), bits + bits, i32(-1))


# An LBP code has a bit for each cell that is no darker than the centre, clockwise from the highest bit at the
# top left. It is made in two halves, so that the scan need not hold all nine cells in registers at once.
cdef inline Sums lbp_first_half(
    Sums centre, Sums top_left, Sums top, Sums top_right, Sums right
) noexcept nogil:
    cdef Sums bits = next_bit[Sums](centre - centre, top_left, centre)
    bits = next_bit[Sums](bits, top, centre)
    bits = next_bit[Sums](bits, top_right, centre)
    return next_bit[Sums](bits, right, centre)


cdef inline Sums lbp_second_half(
    Sums bits, Sums centre, Sums bottom_right, Sums bottom, Sums bottom_left, Sums left
) noexcept nogil:
    """The whole code, from the first half's `bits`."""
    bits = next_bit[Sums](bits, bottom_right, centre)
    bits = next_bit[Sums](bits, bottom, centre)
    bits = next_bit[Sums](bits, bottom_left, centre)
    bits = next_bit[Sums](bits, left, centre)
    if Sums is I16:
        return bits + i16(LBP_CODES - 1)
    else:
        return bits + i32(LBP_CODES - 1)


cdef inline I32 lbp_code(const I32* cells) noexcept nogil:
    """From the sums of the nine cells, in reading order."""
    cdef I32 bits = lbp_first_half[I32](cells[4], cells[0], cells[1], cells[2], cells[5])
    return lbp_second_half[I32](bits, cells[4], cells[8], cells[7], cells[6], cells[3])


cdef inline double inner_area(int width, int height) noexcept nogil:
    """A window's contrast is measured inside a border of one pixel."""
    return (width - 2) * (height - 2)


cdef inline float contrast_norm(double area, int32_t total, uint32_t squares) noexcept nogil:
    """1 / (area * standard deviation), by which a window's Haar values are multiplied.

    In a very large window the sum of squares wraps around, as OpenCV's does.
    """
    return <float>(1 / sqrt(area * squares - <double>total * total))


cdef inline float flat_norm(double area) noexcept nogil:
    """A window is flat unless its norm is below this, which an infinite or undefined norm never is.

    It is the least float32 whose product with the area, in float64, reaches 1 / FLAT_DEVIATION.
    """
    cdef double limit = 1 / <double>FLAT_DEVIATION
    cdef float near = <float>(limit / area)
    return near if area * near >= limit else nextafterf(near, 1)
