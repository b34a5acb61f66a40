# Stages of an OpenCV cascade. Sums are in fixed point, with OpenCV's float64 sum where that is too close.
from libc.stdint cimport uint32_t

from simd.lanes cimport (
    F32, I32, PART_BYTES, add_where, as_f32, as_i16, as_i32, evens, f32, i16, i32, less, less_bits, load,
    odds, store, zip_high, zip_low,
)
from opencv.plan cimport (
    CHECKER, EDGE, FROM_PREVIOUS, FROM_ROOT, GRID, GROUP, HAAR, LANES, LBP, LINE, NESTED, WIDE, Branch,
    Floats, Group, Ints, Leaf, Masks, Offsets, Origins, Plan, StageRecord, Work,
)
from opencv.features cimport taken


# Two groups on their way through one stage's branches. It is a copy, apart from the groups, so that it can
# live in registers. This is the only code that sums finished trees: training scores its samples with it too.
cdef struct Walk:
    Floats scale
    Ints gains
    Masks last  # the windows that took the latest branch
    Origins origins
    Masks* kept  # those that took earlier ones, by slot


cdef inline Origins origins_of(Group** groups, bint in_batch) noexcept nogil:
    return Origins(groups[0].origin, groups[1].origin, in_batch and PART_BYTES == 64)


cdef inline uint32_t live_in(Group** groups) noexcept nogil:
    """Of two groups, the first in the low bits."""
    return groups[0].live | groups[1].live << GROUP


cdef inline void reject(Group** groups, uint32_t failing) noexcept nogil:
    groups[0].live &= ~failing
    groups[1].live &= ~failing >> GROUP


cdef inline Walk start_walk(Group** groups, bint in_batch, Masks* kept) noexcept nogil:
    cdef Masks none = Masks(less(i32(0), i32(0)), less(i32(0), i32(0)))
    cdef F32 low = load(&groups[0].contrast.scales[0]), high = load(&groups[1].contrast.scales[0])
    cdef Floats scale = Floats(evens(low, high), odds(low, high))
    return Walk(scale, Ints(i32(0), i32(0)), none, origins_of(groups, in_batch), kept)


cdef inline void follow(
    int feature_type, int kind, bint stumps, const Plan* plan, const Offsets* offsets, const Branch* branch,
    Walk* walk,
) noexcept nogil:
    cdef Masks now = taken(feature_type, kind, plan, offsets, branch, walk.origins, walk.scale)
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
    int feature_type, int kind, bint stumps, const Plan* plan, const Offsets* offsets, const Branch* branch,
    Walk* first, Walk* second,
) noexcept nogil:
    follow(feature_type, kind, stumps, plan, offsets, branch, first)
    if second:
        follow(feature_type, kind, stumps, plan, offsets, branch, second)


cdef inline void follow_any(
    int feature_type, bint stumps, const Plan* plan, const Offsets* offsets, const Branch* branch,
    Walk* first, Walk* second,
) noexcept nogil:
    """Two walks share the loads of a branch's numbers. `second` may be NULL."""
    cdef int kind = branch.form & 0xFFFF
    if feature_type == HAAR and kind == LINE:
        follow_both(feature_type, LINE, stumps, plan, offsets, branch, first, second)
    elif feature_type == HAAR and kind == EDGE:
        follow_both(feature_type, EDGE, stumps, plan, offsets, branch, first, second)
    elif feature_type == HAAR and kind == CHECKER:
        follow_both(feature_type, CHECKER, stumps, plan, offsets, branch, first, second)
    elif feature_type == HAAR and kind == NESTED:
        follow_both(feature_type, NESTED, stumps, plan, offsets, branch, first, second)
    elif feature_type == LBP and kind == GRID:
        follow_both(feature_type, GRID, stumps, plan, offsets, branch, first, second)
    else:
        follow_both(feature_type, WIDE, stumps, plan, offsets, branch, first, second)


cdef inline uint32_t below(Ints values, int limit) noexcept nogil:
    cdef I32 signs = add_where(less(values.even, i32(limit)), i32(0), i32(0xFFFF))
    return less_bits(as_i16(add_where(less(values.odd, i32(limit)), signs, i32(~0xFFFF))), i16(0))


cdef inline void sum_exactly(
    const Work* work, const Offsets* offsets, const StageRecord* stage, Group** groups, double* sums
) noexcept nogil:
    """OpenCV's sums: the trees' leaves, added in file order."""
    cdef const Plan* plan = work.plan
    cdef const Leaf* leaf = plan.leaves + stage.first
    cdef const Leaf* end = leaf + stage.count
    cdef Walk walk = start_walk(groups, False, work.kept)
    cdef float values[LANES]
    cdef I32 even, odd
    cdef int lane
    for lane in range(LANES):
        sums[lane] = 0
    while leaf < end:
        even = odd = as_i32(f32(leaf.otherwise))
        while True:
            follow_any(plan.feature_type, False, plan, offsets, offsets.branches + leaf.branch, &walk, NULL)
            even = add_where(walk.last.even, even, as_i32(f32(leaf.value)) - even)
            odd = add_where(walk.last.odd, odd, as_i32(f32(leaf.value)) - odd)
            leaf += 1
            if leaf == end or leaf.starts_tree:
                break
        store(&values[0], as_f32(zip_low(even, odd)))
        store(&values[16], as_f32(zip_high(even, odd)))
        for lane in range(LANES):
            sums[lane] += values[lane]
