# What a Haar value, an LBP code and a window's contrast are, rounded exactly as OpenCV rounds them.
#
# Detection and training both take these from here. They differ only in how they reach the sums of pixels:
# detection has neighbouring windows in its lanes, and training has unrelated samples.
from libc.math cimport nextafterf, sqrt
from libc.stdint cimport int32_t, uint32_t

from simd.lanes cimport F32, I32, add_where, f32, i32, less, to_f32

cdef enum:
    LBP_CODES = 256  # a bit for each of the eight outer cells
    FLAT_DEVIATION = 10  # OpenCV rejects a Haar window whose grey levels deviate by no more than this


cdef inline F32 haar_value(
    I32 first, float first_weight, I32 second, float second_weight, I32 third, float third_weight
) noexcept nogil:
    """From the sums of its rectangles, of which the third may be absent. The order sets the rounding."""
    cdef F32 value = f32(first_weight) * to_f32(first) + f32(second_weight) * to_f32(second)
    if third_weight != 0:
        value = value + f32(third_weight) * to_f32(third)
    return value


cdef inline int lbp_cell(int bit) noexcept nogil:
    """Which of the nine cells, in reading order, sets this bit of a code by being no darker than the centre.

    The bits run clockwise, from the highest at the top left.
    """
    return 0x01258763 >> 4 * bit & 15


cdef inline I32 lbp_code(const I32* cells) noexcept nogil:
    """From the sums of the nine cells, in reading order."""
    cdef I32 code = i32(LBP_CODES - 1)
    cdef int bit
    for bit in range(8):
        code = add_where(less(cells[lbp_cell(bit)], cells[4]), code, i32(-(1 << bit)))
    return code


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
