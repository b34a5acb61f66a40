"""The refiner's training crops: cut by the detector's own code, with random changes before normalising."""
from libc.stdint cimport int16_t, uint8_t, uint32_t

from engine.buffer cimport Buffer, release, reserve
from refiner.crops cimport Crop, between, blend, sample_crop, write_input
from refiner.records cimport INPUT_CHANNELS, Frame, Style
from simd.lanes cimport F32, U32, as_i32, f32, load, store, to_f32


cdef inline U32 next_random(U32 state) noexcept nogil:
    """Marsaglia's xorshift."""
    state = state ^ (state << 13)
    state = state ^ (state >> 17)
    return state ^ (state << 5)


cdef inline void restyle(Crop* crop, const Style* style) noexcept nogil:
    cdef uint32_t seeds[16]
    cdef F32 tone, first, second, u, v, hidden
    cdef int i, k
    for i in range(16):
        seeds[i] = (style.seed + i) * 2654435761U | 1  # Knuth's multiplier spreads neighbouring seeds
    cdef U32 state = load(&seeds[0])
    for i in range(0, crop.count, 16):
        u, v = load(crop.columns + i), load(crop.rows + i)
        hidden = between(v, style.hidden[1], style.hidden[3], f32(1))
        hidden = between(u, style.hidden[0], style.hidden[2], hidden)
        tone = blend(load(&crop.planes[0][i]), f32(style.paint), hidden)
        tone = tone * (f32(style.contrast) + tone * f32(style.bend / 128))
        state = next_random(state)
        tone = tone + to_f32(as_i32(state)) * f32(style.noise / 4294967296.0)
        store(&crop.planes[0][i], tone + u * f32(style.light[0]) + v * f32(style.light[1]))
        first = load(&crop.planes[1][i]) * (f32(1) - hidden)
        second = load(&crop.planes[2][i]) * (f32(1) - hidden)
        for k in range(2):
            tone = first * f32(style.colours[2 * k]) + second * f32(style.colours[2 * k + 1])
            store(&crop.planes[1 + k][i], tone + f32(style.cast[k]))


def cut(
    const uint8_t[::1] pixels, const Frame[::1] frames, const Style[::1] styles,
    const float[:, ::1] pixel_places, int16_t[::1] inputs,
):
    """Fills `inputs` with one crop after another."""
    cdef Buffer buffer = Buffer(NULL, 0)
    cdef Crop* crop = <Crop*>reserve(&buffer, sizeof(Crop))
    if crop == NULL:
        raise MemoryError
    cdef Py_ssize_t i, size = INPUT_CHANNELS * pixel_places.shape[1]
    crop.count, crop.columns, crop.rows = pixel_places.shape[1], &pixel_places[0, 0], &pixel_places[1, 0]
    with nogil:
        for i in range(frames.shape[0]):
            sample_crop(&pixels[0], &frames[i], crop)
            restyle(crop, &styles[i])
            write_input(crop, frames[i].stretch, &inputs[i * size])
    release(&buffer)
