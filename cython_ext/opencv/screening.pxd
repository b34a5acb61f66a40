# A quick form of a stage, all in 16 bits, that rejects nearly every window which the stage does.
#
# It starts from the best sum that the stage can give, and counts a branch's gain as lost only where the
# window is sure not to get it. So it never rejects a window that the stage would pass. The few windows that
# outlive every screening then go through the stages themselves. screening.py bounds the rounding errors.
#
# Stage 0 must be settled at once, as it decides which windows OpenCV skips. So there the gains that may be
# lost are counted too, and only a window whose fate differs between the two counts needs the stage itself.
from libc.stdint cimport INT16_MIN, int32_t, uint32_t, uint64_t

from simd.lanes cimport (
    I16, Mask16, add_where, as_i16, i16, i32, less, less_bits, load_halves, multiply_high, u16,
)
from opencv.features cimport lbp_members, narrow_haar, strip_sum
from opencv.plan cimport (
    CHECKER, EDGE, FROM_ROOT, GRID, HAAR, LBP, LINE, WIDE, Branch, Group, Offsets, Origins, Plan, StageRecord,
)
from opencv.stages cimport live_in, origins_of, reject


# What is screened, and how. The fields are constants wherever it is used, so each case gets its own loop.
cdef struct Manner:
    int feature_type
    bint stumps  # or else Haar trees of up to two nodes
    bint settle

# Two groups on their way through a screening.
cdef struct Screen:
    I16 spreads
    I16 lost  # counted up from INT16_MIN, as lanes compare with a sign
    I16 maybe_lost
    Mask16 missed  # the windows that surely did not take the branch from the latest root
    Mask16 maybe_missed
    Origins origins


cdef inline Screen start_screen(const StageRecord* stage, Group** groups, bint in_batch) noexcept nogil:
    cdef I16 spreads = as_i16(load_halves(groups[0].spreads, groups[1].spreads))
    cdef I16 lost = i16(stage.first_loss + INT16_MIN)
    return Screen(spreads, lost, lost, less(lost, lost), less(lost, lost), origins_of(groups, in_batch))


cdef inline I16 least_value(
    const Plan* plan, const Offsets* offsets, const Branch* branch, Origins origins, int* slack
) noexcept nogil:
    """A wide feature's value, in a unit that makes it fit, or up to `slack` less."""
    cdef I16 value = as_i16(i32(branch.start)), centred
    cdef const int32_t* starts = plan.strip_starts + branch.factor
    cdef Py_ssize_t strip, first = starts[0], end = starts[3]
    for strip in range(first, end):
        centred = as_i16(strip_sum(origins, offsets.strips + 4 * strip) ^ u16(0x8000))
        value = value + multiply_high(centred, as_i16(i32(plan.strip_weights[strip])))
    slack[0] = 2 * (end - first) + 1
    return value


cdef inline void count_loss(
    Manner manner, int kind, const Plan* plan, const Offsets* offsets, const Branch* branch, Screen* screen
) noexcept nogil:
    cdef I16 value, loss = as_i16(i32(branch.loss))
    cdef Mask16 missed, maybe_missed
    cdef int slack = 0
    if manner.feature_type == LBP:
        value = as_i16(lbp_members(kind, plan, offsets, screen.origins, branch))
        missed = maybe_missed = less(i16(-1), value)
    else:
        if kind == WIDE:
            value = least_value(plan, offsets, branch, screen.origins, &slack)
        else:
            value = as_i16(narrow_haar(kind, screen.origins, branch))
        missed = less(multiply_high(screen.spreads, as_i16(i32(branch.limit))), value)
        maybe_missed = less(multiply_high(screen.spreads, as_i16(i32(branch.low_limit))), value + i16(slack))
    if not manner.stumps and branch.slots != FROM_ROOT:
        missed, maybe_missed = missed | screen.missed, maybe_missed | screen.maybe_missed
    elif not manner.stumps:
        screen.missed, screen.maybe_missed = missed, maybe_missed
        screen.lost = add_where(maybe_missed, screen.lost, as_i16(i32(branch.refund)))
        if manner.settle:
            screen.maybe_lost = add_where(missed, screen.maybe_lost, as_i16(i32(branch.refund)))
    screen.lost = add_where(missed, screen.lost, loss)
    if manner.settle:
        screen.maybe_lost = add_where(maybe_missed, screen.maybe_lost, loss)


cdef inline bint is_read_as(int kind, const Branch* branch) noexcept nogil:
    cdef int own = branch.form & 0xFFFF
    return own >= WIDE if kind == WIDE else own == kind


cdef inline const Branch* count_losses(
    Manner manner, int kind, const Plan* plan, const Offsets* offsets, const Branch* branch,
    const Branch* end, Screen* first, Screen* second,
) noexcept nogil:
    """Goes on while the branches are of this kind. `second` may be NULL."""
    while branch < end and is_read_as(kind, branch):
        count_loss(manner, kind, plan, offsets, branch, first)
        if second:
            count_loss(manner, kind, plan, offsets, branch, second)
        branch += 1
    return branch


cdef inline uint32_t conclude_screen(
    bint settle, const StageRecord* stage, const Screen* screen, Group** groups
) noexcept nogil:
    reject(groups, less_bits(i16(stage.most_lost + INT16_MIN), screen.lost))
    return live_in(groups) & less_bits(i16(stage.safely_lost + INT16_MIN), screen.maybe_lost) if settle else 0


cdef inline uint64_t screen_groups(
    Manner manner, bint in_batch, bint four, const Plan* plan, const Offsets* offsets,
    const StageRecord* stage, Group** groups,
) noexcept nogil:
    """Two groups, or four, which share the loads of a branch's numbers. Returns the windows not settled."""
    cdef const Branch* branch = offsets.branches + stage.first
    cdef const Branch* end = branch + stage.count
    cdef Screen first = start_screen(stage, groups, in_batch)
    cdef Screen other = start_screen(stage, groups + 2 * four, in_batch)
    cdef Screen* second = &other if four else NULL
    while branch < end:  # stumps are sorted by kind, and need just one round
        if manner.feature_type == HAAR:
            branch = count_losses(manner, EDGE, plan, offsets, branch, end, &first, second)
            branch = count_losses(manner, LINE, plan, offsets, branch, end, &first, second)
            branch = count_losses(manner, CHECKER, plan, offsets, branch, end, &first, second)
        else:
            branch = count_losses(manner, GRID, plan, offsets, branch, end, &first, second)
        branch = count_losses(manner, WIDE, plan, offsets, branch, end, &first, second)
        if manner.stumps:
            break
    cdef uint64_t unsettled = conclude_screen(manner.settle, stage, &first, groups)
    if four:
        unsettled |= <uint64_t>conclude_screen(manner.settle, stage, &other, groups + 2) << 32
    return unsettled
