# Stages of an OpenCV cascade. Sums are in fixed point, with OpenCV's float64 sum where that is too close.
from libc.stdint cimport uint16_t, uint32_t

from lanes cimport as_f32, f32, i32, less_bits, store, where_less, as_i32
from opencv_cascade cimport LANES, Branch, Cascade, Floats, Group, Ints, Layout, Leaf, Stage, Work
from opencv_features cimport where_taken


cdef inline uint32_t below(Ints values, int limit) noexcept nogil:
    return less_bits(values.even, i32(limit)) | less_bits(values.odd, i32(limit)) << 16


cdef inline Ints follow(
    int family, const Cascade* cascade, const Layout* layout, const uint16_t* origin, Floats scale,
    Py_ssize_t index, Ints* reached,
) noexcept nogil:
    """All ones in the windows that come to this branch of a tree and take it."""
    cdef const Branch* branch = cascade.branches + index
    cdef Ints taken = where_taken(family, cascade, layout, origin, scale, index, reached[branch.parent])
    reached[branch.slot] = taken
    return taken


cdef inline Ints stage_gains(
    int family, bint stumps, const Cascade* cascade, const Layout* layout, const Stage* stage, const Group* group,
    Ints* reached,
) noexcept nogil:
    cdef Ints total = Ints(i32(0), i32(0)), gain, taken
    cdef Floats scale = Floats(group.scale.even, group.scale.odd)
    cdef const uint16_t* origin = group.origin
    cdef Py_ssize_t index
    for index in range(stage.first, stage.first + stage.count):
        gain = Ints(i32(cascade.branches[index].gain), i32(cascade.branches[index].gain))
        if stumps:
            gain = where_taken(family, cascade, layout, origin, scale, index, gain)
        else:
            taken = follow(family, cascade, layout, origin, scale, index, reached)
            gain = Ints(gain.even & taken.even, gain.odd & taken.odd)
        total = Ints(total.even + gain.even, total.odd + gain.odd)
    return total


cdef inline void sum_exactly(
    const Work* work, const Layout* layout, const Stage* stage, const Group* group, double* sums
) noexcept nogil:
    """OpenCV's sums: the trees' leaves, added in file order. They are in the order of a set's bits."""
    cdef const Cascade* cascade = work.cascade
    cdef const Leaf* leaf = cascade.leaves + stage.first
    cdef const Leaf* end = leaf + stage.count
    cdef float values[LANES]
    cdef Ints value, taken, offered
    cdef int lane
    for lane in range(LANES):
        sums[lane] = 0
    while leaf < end:
        value = Ints(as_i32(f32(leaf.otherwise)), as_i32(f32(leaf.otherwise)))
        while True:
            taken = follow(cascade.family, cascade, layout, group.origin, group.scale, leaf.branch, work.reached)
            offered.even = as_i32(f32(leaf.value))
            value.even = where_less(taken.even, i32(0), offered.even, value.even)
            value.odd = where_less(taken.odd, i32(0), offered.even, value.odd)
            leaf += 1
            if leaf == end or cascade.branches[leaf.branch].slot == 1:
                break
        store(&values[0], as_f32(value.even))
        store(&values[16], as_f32(value.odd))
        for lane in range(LANES):
            sums[lane] += values[lane]
