# Stages of an OpenCV cascade. Sums are in fixed point, with OpenCV's float64 sum where that is too close.
from libc.stdint cimport uint16_t, uint32_t

from simd.lanes cimport I32, add_where, as_f32, as_i32, f32, i32, less, less_bits, store
from opencv.cascade cimport (
    CHECKER, EDGE, FROM_PREVIOUS, FROM_ROOT, GRID, HAAR, LANES, LBP, LINE, NESTED, WIDE, Branch, Cascade,
    Floats, Group, Ints, Layout, Leaf, Masks, Stage, Work,
)
from opencv.features cimport taken


cdef struct Walk:
    # A group on its way through a stage.
    Floats scale
    Ints gains
    Masks last  # the windows that took the latest branch
    const uint16_t* origin
    Masks* kept  # those that took earlier ones, by slot


cdef inline Walk start_walk(const Group* group, Masks* kept) noexcept nogil:
    cdef Masks none = Masks(less(i32(0), i32(0)), less(i32(0), i32(0)))
    return Walk(Floats(group.scale.even, group.scale.odd), Ints(i32(0), i32(0)), none, group.origin, kept)


cdef inline void follow(
    int family, int kind, bint stumps, const Cascade* cascade, const Layout* layout, const Branch* branch,
    Walk* walk,
) noexcept nogil:
    cdef Masks now = taken(family, kind, cascade, layout, branch, walk.origin, walk.scale)
    cdef uint32_t source = branch.slots & 0xFFFF, target = branch.slots >> 16
    if not stumps and source != FROM_ROOT:
        if source != FROM_PREVIOUS:
            walk.last = walk.kept[source]
        now = Masks(now.even & walk.last.even, now.odd & walk.last.odd)
    walk.last = now
    walk.gains.even = add_where(now.even, walk.gains.even, i32(branch.gain))
    walk.gains.odd = add_where(now.odd, walk.gains.odd, i32(branch.gain))
    if not stumps and target:
        walk.kept[target] = now


cdef inline void follow_both(
    int family, int kind, bint stumps, const Cascade* cascade, const Layout* layout, const Branch* branch,
    Walk* first, Walk* second,
) noexcept nogil:
    follow(family, kind, stumps, cascade, layout, branch, first)
    if second:
        follow(family, kind, stumps, cascade, layout, branch, second)


cdef inline void follow_any(
    int family, bint stumps, const Cascade* cascade, const Layout* layout, const Branch* branch, Walk* first,
    Walk* second,
) noexcept nogil:
    """Two walks share the loads of a branch's numbers. `second` may be NULL."""
    cdef int kind = branch.form & 0xFFFF
    if family == HAAR and kind == LINE:
        follow_both(family, LINE, stumps, cascade, layout, branch, first, second)
    elif family == HAAR and kind == EDGE:
        follow_both(family, EDGE, stumps, cascade, layout, branch, first, second)
    elif family == HAAR and kind == CHECKER:
        follow_both(family, CHECKER, stumps, cascade, layout, branch, first, second)
    elif family == HAAR and kind == NESTED:
        follow_both(family, NESTED, stumps, cascade, layout, branch, first, second)
    elif family == LBP and kind == GRID:
        follow_both(family, GRID, stumps, cascade, layout, branch, first, second)
    else:
        follow_both(family, WIDE, stumps, cascade, layout, branch, first, second)


cdef inline uint32_t below(Ints values, int limit) noexcept nogil:
    return less_bits(values.even, i32(limit)) | less_bits(values.odd, i32(limit)) << 16


cdef inline void sum_exactly(
    const Work* work, const Layout* layout, const Stage* stage, const Group* group, double* sums
) noexcept nogil:
    """OpenCV's sums: the trees' leaves, added in file order. They are in the order of a set's bits."""
    cdef const Cascade* cascade = work.cascade
    cdef const Leaf* leaf = cascade.leaves + stage.first
    cdef const Leaf* end = leaf + stage.count
    cdef Walk walk = start_walk(group, work.kept)
    cdef float values[LANES]
    cdef I32 even, odd
    cdef int lane
    for lane in range(LANES):
        sums[lane] = 0
    while leaf < end:
        even = odd = as_i32(f32(leaf.otherwise))
        while True:
            follow_any(cascade.family, False, cascade, layout, layout.branches + leaf.branch, &walk, NULL)
            even = add_where(walk.last.even, even, as_i32(f32(leaf.value)) - even)
            odd = add_where(walk.last.odd, odd, as_i32(f32(leaf.value)) - odd)
            leaf += 1
            if leaf == end or leaf.starts_tree:
                break
        store(&values[0], as_f32(even))
        store(&values[16], as_f32(odd))
        for lane in range(LANES):
            sums[lane] += values[lane]
