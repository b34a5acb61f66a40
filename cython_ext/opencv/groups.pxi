# Taking groups of windows through the stages, the queues and the batches.
from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memset

from simd.lanes cimport I32, PART_BYTES, count_bits, i32, load
from opencv.plan cimport (
    CHUNK, HAAR, HOG, LANES, LBP, QUEUED_STAGES, Branch, Plan, Group, Ints, Offsets, StageRecord, Work,
)
from opencv.packs cimport dequeue, enqueue, fill_pack
from opencv.stages cimport Walk, below, follow_any, start_walk, sum_exactly
from engine.records cimport Hit

cdef int32_t[16] EVEN_NUMBERS = [0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30]


cdef uint32_t failing_exactly(
    const Work* work, const Offsets* offsets, const StageRecord* stage, const Group* group
) noexcept nogil:
    cdef double sums[LANES]
    cdef uint32_t failing = 0
    cdef int lane
    sum_exactly(work, offsets, stage, group, sums)
    for lane in range(LANES):
        failing |= <uint32_t>(sums[lane] < stage.pass_mark) << lane
    return failing


cdef inline void conclude(
    const Work* work, const Offsets* offsets, const StageRecord* stage, Group* group, Ints gains
) noexcept nogil:
    cdef uint32_t failing = below(gains, stage.low)
    if group.live & ~failing & below(gains, stage.high):
        failing = failing_exactly(work, offsets, stage, group)
    group.live &= ~failing


cdef inline void walk_stage(
    int feature_type, bint stumps, bint two, const Work* work, const Offsets* offsets,
    const StageRecord* stage, Group** groups,
) noexcept nogil:
    cdef const Plan* plan = work.plan
    cdef const Branch* branch = offsets.branches + stage.first
    cdef const Branch* end = branch + stage.count
    cdef Walk first = start_walk(groups[0], work.kept)
    cdef Walk second = start_walk(groups[two], work.kept + plan.slots)
    while branch < end:
        follow_any(feature_type, stumps, plan, offsets, branch, &first, &second if two else NULL)
        branch += 1
    conclude(work, offsets, stage, groups[0], first.gains)
    if two:
        conclude(work, offsets, stage, groups[1], second.gains)


cdef inline void run_stage_as(
    int feature_type, bint stumps, const Work* work, const Offsets* offsets, const StageRecord* stage,
    Group** groups, int count,
) noexcept nogil:
    cdef Group** end = groups + count
    while PART_BYTES == 64 and feature_type != HOG and groups + 1 < end:  # others lack the registers for two
        walk_stage(feature_type, stumps, True, work, offsets, stage, groups)
        groups += 2
    while groups < end:
        walk_stage(feature_type, stumps, False, work, offsets, stage, groups)
        groups += 1


cdef void run_stage(
    const Work* work, const Offsets* offsets, int index, Group** groups, int count
) noexcept nogil:
    """Clears the windows that fail. Constant arguments give each case a loop of its own."""
    cdef const StageRecord* stage = work.plan.stages + index
    cdef int feature_type = work.plan.feature_type
    cdef bint stumps = work.plan.stumps
    if feature_type == HAAR and stumps:
        run_stage_as(HAAR, True, work, offsets, stage, groups, count)
    elif feature_type == HAAR:
        run_stage_as(HAAR, False, work, offsets, stage, groups, count)
    elif feature_type == LBP and stumps:
        run_stage_as(LBP, True, work, offsets, stage, groups, count)
    elif feature_type == LBP:
        run_stage_as(LBP, False, work, offsets, stage, groups, count)
    else:
        run_stage_as(HOG, False, work, offsets, stage, groups, count)


cdef void report(const Work* work, const Offsets* offsets, const Group* group, Ints lanes) noexcept nogil:
    cdef const int32_t* places = <const int32_t*>&lanes
    cdef double sums[LANES]
    cdef Hit hit
    cdef int lane
    memset(&hit, 0, sizeof(hit))
    memset(sums, 0, sizeof(sums))
    if work.plan.stage_count:
        sum_exactly(work, offsets, work.plan.stages + work.plan.stage_count - 1, group, sums)
    for lane in range(LANES):
        if group.live >> lane & 1:
            hit.x, hit.y = places[lane] % work.pitch, places[lane] // work.pitch * work.band.step
            hit.score = sums[lane]
            work.band.report(work.band, &hit)


cdef void run_batch(Work* work, int first, bint may_queue) noexcept nogil:
    cdef const Plan* plan = work.plan
    cdef Group* batch = work.groups + <int>CHUNK
    cdef int stage
    cdef Ints places = dequeue(work, first, batch)
    fill_pack(work, places)
    for stage in range(first, plan.stage_count):
        if may_queue and stage > first and count_bits(batch.live) <= plan.stages[stage].thin_batch:
            enqueue(work, stage, batch, places)
            return
        run_stage(work, &plan.offsets[0], stage, &batch, 1)
        if not batch.live:
            return
    report(work, &plan.offsets[0], batch, places)


cdef void run_full_batches(Work* work) noexcept nogil:
    cdef int stage
    for stage in range(min(work.plan.stage_count, <int>QUEUED_STAGES)):
        while work.queued[stage] >= LANES:
            run_batch(work, stage, True)


cdef void empty_queues(Work* work) noexcept nogil:
    """Short batches are filled up from later queues, whose windows will pass the same stages again."""
    cdef int stage, later, at
    for stage in range(QUEUED_STAGES):
        later = stage + 1
        while work.queued[stage]:
            while work.queued[stage] < LANES and later < QUEUED_STAGES:
                if work.queued[later] == 0:
                    later += 1
                    continue
                work.queued[later] -= 1
                at = work.queued[stage]
                work.queues[stage].places[at] = work.queues[later].places[work.queued[later]]
                work.queues[stage].scales[at] = work.queues[later].scales[work.queued[later]]
                work.queued[stage] += 1
            run_batch(work, stage, later < QUEUED_STAGES)


cdef inline uint32_t skipped(uint32_t rejected, uint8_t* skipping) noexcept nogil:
    """OpenCV skips the window after one that it visits and that stage 0 rejects.

    An even window is skipped if the odd one before it was rejected and visited, which ripples like a carry.
    """
    cdef uint32_t even = rejected & 0xFFFF, odd = rejected >> 16
    cdef uint32_t sure = odd & ~even
    cdef uint32_t carries = (odd + sure + skipping[0]) ^ odd ^ sure
    skipping[0] = carries >> 16
    return carries & 0xFFFF | (even & ~carries) << 16


cdef inline Ints places_along(const Work* work, const Group* group) noexcept nogil:
    cdef I32 even = load(<const int32_t*>EVEN_NUMBERS) * i32(work.band.step) + i32(group.place)
    return Ints(even, even + i32(work.band.step))


cdef void run_chunk(Work* work, int count) noexcept nogil:
    """Takes `work.groups`, which are in reading order, through the stages or into the queues."""
    cdef const Plan* plan = work.plan
    cdef const Offsets* offsets = &plan.offsets[min(work.band.step, 2)]
    cdef Group* groups[CHUNK]
    cdef Group* thin[CHUNK]
    cdef uint32_t entered[CHUNK]
    cdef Group* group
    cdef int index, stage, live, kept = 0, leaving
    for index in range(count):
        groups[kept] = group = work.groups + index
        entered[index] = group.live
        kept += group.live != 0
    if plan.stage_count:
        run_stage(work, offsets, 0, groups, kept)
    for index in range(count):
        group = work.groups + index
        group.live &= ~skipped(entered[index] & ~group.live, work.skipping + group.row)
    for stage in range(1, plan.stage_count):
        count, kept, leaving = kept, 0, 0
        for index in range(count):  # with no branches, as they would be mispredicted
            groups[kept] = thin[leaving] = group = groups[index]
            live = count_bits(group.live)
            kept += live > plan.stages[stage].thin_row
            leaving += (live > 0) & (live <= plan.stages[stage].thin_row)
        for index in range(leaving):
            enqueue(work, stage, thin[index], places_along(work, thin[index]))
        if not kept:
            break
        run_stage(work, offsets, stage, groups, kept)
    for index in range(kept):
        if groups[index].live:
            report(work, offsets, groups[index], places_along(work, groups[index]))
    run_full_batches(work)
