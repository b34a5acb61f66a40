# Integral images of a block of training samples, laid out as (y, x, sample) so that samples lie in lanes.
from simd.lanes cimport *
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy

cdef enum:
    SAMPLES = 128  # in a block: enough to repay finding a feature's corners, few enough to stay in the cache


cdef inline void gather(
    const uint8_t* windows, Py_ssize_t area, const Py_ssize_t* chosen, int32_t* quads
) noexcept nogil:
    """Lays the chosen windows out as (pixel // 4, sample), with four pixels in each word.

    It takes 64 pixels of 16 samples at a time. Four rounds of zipping transpose those 16 x 16 words.
    """
    cdef I32[16] rows
    cdef I32[16] zipped
    cdef uint8_t[64] tail
    cdef const uint8_t* pixels
    cdef Py_ssize_t piece, start
    cdef int group, at, _round
    for group in range(SAMPLES // 16):
        for piece in range((area + 63) // 64):
            start = 64 * piece
            for at in range(16):
                pixels = windows + chosen[16 * group + at] * area + start
                if area - start < 64:
                    pixels = <const uint8_t*>memcpy(tail, pixels, area - start)
                rows[at] = load(<const int32_t*>pixels)
            for _round in range(4):
                for at in range(8):
                    zipped[2 * at] = zip_low(rows[at], rows[at + 8])
                    zipped[2 * at + 1] = zip_high(rows[at], rows[at + 8])
                for at in range(16):
                    rows[at] = zipped[at]
            for at in range(16):
                store(quads + (16 * piece + at) * SAMPLES + 16 * group, rows[at])


cdef inline I32 pixel(const int32_t* quads, Py_ssize_t index, int at) noexcept nogil:
    return (load(quads + (index >> 2) * SAMPLES + at) >> <int>(8 * (index & 3))) & i32(255)


cdef inline void integrate_upright(const int32_t* quads, int width, int height, int32_t* sums) noexcept nogil:
    """The first row and column of `sums` are zero already."""
    cdef Py_ssize_t line = (width + 1) * SAMPLES
    cdef int32_t* above
    cdef I32 along
    cdef int y, x, at
    for y in range(height):
        for x in range(width):
            above = sums + y * line + x * SAMPLES
            for at in range(0, SAMPLES, 16):
                along = load(above + line + at) - load(above + at) + pixel(quads, y * width + x, at)
                store(above + line + SAMPLES + at, along + load(above + SAMPLES + at))


cdef inline void integrate_tilted(const int32_t* quads, int width, int height, int32_t* sums) noexcept nogil:
    """Each entry sums the cone of pixels that opens upwards from the one above it and to its left."""
    cdef Py_ssize_t line = (width + 1) * SAMPLES
    cdef int32_t* above
    cdef I32 cone
    cdef int y, x, at
    for y in range(height):
        above = sums + y * line
        memcpy(above + line, above + SAMPLES, SAMPLES * sizeof(int32_t))
        for x in range(width):
            above += SAMPLES
            for at in range(0, SAMPLES, 16):
                cone = load(above - SAMPLES + at) + pixel(quads, y * width + x, at)
                if y > 0:
                    cone = cone + pixel(quads, (y - 1) * width + x, at)
                    if x + 1 < width:  # at the edge, these two are equal
                        cone = cone + load(above + SAMPLES + at) - load(above - line + at)
                store(above + line + at, cone)
