# An image as 8-bit planes, at full size and halved again and again.
from libc.math cimport sqrtf
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from engine.records cimport GREY, OPPONENT


cdef enum:
    RUN = 256  # pixels converted at a time
    # BT.601's weights of 0.114, 0.587 and 0.299, rounded as OpenCV does to sum to 2 ** GREY_BITS.
    GREY_BITS = 15
    BLUE_WEIGHT = 3735
    GREEN_WEIGHT = 19235
    RED_WEIGHT = 9798


# A level is the image halved some number of times, and level 0 is the image itself. Its planes follow one
# another with no gaps between rows. Kernels load whole lanes, so 32 bytes past any row may be read.
cdef struct Level:
    uint8_t* pixels
    int width
    int height


cdef inline uint8_t* row_of(const Level* level, int plane, int y) noexcept nogil:
    return level.pixels + (<Py_ssize_t>plane * level.height + y) * level.width


cdef inline uint8_t grey_of(const uint8_t* bgr) noexcept nogil:
    cdef int total = <int>BLUE_WEIGHT * bgr[0] + <int>GREEN_WEIGHT * bgr[1] + <int>RED_WEIGHT * bgr[2]
    return (total + (1 << (GREY_BITS - 1))) >> GREY_BITS


cdef inline void take_roots(const uint8_t* values, Py_ssize_t count, uint8_t* roots) noexcept nogil:
    """255 * sqrt(value / 255), rounded, which keeps the range of a byte and brings out detail in shadow."""
    cdef Py_ssize_t i
    for i in range(count):
        roots[i] = <int>(sqrtf(<float>(255 * values[i])) + <float>0.5)


cdef inline uint8_t signed_byte(short difference) noexcept nogil:
    cdef short low = -128, high = 127
    return min(max(difference, low), high) + 128


cdef inline void convert_colour(
    const uint8_t* source, int channels, int colours, const Level* level, int y, int left, Py_ssize_t width
) noexcept nogil:
    cdef uint8_t roots[4 * RUN]
    cdef uint8_t mixed[3][RUN]
    cdef short blue, green, red
    cdef Py_ssize_t x, run, count, plane
    cdef uint8_t* target = row_of(level, 0, y) + left
    if colours == GREY:
        for x in range(width):
            target[x] = grey_of(source + x * channels)
        return
    for run in range((width + RUN - 1) // RUN):
        count = min(<Py_ssize_t>RUN, width - run * RUN)
        take_roots(source + run * RUN * channels, count * channels, roots)
        for x in range(count):
            blue, green, red = roots[x * channels], roots[x * channels + 1], roots[x * channels + 2]
            mixed[0][x] = (blue + 2 * green + red + 2) >> 2
            mixed[1][x] = signed_byte(2 * green - red - blue)
            mixed[2][x] = signed_byte(red - blue)
        for plane in range(3 if colours == OPPONENT else 1):
            memcpy(row_of(level, plane, y) + left + run * RUN, mixed[plane], count)


cdef inline void convert_row(
    const uint8_t* source, int channels, int colours, const Level* level, int y, int left, Py_ssize_t width
) noexcept nogil:
    """`width` pixels from the column `left`, at which `source` starts."""
    # A constant channel count lets the compiler vectorise each case.
    if channels == 3:
        convert_colour(source, 3, colours, level, y, left, width)
    elif channels == 4:
        convert_colour(source, 4, colours, level, y, left, width)
    elif colours == GREY:
        memcpy(row_of(level, 0, y) + left, source, width)
    else:
        take_roots(source, width, row_of(level, 0, y) + left)


cdef inline void halve_row(
    const Level* larger, const Level* level, int plane, int y, Py_ssize_t left, Py_ssize_t right
) noexcept nogil:
    cdef const uint8_t* above = row_of(larger, plane, 2 * y)
    cdef const uint8_t* below = row_of(larger, plane, 2 * y + 1)
    cdef uint8_t* target = row_of(level, plane, y)
    cdef Py_ssize_t x
    for x in range(left, right):
        target[x] = (above[2 * x] + above[2 * x + 1] + below[2 * x] + below[2 * x + 1] + 2) >> 2
