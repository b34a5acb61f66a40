# The one place that tells the pre-mapped feature families apart.
from libc.stdint cimport int32_t, uint16_t
from libc.string cimport memset

from premapped.cell_grid cimport Batch, Block, Grid
from premapped.cov_blocks cimport describe_cov
from premapped.cov_planes cimport MOMENTS, add_cov_row, cov_cells_size
from premapped.hog_blocks cimport describe_hog, prepare_hog_block, start_hog_batches
from premapped.hog_planes cimport CHANNELS, add_hog_row, hog_cells_size
from simd.lanes cimport store, u16
from premapped.records cimport HOG, NONE
from engine.scanner cimport Band
from premapped.smoothing cimport Smoother, smooth_next_rows, smoother_size, start_smoother


# The spec says how a model turns pixels into descriptors, and is the same for all its views and weak
# classifiers. `kind` is a FeatureType and `mapping` is a Mapping.
cdef struct DescriptorSpec:
    int kind
    int mapping
    uint16_t gains[32]  # HOG: each channel's scale out of 65536, repeated to fill a vector


cdef inline Py_ssize_t corner_size(const DescriptorSpec* spec) noexcept nogil:
    """Bytes in one entry of the integral."""
    return 2 * <int>CHANNELS if spec.kind == HOG else 4 * <int>MOMENTS


cdef inline size_t integral_scratch_size(const DescriptorSpec* spec, int width) noexcept nogil:
    return smoother_size(width) + (hog_cells_size(width) if spec.kind == HOG else cov_cells_size(width))


cdef inline void start_integral(
    const DescriptorSpec* spec, Smoother* rows, Band* band, void* scratch, int columns, void* corners
) noexcept nogil:
    start_smoother(rows, band, scratch)
    memset(corners, 0, (columns + 1) * corner_size(spec))


cdef inline void add_integral_row(
    const DescriptorSpec* spec, Smoother* rows, int columns, void* corners
) noexcept nogil:
    """Reads the next four rows of pixels. May scribble on the 32 bytes after the integral's row."""
    smooth_next_rows(rows)
    if spec.kind == HOG:
        add_hog_row(rows, columns, spec.gains, <uint16_t*>corners)
    else:
        add_cov_row(rows, columns, <int32_t*>corners)


cdef inline void start_batches(int kind, Batch* batch) noexcept nogil:
    if kind == HOG:
        start_hog_batches(batch)
    else:
        store(&batch.gain_mask[0], u16(0))
        store(&batch.fixed_gain[0], u16(0xFFFF))  # as near to 1 as a gain can be


cdef inline int prepare_batch(int kind, const Block* block, Batch* batch) noexcept nogil:
    """Once for each block. `describe_batch` takes what it returns."""
    return prepare_hog_block(batch, block) if kind == HOG else 0


cdef inline void describe_batch(
    int kind, int mapping, const Grid* grid, const Block* block, int prepared, const int32_t* windows,
    int pairs, Batch* batch,
) noexcept nogil:
    """A block in up to eight pairs of windows, each given as its first entry in the grid."""
    if kind == HOG:
        describe_hog(grid, block, windows, pairs, prepared, batch)
    else:
        # The mappings need non-negative values, and get each entry's positive and negative part.
        # The baseline is shifted so that nothing is cut off, and stays linear. An entry has 768 units to 1,
        # so 2.66 puts zero at 2043, about the middle of the range from 0 to 4095.
        describe_cov(grid, block, windows, pairs, 2.66 if mapping == NONE else 0, batch)
