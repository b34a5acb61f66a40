# The network's input: a box and its surroundings, resampled to a fixed size and normalised.
#
# A crop's pixels are first held as floats, plane by plane, so that training can restyle them.
# The arithmetic is unfused and sums run in lane order, so a crop is the same on every CPU.
from libc.math cimport sqrtf
from libc.stdint cimport int16_t, int32_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy

from refiner.records cimport ACTIVATION_UNIT, LARGEST_ACTIVATION, MOST_PIXELS, Frame
from simd.lanes cimport (
    F32, I32, U32, as_i32, as_u32, f32, i32, lane, load, maximum, minimum, store, to_f32, to_i32, u32,
    where_less, zip_high, zip_low,
)


cdef enum:
    # Added to a crop's spread in grey levels, so that a flat crop's noise is not blown up.
    SPREAD_FLOOR = 4
    # Colour differences keep their mean, since colour can name a class. This many levels count as 1.
    COLOUR_SPREAD = 24


cdef struct Crop:
    int count  # pixels, rounded up to whole lanes
    # Each pixel's column and row, from the middle. The filling after the last pixel lies far outside.
    const float* columns
    const float* rows
    float planes[3][MOST_PIXELS]
    float inside[MOST_PIXELS]  # 1 or 0


cdef inline F32 between(F32 value, float low, float high, F32 yes) noexcept nogil:
    return where_less(value, f32(low), f32(0), where_less(value, f32(high), yes, f32(0)))


cdef inline F32 byte_of(I32 words, int index) noexcept nogil:
    return to_f32((words >> (8 * index)) & i32(255))


cdef inline F32 blend(F32 first, F32 second, F32 share) noexcept nogil:
    return first + (second - first) * share


cdef inline void fetch_corners(
    int planes, const uint8_t* source, Py_ssize_t plane_size, const int32_t* places, const int32_t* below,
    int count, uint16_t* corners,
) noexcept nogil:
    """The four bytes around each of up to 64 places, for plane after plane."""
    cdef const uint8_t* upper
    cdef const uint8_t* lower
    cdef Py_ssize_t i, plane
    for i in range(count):
        upper, lower = source + places[i], source + below[i]
        for plane in range(planes):
            memcpy(corners + 128 * plane + 2 * i, upper + plane * plane_size, 2)
            memcpy(corners + 128 * plane + 2 * i + 1, lower + plane * plane_size, 2)


cdef inline void sample_crop(const uint8_t* pixels, const Frame* frame, Crop* crop) noexcept nogil:
    """Bilinear. The byte after the source's last may be read, but has no weight."""
    cdef int32_t places[64]
    cdef int32_t below[64]
    cdef uint16_t corners[3][128]
    cdef float right_shares[64]
    cdef float lower_shares[64]
    cdef Py_ssize_t plane_size = <Py_ssize_t>frame.width * frame.height
    cdef F32 u, v, x, y, inside
    cdef I32 column, row, four
    cdef int first = 0, count, i, plane
    while first < crop.count:
        count = min(64, crop.count - first)
        for i in range(0, count, 16):
            u, v = load(crop.columns + first + i), load(crop.rows + first + i)
            x = f32(frame.centre[0]) + u * f32(frame.across[0]) + v * f32(frame.down[0])
            y = f32(frame.centre[1]) + u * f32(frame.across[1]) + v * f32(frame.down[1])
            inside = where_less(v, f32(MOST_PIXELS), f32(1), f32(0))
            inside = between(y, frame.bounds[1], frame.bounds[3], inside)
            store(&crop.inside[first + i], between(x, frame.bounds[0], frame.bounds[2], inside))
            # In this order a coordinate that is not a number becomes 0.
            x = minimum(maximum(x - f32(0.5), f32(0)), f32(frame.width - 1))
            y = minimum(maximum(y - f32(0.5), f32(0)), f32(frame.height - 1))
            column, row = to_i32(x), to_i32(y)
            store(&right_shares[i], x - to_f32(column))
            store(&lower_shares[i], y - to_f32(row))
            store(&places[i], row * i32(frame.width) + column)
            store(&below[i], minimum(row + i32(1), i32(frame.height - 1)) * i32(frame.width) + column)
        if frame.planes == 3:
            fetch_corners(3, pixels + frame.start, plane_size, places, below, count, &corners[0][0])
        else:
            fetch_corners(1, pixels + frame.start, plane_size, places, below, count, &corners[0][0])
        for plane in range(3):
            for i in range(0, count, 16):
                x = f32(128)
                if plane < frame.planes:
                    four, u = as_i32(load(&corners[plane][2 * i])), load(&right_shares[i])
                    x = blend(
                        blend(byte_of(four, 0), byte_of(four, 1), u),
                        blend(byte_of(four, 2), byte_of(four, 3), u),
                        load(&lower_shares[i]),
                    )
                store(&crop.planes[plane][first + i], x - f32(128))
        first += count


cdef inline float total_of(F32 values) noexcept nogil:
    cdef float total = 0
    cdef int i
    for i in range(16):
        total += lane(values, i)
    return total


cdef inline U32 whole_activations(F32 values) noexcept nogil:
    cdef F32 limited = minimum(maximum(values, f32(-LARGEST_ACTIVATION)), f32(LARGEST_ACTIVATION))
    return as_u32(to_i32(limited)) & u32(0xFFFF)


cdef inline void write_input(const Crop* crop, float stretch, int16_t* target) noexcept nogil:
    """Each pixel's four channels side by side, with brightness at zero mean and about unit variance."""
    cdef F32 counts = f32(0), sums = f32(0), squares = f32(0), inside, value
    cdef U32 first, second
    cdef int i
    for i in range(0, crop.count, 16):
        inside = load(&crop.inside[i])
        value = load(&crop.planes[0][i]) * inside
        counts, sums, squares = counts + inside, sums + value, squares + value * value
    cdef float count = max(total_of(counts), <float>1), mean = total_of(sums) / count
    cdef float spread = sqrtf(max(total_of(squares) / count - mean * mean, <float>0))
    cdef F32 gain = f32(<float>ACTIVATION_UNIT / (spread + <float>SPREAD_FLOOR))
    cdef F32 colour_gain = f32(<float>ACTIVATION_UNIT / <float>COLOUR_SPREAD)
    for i in range(0, crop.count, 16):
        inside = load(&crop.inside[i])
        first = whole_activations((load(&crop.planes[0][i]) - f32(mean)) * gain * inside)
        first = first | (whole_activations(load(&crop.planes[1][i]) * colour_gain * inside) << 16)
        second = whole_activations(load(&crop.planes[2][i]) * colour_gain * inside)
        second = second | (whole_activations(f32(stretch * <float>ACTIVATION_UNIT) * inside) << 16)
        store(<uint32_t*>target + 2 * i, zip_low(first, second))
        store(<uint32_t*>target + 2 * i + 16, zip_high(first, second))
