# The integral histograms of OpenCV 2.4's HOG cascades, in fixed point so that any tiling gives the same sums.
from libc.math cimport fabsf, sqrtf
from libc.stdint cimport int32_t, uint16_t
from libc.string cimport memcpy

from simd.lanes cimport I32, evens, i32, last_lane, load, odds, running_sum, store, where_less
from engine.scanner cimport ROWS_A_READ
from opencv.plan cimport HOG_BINS, HOG_RUN, Work


cdef inline void read_bordered_pixels(const Work* work) noexcept nogil:
    """Resamples the band into `work.pixels`, a pixel a word, with one more on every side."""
    cdef int y = -1 if work.band.top else 0, width = work.band.width
    cdef uint16_t* row
    while y <= work.band.height:
        work.band.read_rows(work.band, 0, y, work.pixels + y * work.pitch, work.pitch)
        y += ROWS_A_READ
    if not work.band.top:
        memcpy(work.pixels - work.pitch, work.pixels, sizeof(uint16_t) * width)
    for y in range(-1, work.band.height + 1):
        row = work.pixels + y * work.pitch
        (row - 1)[0], row[width] = row[0], row[width - 1]


cdef inline int orientation_bin(float dx, float dy) noexcept nogil:
    """Bin k runs from 20 k + 10 to 20 k + 30 degrees, and the last wraps round to 10."""
    cdef float across = fabsf(dx), down = fabsf(dy)
    # The tangents of 10, 30, 50 and 70 degrees.
    cdef int steep = ((down >= <float>0.17632698 * across) + (down >= <float>0.57735027 * across)
                      + (down >= <float>1.19175359 * across) + (down >= <float>2.74747742 * across))
    # An upright gradient lies on the border of bins 3 and 4, and OpenCV's rounding gives it to 4.
    return 8 if steep == 0 else steep - 1 if dx * dy > 0 else 8 - steep


cdef inline void part_by_eight(const int32_t* values, I32* parted) noexcept nogil:
    """Lane j of `parted[k]` is `values[8 * j + k]`. Windows of one parity are 8 columns apart."""
    cdef I32 before[8]
    cdef int _, k
    for k in range(8):
        parted[k] = load(values + 16 * k)
    for _ in range(3):
        for k in range(8):
            before[k] = parted[k]
        for k in range(4):
            parted[k] = evens(before[2 * k], before[2 * k + 1])
            parted[4 + k] = odds(before[2 * k], before[2 * k + 1])


cdef inline void integrate_gradients(
    const Work* work, int left, int y, Py_ssize_t runs, uint16_t* row
) noexcept nogil:
    """The row of a tile's ten integrals that lies below the band's row y."""
    cdef const uint16_t* pixels = work.pixels + y * work.pitch + left
    cdef Py_ssize_t run, x, pitch = work.pitch, columns = work.plan.tile_columns
    cdef Py_ssize_t above = work.plan.tile_pitch // 2
    cdef float dx, dy, unit = work.plan.hog_unit
    cdef int32_t strengths[HOG_RUN]
    cdef int32_t bins[HOG_RUN]
    cdef I32 parted_strengths[8]
    cdef I32 parted_bins[8]
    cdef I32 shares[8]
    cdef I32 before[HOG_BINS + 1]
    cdef I32 total
    cdef int32_t* target
    cdef int index, k
    for index in range(HOG_BINS + 1):
        before[index] = i32(0)
    for run in range(runs):
        for x in range(HOG_RUN):
            # Past the band's width lies stale memory, which the masks keep to a byte's range.
            dx = (pixels[x + 1] & 255) - (pixels[x - 1] & 255)
            dy = (pixels[x + pitch] & 255) - (pixels[x - pitch] & 255)
            strengths[x] = <int>(sqrtf(dx * dx + dy * dy) * unit + <float>0.5)
            bins[x] = 1 << orientation_bin(dx, dy) | 1 << HOG_BINS
        part_by_eight(strengths, parted_strengths)
        part_by_eight(bins, parted_bins)
        for index in range(HOG_BINS + 1):
            total = i32(0)
            for k in range(8):
                shares[k] = where_less(i32(0), parted_bins[k] & i32(1 << index), parted_strengths[k], i32(0))
                total = total + shares[k]
            total = running_sum(total) + before[index]
            before[index] = last_lane(total)
            for k in range(7, -1, -1):
                total = total - shares[k]
                target = <int32_t*>row + index * columns + k * (columns // 8) + 16 * run
                store(target, load(target - above) + total)
        pixels += HOG_RUN
