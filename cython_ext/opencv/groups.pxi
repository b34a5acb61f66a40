# Taking groups of windows through the stages, the queues and the batches.
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from simd.lanes cimport I32, PART_BYTES, count_bits, i32, load, lowest_bit, store
from opencv.contrast cimport measure_contrast, set_scales
from opencv.plan cimport (
    CHUNK, GROUP, HAAR, HOG, LANES, LBP, QUEUED_STAGES, Branch, Plan, Group, Ints, Offsets, StageRecord, Work,
)
from opencv.packs cimport dequeue, enqueue, fill_pack, move_window
from opencv.screening cimport Manner, screen_groups
from opencv.stages cimport Walk, below, follow_any, live_in, reject, start_walk, sum_exactly
from engine.records cimport Hit

cdef enum:
    FEW_GROUPS = 4  # so many cost about as much in their rows as in a batch of their own

cdef int32_t[GROUP] COUNTING = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]


cdef void require_scales(const Plan* plan, Group** groups, int count) noexcept nogil:
    cdef int index
    for index in range(count if plan.feature_type == HAAR else 0):
        if not groups[index].has_scales:
            set_scales(plan, groups[index])


cdef void sum_stage(
    const Work* work, const Offsets* offsets, const StageRecord* stage, Group** groups, double* sums
) noexcept nogil:
    """Not inline, so that all callers share one copy."""
    require_scales(work.plan, groups, 2)
    sum_exactly(work, offsets, stage, groups, sums)


cdef uint32_t failing_exactly(
    const Work* work, const Offsets* offsets, const StageRecord* stage, Group** groups
) noexcept nogil:
    cdef double sums[LANES]
    cdef uint32_t failing = 0
    cdef int window
    sum_stage(work, offsets, stage, groups, sums)
    for window in range(LANES):
        failing |= <uint32_t>(sums[window] < stage.pass_mark) << window
    return failing


cdef inline void conclude(
    const Work* work, const Offsets* offsets, const StageRecord* stage, Group** groups, Ints gains
) noexcept nogil:
    cdef uint32_t failing = below(gains, stage.low)
    if live_in(groups) & ~failing & below(gains, stage.high):
        failing = failing_exactly(work, offsets, stage, groups)
    reject(groups, failing)


cdef inline void walk_stage(
    int feature_type, bint stumps, bint in_batch, bint four, const Work* work, const Offsets* offsets,
    const StageRecord* stage, Group** groups,
) noexcept nogil:
    cdef const Plan* plan = work.plan
    cdef const Branch* branch = offsets.branches + stage.first
    cdef const Branch* end = branch + stage.count
    cdef Walk first = start_walk(groups, in_batch, work.kept)
    cdef Walk second = start_walk(groups + 2 * four, in_batch, work.kept + plan.slots)
    while branch < end:
        follow_any(feature_type, stumps, plan, offsets, branch, &first, &second if four else NULL)
        branch += 1
    conclude(work, offsets, stage, groups, first.gains)
    if four:
        conclude(work, offsets, stage, groups + 2, second.gains)


cdef inline void walk_groups_as(
    int feature_type, bint stumps, bint in_batch, const Work* work, const Offsets* offsets,
    const StageRecord* stage, Group** groups, int count,
) noexcept nogil:
    cdef Group** end = groups + count
    while PART_BYTES == 64 and feature_type == HAAR and not in_batch and groups + 2 < end:
        walk_stage(feature_type, stumps, in_batch, True, work, offsets, stage, groups)
        groups += 4
    while groups < end:  # others lack the registers for four
        walk_stage(feature_type, stumps, in_batch, False, work, offsets, stage, groups)
        groups += 2


cdef inline void walk_groups(
    bint in_batch, const Work* work, const Offsets* offsets, const StageRecord* stage, Group** groups,
    int count,
) noexcept nogil:
    """Constant arguments give each case a loop of its own."""
    cdef int feature_type = work.plan.feature_type
    cdef bint stumps = work.plan.stumps
    require_scales(work.plan, groups, count)
    if feature_type == HAAR and stumps:
        walk_groups_as(HAAR, True, in_batch, work, offsets, stage, groups, count)
    elif feature_type == HAAR:
        walk_groups_as(HAAR, False, in_batch, work, offsets, stage, groups, count)
    elif feature_type == LBP:
        walk_groups_as(LBP, False, in_batch, work, offsets, stage, groups, count)
    elif not in_batch:
        walk_groups_as(HOG, False, False, work, offsets, stage, groups, count)


cdef void walk_rows(
    const Work* work, const Offsets* offsets, const StageRecord* stage, Group** groups, int count
) noexcept nogil:
    walk_groups(False, work, offsets, stage, groups, count)


cdef inline void screen_rows(
    Manner manner, const Work* work, const Offsets* offsets, const StageRecord* stage, Group** groups,
    int count,
) noexcept nogil:
    cdef Group** end = groups + count
    cdef Group* doubtful[CHUNK + 1]
    cdef uint64_t unsettled
    cdef int k, taken, doubts = 0
    while groups < end:
        if PART_BYTES >= 32 and manner.feature_type == HAAR and groups + 2 < end:
            taken, unsettled = 4, screen_groups(manner, False, True, work.plan, offsets, stage, groups)
        else:
            taken, unsettled = 2, screen_groups(manner, False, False, work.plan, offsets, stage, groups)
        for k in range(min(taken, end - groups) if unsettled else 0):
            doubtful[doubts] = groups[k]
            doubts += unsettled >> GROUP * k & 0xFFFF != 0
        groups += taken
    if doubts:
        doubtful[doubts] = doubtful[doubts - 1]
        walk_rows(work, offsets, stage, doubtful, doubts)


cdef inline void screen_any_rows(
    bint settle, const Work* work, const Offsets* offsets, const StageRecord* stage, Group** groups, int count
) noexcept nogil:
    if work.plan.feature_type == LBP:
        screen_rows(Manner(LBP, True, settle), work, offsets, stage, groups, count)
    elif work.plan.stumps:
        screen_rows(Manner(HAAR, True, settle), work, offsets, stage, groups, count)
    else:
        screen_rows(Manner(HAAR, False, settle), work, offsets, stage, groups, count)


cdef void run_stage(
    const Work* work, const Offsets* offsets, int index, Group** groups, int count
) noexcept nogil:
    """Clears the windows that fail. An odd group out is paired with itself, for which the list has room."""
    cdef const StageRecord* stage = work.plan.stages + index
    if not count:
        return
    groups[count] = groups[count - 1]
    if not stage.screens:
        walk_rows(work, offsets, stage, groups, count)
    elif index == 0:
        screen_any_rows(True, work, offsets, stage, groups, count)
    else:
        screen_any_rows(False, work, offsets, stage, groups, count)


cdef void run_stage_on_batch(const Work* work, int index, Group** batch) noexcept nogil:
    cdef const Plan* plan = work.plan
    cdef const StageRecord* stage = plan.stages + index
    if not stage.screens:
        walk_groups(True, work, &plan.offsets[0], stage, batch, 2)
    elif plan.feature_type == LBP:
        screen_groups(Manner(LBP, True, False), True, False, plan, &plan.offsets[0], stage, batch)
    elif plan.stumps:
        screen_groups(Manner(HAAR, True, False), True, False, plan, &plan.offsets[0], stage, batch)
    else:
        screen_groups(Manner(HAAR, False, False), True, False, plan, &plan.offsets[0], stage, batch)


cdef void report(
    const Work* work, const Offsets* offsets, Group** groups, const int32_t* places
) noexcept nogil:
    """The live windows of two groups."""
    cdef uint32_t live = live_in(groups) if groups[0] != groups[1] else groups[0].live
    cdef double sums[LANES]
    cdef Hit hit
    cdef int window
    if not live:
        return
    memset(&hit, 0, sizeof(hit))
    memset(sums, 0, sizeof(sums))
    if work.plan.stage_count:
        sum_stage(work, offsets, work.plan.scoring_stage, groups, sums)
    for window in range(LANES):
        if live >> window & 1:
            hit.x, hit.y = places[window] % work.pitch, places[window] // work.pitch * work.band.step
            hit.score = sums[window]
            work.band.report(work.band, &hit)


cdef void run_batch(Work* work, int first, bint may_queue) noexcept nogil:
    cdef const Plan* plan = work.plan
    cdef Group* batch[2]
    cdef I32 places
    cdef int stage, half
    batch[0], batch[1] = work.groups + <int>CHUNK, work.groups + <int>CHUNK + 1
    dequeue(work, first, batch[0])
    fill_pack(work)
    for stage in range(first, plan.stage_count):
        if may_queue and stage > first and count_bits(live_in(batch)) <= plan.stages[stage].thin_batch:
            for half in range(2):
                places = load(work.starts + <int>GROUP * half)
                work.queued[stage] = enqueue(work, stage, work.queued[stage], batch[half], places)
            return
        run_stage_on_batch(work, stage, batch)
        if not live_in(batch):
            return
    report(work, &plan.offsets[0], batch, work.starts)


cdef void run_full_batches(Work* work) noexcept nogil:
    cdef int stage
    for stage in range(min(work.plan.stage_count, <int>QUEUED_STAGES)):
        while work.queued[stage] >= LANES:
            run_batch(work, stage, True)


cdef void empty_queues(Work* work) noexcept nogil:
    """Short batches are filled up from later queues, whose windows will pass the same stages again."""
    cdef int stage, later
    for stage in range(min(work.plan.stage_count, <int>QUEUED_STAGES)):
        later = stage + 1
        while work.queued[stage]:
            while work.queued[stage] < LANES and later < QUEUED_STAGES:
                if work.queued[later] == 0:
                    later += 1
                    continue
                work.queued[later] -= 1
                move_window(work.queues + stage, work.queued[stage], work.queues + later, work.queued[later])
                work.queued[stage] += 1
            run_batch(work, stage, later < QUEUED_STAGES)


cdef inline uint32_t skipped(uint32_t rejected, uint8_t* skipping) noexcept nogil:
    """OpenCV skips the window after one that it visits and that stage 0 rejects.

    So along a run of rejected windows, and for one more, every second one is skipped. Adding a bit at the
    start of a run clears it, which tells the runs that start at even places from the others.
    """
    cdef uint64_t even = 0x55555555, runs = rejected & ~<uint32_t>skipping[0]
    cdef uint64_t from_odd = runs & (runs + (runs & ~(runs << 1) & even))
    cdef uint64_t after_visited = ((runs & ~from_odd & even) | (from_odd & ~even)) << 1 | skipping[0]
    skipping[0] = after_visited >> LANES
    return <uint32_t>after_visited


cdef inline I32 places_along(const Work* work, const Group* group) noexcept nogil:
    return load(<const int32_t*>COUNTING) * i32(work.band.step) + i32(group.place)


cdef inline int list_groups(Work* work, uint64_t chosen, Group** groups) noexcept nogil:
    cdef int count = 0
    while chosen:
        groups[count] = work.groups + lowest_bit(chosen)
        chosen &= chosen - 1
        count += 1
    return count


cdef inline uint64_t queue_thin_groups(Work* work, int stage, uint64_t chosen) noexcept nogil:
    """Of the groups with a bit in `chosen`, returns those that have enough windows to stay in their row."""
    cdef int live, end, few = work.plan.stages[stage].thin_row
    cdef uint64_t bit, staying = 0, leaving = 0
    cdef const Group* group
    while chosen:  # with no branches inside, as they would be mispredicted
        live, bit = count_bits(work.groups[lowest_bit(chosen)].live), chosen & -chosen
        staying |= bit & -<uint64_t>(live > few)
        leaving |= bit & -<uint64_t>(live > 0)
        chosen ^= bit
    if work.is_small and count_bits(<uint32_t>leaving) + count_bits(leaving >> 32) <= FEW_GROUPS:
        return leaving  # no others will come to fill a batch
    leaving ^= staying
    if leaving:
        end = work.queued[stage]
        while leaving:
            group = work.groups + lowest_bit(leaving)
            end = enqueue(work, stage, end, group, places_along(work, group))
            leaving &= leaving - 1
        work.queued[stage] = end
    return staying


cdef inline uint64_t run_first_stage(Work* work, const Offsets* offsets, int count) noexcept nogil:
    """Returns a bit for each group that met it."""
    cdef Group* groups[CHUNK + 1]
    cdef uint32_t entered[CHUNK]
    cdef uint64_t chosen = 0
    cdef uint32_t rejected
    cdef int index
    if work.plan.stage_count and work.plan.feature_type == HAAR:
        measure_contrast(work.plan, work.groups, count)
    for index in range(count):
        entered[index] = work.groups[index].live
        chosen |= <uint64_t>(entered[index] != 0) << index
    if work.plan.stage_count:
        run_stage(work, offsets, 0, groups, list_groups(work, chosen, groups))
    for index in range(0, count, 2):
        groups[0], groups[1] = work.groups + index, work.groups + index + 1
        rejected = (entered[index] | entered[index + 1] << GROUP) & ~live_in(groups)
        reject(groups, skipped(rejected, work.skipping + groups[0].row))
    return chosen


cdef void run_chunk(Work* work, int count) noexcept nogil:
    """Takes `work.groups`, which are in reading order, through the stages or into the queues."""
    cdef const Offsets* offsets = &work.plan.offsets[min(work.band.step, 2)]
    cdef uint64_t chosen = run_first_stage(work, offsets, count)
    cdef Group* groups[CHUNK + 1]
    cdef int32_t places[LANES]
    cdef int index, stage
    for stage in range(1, work.plan.stage_count):
        chosen = queue_thin_groups(work, stage, chosen)
        if not chosen:
            break
        run_stage(work, offsets, stage, groups, list_groups(work, chosen, groups))
    count = list_groups(work, chosen, groups)
    for index in range(0, count, 2):
        groups[count] = groups[count - 1]
        store(&places[0], places_along(work, groups[index]))
        store(&places[GROUP], places_along(work, groups[index + 1]))
        report(work, offsets, groups + index, places)
    run_full_batches(work)
