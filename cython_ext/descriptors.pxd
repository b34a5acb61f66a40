# The one place that tells the pre-mapped feature families apart.
from libc.stdint cimport int32_t, uint16_t

from cell_grid cimport Batch, Block, Grid
from hog_blocks cimport boost_of, describe_hog, prepare_hog_batch, prepare_hog_block
from hog_planes cimport CHANNELS, add_hog_row, hog_scratch_size, start_hog
from scanner cimport Band
from smoothing cimport Smoother


cdef enum:
    HOG = 0


cdef struct Features:
    int kind
    int mapping
    uint16_t gains[32]  # HOG: each channel's scale, twice over


cdef inline Py_ssize_t corner_size(const Features* features) noexcept nogil:
    """Bytes in one entry of the integral."""
    return 2 * CHANNELS


cdef inline size_t integral_scratch_size(const Features* features, int width) noexcept nogil:
    return hog_scratch_size(width) + 64


cdef inline void start_integral(
    const Features* features, Smoother* rows, Band* band, void* scratch, int columns, void* corners
) noexcept nogil:
    start_hog(rows, band, scratch, columns, <uint16_t*>corners)


cdef inline void add_integral_row(
    const Features* features, Smoother* rows, int columns, void* corners
) noexcept nogil:
    """May scribble on the 32 bytes after the row."""
    add_hog_row(rows, columns, features.gains, <uint16_t*>corners)


cdef inline int prepare_batch(const Features* features, const Block* block, Batch* batch) noexcept nogil:
    """Once for each block. `describe_batch` takes what it returns."""
    prepare_hog_block(batch, block)
    return boost_of(block)


cdef inline void start_batches(const Features* features, Batch* batch) noexcept nogil:
    prepare_hog_batch(batch)


cdef inline void describe_batch(
    const Features* features, const Grid* grid, const Block* block, int prepared,
    const int32_t* windows, int pairs, Batch* batch,
) noexcept nogil:
    """A block in up to eight pairs of windows, each given as its first entry in the grid."""
    describe_hog(grid, block, windows, pairs, prepared, batch)
