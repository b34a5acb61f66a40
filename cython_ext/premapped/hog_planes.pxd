# Integral histograms: 16 channels a cell, from 0 to 255 each, summed in 16 bits that wrap around.
#
# Channels 0-8 are orientations, 9-10 second derivatives, 11 brightening downwards, 12 colour edges,
# and 13-15 the means of the three planes.
from libc.stdint cimport int16_t, uint16_t

from premapped.cell_grid cimport unshuffle
from premapped.records cimport CELL
from simd.lanes cimport (
    I16, I32, U16, U32, absolute, as_i16, as_i32, as_u16, as_u32, evens, i16, load, maximum, minimum,
    multiply_high, odds, store, u16, u32, where_less,
)
from engine.scanner cimport round_up
from premapped.smoothing cimport Smoother, smoothed_row


cdef enum:
    CHANNELS = 16
    # 65536 * (2 - 2 cos(20 degrees)): what `distances_to_bins` gives back after taking off a whole 2.
    TENT_REMAINDER = 7905
    COLUMN_LIMIT = 32767 // CELL  # so that a cell's four columns add up within the signed range
    # A column of a missing colour plane: four rows of the neutral 128, times the smoother's 16, halved.
    NEUTRAL_COLUMN = CELL * 128 * 16 // 2


cdef inline size_t hog_cells_size(int width) noexcept nogil:
    return 2 * CHANNELS * (round_up(width, 32) // CELL + 2)


cdef inline void add_orientations(I16 dx, I16 dy, I16* sums) noexcept nogil:
    """Adds half the gradient's distance from each of nine axes, 20 degrees apart."""
    # 32768 times the cosine and sine of 20 k degrees; `multiply_high` divides by 65536, which halves them.
    # Axis 0 needs neither, and axes 5 to 8 mirror 4 to 1.
    cdef int16_t[5] cosines = [0, 30792, 25102, 16384, 5690]
    cdef int16_t[5] sines = [0, 11207, 21063, 28378, 32270]
    cdef I16 along, across
    cdef int k
    sums[0] = sums[0] + (absolute(dy) >> 1)
    for k in range(1, 5):
        along = multiply_high(dy, i16(cosines[k]))
        across = multiply_high(dx, i16(sines[k]))
        sums[k] = sums[k] + absolute(along - across)
        # Both products were rounded down, by a half on average. That cancels above, and adds up to 1 here.
        sums[9 - k] = sums[9 - k] + absolute(along + across + i16(1))


cdef inline void distances_to_bins(I16* sums) noexcept nogil:
    """With d(k) = |sin(angle - axis k)|, d(k-1) + d(k+1) - 2 cos(20) d(k) is a tent around axis k.

    So linear interpolation between bins needs no arctangent, and can follow the summing.
    """
    cdef I16 first = sums[0], before = sums[8], own, after
    cdef int k
    for k in range(9):
        own = sums[k]
        after = first if k == 8 else sums[k + 1]
        sums[k] = before + after - own - own + multiply_high(own, i16(TENT_REMAINDER))
        before = own


cdef inline void add_pixels(const Smoother* rows, int planes, int y, Py_ssize_t x, I16* sums) noexcept nogil:
    """Adds one row's 32 pixels to each channel."""
    cdef I16 left, right, above, below, centre, dx, dy, strength, best_dx, best_dy, best
    cdef int plane
    for plane in range(planes):
        left = load(smoothed_row(rows, plane, y + 1) + x)
        centre = load(smoothed_row(rows, plane, y + 1) + x + 1)
        right = load(smoothed_row(rows, plane, y + 1) + x + 2)
        above = load(smoothed_row(rows, plane, y) + x + 1)
        below = load(smoothed_row(rows, plane, y + 2) + x + 1)
        dx = right - left
        dy = below - above
        if plane == 0:
            best_dx, best_dy, best = dx, dy, absolute(dx) + absolute(dy)
            sums[9] = sums[9] + absolute(left + right - centre - centre)
            sums[10] = sums[10] + absolute(above + below - centre - centre)
            sums[11] = sums[11] + maximum(dy, i16(0))
        else:
            strength = absolute(dx) + absolute(dy)
            sums[12] = sums[12] + strength
            best_dx = where_less(best, strength, dx, best_dx)
            best_dy = where_less(best, strength, dy, best_dy)
            best = maximum(best, strength)
        sums[13 + plane] = sums[13 + plane] + centre
    add_orientations(best_dx, best_dy, sums)


cdef inline U32 pool_pairs(I16 first, I16 second) noexcept nogil:
    """Two channels side by side, with neighbouring pixels added."""
    cdef U32 a = as_u32(first), b = as_u32(second)
    return as_u32(as_u16((a & u32(0xFFFF)) | (b << 16)) + as_u16((a >> 16) | (b & u32(0xFFFF0000U))))


cdef inline void store_cells(I16* sums, U16 gains, uint16_t* cells) noexcept nogil:
    """Turns 16 channels of 32 pixel columns into eight cells of 16 channels."""
    cdef I32 parts[4]
    cdef U32 a, b
    cdef int k
    for k in range(4):
        a, b = pool_pairs(sums[4 * k], sums[4 * k + 1]), pool_pairs(sums[4 * k + 2], sums[4 * k + 3])
        parts[k] = as_i32(as_u16(evens(a, b)) + as_u16(odds(a, b)))
    unshuffle(parts, 4, 3)
    for k in range(4):
        store(
            cells + 32 * k,
            minimum(multiply_high(as_u16(maximum(as_i16(parts[k]), i16(0))), gains), u16(255)),
        )


cdef inline void sum_cell_row(
    const Smoother* rows, int planes, int columns, const uint16_t* gains, uint16_t* cells
) noexcept nogil:
    cdef I16 sums[CHANNELS]
    cdef Py_ssize_t run
    cdef int k, y
    for run in range((columns + 7) >> 3):
        for k in range(CHANNELS):
            sums[k] = i16(0)
        for y in range(CELL):
            add_pixels(rows, planes, y, 32 * run, sums)
        distances_to_bins(sums)
        # Brings what could pass 32767 in a cell back into the signed range.
        for k in range(9, 13):
            sums[k] = as_i16(minimum(as_u16(sums[k]), u16(COLUMN_LIMIT)))
        for k in range(3):
            sums[13 + k] = sums[13 + k] >> 1 if k < planes else i16(NEUTRAL_COLUMN)
        store_cells(sums, load(gains), cells + 8 * CHANNELS * run)


cdef inline void integrate_row(const uint16_t* cells, Py_ssize_t columns, uint16_t* corners) noexcept nogil:
    """Fills a row of the integral from the row above it. May scribble on the entry after the row."""
    cdef const uint16_t* above = corners - (columns + 1) * CHANNELS
    cdef U16 running = u16(0)
    cdef Py_ssize_t x
    store(corners, running)
    for x in range(columns):
        running = running + load(cells + x * CHANNELS)
        store(corners + (x + 1) * CHANNELS, running + load(above + (x + 1) * CHANNELS))


cdef inline void add_hog_row(
    const Smoother* rows, int columns, const uint16_t* gains, uint16_t* corners
) noexcept nogil:
    cdef uint16_t* cells = <uint16_t*>rows.spare
    if rows.band.planes == 3:
        sum_cell_row(rows, 3, columns, gains, cells)
    else:
        sum_cell_row(rows, 1, columns, gains, cells)
    integrate_row(cells, columns, corners)
