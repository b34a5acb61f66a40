# Haar, LBP and HOG features of 32 windows at once, read from integral images.
#
# Haar and LBP integrals are 16 bits wide and wrap around, so a vector holds twice as many windows. A narrow
# feature's value fits in 16 bits and comes straight from its corners. A wide one is summed in 32 bits, from
# strips that each fit. Both forms remain because most features are narrow, and need far fewer steps.
from libc.stdint cimport int32_t, uint16_t, uint64_t

from simd.lanes cimport (
    F32, I16, I32, PART_WORDS, U16, as_i16, as_i32, as_u16, as_u32, f32, i32, less, load, store_part,
    table_bit, to_f32, u32,
)
from opencv.definitions cimport haar_value, lbp_code, lbp_first_half, lbp_second_half
from opencv.plan cimport (
    CHECKER, EDGE, HAAR, HAAR_UNIT, LANES, LBP, LINE, NESTED, WIDE, Branch, Floats, Ints, Masks, Offsets,
    Plan,
)


cdef inline Py_ssize_t offset(uint64_t corners, int index) noexcept nogil:
    """Loads limit the speed, so four offsets share one."""
    return corners >> 16 * index & 0xFFFF


cdef inline U16 corner(const uint16_t* origin, uint64_t corners, int index) noexcept nogil:
    return load(origin + offset(corners, index))


cdef inline U16 pair(const uint16_t* origin, uint64_t corners, int index) noexcept nogil:
    return corner(origin, corners, index) + corner(origin, corners, index + 1)


cdef inline Ints plus_words(Ints total, U16 words) noexcept nogil:
    return Ints(total.even + (as_i32(words) & i32(0xFFFF)), total.odd + as_i32(as_u32(words) >> 16))


cdef inline Ints rect_sum(
    const Plan* plan, const Offsets* offsets, const uint16_t* origin, Py_ssize_t rect
) noexcept nogil:
    cdef Ints total = Ints(i32(0), i32(0))
    cdef const int32_t* at
    cdef U16 part
    cdef Py_ssize_t strip
    for strip in range(plan.strip_starts[rect], plan.strip_starts[rect + 1]):
        at = offsets.strips + 4 * strip
        part = load(origin + at[0]) - load(origin + at[1]) - load(origin + at[2]) + load(origin + at[3])
        total = plus_words(total, part)
    return total


cdef inline Floats wide_haar(
    int kind, const Plan* plan, const Offsets* offsets, const uint16_t* origin, const Branch* branch
) noexcept nogil:
    cdef const float* weights = plan.weights + branch.factor
    cdef Ints first, second, third = Ints(i32(0), i32(0))
    cdef float third_weight = 0 if kind == NESTED else weights[2]
    cdef U16 inner, rest
    if kind == NESTED:
        inner = pair(origin, branch.corners[1], 0) - pair(origin, branch.corners[1], 2)
        rest = pair(origin, branch.corners[0], 0) - pair(origin, branch.corners[0], 2) - inner
        second = plus_words(Ints(i32(0), i32(0)), inner)
        first = plus_words(second, rest)
    else:
        first = rect_sum(plan, offsets, origin, branch.factor)
        second = rect_sum(plan, offsets, origin, branch.factor + 1)
        if third_weight != 0:
            third = rect_sum(plan, offsets, origin, branch.factor + 2)
    cdef F32 even = haar_value(first.even, weights[0], second.even, weights[1], third.even, third_weight)
    cdef F32 odd = haar_value(first.odd, weights[0], second.odd, weights[1], third.odd, third_weight)
    return Floats(even * f32(HAAR_UNIT), odd * f32(HAAR_UNIT))


cdef inline Floats narrow_haar(int kind, const uint16_t* origin, const Branch* branch) noexcept nogil:
    """Equals `haar_value`, which rounds nothing when the weights are whole and the sums this small."""
    cdef uint64_t outer = branch.corners[0], inner = branch.corners[1]
    cdef U16 raw, centre, factor = as_u16(i32(branch.factor))
    if kind == CHECKER:
        centre = (load(origin + (branch.form >> 16)) << 1) - pair(origin, inner, 0) - pair(origin, inner, 2)
        raw = factor * (pair(origin, outer, 0) + pair(origin, outer, 2) + centre + centre)
    elif kind == EDGE:
        centre = corner(origin, inner, 0) - corner(origin, inner, 1)
        raw = pair(origin, outer, 0) - pair(origin, outer, 2) + centre + centre
    else:
        centre = pair(origin, inner, 0) - pair(origin, inner, 2)
        raw = pair(origin, outer, 0) - pair(origin, outer, 2) + factor * centre
    return Floats(to_f32(as_i32(as_u32(raw) << 16)), to_f32(as_i32(as_u32(raw) & u32(0xFFFF0000))))


# A number for each of the three columns of an LBP grid.
cdef struct Thirds:
    I16 left
    I16 middle
    I16 right


cdef inline Thirds spans(const uint16_t* origin, const Branch* branch, int row) noexcept nogil:
    """The differences along one of a grid's four rows of corners."""
    cdef const uint16_t* start = origin + offset(branch.corners[1], row)
    cdef uint64_t columns = branch.corners[0]
    cdef I16 second = as_i16(corner(start, columns, 1)), third = as_i16(corner(start, columns, 2))
    return Thirds(
        second - as_i16(corner(start, columns, 0)), third - second, as_i16(corner(start, columns, 3)) - third
    )


cdef inline U16 grid_code(const uint16_t* origin, const Branch* branch) noexcept nogil:
    cdef Thirds above = spans(origin, branch, 1), below = spans(origin, branch, 2)
    cdef Thirds edge = spans(origin, branch, 0)
    cdef I16 centre = below.middle - above.middle
    cdef I16 code = lbp_first_half[I16](
        centre, above.left - edge.left, above.middle - edge.middle, above.right - edge.right,
        below.right - above.right,
    )
    edge = spans(origin, branch, 3)
    code = lbp_second_half[I16](
        code, centre, edge.right - below.right, edge.middle - below.middle, edge.left - below.left,
        below.left - above.left,
    )
    return as_u16(code)


cdef inline U16 narrow_lbp(const uint16_t* origin, const Branch* branch) noexcept nogil:
    """Goes a register at a time, as the corners of all 32 windows would not fit in narrower ones."""
    cdef uint16_t codes[LANES]
    cdef Py_ssize_t part, words = PART_WORDS
    for part in range(LANES // words):
        store_part(codes + part * words, grid_code(origin + part * words, branch))
    return load(&codes[0])


cdef inline U16 wide_lbp(
    const Plan* plan, const Offsets* offsets, const uint16_t* origin, Py_ssize_t first
) noexcept nogil:
    """The rectangles from `first` on are the nine cells, in reading order."""
    cdef I32 even[9]
    cdef I32 odd[9]
    cdef Ints cell
    cdef int index
    for index in range(9):
        cell = rect_sum(plan, offsets, origin, first + index)
        even[index], odd[index] = cell.even, cell.odd
    return as_u16(lbp_code(even) | lbp_code(odd) << 16)


cdef inline F32 hog_sum(const uint16_t* origin, const int32_t* at) noexcept nogil:
    return to_f32(as_i32(load(origin + at[0])) - as_i32(load(origin + at[1]))
                  - as_i32(load(origin + at[2])) + as_i32(load(origin + at[3])))


cdef inline F32 hog_share(const Plan* plan, const uint16_t* origin, const int32_t* at) noexcept nogil:
    """A cell's gradients in one bin, over all of its block's plus the 0.001 that OpenCV adds.

    A gradient is 0 or at least 1, so a cell's sum is never just above 0, where OpenCV cuts it off.
    """
    return hog_sum(origin, at) / (hog_sum(origin, at + 4) + f32(<float>0.001 * plan.hog_unit))


cdef inline Masks taken(
    int feature_type, int kind, const Plan* plan, const Offsets* offsets, const Branch* branch,
    const uint16_t* origin, Floats scale,
) noexcept nogil:
    """The windows whose feature would send them along this branch."""
    cdef const int32_t* at
    cdef Floats value
    cdef U16 code
    cdef I32 members
    if feature_type == LBP:
        if kind == WIDE:
            code = wide_lbp(plan, offsets, origin, branch.factor)
        else:
            code = narrow_lbp(origin, branch)
        members = as_i32(table_bit(plan.subsets + branch.subset, code))
        return Masks(less(as_i32(as_u32(members) << 16), i32(0)), less(members, i32(0)))
    if feature_type != HAAR:
        at = offsets.strips + 4 * branch.factor
        value = Floats(hog_share(plan, origin, at), hog_share(plan, origin, at + 8))
        scale.even = scale.odd = f32(plan.weights[branch.factor])
    elif kind >= WIDE:
        value = wide_haar(kind, plan, offsets, origin, branch)
    else:
        value = narrow_haar(kind, origin, branch)
    cdef F32 threshold = f32(branch.threshold)
    return Masks(less(value.even * scale.even, threshold), less(value.odd * scale.odd, threshold))
