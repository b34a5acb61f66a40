# Haar, LBP and HOG features of 32 windows at once, rounded exactly as OpenCV rounds them.
from libc.stdint cimport int32_t, uint16_t, uint64_t

from simd.lanes cimport (
    F32, I16, I32, PART_WORDS, U16, add_where, as_i16, as_i32, as_u16, as_u32, f32, i16, i32, less, load,
    store_part, table_bit, to_f32, u32, where_less,
)
from opencv.cascade cimport (
    CHECKER, EDGE, HAAR, LANES, LBP, LINE, NESTED, WIDE, Branch, Cascade, Floats, Ints, Layout, Masks,
)


cdef inline Py_ssize_t offset(uint64_t offsets, int index) noexcept nogil:
    """Loads limit the speed, so four offsets share one."""
    return offsets >> 16 * index & 0xFFFF


cdef inline U16 corner(const uint16_t* origin, uint64_t offsets, int index) noexcept nogil:
    return load(origin + offset(offsets, index))


cdef inline U16 pair(const uint16_t* origin, uint64_t offsets, int index) noexcept nogil:
    return corner(origin, offsets, index) + corner(origin, offsets, index + 1)


cdef inline Ints plus_words(Ints total, U16 words) noexcept nogil:
    return Ints(total.even + (as_i32(words) & i32(0xFFFF)), total.odd + as_i32(as_u32(words) >> 16))


cdef inline Ints rect_sum(
    const Cascade* cascade, const Layout* layout, const uint16_t* origin, Py_ssize_t rect
) noexcept nogil:
    cdef Ints total = Ints(i32(0), i32(0))
    cdef const int32_t* at
    cdef U16 part
    cdef Py_ssize_t strip
    for strip in range(cascade.strip_starts[rect], cascade.strip_starts[rect + 1]):
        at = layout.strips + 4 * strip
        part = load(origin + at[0]) - load(origin + at[1]) - load(origin + at[2]) + load(origin + at[3])
        total = plus_words(total, part)
    return total


cdef inline Floats weighed(Ints total, float weight) noexcept nogil:
    return Floats(f32(weight) * to_f32(total.even), f32(weight) * to_f32(total.odd))


cdef inline Floats added(Floats a, Floats b) noexcept nogil:
    return Floats(a.even + b.even, a.odd + b.odd)


cdef inline Floats wide_haar(
    int kind, const Cascade* cascade, const Layout* layout, const uint16_t* origin, const Branch* branch
) noexcept nogil:
    cdef const float* weights = cascade.weights + branch.factor
    cdef Floats raw = Floats(f32(0), f32(0))
    cdef U16 inner, rest
    cdef Ints inside
    cdef Py_ssize_t rect
    if kind == NESTED:
        inner = pair(origin, branch.offsets[1], 0) - pair(origin, branch.offsets[1], 2)
        rest = pair(origin, branch.offsets[0], 0) - pair(origin, branch.offsets[0], 2) - inner
        inside = plus_words(Ints(i32(0), i32(0)), inner)
        raw = added(weighed(plus_words(inside, rest), weights[0]), weighed(inside, weights[1]))
    else:
        for rect in range(2 + (weights[2] != 0)):
            raw = added(raw, weighed(rect_sum(cascade, layout, origin, branch.factor + rect), weights[rect]))
    return Floats(raw.even * f32(65536), raw.odd * f32(65536))


cdef inline Floats narrow_haar(int kind, const uint16_t* origin, const Branch* branch) noexcept nogil:
    cdef uint64_t outer = branch.offsets[0], inner = branch.offsets[1]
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


cdef struct Thirds:
    I16 left
    I16 middle
    I16 right


cdef inline Thirds spans(const uint16_t* origin, const Branch* branch, int row) noexcept nogil:
    """The differences along one of a grid's four rows of corners."""
    cdef const uint16_t* start = origin + offset(branch.offsets[1], row)
    cdef uint64_t columns = branch.offsets[0]
    cdef I16 second = as_i16(corner(start, columns, 1)), third = as_i16(corner(start, columns, 2))
    return Thirds(
        second - as_i16(corner(start, columns, 0)), third - second, as_i16(corner(start, columns, 3)) - third
    )


cdef inline I16 next_bit(I16 bits, I16 cell, I16 centre) noexcept nogil:
    """Counts downwards, by 1 where the cell is darker."""
    return add_where(less(cell, centre), bits + bits, i16(-1))


cdef inline U16 grid_code(const uint16_t* origin, const Branch* branch) noexcept nogil:
    cdef Thirds above = spans(origin, branch, 1), below = spans(origin, branch, 2)
    cdef Thirds edge = spans(origin, branch, 0)
    cdef I16 centre = below.middle - above.middle
    cdef I16 bits = next_bit(i16(0), above.left - edge.left, centre)
    bits = next_bit(bits, above.middle - edge.middle, centre)
    bits = next_bit(bits, above.right - edge.right, centre)
    bits = next_bit(bits, below.right - above.right, centre)
    edge = spans(origin, branch, 3)
    bits = next_bit(bits, edge.right - below.right, centre)
    bits = next_bit(bits, edge.middle - below.middle, centre)
    bits = next_bit(bits, edge.left - below.left, centre)
    return as_u16(next_bit(bits, below.left - above.left, centre) + i16(255))


cdef inline U16 narrow_lbp(const uint16_t* origin, const Branch* branch) noexcept nogil:
    cdef uint16_t codes[LANES]
    cdef Py_ssize_t part, words = PART_WORDS
    for part in range(LANES // words):
        store_part(codes + part * words, grid_code(origin + part * words, branch))
    return load(&codes[0])


cdef inline U16 wide_lbp(
    const Cascade* cascade, const Layout* layout, const uint16_t* origin, Py_ssize_t first
) noexcept nogil:
    """The rectangles are the outer cells from the lowest bit up, and then the centre."""
    cdef Ints centre = rect_sum(cascade, layout, origin, first + 8), cell
    cdef I32 code = i32(0)
    cdef int bit
    for bit in range(8):
        cell = rect_sum(cascade, layout, origin, first + bit)
        code = code | where_less(cell.even, centre.even, i32(0), i32(1 << bit))
        code = code | where_less(cell.odd, centre.odd, i32(0), i32(0x10000 << bit))
    return as_u16(code)


cdef inline F32 hog_sum(const uint16_t* origin, const int32_t* at) noexcept nogil:
    return to_f32(as_i32(load(origin + at[0])) - as_i32(load(origin + at[1]))
                  - as_i32(load(origin + at[2])) + as_i32(load(origin + at[3])))


cdef inline F32 hog_share(const Cascade* cascade, const uint16_t* origin, const int32_t* at) noexcept nogil:
    """A gradient is 0 or at least 1, so a cell's sum is never just above 0, where OpenCV cuts it off."""
    return hog_sum(origin, at) / (hog_sum(origin, at + 4) + f32(<float>0.001 * cascade.hog_unit))


cdef inline Masks taken(
    int family, int kind, const Cascade* cascade, const Layout* layout, const Branch* branch,
    const uint16_t* origin, Floats scale,
) noexcept nogil:
    """The windows whose feature would send them along this branch."""
    cdef const int32_t* at
    cdef Floats value
    cdef U16 code
    cdef I32 members
    if family == LBP:
        if kind == WIDE:
            code = wide_lbp(cascade, layout, origin, branch.factor)
        else:
            code = narrow_lbp(origin, branch)
        members = as_i32(table_bit(cascade.subsets + branch.subset, code))
        return Masks(less(as_i32(as_u32(members) << 16), i32(0)), less(members, i32(0)))
    if family != HAAR:
        at = layout.strips + 4 * branch.factor
        value = Floats(hog_share(cascade, origin, at), hog_share(cascade, origin, at + 8))
        scale.even = scale.odd = f32(cascade.weights[branch.factor])
    elif kind >= WIDE:  # Haar values, like their thresholds, are times 65536
        value = wide_haar(kind, cascade, layout, origin, branch)
    else:
        value = narrow_haar(kind, origin, branch)
    cdef F32 threshold = f32(branch.threshold)
    return Masks(less(value.even * scale.even, threshold), less(value.odd * scale.odd, threshold))
