# Haar, LBP and HOG features of 32 windows at once, rounded exactly as OpenCV rounds them.
from libc.stdint cimport int32_t, uint8_t, uint16_t

from lanes cimport (
    F32, I16, I32, U16, as_f32, as_i16, as_i32, as_u16, as_u32, f32, i16, i32, load, table_bit, to_f32, u16, u32,
    where_less,
)
from opencv_cascade cimport (
    CHECKER, CORNERS, EDGE, HAAR, LBP, LINE, SUBSET_BYTES, WIDE, Branch, Cascade, Floats, Ints, Layout,
)


cdef inline Ints widened(U16 words) noexcept nogil:
    return Ints(as_i32(words) & i32(0xFFFF), as_i32(as_u32(words) >> 16))


cdef inline Ints raised(U16 words) noexcept nogil:
    """Signed words times 65536."""
    return Ints(as_i32(as_u32(words) << 16), as_i32(as_u32(words) & u32(0xFFFF0000)))


cdef inline U16 pair(const uint16_t* origin, const int32_t* corners) noexcept nogil:
    return load(origin + corners[0]) + load(origin + corners[1])


cdef inline Ints rect_sum(
    const Cascade* cascade, const Layout* layout, const uint16_t* origin, Py_ssize_t rect
) noexcept nogil:
    cdef Ints total = Ints(i32(0), i32(0)), part
    cdef const int32_t* at
    cdef Py_ssize_t strip
    for strip in range(cascade.strip_starts[rect], cascade.strip_starts[rect + 1]):
        at = layout.strips + 4 * strip
        part = widened(load(origin + at[0]) - pair(origin, at + 1) + load(origin + at[3]))
        total = Ints(total.even + part.even, total.odd + part.odd)
    return total


cdef inline Floats wide_haar(
    const Cascade* cascade, const Layout* layout, const uint16_t* origin, Py_ssize_t first
) noexcept nogil:
    cdef Floats raw = Floats(f32(0), f32(0))
    cdef Ints total
    cdef F32 weight
    cdef Py_ssize_t rect
    for rect in range(first, first + 3):
        total, weight = rect_sum(cascade, layout, origin, rect), f32(cascade.weights[rect])
        raw = Floats(raw.even + weight * to_f32(total.even), raw.odd + weight * to_f32(total.odd))
    return Floats(raw.even * f32(65536), raw.odd * f32(65536))


cdef inline Floats haar_value(
    const Cascade* cascade, const Layout* layout, const uint16_t* origin, const Branch* branch, const int32_t* at
) noexcept nogil:
    """The weighted sum of the rectangles, times 65536."""
    cdef U16 raw, factor = as_u16(i32(branch.factor)), centre
    if branch.kind == LINE:
        raw = pair(origin, at) - pair(origin, at + 2) + factor * (pair(origin, at + 4) - pair(origin, at + 6))
    elif branch.kind == EDGE:
        raw = pair(origin, at) - pair(origin, at + 2) + factor * (load(origin + at[4]) - load(origin + at[5]))
    elif branch.kind == CHECKER:
        centre = (load(origin + at[8]) << 1) - pair(origin, at + 4) - pair(origin, at + 6)
        raw = factor * (pair(origin, at) + pair(origin, at + 2) + centre + centre)
    else:
        return wide_haar(cascade, layout, origin, branch.factor)
    cdef Ints whole = raised(raw)
    return Floats(to_f32(whole.even), to_f32(whole.odd))


cdef struct Thirds:
    I16 left
    I16 middle
    I16 right


cdef inline Thirds spans(const uint16_t* origin, const int32_t* at) noexcept nogil:
    """The differences along one of a grid's four rows of corners."""
    cdef U16 second = load(origin + at[1]), third = load(origin + at[2])
    return Thirds(
        as_i16(second - load(origin + at[0])), as_i16(third - second), as_i16(load(origin + at[3]) - third)
    )


cdef inline I16 darker(I16 cell, I16 centre, int bit) noexcept nogil:
    return where_less(cell, centre, i16(bit), i16(0))


cdef inline U16 lbp_code(const uint16_t* origin, const int32_t* at) noexcept nogil:
    cdef Thirds above = spans(origin, at + 4), below = spans(origin, at + 8)
    cdef I16 centre = below.middle - above.middle
    cdef I16 dark = darker(below.left - above.left, centre, 1) | darker(below.right - above.right, centre, 16)
    cdef Thirds edge = spans(origin, at)
    dark = dark | darker(above.left - edge.left, centre, 128) | darker(above.middle - edge.middle, centre, 64)
    dark = dark | darker(above.right - edge.right, centre, 32)
    edge = spans(origin, at + 12)
    dark = dark | darker(edge.left - below.left, centre, 2) | darker(edge.middle - below.middle, centre, 4)
    return as_u16((dark | darker(edge.right - below.right, centre, 8)) ^ i16(255))


cdef inline U16 wide_lbp_code(
    const Cascade* cascade, const Layout* layout, const uint16_t* origin, Py_ssize_t first
) noexcept nogil:
    cdef int[9] bits = [128, 64, 32, 1, 0, 16, 2, 4, 8]
    cdef Ints centre = rect_sum(cascade, layout, origin, first + 4), cell
    cdef I32 code = i32(0)
    cdef int index
    for index in range(9):
        cell = rect_sum(cascade, layout, origin, first + index)
        code = code | where_less(cell.even, centre.even, i32(0), i32(bits[index]))
        code = code | where_less(cell.odd, centre.odd, i32(0), i32(bits[index] << 16))
    return as_u16(code)


cdef inline F32 hog_sum(const uint16_t* origin, const int32_t* at) noexcept nogil:
    return to_f32(as_i32(load(origin + at[0])) - as_i32(load(origin + at[1]))
                  - as_i32(load(origin + at[2])) + as_i32(load(origin + at[3])))


cdef inline F32 hog_value(const Cascade* cascade, const uint16_t* origin, const int32_t* at) noexcept nogil:
    """A gradient is 0 or at least 1, so a cell's sum is never just above 0, where OpenCV cuts it off."""
    return hog_sum(origin, at) / (hog_sum(origin, at + 4) + f32(<float>0.001 * cascade.hog_unit))


cdef inline Ints where_below(Floats value, float threshold, Ints offered) noexcept nogil:
    return Ints(
        as_i32(where_less(value.even, f32(threshold), as_f32(offered.even), f32(0))),
        as_i32(where_less(value.odd, f32(threshold), as_f32(offered.odd), f32(0))),
    )


cdef inline Ints where_taken(
    int family, const Cascade* cascade, const Layout* layout, const uint16_t* origin, Floats scale,
    Py_ssize_t index, Ints offered,
) noexcept nogil:
    """`offered` in the windows whose feature sends them along this branch, and 0 in the others."""
    cdef const Branch* branch = cascade.branches + index
    cdef const int32_t* at = layout.corners + CORNERS * index
    cdef const uint8_t* subset
    cdef Floats value
    cdef F32 sign
    cdef I32 members
    if family == HAAR:
        value = haar_value(cascade, layout, origin, branch, at)
        return where_below(Floats(value.even * scale.even, value.odd * scale.odd), branch.threshold, offered)
    if family == LBP:
        subset = cascade.subsets + SUBSET_BYTES * index
        if branch.kind == WIDE:
            members = as_i32(table_bit(subset, wide_lbp_code(cascade, layout, origin, branch.factor)))
        else:
            members = as_i32(table_bit(subset, lbp_code(origin, at)))
        return Ints(offered.even & (as_i32(as_u32(members) << 16) >> 31), offered.odd & (members >> 31))
    sign = f32(1 - 2 * branch.flipped)
    value = Floats(sign * hog_value(cascade, origin, at), sign * hog_value(cascade, origin, at + 8))
    return where_below(value, branch.threshold, offered)
