# HOG blocks: four sub-blocks' sums, with the gradient channels divided by their L2 norm.
from libc.stdint cimport int32_t, uint16_t

from premapped.cell_grid cimport Batch, Block, Grid
from premapped.hog_planes cimport CHANNELS
from simd.lanes cimport (
    F32, I32, U16, as_i16, as_u32, dot_pairs, f32, i32, load, load_halves, square_root, store, sum_eights,
    to_f32, to_i32, u16,
)


cdef enum:
    NORMALISED_CHANNELS = 13  # the first 12 make the norm; the last three are plain means
    UNIT = 4096  # a normalised descriptor's length
    MEAN_UNIT = 4  # of a plane's mean
    # Added to the norm for each cell, so that noise in a flat block is not magnified. An orientation channel
    # is 5.5 times the mean gradient, so this is a gradient of 0.02 of the brightness range: 5.5 * 0.02 * 255.
    EPSILON = 28


cdef inline void start_hog_batches(Batch* batch) noexcept nogil:
    cdef int i
    for i in range(32):
        batch.gain_mask[i] = 0xFFFF if i % CHANNELS < NORMALISED_CHANNELS else 0


cdef inline int prepare_hog_block(Batch* batch, const Block* block) noexcept nogil:
    """Returns the boost: small blocks' sums are multiplied up, so that a 16-bit gain can scale them all."""
    # A cell is at most 255, so a sub-block's sum times 256 // area still fits 16 bits.
    cdef int area = block.width * block.height, boost = 256 // area
    store(
        &batch.fixed_gain[0],
        u16(MEAN_UNIT * 65536 // (boost * area)) & (load(&batch.gain_mask[0]) ^ u16(0xFFFF))
    )
    return boost


cdef inline U16 corners_of(const uint16_t* first, const uint16_t* second, bint adjacent) noexcept nogil:
    return load(first) if adjacent else load_halves(first, second)


cdef inline void describe_hog(
    const Grid* grid, const Block* block, const int32_t* windows, int pairs, int boost, Batch* batch
) noexcept nogil:
    """With `windows` NULL, the windows are the first 16 entries of the grid."""
    cdef bint adjacent = windows == NULL
    # A mask over pairs of channels: the first 12 of each window's 16.
    cdef int32_t[16] in_norm = [-1, -1, -1, -1, -1, -1, 0, 0, -1, -1, -1, -1, -1, -1, 0, 0]
    cdef const uint16_t* origin = <const uint16_t*>grid.corners + (block.y * grid.stride + block.x) * CHANNELS
    cdef Py_ssize_t across = block.width * CHANNELS, down = block.height * grid.stride * CHANNELS
    cdef const uint16_t* first
    cdef const uint16_t* second
    cdef U16 left[3]
    cdef U16 right[3]
    cdef U16 middle, sums
    cdef I32 squares
    cdef F32 energies[8]
    cdef int pair, k
    for pair in range(pairs):
        first = origin + <Py_ssize_t>(2 * pair if adjacent else windows[2 * pair]) * CHANNELS
        second = first + CHANNELS if adjacent else origin + <Py_ssize_t>windows[2 * pair + 1] * CHANNELS
        for k in range(3):
            middle = corners_of(first + across, second + across, adjacent)
            left[k] = middle - corners_of(first, second, adjacent)
            right[k] = corners_of(first + 2 * across, second + 2 * across, adjacent) - middle
            first += down
            second += down
        squares = i32(0)
        for k in range(4):
            sums = right[k // 2 + 1] - right[k // 2] if k % 2 else left[k // 2 + 1] - left[k // 2]
            squares = squares + dot_pairs(as_i16(sums), as_i16(sums))
            store(&batch.values[pair][k][0], sums * u16(boost))
        energies[pair] = to_f32(squares & load(&in_norm[0]))
    for pair in range(pairs, 8):
        energies[pair] = f32(0)
    cdef float least = EPSILON * block.width * block.height
    cdef F32 norms = square_root(sum_eights(energies) + f32(least * least))
    cdef I32 gains = to_i32(f32(UNIT * 65536.0) / (norms * f32(boost)))
    store(&batch.gains[0], as_u32(gains | (gains << 16)))
