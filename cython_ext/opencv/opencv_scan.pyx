"""Scans a band with one of OpenCV's cascades, a tile at a time.

A group of 16 neighbouring windows goes through the stages together while enough of them live.
The rest wait in queues, and go on in batches of 32 that are gathered into a pack.
"""
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uintptr_t
from libc.string cimport memmove, memset

from engine cimport scanner
from opencv.definitions cimport FLAT_DEVIATION, flat_norm, inner_area
from opencv.plan cimport (
    CHECKER, CHUNK, COPIES, EDGE, FROM_PREVIOUS, FROM_ROOT, GRID, GROUP, HAAR, HAAR_UNIT, HOG, HOG_BINS,
    HOG_RUN, LANES, LBP, LINE, NESTED, QUEUED_STAGES, RUN, SIGNED_AREA, SPREAD_UNIT, WIDE, Branch, Contrast,
    Group, Leaf, Masks, Offsets, Plan, Queue, StageRecord, Work,
)
from opencv.hog cimport integrate_gradients, read_bordered_pixels
from opencv.steps cimport HOG_STEP
from opencv.tiles cimport (
    integrate_rows, pair_row, read_pixels, start_squares, sum_squares, sum_windows, tilt_tile_row,
)
from engine.scanner cimport Band, capsule_of, round_up

from types import SimpleNamespace

include "groups.pxi"

constants = SimpleNamespace(
    HAAR=HAAR, LBP=LBP, HOG=HOG,
    EDGE=EDGE, LINE=LINE, CHECKER=CHECKER, GRID=GRID, WIDE=WIDE, NESTED=NESTED,
    FROM_ROOT=FROM_ROOT, FROM_PREVIOUS=FROM_PREVIOUS,
    GROUP=GROUP, LANES=LANES, COPIES=COPIES, QUEUED_STAGES=QUEUED_STAGES, HAAR_UNIT=HAAR_UNIT, RUN=RUN,
    FLAT_DEVIATION=FLAT_DEVIATION, SPREAD_UNIT=SPREAD_UNIT, SIGNED_AREA=SIGNED_AREA,
    HOG_BINS=HOG_BINS, HOG_STEP=HOG_STEP, HOG_RUN=HOG_RUN,
)

cdef enum:
    BAND_PIXELS = 400_000  # at two bytes each, a band's pixels stay in a second-level cache of 1 MB
    CACHE_LINE = 64
    LEAD = GROUP  # words before a tile's row, which hold the copy of its first ones
    SPARE_ROWS = 6  # of pixels, above and below the band: for resampling into, and for loads that run over


# A tile is an upright slice of the band, a few hundred columns wide. Its integral images are made just ahead
# of the row of windows being tested, and old rows are dropped, so that the rows in use stay in the cache.
cdef struct Tile:
    int left
    int windows  # in a row
    int runs  # of RUN columns, or HOG_RUN
    int top  # the integrals' row that starts `work.tile`
    int bottom  # their last row so far


cdef inline uint16_t* tile_row(const Work* work, const Tile* tile, int y) noexcept nogil:
    return work.tile + <Py_ssize_t>(y - tile.top) * work.plan.tile_pitch


cdef inline void extend_tile(int step, const Work* work, Tile* tile, int bottom) noexcept nogil:
    cdef const Plan* plan = work.plan
    cdef uint16_t* row
    while tile.bottom < bottom:
        row = tile_row(work, tile, tile.bottom + 1)
        if step == HOG_STEP:
            integrate_gradients(work, tile.left, tile.bottom, tile.runs, row)
            tile.bottom += 1
            continue
        integrate_rows(step, plan, pair_row(work, tile.bottom, tile.left), tile.runs, row)
        if plan.tilted:
            if tile.bottom:
                tilt_tile_row(step, plan, tile.runs, row)
            tilt_tile_row(step, plan, tile.runs, row + plan.tile_pitch)
        tile.bottom += 2


cdef inline void slide_tile(const Work* work, Tile* tile, int y) noexcept nogil:
    """Drops the rows above y, but for the last two, which the next ones are made from."""
    cdef int top = min(y, tile.bottom - 1)
    cdef size_t row_size = sizeof(uint16_t) * work.plan.tile_pitch
    cdef size_t size = (tile.bottom + 1 - top) * row_size + sizeof(uint16_t) * LEAD
    memmove(work.tile - <int>LEAD, tile_row(work, tile, top) - <int>LEAD, size)
    tile.top = top


cdef inline void start_group(
    int step, Work* work, const Tile* tile, int row, int index, Group* group
) noexcept nogil:
    """The group that is number `index` along a row of the tile's windows."""
    cdef int first = GROUP * index
    group.origin = tile_row(work, tile, row * step) + (first if step == HOG_STEP else COPIES * first)
    group.contrast = work.contrasts + (group - work.groups)
    group.row, group.place = row, row * work.pitch + tile.left + step * first
    group.live = (1 << min(max(tile.windows - first, 0), <int>GROUP)) - 1


cdef inline void scan_tile_as(int step, Work* work, Tile* tile, int rows) noexcept nogil:
    cdef const Plan* plan = work.plan
    cdef bint needs_contrast = step != HOG_STEP and plan.feature_type == HAAR and plan.stage_count > 0
    cdef int row, index, y, count = 0
    cdef int square_runs = ((tile.windows - 1) * step + plan.width + LANES - 1) // LANES
    cdef Group* group
    memset(work.tile - <int>LEAD, 0, sizeof(uint16_t) * (plan.tile_pitch * (1 + plan.tilted) + LEAD))
    for row in range(rows):
        y = row * step
        if y + plan.height + 2 - tile.top > work.tile_rows:
            run_chunk(work, count)
            count = 0
            slide_tile(work, tile, y)
        # In this order, what one loop stores has reached the cache before it is loaded out of line.
        if needs_contrast and y == 0:
            start_squares(work, tile.left, square_runs)
            sum_squares(0, work, tile.left, square_runs, y)
        elif needs_contrast:
            sum_squares(step, work, tile.left, square_runs, y)
        extend_tile(step, work, tile, y + plan.height)
        for index in range(0, (tile.windows + GROUP - 1) // GROUP, 2):
            group = work.groups + count
            start_group(step, work, tile, row, index, group)
            start_group(step, work, tile, row, index + 1, group + 1)
            if needs_contrast:
                sum_windows(step, work, GROUP * step * index, group)
            count += 2
            if count == CHUNK:
                run_chunk(work, count)
                count = 0
    run_chunk(work, count)


cdef void scan_tile(Work* work, int left, int windows, int rows) noexcept nogil:
    cdef int step = work.band.step, run = <int>HOG_RUN if step == HOG_STEP else <int>RUN
    cdef Tile tile = Tile(left, windows, ((windows - 1) * step + work.plan.width + run) // run, 0, 0)
    if step == 1:
        scan_tile_as(1, work, &tile, rows)
    elif step == 2:
        scan_tile_as(2, work, &tile, rows)
    else:
        scan_tile_as(HOG_STEP, work, &tile, rows)


cdef inline void* take(uintptr_t* free, size_t size) noexcept nogil:
    """With a cache line to spare on each side, for loads that run over."""
    free[0] += round_up(size, CACHE_LINE) + 2 * CACHE_LINE
    return <void*>(free[0] - round_up(size, CACHE_LINE) - CACHE_LINE)


cdef uintptr_t share_out(Work* work, uintptr_t free) noexcept nogil:
    """Places the scan's buffers from this address on, and returns their end."""
    cdef const Plan* plan = work.plan
    cdef size_t pack_corners = plan.pack_columns * plan.pack_rows * (1 + plan.tilted)
    cdef size_t pixel_rows = (work.band.height >> work.row_shift) + 2 * SPARE_ROWS
    work.pixels = <uint16_t*>take(&free, sizeof(uint16_t) * work.pitch * pixel_rows)
    work.pixels += <int>SPARE_ROWS * work.pitch
    work.tile = <uint16_t*>take(&free, sizeof(uint16_t) * plan.tile_pitch * work.tile_rows)
    work.columns = <int32_t*>take(&free, sizeof(int32_t) * 2 * plan.tile_columns)
    work.pack = <uint16_t*>take(&free, sizeof(uint16_t) * LANES * pack_corners)
    work.skipping = <uint8_t*>take(&free, work.band.height)
    work.kept = <Masks*>take(&free, sizeof(Masks) * 2 * plan.slots)
    work.starts = <int32_t*>take(&free, sizeof(int32_t) * LANES)
    work.groups = <Group*>take(&free, sizeof(Group) * (CHUNK + 2))
    work.contrasts = <Contrast*>take(&free, sizeof(Contrast) * (CHUNK + 2))
    work.queues = <Queue*>take(&free, sizeof(Queue) * min(plan.stage_count, <int>QUEUED_STAGES))
    return free


cdef bint prepare(Work* work, const Plan* plan, Band* band) noexcept nogil:
    memset(work, 0, sizeof(Work))
    work.plan, work.band, work.row_shift = plan, band, band.step == 2
    work.pitch = round_up(band.width + 1, <int>HOG_RUN if plan.feature_type == HOG else <int>RUN) + LANES
    # Sliding a tile copies a window's height of rows. With this many, it is needed only now and then.
    work.tile_rows = min(4 * plan.height + 32, band.height + 2)
    cdef void* memory = band.scratch(band, share_out(work, 0))
    if memory == NULL:
        return False
    share_out(work, <uintptr_t>memory)
    memset(work.skipping, 0, band.height)
    if plan.feature_type == HOG:
        read_bordered_pixels(work)
        return True
    if work.row_shift:
        read_pixels(1, work, work.pixels - <int>SPARE_ROWS * work.pitch)
    else:
        read_pixels(0, work, work.pixels - <int>SPARE_ROWS * work.pitch)
    return True


cdef void scan_band(const void* model, Band* band) noexcept nogil:
    cdef const Plan* plan = <const Plan*>model
    cdef int step = band.step, first = 0
    cdef int last_x = band.width - plan.width
    cdef int last_y = min(band.height - plan.height, band.origin_rows - 1)
    cdef bint known_step = step == HOG_STEP if plan.feature_type == HOG else step == 1 or step == 2
    cdef Work work
    if last_x < 0 or last_y < 0 or not known_step or not prepare(&work, plan, band):
        return
    cdef int windows = last_x // step + 1, tile_windows = plan.tile_pixels // step
    work.is_small = windows <= LANES and last_y // step < CHUNK // 2
    while first < windows:
        scan_tile(&work, first * step, min(tile_windows, windows - first), last_y // step + 1)
        first += tile_windows
    empty_queues(&work)


cdef class Scanner:
    """A Plan, in the form that the scan driver runs."""

    cdef object arrays  # keeps alive what `plan` points into
    cdef Plan plan
    cdef scanner.Scanner scanner

    def __cinit__(self, source):
        cdef const StageRecord[::1] stages = source.stages
        cdef const Leaf[::1] leaves = source.leaves
        cdef const uint8_t[::1] subsets = source.subsets
        cdef const int32_t[::1] strip_starts = source.strip_starts
        cdef const float[::1] weights = source.weights
        cdef const int32_t[::1] strip_weights = source.strip_weights
        cdef const Branch[::1] branches
        cdef const int32_t[:, ::1] strips
        cdef Plan* plan = &self.plan
        cdef int index
        self.arrays = source
        plan.feature_type, plan.tilted = source.feature_type, source.tilted
        plan.stumps, plan.slots = source.stumps, source.slots
        plan.width, plan.height = source.width, source.height
        plan.tile_pixels, plan.tile_columns = source.tile_pixels, source.tile_columns
        plan.tile_pitch = source.tile_pitch
        plan.pack_columns, plan.pack_rows = source.pack_columns, source.pack_rows
        plan.flat_norm, plan.hog_unit = flat_norm(inner_area(plan.width, plan.height)), source.hog_unit
        plan.stage_count, plan.stages, plan.leaves = stages.shape[0], &stages[0], &leaves[0]
        plan.subsets, plan.strip_starts, plan.weights = &subsets[0], &strip_starts[0], &weights[0]
        plan.strip_weights, plan.scoring_stage = &strip_weights[0], &stages[<int>source.scoring_stage]
        for index in range(3):
            branches, strips = source.offsets[index]
            plan.offsets[index] = Offsets(&branches[0], &strips[0, 0])
        self.scanner = scanner.Scanner(scan_band, plan, plan.height, BAND_PIXELS)

    @property
    def capsule(self):
        return capsule_of(&self.scanner)
