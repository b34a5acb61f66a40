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


cdef inline Sums lbp_code(
    Sums top_left, Sums top, Sums top_right,
    Sums left, Sums centre, Sums right,
    Sums bottom_left, Sums bottom, Sums bottom_right,
) noexcept nogil:
    """A bit for each cell that is no darker than the centre, clockwise from the highest at the top left.

    It counts down from all bits set, because the lanes can compare for "darker" in one step.
    """
    cdef Sums bits, minus_one, all_set
    if Sums is I16:
        bits, minus_one, all_set = i16(0), i16(-1), i16(LBP_CODES - 1)
    else:
        bits, minus_one, all_set = i32(0), i32(-1), i32(LBP_CODES - 1)
    bits = add_where(less(top_left, centre), bits, minus_one)
    bits = add_where(less(top, centre), bits + bits, minus_one)
    bits = add_where(less(top_right, centre), bits + bits, minus_one)
    bits = add_where(less(right, centre), bits + bits, minus_one)
    bits = add_where(less(bottom_right, centre), bits + bits, minus_one)
    bits = add_where(less(bottom, centre), bits + bits, minus_one)
    bits = add_where(less(bottom_left, centre), bits + bits, minus_one)
    return add_where(less(left, centre), bits + bits, minus_one) + all_set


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
