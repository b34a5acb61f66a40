# The contrast of a group's windows: roughly for screening, and exactly when a stage needs that.
from libc.stdint cimport uint32_t, uint64_t

from simd.lanes cimport (
    F32, U16, as_i32, as_u16, evens, f32, less_bits, load, lowest_bit, maximum, square_root, store_halves,
    to_f32, to_i32,
)
from opencv.definitions cimport FLAT_DEVIATION, contrast_norm, inner_area
from opencv.plan cimport GROUP, SIGNED_AREA, SPREAD_UNIT, Contrast, Group, Plan


cdef inline void set_scales(const Plan* plan, Group* group) noexcept nogil:
    """Also rejects the flat windows."""
    cdef double area = inner_area(plan.width, plan.height)
    cdef Contrast* contrast = group.contrast
    cdef int lane
    for lane in range(GROUP):
        contrast.scales[lane] = contrast_norm(area, contrast.sums[lane], contrast.squares[lane])
    group.live &= less_bits(load(&contrast.scales[0]), f32(plan.flat_norm))
    group.has_scales = True


cdef inline U16 rough_spreads(float area, Group* group, uint32_t* doubtful) noexcept nogil:
    """In the low halves of 32-bit lanes. Before they are rounded, they are off by 0.25 at most."""
    cdef float flat = <int>FLAT_DEVIATION * <int>SPREAD_UNIT
    cdef F32 sums = to_f32(load(&group.contrast.sums[0]))
    cdef F32 scatter = to_f32(as_i32(load(&group.contrast.squares[0]))) * f32(area) - sums * sums
    cdef F32 spreads = square_root(maximum(scatter, f32(0))) * f32(<int>SPREAD_UNIT / area)
    group.live &= less_bits(f32(flat - <float>0.5), spreads)
    group.has_scales = False
    doubtful[0] = group.live & less_bits(spreads, f32(flat + <float>0.5))
    return as_u16(to_i32(spreads + f32(0.5)))


cdef inline void measure_contrast(const Plan* plan, Group* groups, int count) noexcept nogil:
    """Sets the spreads of an even number of groups from their sums, and rejects their flat windows."""
    cdef float area = inner_area(plan.width, plan.height)
    cdef uint64_t unsure = 0
    cdef uint32_t first = 0, second = 0
    cdef U16 low, high
    cdef int index
    if area > <int>SIGNED_AREA:
        for index in range(count):
            set_scales(plan, groups + index)
        return
    for index in range(0, count, 2):
        low = rough_spreads(area, groups + index, &first)
        high = rough_spreads(area, groups + index + 1, &second)
        store_halves(groups[index].spreads, groups[index + 1].spreads, evens(low, high))
        unsure |= <uint64_t>((first != 0) | (second != 0) << 1) << index
    while unsure:
        set_scales(plan, groups + lowest_bit(unsure))
        unsure &= unsure - 1
