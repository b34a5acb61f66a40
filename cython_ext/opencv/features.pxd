# Haar, LBP and HOG features of 32 windows at once, read from integral images.
#
# Haar and LBP integrals are 16 bits wide and wrap around, so a vector holds twice as many windows. A narrow
# feature's value fits in 16 bits and comes straight from its corners. A wide one is summed in 32 bits, from
# strips that each fit. Both forms remain because most features are narrow, and need far fewer steps.
from libc.stdint cimport int32_t, uint16_t, uint64_t

from simd.lanes cimport (
    F32, I32, U16, U32, Half, as_i32, as_u16, as_u32, f32, i32, join, less, less_byte, load, load_half,
    load_halves, low_half, pinned, table_bit, to_f32, u16, u32,
)
from opencv.definitions cimport LBP_CODES, haar_value, lbp_cell, lbp_code
from opencv.plan cimport (
    CHECKER, EDGE, HAAR, HAAR_UNIT, LBP, LINE, NESTED, WIDE, Branch, Floats, Ints, Masks, Offsets, Origins,
    Plan,
)

# Narrow features are summed a group at a time, or for both groups at once if those adjoin.
ctypedef fused Words:
    Half
    U16


cdef inline Py_ssize_t offset(uint64_t corners, int index) noexcept nogil:
    """Loads limit the speed, so four offsets share one."""
    return corners >> 16 * index & 0xFFFF


cdef inline Words words_at(const uint16_t* place, Words kind) noexcept nogil:
    """`kind` only chooses the type."""
    if Words is Half:
        return load_half(place)
    else:
        return load(place)


cdef inline Words pair(const uint16_t* origin, uint64_t corners, int index, Words kind) noexcept nogil:
    cdef Words first = words_at[Words](origin + offset(corners, index), kind)
    return first + words_at[Words](origin + offset(corners, index + 1), kind)


cdef inline Words box(const uint16_t* origin, uint64_t corners, Words kind) noexcept nogil:
    return pair[Words](origin, corners, 0, kind) - pair[Words](origin, corners, 2, kind)


cdef inline Words all_four(const uint16_t* origin, uint64_t corners, Words kind) noexcept nogil:
    return pair[Words](origin, corners, 0, kind) + pair[Words](origin, corners, 2, kind)


cdef inline U16 both_boxes(Origins origins, uint64_t corners) noexcept nogil:
    cdef Half kind = low_half(u16(0))
    return join(box[Half](origins.low, corners, kind), box[Half](origins.high, corners, kind))


cdef inline U16 strip_sum(Origins origins, const int32_t* at) noexcept nogil:
    return join(half_strip(origins.low, at), half_strip(origins.high, at))


cdef inline Half half_strip(const uint16_t* origin, const int32_t* at) noexcept nogil:
    cdef Half added = load_half(origin + at[0]) + load_half(origin + at[3])
    return added - load_half(origin + at[1]) - load_half(origin + at[2])


cdef inline Ints plus_words(Ints total, U16 words) noexcept nogil:
    return Ints(total.even + (as_i32(words) & i32(0xFFFF)), total.odd + as_i32(as_u32(words) >> 16))


cdef inline Ints rect_sum(
    const Plan* plan, const Offsets* offsets, Origins origins, Py_ssize_t rect
) noexcept nogil:
    cdef Ints total = Ints(i32(0), i32(0))
    cdef Py_ssize_t strip
    for strip in range(plan.strip_starts[rect], plan.strip_starts[rect + 1]):
        total = plus_words(total, strip_sum(origins, offsets.strips + 4 * strip))
    return total


cdef inline Floats wide_haar(
    int kind, const Plan* plan, const Offsets* offsets, Origins origins, const Branch* branch
) noexcept nogil:
    cdef const float* weights = plan.weights + branch.factor
    cdef Ints first, second, third = Ints(i32(0), i32(0))
    cdef float third_weight = 0 if kind == NESTED else weights[2]
    cdef U16 inner, rest
    if kind == NESTED:
        inner = both_boxes(origins, branch.corners[1])
        rest = both_boxes(origins, branch.corners[0]) - inner
        second = plus_words(Ints(i32(0), i32(0)), inner)
        first = plus_words(second, rest)
    else:
        first = rect_sum(plan, offsets, origins, branch.factor)
        second = rect_sum(plan, offsets, origins, branch.factor + 1)
        if third_weight != 0:
            third = rect_sum(plan, offsets, origins, branch.factor + 2)
    cdef F32 even = haar_value(first.even, weights[0], second.even, weights[1], third.even, third_weight)
    cdef F32 odd = haar_value(first.odd, weights[0], second.odd, weights[1], third.odd, third_weight)
    return Floats(even * f32(HAAR_UNIT), odd * f32(HAAR_UNIT))


cdef inline Words haar_words(
    int kind, const uint16_t* origin, const Branch* branch, Words factor
) noexcept nogil:
    cdef uint64_t outer = branch.corners[0], inner = branch.corners[1]
    cdef Words centre
    if kind == CHECKER:
        centre = words_at[Words](origin + (branch.form >> 16), factor)
        centre = centre + centre - all_four[Words](origin, inner, factor)
        return factor * (centre + centre + all_four[Words](origin, outer, factor))
    if kind == EDGE:
        centre = words_at[Words](origin + offset(inner, 0), factor)
        centre = centre - words_at[Words](origin + offset(inner, 1), factor)
        return box[Words](origin, outer, factor) + centre + centre
    return box[Words](origin, outer, factor) + factor * box[Words](origin, inner, factor)


cdef inline U16 narrow_haar(int kind, Origins origins, const Branch* branch) noexcept nogil:
    """Equals `haar_value`, which rounds nothing when the weights are whole and the sums this small."""
    cdef U16 factor = as_u16(i32(branch.factor))
    if origins.adjoin:
        return haar_words[U16](kind, origins.low, branch, factor)
    return join(
        haar_words[Half](kind, origins.low, branch, low_half(factor)),
        haar_words[Half](kind, origins.high, branch, low_half(factor)),
    )


cdef inline void read_spans(
    const uint16_t* origin, const Branch* branch, int row, Words* spans
) noexcept nogil:
    """The three differences along one of a grid's four rows of corners."""
    cdef const uint16_t* start = pinned(origin + offset(branch.corners[1], row))
    cdef uint64_t columns = branch.corners[0]
    cdef Words second = words_at[Words](start + offset(columns, 1), spans[0])
    cdef Words third = words_at[Words](start + offset(columns, 2), second)
    cdef Words left = second - words_at[Words](start + offset(columns, 0), second), middle = third - second
    cdef Words right = words_at[Words](start + offset(columns, 3), second) - third
    spans[0], spans[1], spans[2] = pinned(left), pinned(middle), pinned(right)


cdef inline Words ring_cell(const Words* spans, int bit) noexcept nogil:
    return spans[lbp_cell(bit) + 3] - spans[lbp_cell(bit)]


cdef inline Words darker_cells(const uint16_t* origin, const Branch* branch, Words kind) noexcept nogil:
    """An LBP code with its bits inverted, which is how the plan's tables are indexed."""
    cdef Words spans[12]
    cdef Words ring[8]
    # Written out, because the compiler keeps in memory the arrays that a loop fills.
    read_spans[Words](origin, branch, 1, spans + 3)
    read_spans[Words](origin, branch, 2, spans + 6)
    cdef Words centre = spans[7] - spans[4]
    ring[0], ring[4] = ring_cell[Words](spans, 0), ring_cell[Words](spans, 4)
    read_spans[Words](origin, branch, 3, spans + 9)
    ring[1], ring[2] = ring_cell[Words](spans, 1), ring_cell[Words](spans, 2)
    ring[3] = ring_cell[Words](spans, 3)
    read_spans[Words](origin, branch, 0, spans)
    ring[5], ring[6] = ring_cell[Words](spans, 5), ring_cell[Words](spans, 6)
    ring[7] = ring_cell[Words](spans, 7)
    return less_byte(ring, centre)


cdef inline U16 lbp_members(
    int kind, const Plan* plan, const Offsets* offsets, Origins origins, const Branch* branch
) noexcept nogil:
    """The sign bit is set for the windows that take the branch."""
    cdef Half half = low_half(u16(0))
    cdef U16 darker
    if kind == WIDE:
        darker = wide_lbp(plan, offsets, origins, branch.factor) ^ u16(LBP_CODES - 1)
    elif origins.adjoin:
        darker = darker_cells[U16](origins.low, branch, u16(0))
    else:
        half = darker_cells[Half](origins.low, branch, half)
        darker = join(half, darker_cells[Half](origins.high, branch, half))
    return table_bit(plan.subsets + branch.start, darker)


cdef inline U16 wide_lbp(
    const Plan* plan, const Offsets* offsets, Origins origins, Py_ssize_t first
) noexcept nogil:
    """The rectangles from `first` on are the nine cells, in reading order."""
    cdef I32 even[9]
    cdef I32 odd[9]
    cdef Ints total
    cdef int index
    for index in range(9):
        total = rect_sum(plan, offsets, origins, first + index)
        even[index], odd[index] = total.even, total.odd
    return as_u16(lbp_code(even) | lbp_code(odd) << 16)


cdef inline I32 hog_corner(Origins origins, int32_t at) noexcept nogil:
    return as_i32(load_halves(origins.low + at, origins.high + at))


cdef inline F32 hog_sum(Origins origins, const int32_t* at) noexcept nogil:
    return to_f32(hog_corner(origins, at[0]) - hog_corner(origins, at[1])
                  - hog_corner(origins, at[2]) + hog_corner(origins, at[3]))


cdef inline F32 hog_share(const Plan* plan, Origins origins, const int32_t* at) noexcept nogil:
    """A cell's gradients in one bin, over all of its block's plus the 0.001 that OpenCV adds.

    A gradient is 0 or at least 1, so a cell's sum is never just above 0, where OpenCV cuts it off.
    """
    return hog_sum(origins, at) / (hog_sum(origins, at + 4) + f32(<float>0.001 * plan.hog_unit))


cdef inline Masks taken(
    int feature_type, int kind, const Plan* plan, const Offsets* offsets, const Branch* branch,
    Origins origins, Floats scale,
) noexcept nogil:
    """The windows whose feature would send them along this branch."""
    cdef const int32_t* at
    cdef Floats value
    cdef U32 raw
    cdef I32 members
    if feature_type == LBP:
        members = as_i32(lbp_members(kind, plan, offsets, origins, branch))
        return Masks(less(as_i32(as_u32(members) << 16), i32(0)), less(members, i32(0)))
    if feature_type != HAAR:
        at = offsets.strips + 4 * branch.factor
        value = Floats(hog_share(plan, origins, at), hog_share(plan, origins, at + 8))
        scale.even = scale.odd = f32(plan.weights[branch.factor])
    elif kind >= WIDE:
        value = wide_haar(kind, plan, offsets, origins, branch)
    else:
        raw = as_u32(narrow_haar(kind, origins, branch))
        value = Floats(to_f32(as_i32(raw << 16)), to_f32(as_i32(raw & u32(0xFFFF0000))))
    cdef F32 threshold = f32(branch.threshold)
    return Masks(less(value.even * scale.even, threshold), less(value.odd * scale.odd, threshold))
