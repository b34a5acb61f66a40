"""Scans a band with one of OpenCV's cascades, a tile at a time.

A group of 32 neighbouring windows goes through the stages together while enough of them live.
The rest wait in queues, and go on in batches of 32 that are gathered into a patch.
"""
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uintptr_t
from libc.string cimport memmove, memset

from engine cimport scanner
from opencv.cascade cimport (
    CHUNK, HAAR, HOG, LANES, QUEUED_STAGES, Branch, Cascade, Group, Leaf, Masks, Queue, Stage, Work,
)
from opencv.hog cimport integrate_gradients, read_bordered_pixels
from opencv.tiles cimport (
    integrate_rows, measure_contrast, pair_row, read_pixels, start_squares, sum_squares, tilt_tile_row,
)
from engine.scanner cimport Band, capsule_of, round_up

include "groups.pxi"

cdef enum:
    BAND_PIXELS = 400_000
    HOG_STEP = 4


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
    if cascade.patch_rows:
        memset(work.patch, 0, sizeof(uint16_t) * LANES * cascade.patch_columns)
    for y in range(cascade.patch_rows):
        memset(work.patch + y * cascade.patch_columns * LANES, 0, sizeof(uint16_t) * LANES)
    return True


cdef void scan_band(const void* model, Band* band) noexcept nogil:
    cdef const Cascade* cascade = <const Cascade*>model
    cdef int step = band.step, first = 0
    cdef int last_x = band.width - cascade.width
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
