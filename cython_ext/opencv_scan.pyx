"""Scans a band with one of OpenCV's cascades, a tile at a time.

A group of 32 neighbouring windows goes through the stages together while enough of them live.
The rest wait in queues, and go on in batches of 32 that are gathered into a patch.
"""
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uintptr_t
from libc.string cimport memmove, memset

cimport scanner
from lanes cimport I32, PART_BYTES, count_bits, i32, load
from opencv_cascade cimport (
    CHUNK, HAAR, HOG, LANES, LBP, QUEUED_STAGES, Branch, Cascade, Group, Ints, Layout, Leaf, Masks, Queue, Stage, Work,
)
from opencv_hog cimport integrate_gradients, read_bordered_pixels
from opencv_patches cimport dequeue, enqueue, fill_patch
from opencv_stages cimport Walk, below, follow_any, start_walk, sum_exactly
from opencv_tiles cimport integrate_rows, measure_contrast, pair_row, read_pixels, start_squares, sum_squares, tilt_tile_row
from scanner cimport Band, Hit, capsule_of, round_up

cdef enum:
    BAND_PIXELS = 400_000
    HOG_STEP = 4

cdef int32_t[16] EVEN_NUMBERS = [0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30]


# Stages

cdef uint32_t failing_exactly(const Work* work, const Layout* layout, const Stage* stage, const Group* group) noexcept nogil:
    cdef double sums[LANES]
    cdef uint32_t failing = 0
    cdef int lane
    sum_exactly(work, layout, stage, group, sums)
    for lane in range(LANES):
        failing |= <uint32_t>(sums[lane] < stage.threshold) << lane
    return failing


cdef inline void conclude(
    const Work* work, const Layout* layout, const Stage* stage, Group* group, uint32_t failing, uint32_t unsure
) noexcept nogil:
    if group.live & ~failing & unsure:
        failing = failing_exactly(work, layout, stage, group)
    group.live &= ~failing


cdef inline void walk_stage(
    int family, bint stumps, bint two, const Work* work, const Layout* layout, const Stage* stage, Group** groups
) noexcept nogil:
    cdef const Cascade* cascade = work.cascade
    cdef const Branch* branch = layout.branches + stage.first
    cdef const Branch* end = branch + stage.count
    cdef Walk first = start_walk(groups[0], work.kept), second = start_walk(groups[two], work.kept + cascade.slots)
    while branch < end:
        follow_any(family, stumps, cascade, layout, branch, &first, &second if two else NULL)
        branch += 1
    conclude(work, layout, stage, groups[0], below(first.gains, stage.low), below(first.gains, stage.high))
    if two:
        conclude(work, layout, stage, groups[1], below(second.gains, stage.low), below(second.gains, stage.high))


cdef inline void run_stage_as(
    int family, bint stumps, const Work* work, const Layout* layout, const Stage* stage, Group** groups, int count
) noexcept nogil:
    cdef Group** end = groups + count
    while PART_BYTES == 64 and family != HOG and groups + 1 < end:  # others lack the registers for two
        walk_stage(family, stumps, True, work, layout, stage, groups)
        groups += 2
    while groups < end:
        walk_stage(family, stumps, False, work, layout, stage, groups)
        groups += 1


cdef void run_stage(const Work* work, const Layout* layout, int index, Group** groups, int count) noexcept nogil:
    """Clears the windows that fail. Constant arguments give each case a loop of its own."""
    cdef const Stage* stage = work.cascade.stages + index
    cdef int family = work.cascade.family
    cdef bint stumps = work.cascade.stumps
    if family == HAAR and stumps:
        run_stage_as(HAAR, True, work, layout, stage, groups, count)
    elif family == HAAR:
        run_stage_as(HAAR, False, work, layout, stage, groups, count)
    elif family == LBP and stumps:
        run_stage_as(LBP, True, work, layout, stage, groups, count)
    elif family == LBP:
        run_stage_as(LBP, False, work, layout, stage, groups, count)
    else:
        run_stage_as(HOG, False, work, layout, stage, groups, count)


cdef void report(const Work* work, const Layout* layout, const Group* group, Ints lanes) noexcept nogil:
    cdef const int32_t* places = <const int32_t*>&lanes
    cdef double sums[LANES]
    cdef Hit hit
    cdef int lane
    memset(&hit, 0, sizeof(hit))
    memset(sums, 0, sizeof(sums))
    if work.cascade.stage_count:
        sum_exactly(work, layout, work.cascade.stages + work.cascade.stage_count - 1, group, sums)
    for lane in range(LANES):
        if group.live >> lane & 1:
            hit.x, hit.y = places[lane] % work.pitch, places[lane] // work.pitch * work.band.step
            hit.score = sums[lane]
            work.band.report(work.band, &hit)


# Batches

cdef void run_batch(Work* work, int first, bint may_queue) noexcept nogil:
    cdef const Cascade* cascade = work.cascade
    cdef Group* batch = work.groups + <int>CHUNK
    cdef int stage
    cdef Ints places = dequeue(work, first, batch)
    fill_patch(work, places)
    for stage in range(first, cascade.stage_count):
        if may_queue and stage > first and count_bits(batch.live) <= cascade.stages[stage].thin_batch:
            enqueue(work, stage, batch, places)
            return
        run_stage(work, &cascade.layouts[0], stage, &batch, 1)
        if not batch.live:
            return
    report(work, &cascade.layouts[0], batch, places)


cdef void run_full_batches(Work* work) noexcept nogil:
    cdef int stage
    for stage in range(min(work.cascade.stage_count, <int>QUEUED_STAGES)):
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


# Rows of windows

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
    cdef const Cascade* cascade = work.cascade
    cdef const Layout* layout = &cascade.layouts[min(work.band.step, 2)]
    cdef Group* groups[CHUNK]
    cdef Group* thin[CHUNK]
    cdef uint32_t entered[CHUNK]
    cdef Group* group
    cdef int index, stage, live, kept = 0, leaving
    for index in range(count):
        groups[kept] = group = work.groups + index
        entered[index] = group.live
        kept += group.live != 0
    if cascade.stage_count:
        run_stage(work, layout, 0, groups, kept)
    for index in range(count):
        group = work.groups + index
        group.live &= ~skipped(entered[index] & ~group.live, work.skipping + group.row)
    for stage in range(1, cascade.stage_count):
        count, kept, leaving = kept, 0, 0
        for index in range(count):  # with no branches, as they would be mispredicted
            groups[kept] = thin[leaving] = group = groups[index]
            live = count_bits(group.live)
            kept += live > cascade.stages[stage].thin_row
            leaving += (live > 0) & (live <= cascade.stages[stage].thin_row)
        for index in range(leaving):
            enqueue(work, stage, thin[index], places_along(work, thin[index]))
        if not kept:
            break
        run_stage(work, layout, stage, groups, kept)
    for index in range(kept):
        if groups[index].live:
            report(work, layout, groups[index], places_along(work, groups[index]))
    run_full_batches(work)


cdef struct Tile:
    int left
    int windows  # in a row
    int runs  # of 64 columns, or 128 for HOG
    int top  # the integrals' row that starts `work.tile`
    int bottom  # their last row so far


cdef inline uint16_t* tile_row(const Work* work, const Tile* tile, int y) noexcept nogil:
    return work.tile + <Py_ssize_t>(y - tile.top) * work.cascade.tile_pitch


cdef inline void extend_tile(int step, const Work* work, Tile* tile, int bottom) noexcept nogil:
    cdef const Cascade* cascade = work.cascade
    cdef uint16_t* row
    while tile.bottom < bottom:
        row = tile_row(work, tile, tile.bottom + 1)
        if step == HOG_STEP:
            integrate_gradients(work, tile.left, tile.bottom, tile.runs, row)
            tile.bottom += 1
            continue
        integrate_rows(step, cascade, pair_row(work, tile.bottom, tile.left), tile.runs, row)
        if cascade.tilted:
            if tile.bottom:
                tilt_tile_row(step, cascade, tile.runs, row)
            tilt_tile_row(step, cascade, tile.runs, row + cascade.tile_pitch)
        tile.bottom += 2


cdef inline void slide_tile(const Work* work, Tile* tile, int y) noexcept nogil:
    """Drops the rows above y, but for the last two, which the next ones are made from."""
    cdef int top = min(y, tile.bottom - 1)
    cdef size_t row_size = sizeof(uint16_t) * work.cascade.tile_pitch
    memmove(work.tile, tile_row(work, tile, top), (tile.bottom + 1 - top) * row_size)
    tile.top = top


cdef inline uint32_t first_windows(int count) noexcept nogil:
    return (1 << (count + 1) // 2) - 1 | <uint32_t>((1 << count // 2) - 1) << 16


cdef inline void scan_tile_as(int step, Work* work, Tile* tile, int rows) noexcept nogil:
    cdef const Cascade* cascade = work.cascade
    cdef bint needs_contrast = step != HOG_STEP and cascade.family == HAAR and cascade.stage_count > 0
    cdef int row, run, y, count = 0, groups_a_row = (tile.windows + LANES - 1) // LANES
    cdef int square_runs = ((tile.windows - 1) * step + cascade.width + 31) // 32
    cdef Group* group
    memset(work.tile, 0, sizeof(uint16_t) * cascade.tile_pitch)
    for row in range(rows):
        y = row * step
        if y + cascade.height + 2 - tile.top > work.tile_rows:
            run_chunk(work, count)
            count = 0
            slide_tile(work, tile, y)
        # In this order, what one loop stores has reached the cache before it is loaded out of line.
        if needs_contrast and y == 0:
            start_squares(work, tile.left, square_runs)
            sum_squares(0, work, tile.left, square_runs, y)
        elif needs_contrast:
            sum_squares(step, work, tile.left, square_runs, y)
        extend_tile(step, work, tile, y + cascade.height)
        for run in range(groups_a_row):
            group = work.groups + count
            group.origin, group.row = tile_row(work, tile, y) + LANES * run, row
            group.place = row * work.pitch + tile.left + LANES * step * run
            group.live = first_windows(min(tile.windows - LANES * run, <int>LANES))
            if needs_contrast:
                group.live &= measure_contrast(step, work, LANES * step * run, group)
            count += 1
            if count == CHUNK:
                run_chunk(work, count)
                count = 0
    run_chunk(work, count)


cdef void scan_tile(Work* work, int left, int windows, int rows) noexcept nogil:
    cdef int step = work.band.step, run = 128 if step == HOG_STEP else 64
    cdef Tile tile = Tile(left, windows, ((windows - 1) * step + work.cascade.width + run) // run, 0, 0)
    if step == 1:
        scan_tile_as(1, work, &tile, rows)
    elif step == 2:
        scan_tile_as(2, work, &tile, rows)
    else:
        scan_tile_as(HOG_STEP, work, &tile, rows)


# Bands

cdef inline void* take(uintptr_t* free, size_t size) noexcept nogil:
    """With a cache line to spare on each side, for loads that run over."""
    free[0] += round_up(size, 64) + 128
    return <void*>(free[0] - round_up(size, 64) - 64)


cdef uintptr_t share_out(Work* work, uintptr_t free) noexcept nogil:
    """Places the scan's buffers from this address on, and returns their end."""
    cdef const Cascade* cascade = work.cascade
    cdef size_t patch_corners = cascade.patch_columns * cascade.patch_rows * (1 + cascade.tilted)
    cdef size_t pixel_rows = (work.band.height >> work.row_shift) + 4
    work.pixels = <uint16_t*>take(&free, sizeof(uint16_t) * work.pitch * pixel_rows) + 2 * work.pitch
    work.tile = <uint16_t*>take(&free, sizeof(uint16_t) * cascade.tile_pitch * work.tile_rows)
    work.columns = <int32_t*>take(&free, sizeof(int32_t) * 2 * cascade.tile_columns)
    work.patch = <uint16_t*>take(&free, sizeof(uint16_t) * LANES * patch_corners)
    work.skipping = <uint8_t*>take(&free, work.band.height)
    work.kept = <Masks*>take(&free, sizeof(Masks) * 2 * cascade.slots)
    work.starts = <int32_t*>take(&free, sizeof(int32_t) * LANES)
    work.groups = <Group*>take(&free, sizeof(Group) * (CHUNK + 1))
    work.queues = <Queue*>take(&free, sizeof(Queue) * min(cascade.stage_count, <int>QUEUED_STAGES))
    return free


cdef bint prepare(Work* work, const Cascade* cascade, Band* band) noexcept nogil:
    cdef int y
    memset(work, 0, sizeof(Work))
    work.cascade, work.band, work.row_shift = cascade, band, band.step == 2
    work.pitch = round_up(band.width + 1, 128 if cascade.family == HOG else 64) + 32
    work.tile_rows = min(4 * cascade.height + 32, band.height + 2)
    cdef void* memory = band.scratch(band, share_out(work, 0))
    if memory == NULL:
        return False
    share_out(work, <uintptr_t>memory)
    memset(work.skipping, 0, band.height)
    if cascade.family == HOG:
        read_bordered_pixels(work)
        return True
    read_pixels(work, work.pixels - work.pitch, work.pixels - 2 * work.pitch)
    for y in range(cascade.patch_rows):
        memset(work.patch + y * cascade.patch_columns * LANES, 0, 2 * LANES * (1 if y else cascade.patch_columns))
    return True


cdef void scan_band(const void* model, Band* band) noexcept nogil:
    cdef const Cascade* cascade = <const Cascade*>model
    cdef int step = band.step, first = 0
    cdef int last_x = band.width - cascade.width - (cascade.family == HOG)  # OpenCV 2.4 stops one short
    cdef int last_y = min(band.height - cascade.height, band.origin_rows - 1)
    cdef bint known_step = step == HOG_STEP if cascade.family == HOG else step == 1 or step == 2
    cdef Work work
    if last_x < 0 or last_y < 0 or not known_step or not prepare(&work, cascade, band):
        return
    cdef int windows = last_x // step + 1, tile_windows = cascade.tile_pixels // step
    while first < windows:
        scan_tile(&work, first * step, min(tile_windows, windows - first), last_y // step + 1)
        first += tile_windows
    empty_queues(&work)


cdef const void* address(array) except? NULL:
    if not array.flags.c_contiguous:
        raise ValueError("a plan's arrays must be contiguous")
    return <const void*><uintptr_t>array.__array_interface__["data"][0]


cdef class Scanner:
    """A Plan, in the form that the scan driver runs."""

    cdef object plan  # owns the arrays
    cdef Cascade cascade
    cdef scanner.Scanner scanner

    def __cinit__(self, plan):
        cdef Cascade* cascade = &self.cascade
        cdef int index
        self.plan = plan
        cascade.family, cascade.tilted = plan.family, plan.tilted
        cascade.stumps, cascade.slots = plan.stumps, plan.slots
        cascade.width, cascade.height = plan.width, plan.height
        cascade.tile_pixels, cascade.tile_columns = plan.tile_pixels, plan.tile_columns
        cascade.tile_pitch = plan.tile_pitch
        cascade.patch_columns, cascade.patch_rows = plan.patch_columns, plan.patch_rows
        cascade.contrast_limit, cascade.hog_unit = plan.contrast_limit, plan.hog_unit
        cascade.stage_count, cascade.stages = len(plan.stages), <const Stage*>address(plan.stages)
        cascade.leaves = <const Leaf*>address(plan.leaves)
        cascade.subsets = <const uint8_t*>address(plan.subsets)
        cascade.strip_starts = <const int32_t*>address(plan.strip_starts)
        cascade.weights = <const float*>address(plan.weights)
        for index in range(3):
            cascade.layouts[index].branches = <const Branch*>address(plan.layouts[index].branches)
            cascade.layouts[index].strips = <const int32_t*>address(plan.layouts[index].strips)
        self.scanner = scanner.Scanner(scan_band, cascade, plan.height, BAND_PIXELS)

    @property
    def capsule(self):
        return capsule_of(&self.scanner)
