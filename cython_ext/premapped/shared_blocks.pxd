# HOG descriptors that are made once for each place in a band, and shared by many weak classifiers.
#
# A HOG block's descriptor depends on its shape and place, and not on the window around it. Describing is
# most of a weak classifier's work, so a shape that windows meet often enough is described everywhere.
from libc.stdint cimport int32_t, uint16_t

from premapped.cell_grid cimport Batch, Block, Grid, gain_of, quarter_of
from premapped.hog_blocks cimport describe_hog, prepare_hog_block, start_hog_batches
from premapped.records cimport DIMENSIONS
from simd.lanes cimport I32, U16, as_u16, i32, load, store, store_halves, where_less


cdef enum:
    MAX_SHARED_SHAPES = 4  # more would not stay in cache
    RUNS = 4  # batches described at once, so that their square roots overlap


# A ring holds the descriptors of one shape for the last few rows of the grid, which is all that the windows
# in hand can reach. The block whose corner is entry n of the grid is at n modulo `size`.
cdef struct Ring:
    int32_t width  # of a sub-block, in cells
    int32_t height
    int32_t size  # in descriptors; a whole number of the grid's rows
    int32_t oldest  # the greatest multiple of `size` that is not above any entry held
    uint16_t* descriptors


cdef struct SharedBlocks:
    int count
    Ring rings[MAX_SHARED_SHAPES]


cdef inline const Ring* ring_of(const SharedBlocks* shared, const Block* block) noexcept nogil:
    """NULL if the block's shape is not shared."""
    cdef int k
    for k in range(shared.count if shared != NULL else 0):
        if shared.rings[k].width == block.width and shared.rings[k].height == block.height:
            return shared.rings + k
    return NULL


cdef inline void describe_row(Ring* ring, const Grid* grid, int bottom) noexcept nogil:
    """Adds the blocks that end at this row of the integral."""
    cdef Block block = Block(0, bottom - 2 * ring.height, ring.width, ring.height)
    cdef Py_ssize_t first = block.y * grid.stride, pairs = (grid.stride - 2 * ring.width + 1) >> 1
    cdef uint16_t* target = ring.descriptors + first % ring.size * <int>DIMENSIONS
    cdef Batch batches[RUNS]
    cdef int run, runs, boost = 0
    if block.y < 0:
        return
    ring.oldest = max(first + grid.stride - ring.size, 0) // ring.size * ring.size
    for run in range(RUNS):
        start_hog_batches(batches + run)
        boost = prepare_hog_block(batches + run, &block)
    while pairs > 0:
        runs = min(<Py_ssize_t>RUNS, (pairs + 7) >> 3)
        for run in range(runs):
            describe_hog(grid, &block, NULL, min(pairs - 8 * run, 8), boost, batches + run)
            block.x += 16
        for run in range(runs):
            store_descriptors(batches + run, min(pairs, 8), target)
            target += 16 * DIMENSIONS
            pairs -= 8


cdef inline void store_descriptors(const Batch* batch, int pairs, uint16_t* target) noexcept nogil:
    """Writes the batch's finished descriptors one after another."""
    cdef U16 gain
    cdef int pair, k
    for pair in range(pairs):
        gain = gain_of(batch, pair)
        for k in range(4):
            store_halves(
                target + 16 * k, target + DIMENSIONS + 16 * k, as_u16(quarter_of(batch, pair, k, gain))
            )
        target += 2 * DIMENSIONS


cdef inline void find_descriptors(
    const Ring* ring, const Grid* grid, const Block* block, const int32_t* windows, int32_t* starts
) noexcept nogil:
    """Where in the ring the block's descriptor starts, for each of 16 windows."""
    cdef I32 size = i32(ring.size)
    cdef I32 places = load(windows) + i32(block.y * grid.stride + block.x - ring.oldest)
    store(starts, where_less(places, size, places, places - size) * i32(DIMENSIONS))
