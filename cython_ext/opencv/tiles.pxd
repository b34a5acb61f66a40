# A band's pixels, and the integral images and contrast of a tile of its windows.
from libc.stdint cimport int32_t, uint16_t, uint32_t

from simd.lanes cimport (
    F32, I32, U16, as_i16, as_i32, as_u16, as_u32, dot_pairs, evens, f32, i32, last_lane, less_bits, load,
    odds, running_sum, store, to_f32, u16, zip_high, zip_low,
)
from opencv.definitions cimport FLAT_DEVIATION, contrast_norm, inner_area
from opencv.plan cimport LANES, RUN, Floats, Group, Ints, Plan, Work
from opencv.features cimport rect_sum


cdef inline void read_pixels(const Work* work, uint16_t* above, uint16_t* below) noexcept nogil:
    """Resamples the band into `work.pixels`, through two spare rows."""
    cdef int y, height = work.band.height
    cdef uint16_t* target
    cdef Py_ssize_t run
    work.band.read_row(work.band, 0, 0, above)
    for y in range(height):
        if y + 1 < height:
            work.band.read_row(work.band, 0, y + 1, below)
        if y & work.row_shift == 0:
            target = work.pixels + (y >> work.row_shift) * work.pitch
            for run in range((work.band.width + LANES - 1) // LANES):
                store(target + LANES * run, load(above + LANES * run) | load(below + LANES * run) << 8)
        above, below = below, above


cdef inline const uint16_t* pair_row(const Work* work, int y, int left) noexcept nogil:
    """The words that hold rows y and y ^ 1."""
    return work.pixels + ((y & ~1) >> work.row_shift) * work.pitch + left


cdef inline U16 integrate_run(
    int step, U16 even, U16 odd, U16 before, uint16_t* row, Py_ssize_t pitch, Py_ssize_t half
) noexcept nogil:
    """A run of columns of an integral's row, from their pixels. Returns the sum of the row so far."""
    cdef U16 through = running_sum(even + odd) + before
    cdef U16 to_odd = through - odd
    cdef U16 to_even = to_odd - even
    if step == 2:
        store(row, load(row - pitch) + to_even)
        store(row + half, load(row + half - pitch) + to_odd)
    else:
        store(row, load(row - pitch) + zip_low(to_even, to_odd))
        store(row + LANES, load(row + LANES - pitch) + zip_high(to_even, to_odd))
    return last_lane(through)


cdef inline void integrate_rows(
    int step, const Plan* plan, const uint16_t* pairs, Py_ssize_t runs, uint16_t* row
) noexcept nogil:
    """Two rows of a tile's integral, so many runs wide."""
    cdef Py_ssize_t run, pitch = plan.tile_pitch, half = plan.tile_columns // 2
    cdef U16 even, odd, upper = u16(0), lower = u16(0)
    cdef uint16_t* target = row
    for run in range(runs):
        even = evens(load(pairs + RUN * run), load(pairs + RUN * run + LANES))
        odd = odds(load(pairs + RUN * run), load(pairs + RUN * run + LANES))
        upper = integrate_run(step, even & u16(255), odd & u16(255), upper, target, pitch, half)
        lower = integrate_run(step, even >> 8, odd >> 8, lower, target + pitch, pitch, half)
        target += <int>RUN // step


cdef inline void tilt_row(
    const uint16_t* upright, uint16_t* tilted, Py_ssize_t runs, Py_ssize_t pitch, Py_ssize_t left,
    Py_ssize_t right,
) noexcept nogil:
    """A row of the tilted integral, from the two above it. `left` and `right` lead to a word's neighbours.

    It makes each smallest tilted rectangle, two pixels one above the other, sum rightly. All others are
    made of those, so whatever lies in the first two rows and the outer columns cancels.
    """
    cdef U16 pixels, around
    cdef Py_ssize_t _
    for _ in range(runs):
        pixels = load(upright) - load(upright - 2 * pitch)
        pixels = pixels - load(upright + left) + load(upright + left - 2 * pitch)
        around = load(tilted + left - pitch) + load(tilted + right - pitch) - load(tilted - 2 * pitch)
        store(tilted, pixels + around)
        upright += LANES
        tilted += LANES


cdef inline void tilt_tile_row(
    int step, const Plan* plan, Py_ssize_t runs, uint16_t* row
) noexcept nogil:
    cdef Py_ssize_t pitch = plan.tile_pitch, half = plan.tile_columns // 2
    if step == 2:
        tilt_row(row, row + 2 * half, runs, pitch, half - 1, half)
        tilt_row(row + half, row + 3 * half, runs, pitch, -half, 1 - half)
    else:
        tilt_row(row, row + 2 * half, 2 * runs, pitch, -1, 1)


cdef inline I32 square_changes(U16 come, U16 gone, int keep) noexcept nogil:
    """The differences of their squares, in the halves of each pair of lanes that `keep` has set."""
    return dot_pairs(as_i16(come + gone), as_i16(as_i32(come - gone) & i32(keep)))


cdef inline Ints swap_squares(Ints sums, U16 come, U16 gone) noexcept nogil:
    cdef I32 even = square_changes(come, gone, 0xFFFF), odd = square_changes(come, gone, ~0xFFFF)
    return Ints(sums.even + even, sums.odd + odd)


cdef inline U16 pixels_in(const uint16_t* pairs, int y) noexcept nogil:
    return load(pairs) >> 8 if y & 1 else load(pairs) & u16(255)


cdef inline void start_squares(const Work* work, int left, Py_ssize_t runs) noexcept nogil:
    """Sums the squares down each column, even and odd apart, over the top windows' inner rows."""
    cdef Py_ssize_t run
    cdef Ints sums
    cdef int y
    for run in range(runs):
        sums = Ints(i32(0), i32(0))
        for y in range(1, work.plan.height - 1):
            sums = swap_squares(sums, pixels_in(pair_row(work, y, left) + LANES * run, y), u16(0))
        (<Ints*>work.columns)[run] = sums


cdef inline void sum_squares(int moves, const Work* work, int left, Py_ssize_t runs, int y) noexcept nogil:
    """Moves the columns' sums down 0, 1 or 2 rows to the windows in row y, and adds them up across."""
    cdef Py_ssize_t run, half = work.plan.tile_columns // 2
    cdef int last = y + work.plan.height - 2
    cdef const uint16_t* come = pair_row(work, last, left)
    cdef const uint16_t* gone = pair_row(work, y, left)
    cdef const uint16_t* come_before = pair_row(work, last - 1, left)
    cdef const uint16_t* gone_before = pair_row(work, y - 1, left)
    cdef Ints* columns = <Ints*>work.columns
    cdef int32_t* across = work.columns + 2 * half
    cdef Ints sums
    cdef I32 through, before = i32(0)
    for run in range(runs):
        sums = Ints(columns[run].even, columns[run].odd)
        if moves >= 1:
            sums = swap_squares(sums, pixels_in(come + LANES * run, last), pixels_in(gone + LANES * run, y))
        if moves == 2:
            sums = swap_squares(
                sums, pixels_in(come_before + LANES * run, last - 1), pixels_in(gone_before + LANES * run, 1)
            )
        columns[run].even, columns[run].odd = sums.even, sums.odd
        through = running_sum(sums.even + sums.odd) + before
        store(across + 16 * run, through - sums.odd - sums.even)
        store(across + half + 16 * run, through - sums.odd)
        before = last_lane(through)


cdef inline I32 squares_from(const Work* work, Py_ssize_t x) noexcept nogil:
    """The inner sums of squares of the windows at x, x + 2, x + 4 and so on."""
    cdef Py_ssize_t half = work.plan.tile_columns // 2, start = x + 1, end = x + work.plan.width - 1
    cdef const int32_t* across = work.columns + 2 * half
    return load(across + (end & 1) * half + (end >> 1)) - load(across + (start & 1) * half + (start >> 1))


cdef inline uint32_t measure_contrast(int step, const Work* work, Py_ssize_t x, Group* group) noexcept nogil:
    """Sets the scales of the group at column x of its tile. Returns the windows that are not flat."""
    cdef const Plan* plan = work.plan
    cdef double area = inner_area(plan.width, plan.height)
    cdef Ints total = rect_sum(plan, &plan.offsets[step], group.origin, 0), squares
    if step == 2:
        squares = Ints(
            evens(squares_from(work, x), squares_from(work, x + LANES)),
            odds(squares_from(work, x), squares_from(work, x + LANES)),
        )
    else:
        squares = Ints(squares_from(work, x), squares_from(work, x + 1))
    if not (may_vary(total.even, squares.even, area) | may_vary(total.odd, squares.odd, area)):
        return 0
    cdef int32_t sums[LANES]
    cdef uint32_t square_sums[LANES]
    cdef float* scales = <float*>&group.scale
    cdef int lane
    store(&sums[0], total.even)
    store(&sums[16], total.odd)
    store(&square_sums[0], as_u32(squares.even))
    store(&square_sums[16], as_u32(squares.odd))
    for lane in range(LANES):
        scales[lane] = contrast_norm(area, sums[lane], square_sums[lane])
    return (less_bits(group.scale.even, f32(plan.flat_norm))
            | less_bits(group.scale.odd, f32(plan.flat_norm)) << 16)


cdef inline uint32_t may_vary(I32 total, I32 squares, float area) noexcept nogil:
    """A quick test for flat windows that errs only towards "may vary", to spare the square roots.

    It asks for 96% of the least variance, which leaves far more room than float32's rounding needs.
    The squares are halved because lanes convert only signed integers.
    """
    cdef float least = <float>(0.96 * <int>FLAT_DEVIATION * <int>FLAT_DEVIATION) * area * area
    cdef F32 half_squares = to_f32(as_i32(as_u32(squares) >> 1))
    return less_bits(to_f32(total) * to_f32(total) + f32(least), half_squares * f32(2 * area))
