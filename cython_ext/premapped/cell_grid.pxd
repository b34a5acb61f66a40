# What the pre-mapped families share: integrals over cells of 4 x 4 pixels, and batches of descriptors.
from libc.stdint cimport int32_t, uint16_t, uint32_t

from simd.lanes cimport I16, I32, U16, as_i16, as_u16, evens, load, multiply_high, odds, splat_halves


# A grid is an integral image over cells: each entry holds, for every channel, the sum of all cells above
# and to the left of it. A window is named by the index of the entry at its top left corner. In detection
# the grid covers a band. In training it is a stack of samples, each the integral of one window.
cdef struct Grid:
    const void* corners  # the integral's entries, row after row
    Py_ssize_t stride  # entries in a row
    int32_t period  # entries after which rows count from 0 again, where the grid is a stack of samples
    int columns  # the window, in cells
    int rows


# A block is the part of a window that one weak classifier looks at. It is 2 x 2 sub-blocks, and these
# fields give the top left one, in cells from the window's corner.
cdef struct Block:
    int32_t x
    int32_t y
    int32_t width
    int32_t height


# A batch holds one block's descriptors in 16 windows, as eight pairs. Each row of 32 values is the same
# quarter of both windows of a pair, which fills one vector. A descriptor's scale is known only when all of
# it has been summed, so values are stored unscaled and multiplied by their gains as they are read.
cdef struct Batch:
    uint16_t values[8][4][32]
    uint32_t gains[16]  # out of 65536, in both halves of the word
    uint16_t gain_mask[32]  # the lanes that take their window's gain
    uint16_t fixed_gain[32]  # the gain of the others


cdef inline Block block_from(const int32_t* fields) noexcept nogil:
    return Block(fields[0], fields[1], fields[2], fields[3])


cdef inline U16 gain_of(const Batch* batch, int pair) noexcept nogil:
    cdef U16 gains = as_u16(splat_halves(batch.gains[2 * pair], batch.gains[2 * pair + 1]))
    return (gains & load(&batch.gain_mask[0])) | load(&batch.fixed_gain[0])


cdef inline I16 quarter_of(const Batch* batch, int pair, int quarter, U16 gain) noexcept nogil:
    return as_i16(multiply_high(load(&batch.values[pair][quarter][0]), gain))


cdef inline void unshuffle(I32* vectors, int count, int turns) noexcept nogil:
    """Reads up to 16 vectors as rows of 2 ** turns lanes, and transposes that."""
    cdef I32 turned[16]
    cdef int k, _turn
    for _turn in range(turns):
        for k in range(count // 2):
            turned[k] = evens(vectors[2 * k], vectors[2 * k + 1])
            turned[count // 2 + k] = odds(vectors[2 * k], vectors[2 * k + 1])
        for k in range(count):
            vectors[k] = turned[k]
