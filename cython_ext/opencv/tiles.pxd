# A band's pixels, and the integral images and sums of squares of a tile of its windows.
from libc.stdint cimport int32_t, uint16_t

from simd.lanes cimport (
    I32, U16, as_i16, as_i32, as_u32, dot_pairs, evens, i32, last_lane, load, load_halves, odds, running_sum,
    store, store_halves, u16, zip_high, zip_low,
)
from engine.scanner cimport ROWS_A_READ
from opencv.plan cimport COPIES, GROUP, LANES, RUN, Group, Ints, Origins, Plan, Work
from opencv.features cimport rect_sum


cdef inline void read_pixels(int row_shift, const Work* work, uint16_t* rows) noexcept nogil:
    """Resamples the band into `work.pixels`, through five spare rows: the last one read, and four more."""
    cdef Py_ssize_t run, pitch = work.pitch, runs = (work.band.width + LANES - 1) // LANES
    cdef uint16_t* target = work.pixels if row_shift else work.pixels - pitch
    cdef U16 above, below
    cdef int y = 0, row
    while y <= work.band.height - row_shift:
        work.band.read_rows(work.band, 0, y, rows + pitch, pitch)
        for run in range(runs):
            above = load(rows + LANES * run)
            for row in range(ROWS_A_READ):
                below = load(rows + (row + 1) * pitch + LANES * run)
                if not row_shift or row & 1:
                    store(target + (row >> row_shift) * pitch + LANES * run, above | below << 8)
                above = below
            store(rows + LANES * run, above)
        target += (<int>ROWS_A_READ >> row_shift) * pitch
        y += ROWS_A_READ


cdef inline const uint16_t* pair_row(const Work* work, int y, int left) noexcept nogil:
    """The words that hold rows y and y ^ 1."""
    return work.pixels + ((y & ~1) >> work.row_shift) * work.pitch + left


cdef inline void store_in_row(uint16_t* place, U16 words) noexcept nogil:
    """Writes 32 words of a tile's row, and their copies in the lines before and after."""
    store(place, words)
    store_halves(place - <int>GROUP, place + <int>LANES, words)


cdef inline U16 load_from_row(const uint16_t* place, Py_ssize_t shift) noexcept nogil:
    """The 32 words of a tile's row that lie `shift` columns on from those at `place`."""
    place += (shift >> 4) * <int>(COPIES * GROUP) + (shift & 15)
    return load_halves(place, place + <int>(COPIES * GROUP))


cdef inline U16 integrate_run(
    int step, U16 even, U16 odd, U16 before, uint16_t* row, Py_ssize_t pitch, Py_ssize_t half
) noexcept nogil:
    """A run of columns of an integral's row, from their pixels. Returns the sum of the row so far."""
    cdef U16 through = running_sum(even + odd) + before
    cdef U16 to_odd = through - odd
    cdef U16 to_even = to_odd - even, first, second
    cdef Py_ssize_t apart
    if step == 2:
        first, second, apart = to_even, to_odd, COPIES * half
    else:
        first, second, apart = zip_low(to_even, to_odd), zip_high(to_even, to_odd), COPIES * LANES
    store_in_row(row, load(row - pitch) + first)
    store_in_row(row + apart, load(row + apart - pitch) + second)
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
        target += <int>(COPIES * RUN) // step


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
        pixels = pixels - load_from_row(upright, left) + load_from_row(upright - 2 * pitch, left)
        around = load_from_row(tilted - pitch, left) + load_from_row(tilted - pitch, right)
        store_in_row(tilted, pixels + around - load(tilted - 2 * pitch))
        upright += COPIES * LANES
        tilted += COPIES * LANES


cdef inline void tilt_tile_row(
    int step, const Plan* plan, Py_ssize_t runs, uint16_t* row
) noexcept nogil:
    cdef Py_ssize_t pitch = plan.tile_pitch, half = plan.tile_columns // 2
    cdef uint16_t* tilted = row + <int>COPIES * plan.tile_columns
    if step == 2:
        tilt_row(row, tilted, runs, pitch, half - 1, half)
        tilt_row(row + <int>COPIES * half, tilted + <int>COPIES * half, runs, pitch, -half, 1 - half)
    else:
        tilt_row(row, tilted, 2 * runs, pitch, -1, 1)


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


cdef inline void sum_windows(int step, const Work* work, Py_ssize_t x, Group* groups) noexcept nogil:
    """Sums the pixels and their squares in the two groups from column x of their tile on."""
    cdef const Plan* plan = work.plan
    cdef Origins origins = Origins(groups[0].origin, groups[1].origin, False)
    cdef Ints total = rect_sum(plan, &plan.offsets[step], origins, 0)
    cdef I32 low = squares_from(work, x), high = squares_from(work, x + (<int>LANES if step == 2 else 1))
    if step == 1:
        low, high = zip_low(low, high), zip_high(low, high)
    store(&groups[0].contrast.sums[0], zip_low(total.even, total.odd))
    store(&groups[1].contrast.sums[0], zip_high(total.even, total.odd))
    store(&groups[0].contrast.squares[0], as_u32(low))
    store(&groups[1].contrast.squares[0], as_u32(high))
