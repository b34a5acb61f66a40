"""Pre-mapped cascades: the scan of a band, and the same arithmetic on training samples."""
from libc.stdint cimport INT32_MAX, int16_t, int32_t, uint8_t, uint16_t
from libc.string cimport memcpy, memset
from libcpp.vector cimport vector

from engine.buffer cimport Buffer, release, reserve
from premapped.cell_grid cimport Batch, Block, Grid, block_from, gain_of, quarter_of
from premapped.descriptors cimport (
    DescriptorSpec, add_integral_row, corner_size, describe_batch, integral_scratch_size, prepare_batch,
    start_batches, start_integral,
)
from simd.lanes cimport U16, store
from premapped.records cimport CELL, COV, DIMENSIONS, HOG, MARGIN, MAX_VIEWS, NONE, Weak
from engine.records cimport Hit
from engine.scanner cimport ROWS_A_READ, Band, Scanner, capsule_of, round_up
from premapped.shared_blocks cimport MAX_SHARED_SHAPES, Ring, SharedBlocks, describe_row
from premapped.smoothing cimport Smoother
from premapped.weak cimport Queue, pairs_among, project, sift

from collections import Counter

# A typical cascade has rejected half of its windows after this many weak classifiers.
cdef double HALF_LIFE = 3
# Describing a shape everywhere pays if a window meets it this often.
cdef double LEAST_MEETINGS = 1.3


cdef enum:
    # Windows meet the first weak classifiers a chunk at a time, while their cells are in cache.
    CHUNK = 512
    EARLY_WEAKS = 32
    LATE_WEAKS = 16  # at a time, between requests for work
    BAND_BYTES = 8 << 20  # of integral, beyond which a layer is cut into bands
    WIDEST_SHARED = 2048  # cells; the rings of a wider band would be too far out of cache
    SAMPLE_RUN = 32  # samples scored together; so few stay in cache through all the weak classifiers


# A view is the cascade for one shape of object: its window in cells, its weak classifiers, and the
# regressors that adjust the box of a window that passes. The records belong to NumPy arrays, which
# CompiledModel keeps alive.
cdef struct View:
    int columns
    int rows
    const Weak* weaks
    Py_ssize_t weak_count
    const Weak* regressors  # in turn for each of a hit's four adjustments
    Py_ssize_t regressor_count


# A model is one or more views that share their descriptors, so one integral of a band serves them all.
# Scans only read it, and any number of threads may do so at once.
cdef struct Model:
    DescriptorSpec spec
    View views[MAX_VIEWS]
    int view_count
    SharedBlocks shared  # the shapes alone, as each scan has rings of its own


# Not inline, so that all callers share one copy.
cdef void sift_queue(
    const DescriptorSpec* spec, const Grid* grid, const SharedBlocks* shared, const Weak* weaks,
    Py_ssize_t start, Py_ssize_t stop, Queue* queue,
) noexcept nogil:
    if spec.kind == HOG:
        sift(HOG, spec.mapping, grid, shared, weaks, start, stop, queue)
    else:
        sift(COV, spec.mapping, grid, NULL, weaks, start, stop, queue)


cdef void next_integral_row(
    const DescriptorSpec* spec, Smoother* rows, int columns, void* row
) noexcept nogil:
    add_integral_row(spec, rows, columns, row)


cdef void describe_windows(
    const DescriptorSpec* spec, const Grid* grid, const int32_t* block_fields, const int32_t* windows,
    Py_ssize_t count, Batch* batch,
) noexcept nogil:
    """The first 16 of `count` windows, or all if they are fewer."""
    cdef Block block = block_from(block_fields)
    cdef int32_t padded[16]
    cdef Py_ssize_t i
    for i in range(16):
        padded[i] = windows[min(i, count - 1)]
    start_batches(spec.kind, batch)
    cdef int prepared = prepare_batch(spec.kind, &block, batch)
    describe_batch(spec.kind, spec.mapping, grid, &block, prepared, padded, pairs_among(count), batch)


cdef void report_hits(
    const Model* model, int index, const Grid* grid, const Queue* queue, Band* band
) noexcept nogil:
    cdef const View* view = model.views + index
    cdef Hit hits[16]
    cdef float shifts[16]
    cdef Batch batch
    cdef Py_ssize_t start = 0, count, i, k
    while start < queue.count:
        count = min(16, queue.count - start)
        memset(hits, 0, sizeof(hits))
        for k in range(view.regressor_count):
            if k % 4 == 0:
                describe_windows(
                    &model.spec, grid, view.regressors[k].block, queue.windows + start, count, &batch
                )
            store(&shifts[0], project(NONE, view.regressors + k, &batch, NULL, NULL, pairs_among(count)))
            for i in range(count):
                hits[i].adjust[k % 4] += shifts[i]
        for i in range(count):
            hits[i].x = queue.windows[start + i] % grid.stride * CELL
            hits[i].y = queue.windows[start + i] // grid.stride * CELL
            hits[i].view = index
            hits[i].score = queue.scores[start + i]
            band.report(band, hits + i)
        start += 16


cdef void sift_rows(
    const Model* model, const View* view, Grid* grid, const SharedBlocks* shared, int top, int bottom,
    Queue* survivors,
) noexcept nogil:
    """Puts these rows of windows through the early weak classifiers, onto the end of `survivors`."""
    cdef Queue chunk = Queue(survivors.windows + survivors.count, survivors.scores + survivors.count, 0)
    cdef Py_ssize_t x, y, across = grid.stride - view.columns
    cdef int32_t first
    for y in range(top, bottom if across > 0 else top):
        first = y * grid.stride
        for x in range(across):
            chunk.windows[chunk.count + x] = first + <int32_t>x
        chunk.count += across
    memset(chunk.scores, 0, (chunk.count + 16) * sizeof(float))
    grid.columns, grid.rows = view.columns, view.rows
    sift_queue(
        &model.spec, grid, shared, view.weaks, 0, min(view.weak_count, <Py_ssize_t>EARLY_WEAKS), &chunk
    )
    survivors.count += chunk.count


cdef bint sift_late(
    const Model* model, const View* view, const Grid* grid, Queue* queue, Band* band
) noexcept nogil:
    """Runs the rest of the weak classifiers. False if they, or the box regression, would cost too much."""
    cdef Py_ssize_t count, first = EARLY_WEAKS
    while first < view.weak_count and queue.count:
        count = min(<Py_ssize_t>LATE_WEAKS, view.weak_count - first)
        if not band.spend(band, count * queue.count):
            return False
        sift_queue(&model.spec, grid, NULL, view.weaks, first, first + count, queue)
        first += count
    return band.spend(band, view.regressor_count * queue.count)


cdef Py_ssize_t size_rings(const Model* model, int columns, SharedBlocks* shared) noexcept nogil:
    """Gives each ring the rows that a chunk of the tallest windows spans. Returns their bytes in all."""
    cdef int k, tallest = 0
    cdef Py_ssize_t total = 0
    for k in range(model.view_count):
        tallest = max(tallest, model.views[k].rows)
    for k in range(shared.count):
        shared.rings[k].size = (columns + 1) * (
            tallest - 2 * shared.rings[k].height + (CHUNK + columns - 1) // columns
        )
        total += <Py_ssize_t>shared.rings[k].size * DIMENSIONS * sizeof(uint16_t)
    return total


cdef void scan_band(const void* cascade, Band* band) noexcept nogil:
    cdef const Model* model = <const Model*>cascade
    cdef int columns = (band.width - 2 * MARGIN) // CELL, rows = (band.height - 2 * MARGIN) // CELL
    if columns < 1 or rows < 1:
        return
    cdef Py_ssize_t row_size = (columns + 1) * corner_size(&model.spec)
    cdef Py_ssize_t rows_size = round_up(integral_scratch_size(&model.spec, band.width), 64)
    cdef Py_ssize_t integral_size = round_up((rows + 1) * row_size + 64, 64)
    cdef Py_ssize_t places = round_up(<Py_ssize_t>columns * rows + 16, 16)
    cdef Py_ssize_t queues_size = (sizeof(int32_t) + sizeof(float)) * places * model.view_count
    cdef SharedBlocks shared = model.shared
    if columns > WIDEST_SHARED:
        shared.count = 0
    cdef Py_ssize_t rings_size = size_rings(model, columns, &shared)
    cdef char* memory = <char*>band.scratch(band, rows_size + integral_size + queues_size + rings_size)
    if memory == NULL:
        return
    cdef char* corners = memory + rows_size
    cdef Grid grid = Grid(corners, columns + 1, INT32_MAX, 0, 0)
    cdef Queue queues[MAX_VIEWS]
    cdef int rows_sifted[MAX_VIEWS]
    cdef Smoother smoother
    cdef const View* view
    cdef int index, row, ready
    for index in range(model.view_count):
        queues[index].windows = <int32_t*>(corners + integral_size) + 2 * index * places
        queues[index].scores = <float*>(queues[index].windows + places)
        queues[index].count = rows_sifted[index] = 0
    cdef uint16_t* descriptors = <uint16_t*>(corners + integral_size + queues_size)
    for index in range(shared.count):
        shared.rings[index].descriptors = descriptors
        descriptors += shared.rings[index].size * <int>DIMENSIONS
    start_integral(&model.spec, &smoother, band, memory, columns, corners)
    for row in range(1, rows + 1):
        next_integral_row(&model.spec, &smoother, columns, corners + row * row_size)
        for index in range(shared.count):
            describe_row(shared.rings + index, &grid, row)
        for index in range(model.view_count):
            view = model.views + index
            ready = min(row - view.rows + 1, (band.origin_rows + CELL - 1) // CELL)
            if ready > rows_sifted[index] and (
                row == rows or (ready - rows_sifted[index]) * columns >= CHUNK
            ):
                sift_rows(model, view, &grid, &shared, rows_sifted[index], ready, queues + index)
                rows_sifted[index] = ready
    for index in range(model.view_count):
        view = model.views + index
        grid.columns, grid.rows = view.columns, view.rows
        if not sift_late(model, view, &grid, queues + index, band):
            return
        report_hits(model, index, &grid, queues + index, band)


# A crop is one training window's pixels, made to look like a band. Samples are thus integrated by the very
# code that detection runs.
cdef struct Crop:
    Band band  # first, so that the band's address is the crop's
    const uint8_t* pixels


cdef void read_crop_rows(Band* band, int plane, int y, uint16_t* rows, Py_ssize_t pitch) noexcept nogil:
    """A crop's height is a multiple of the rows that are read at once."""
    cdef Py_ssize_t x, row, width = band.width
    cdef const uint8_t* pixels = (<Crop*>band).pixels + (plane * band.height + y) * width
    for row in range(ROWS_A_READ):
        for x in range(width):
            rows[row * pitch + x] = pixels[row * width + x]


cdef class CompiledModel:
    """A checked model's arrays, ready to run. The sample methods use the first view's window."""

    cdef Model model
    cdef Scanner scanner
    cdef object views

    def __cinit__(self, int kind, int mapping, gains, views):
        """`views` holds (columns, rows, weak classifiers, regressors), the last two as WEAK records."""
        cdef const Weak[::1] weaks, regressors
        cdef View* view
        cdef int i
        self.views = views
        self.model.spec.kind, self.model.spec.mapping = kind, mapping
        for i in range(32):
            self.model.spec.gains[i] = gains[i % 16]
        cdef int band_pixels = CELL * CELL * BAND_BYTES // corner_size(&self.model.spec)
        self.scanner = Scanner(scan_band, &self.model, 0, band_pixels)
        for columns, rows, weaks, regressors in views:
            view = self.model.views + self.model.view_count
            view.columns, view.rows = columns, rows
            view.weaks, view.weak_count = &weaks[0], weaks.shape[0]
            view.regressors, view.regressor_count = &regressors[0], regressors.shape[0]
            self.scanner.window_height = max(self.scanner.window_height, view.rows * CELL + 2 * MARGIN)
            self.model.view_count += 1
        if kind == HOG:
            self.choose_shared_shapes()

    cdef choose_shared_shapes(self):
        """Shares the shapes that a window is expected to meet most, over the early part of all views."""
        cdef SharedBlocks* shared = &self.model.shared
        meetings = Counter()
        for _, _, weaks, _ in self.views:
            for index, (_, _, width, height) in enumerate(weaks["block"][:EARLY_WEAKS].tolist()):
                meetings[width, height] += 1 / (1 + (index / HALF_LIFE) ** 2)
        for (width, height), count in meetings.most_common(MAX_SHARED_SHAPES):
            if count >= LEAST_MEETINGS:
                shared.rings[shared.count] = Ring(width, height, 0, 0, NULL)
                shared.count += 1

    @property
    def capsule(self):
        return capsule_of(&self.scanner)

    cdef Py_ssize_t sample_corners(self) noexcept nogil:
        return (self.model.views[0].columns + 1) * (self.model.views[0].rows + 1)

    @property
    def sample_size(self):
        """Bytes in one sample."""
        return self.sample_corners() * corner_size(&self.model.spec)

    cdef Grid grid_over(self, const uint8_t* samples) noexcept nogil:
        cdef const View* view = self.model.views
        return Grid(samples, view.columns + 1, self.sample_corners(), view.columns, view.rows)

    def integrate(self, const uint8_t[:, :, :, ::1] crops, uint8_t[:, ::1] samples):
        """Each window's integral, from its pixels: (windows, planes, height, width)."""
        cdef const DescriptorSpec* spec = &self.model.spec
        cdef int row, columns = self.model.views[0].columns
        cdef Py_ssize_t i, rows_size = round_up(integral_scratch_size(spec, crops.shape[3]), 64)
        cdef Buffer buffer = Buffer(NULL, 0)
        cdef char* memory = <char*>reserve(&buffer, rows_size + samples.shape[1] + 64)
        cdef char* corners = memory + rows_size
        cdef Smoother smoother
        cdef Crop crop
        if memory == NULL:
            raise MemoryError
        crop.band.planes, crop.band.height, crop.band.width = crops.shape[1], crops.shape[2], crops.shape[3]
        crop.band.read_rows = read_crop_rows
        with nogil:
            for i in range(crops.shape[0]):
                crop.pixels = &crops[i, 0, 0, 0]
                start_integral(spec, &smoother, &crop.band, memory, columns, corners)
                for row in range(1, self.model.views[0].rows + 1):
                    next_integral_row(
                        spec, &smoother, columns, corners + row * (columns + 1) * corner_size(spec)
                    )
                memcpy(&samples[i, 0], corners, samples.shape[1])
        release(&buffer)

    def score(self, const uint8_t[:, ::1] samples, double[::1] scores):
        """Sets the scores of the samples that pass, and leaves the others alone."""
        cdef int32_t windows[SAMPLE_RUN + 16]
        cdef float sums[SAMPLE_RUN + 16]
        cdef const View* view = self.model.views
        cdef Queue queue
        cdef Grid grid
        cdef Py_ssize_t i, start = 0
        with nogil:
            while start < samples.shape[0]:
                queue = Queue(&windows[0], &sums[0], min(<Py_ssize_t>SAMPLE_RUN, samples.shape[0] - start))
                grid = self.grid_over(&samples[start, 0])
                for i in range(SAMPLE_RUN + 16):
                    windows[i], sums[i] = i * self.sample_corners(), 0
                sift_queue(&self.model.spec, &grid, NULL, view.weaks, 0, view.weak_count, &queue)
                for i in range(queue.count):
                    scores[start + windows[i] // self.sample_corners()] = sums[i]
                start += SAMPLE_RUN

    def describe(
        self, const uint8_t[:, ::1] samples, const int32_t[::1] chosen, const int32_t[:, ::1] blocks,
        int16_t[:, :, :] descriptors,
    ):
        """Each block's descriptor in each chosen sample: (blocks, chosen, 64), the last axis contiguous."""
        cdef Grid grid = self.grid_over(&samples[0, 0])
        cdef vector[int32_t] windows = vector[int32_t](chosen.shape[0])
        cdef int16_t halves[32]
        cdef Py_ssize_t i, block, count, start = 0
        cdef int k
        cdef Batch batch
        cdef U16 gain
        with nogil:
            for i in range(chosen.shape[0]):
                windows[i] = chosen[i] * self.sample_corners()
            while start < chosen.shape[0]:
                count = min(16, chosen.shape[0] - start)
                for block in range(blocks.shape[0]):
                    describe_windows(
                        &self.model.spec, &grid, &blocks[block, 0], &windows[start],
                        count, &batch,
                    )
                    for i in range((count + 1) >> 1):
                        gain = gain_of(&batch, i)
                        for k in range(4):
                            store(&halves[0], quarter_of(&batch, i, k, gain))
                            memcpy(&descriptors[block, start + 2 * i, 16 * k], halves, 32)
                            if 2 * i + 1 < count:
                                memcpy(&descriptors[block, start + 2 * i + 1, 16 * k], halves + 16, 32)
                start += 16
