# The one matrix product behind every layer of the refiner, in detection and in training.
#
# Its left operand is never laid out as a matrix. Row i finds its k-th pair of numbers at the row's own place
# plus the k-th step, so a convolution needs no unfolded copy of its input. Numbers have 16 bits and travel
# in pairs, which `dot_pairs` multiplies and adds in one go: twice as fast as floats, and exact.
from libc.stdint cimport int16_t, int32_t
from libc.string cimport memcpy

from simd.lanes cimport I16, I32, PART_BYTES, as_i16, dot_pairs, evens, i32, load, store


cdef enum:
    MOST_TILE_ROWS = 8


cdef struct Operands:
    const int16_t* left
    const int32_t* rows
    const int32_t* steps
    const int16_t* right  # (steps, columns, 2)
    Py_ssize_t row_count
    Py_ssize_t step_count
    Py_ssize_t columns


cdef inline int tile_rows() noexcept nogil:
    """A tile has as many sums as the CPU's registers hold with room to spare."""
    return <int>PART_BYTES // 8


cdef inline bint has_wide_tiles() noexcept nogil:
    """Whether a tile can be two lanes wide."""
    return <int>PART_BYTES == 64


cdef inline void sum_tile(
    const Operands* of, Py_ssize_t first, Py_ssize_t column, int wide, I32* sums
) noexcept nogil:
    """Fills sums[wide * i + j] for row first + i and the j-th lane of columns. Rows past the end repeat."""
    cdef const int16_t* rows[MOST_TILE_ROWS]
    cdef const int16_t* right = of.right + 2 * column
    cdef Py_ssize_t k, step
    cdef I16 pair
    cdef int i, j
    for i in range(tile_rows()):
        rows[i] = of.left + of.rows[min(first + i, of.row_count - 1)]
        for j in range(wide):
            sums[wide * i + j] = i32(0)
    for k in range(of.step_count):
        step = of.steps[k]
        for i in range(tile_rows()):
            pair = as_i16(i32((<const int32_t*>(rows[i] + step))[0]))
            for j in range(wide):
                sums[wide * i + j] = sums[wide * i + j] + dot_pairs(pair, load(right + 32 * j))
        right += 2 * of.columns


cdef inline void store_narrowed(int16_t* target, I32 values) noexcept nogil:
    cdef int16_t twice[32]
    store(&twice[0], evens(as_i16(values), as_i16(values)))
    memcpy(target, twice, 32)
