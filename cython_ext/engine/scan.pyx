"""The pyramid and the scan driver, for every feature family."""
from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_FillInfo, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int64_t, uint8_t, uint16_t
from libc.string cimport memcpy
from libcpp.algorithm cimport sort
from libcpp.atomic cimport atomic
from libcpp.vector cimport vector

from engine.buffer cimport Buffer, release, reserve
from engine.planes cimport Level, convert_row, halve_row
from engine.records cimport OPPONENT, Hit, Layer
from engine.resample cimport Resampler, locate, plan_rows, resample_rows
from engine.scanner cimport ROWS_A_READ, Band, Scanner, round_up

import numpy as np

from cv_premap.kernels.scan_records import HIT

cdef extern from "<thread>" nogil:
    void yield_thread "std::this_thread::yield"()

cdef enum:
    MAX_LEVELS = 32  # a side that fits an int is empty after that many halvings
    # A pyramid that is made on demand keeps count of what it has in tiles of this size.
    TILE_WIDTH = 32
    TILE_HEIGHT = 8
    # A thread gives back scratch memory beyond this after a scan.
    KEPT_SCRATCH = 64 << 20
    LONG_SCAN = 100_000_000  # pixels, from which Ctrl-C is worth looking for

# Why a scan was given up. The first three are the limits, in the order that Scan takes them.
cdef enum:
    OVER_HITS = 1
    OVER_WORK = 2
    OVER_SCRATCH = 4
    NO_MEMORY = 8
    INTERRUPTED = 16

cdef object NO_HITS = np.empty(0, HIT)


cdef class Workspace:
    """One thread's memory, kept from scan to scan."""

    cdef Resampler resampler
    cdef Buffer scratch

    def __dealloc__(self):
        release(&self.resampler.buffer)
        release(&self.scratch)


cdef class Pyramid:
    """An image's planes at full size and halved `levels - 1` times. Layers are resampled from these."""

    cdef Py_buffer image  # a typed view would take a tenth of a small image's time to make
    cdef int channels, colours, level_count, strip_rows, strips
    cdef readonly int planes
    cdef Level levels[MAX_LEVELS]
    cdef Buffer buffer
    cdef vector[char] unread  # by row, if any are
    cdef atomic[int] strips_taken, strips_done
    cdef readonly bint is_on_demand
    cdef vector[vector[char]] made  # by level and tile, if it is

    def __cinit__(self, image, int colours, int levels):
        """`image` is an array of bytes, with or without an axis for channels. No level may be empty."""
        cdef size_t starts[MAX_LEVELS]
        cdef size_t size = 0
        cdef int k
        PyObject_GetBuffer(image, &self.image, PyBUF_STRIDES)
        if self.image.itemsize != 1 or not 2 <= self.image.ndim <= 3:
            raise ValueError("an image must be bytes, on two or three axes")
        self.channels = self.image.shape[2] if self.image.ndim == 3 else 1
        if self.image.strides[1] != self.channels or self.channels > 1 and self.image.strides[2] != 1:
            PyBuffer_Release(&self.image)
            PyObject_GetBuffer(np.ascontiguousarray(image), &self.image, PyBUF_STRIDES)
        self.colours = colours
        self.planes = 3 if colours == OPPONENT and self.channels > 1 else 1
        self.level_count = levels
        for k in range(levels):
            self.levels[k].width = self.image.shape[1] >> k
            self.levels[k].height = self.image.shape[0] >> k
            starts[k] = size
            size += <size_t>self.planes * self.levels[k].width * self.levels[k].height
        cdef uint8_t* pixels = <uint8_t*>reserve(&self.buffer, size + 64)
        if pixels == NULL:
            raise MemoryError
        for k in range(levels):
            self.levels[k].pixels = pixels + starts[k]
        # A strip must halve to whole rows on every level, so that threads can make strips independently.
        self.strip_rows = max(32, 1 << (levels - 1))
        self.strips = (self.image.shape[0] + self.strip_rows - 1) // self.strip_rows

    def __dealloc__(self):
        release(&self.buffer)
        PyBuffer_Release(&self.image)

    def __getbuffer__(self, Py_buffer* view, int flags):
        """The pixels of all levels, as bytes."""
        with nogil:
            self.fill()
        PyBuffer_FillInfo(view, self, self.levels[0].pixels, self.buffer.size, True, flags)

    def octaves(self):
        """For each level, its first byte among the pixels, its width and its height."""
        return [
            (self.levels[k].pixels - self.levels[0].pixels, self.levels[k].width, self.levels[k].height)
            for k in range(self.level_count)
        ]

    def serve_only(self, const Layer[::1] layers not None):
        """Leaves out the rows that these layers do not read. They come from the only level."""
        cdef int index, y, row, weight = 0, height = self.levels[0].height
        self.unread.assign(height + 1, True)
        for index in range(layers.shape[0]):
            for y in range(layers[index].height + 1):  # a gradient reads one row further
                row = locate(layers[index].ratio_y, layers[index].top + y, height, &weight)
                self.unread[row] = self.unread[row + 1] = False

    def make_on_demand(self):
        """From now on only what a scan reads is made, and what `demand` names. This is for one thread."""
        cdef size_t k, across, down
        self.is_on_demand, self.strips = True, 0
        self.made.resize(self.level_count)
        for k in range(self.made.size()):
            across, down = self.levels[k].width // TILE_WIDTH + 1, self.levels[k].height // TILE_HEIGHT + 1
            self.made[k].assign(across * down, False)

    def demand(self, const int64_t[:] starts, const float[:, :] centres, const float[:, :] sizes):
        """Makes a rectangle for each row, in the pixels of the level that has this first byte."""
        cdef Py_ssize_t i
        cdef int k
        for i in range(starts.shape[0]):
            for k in range(self.level_count):
                if self.levels[k].pixels - self.levels[0].pixels == starts[i]:
                    self.fill_around(
                        k, centres[i, 0] - sizes[i, 0] / 2, centres[i, 1] - sizes[i, 1] / 2,
                        centres[i, 0] + sizes[i, 0] / 2, centres[i, 1] + sizes[i, 1] / 2,
                    )

    cdef void fill_layer(self, const Layer* layer) noexcept nogil:
        # A gradient reads one pixel further.
        self.fill_around(
            layer.level, layer.ratio_x * (layer.left - 1), layer.ratio_y * (layer.top - 1),
            layer.ratio_x * (layer.left + layer.width + 1), layer.ratio_y * (layer.top + layer.height + 1),
        )

    cdef void fill_around(self, int k, double left, double top, double right, double bottom) noexcept nogil:
        """All that bilinear samples within these edges read. Those outside the level read its border."""
        cdef int width = self.levels[k].width, height = self.levels[k].height, weight = 0
        self.fill_tiles(
            k, locate(1, left - 1, width, &weight), locate(1, top - 1, height, &weight),
            locate(1, right + 1, width, &weight) + 1, locate(1, bottom + 1, height, &weight) + 1,
        )

    cdef void fill_tiles(self, int k, int left, int top, int right, int bottom) noexcept nogil:
        """Makes the missing tiles that a rectangle of level k touches, a run of neighbours at a time."""
        cdef int width = self.levels[k].width, height = self.levels[k].height
        cdef int row, first, column, last = (right - 1) // TILE_WIDTH
        cdef char* made
        for row in range(top // TILE_HEIGHT, (bottom - 1) // TILE_HEIGHT + 1):
            made = &self.made[k][row * <size_t>(width // TILE_WIDTH + 1)]
            column = left // TILE_WIDTH
            while column <= last:
                first = column
                while column <= last and not made[column]:
                    made[column] = True
                    column += 1
                if column > first:
                    self.fill_run(
                        k, first * TILE_WIDTH, row * TILE_HEIGHT,
                        min(column * TILE_WIDTH, width), min((row + 1) * TILE_HEIGHT, height),
                    )
                column += 1

    cdef void fill_run(self, int k, int left, int top, int right, int bottom) noexcept nogil:
        if k:
            self.fill_tiles(k - 1, 2 * left, 2 * top, 2 * right, 2 * bottom)
        self.fill_rows(k, left, top, right, bottom)

    cdef void fill_rows(self, int k, int left, int top, int right, int bottom) noexcept nogil:
        """From the image, or from the level before."""
        cdef int y, plane, channels = self.channels, width = right - left
        cdef const uint8_t* source
        if k:
            for plane in range(self.planes):
                for y in range(top, bottom):
                    halve_row(self.levels + k - 1, self.levels + k, plane, y, left, right)
            return
        for y in range(top, bottom):
            if self.unread.empty() or not self.unread[y]:
                source = <const uint8_t*>self.image.buf + y * self.image.strides[0] + left * channels
                convert_row(source, channels, self.colours, self.levels, y, left, width)

    cdef void fill(self) noexcept nogil:
        """Every thread that needs the planes helps to make them, a strip at a time."""
        cdef int strip, top, bottom, k
        while self.strips_taken.load() < self.strips:
            strip = self.strips_taken.fetch_add(1)
            if strip >= self.strips:
                break
            top = strip * self.strip_rows
            bottom = min(top + self.strip_rows, self.levels[0].height)
            for k in range(self.level_count):
                self.fill_rows(k, 0, top >> k, self.levels[k].width, bottom >> k)
            self.strips_done.fetch_add(1)
        while self.strips_done.load() < self.strips:
            yield_thread()

    def cut(self, const Layer[::1] layers, uint8_t[:, :, :, ::1] crops, Workspace workspace not None):
        """Resamples layers, all of the crops' size, into `crops`: (layers, planes, height, width)."""
        cdef Py_ssize_t i, x, width = crops.shape[3], pitch = round_up(width, 32)
        cdef uint16_t* rows = <uint16_t*>reserve(&workspace.scratch, 2 * pitch * <int>ROWS_A_READ)
        cdef bint enough = rows != NULL
        cdef const uint16_t* row
        cdef uint8_t* target
        cdef int plane, y
        with nogil:
            self.fill()
            for i in range(crops.shape[0]):
                enough = enough and plan_rows(&workspace.resampler, self.levels + layers[i].level, &layers[i])
                for plane in range(self.planes if enough else 0):
                    for y in range(crops.shape[2]):
                        if y % ROWS_A_READ == 0:
                            resample_rows(&workspace.resampler, plane, y, rows, pitch)
                        row, target = rows + y % ROWS_A_READ * pitch, &crops[i, plane, y, 0]
                        for x in range(width):
                            target[x] = <uint8_t>row[x]
        if not enough:
            raise MemoryError


# The allowance is what a scan may still use, shared by all its threads. It keeps a model that rejects too
# little from taking all the memory or running for hours. Once any bit of `failures` is set, all threads
# stop.
cdef struct Allowance:
    atomic[int64_t] hits
    atomic[int64_t] work
    size_t scratch
    atomic[int] failures


# A job is one band's place in its layer, and the hits found there. Each job keeps its own hits, so threads
# need no lock and the order of the results does not depend on which thread took which job.
cdef struct Job:
    int layer
    int top
    int origin_rows
    Buffer buffer
    Hit* hits
    size_t hit_count


# A visit is one thread's work on one job. The family sees only the band, and the band's functions find the
# rest from its address.
cdef struct Visit:
    Band band  # first, so that the band's address is the visit's
    Job* job
    Resampler* resampler
    Buffer* scratch
    Allowance* left


cdef void read_rows(Band* band, int plane, int y, uint16_t* rows, Py_ssize_t pitch) noexcept nogil:
    cdef Visit* visit = <Visit*>band
    resample_rows(visit.resampler, plane, visit.job.top + y, rows, pitch)


cdef void* lend_scratch(Band* band, size_t size) noexcept nogil:
    cdef Visit* visit = <Visit*>band
    if size > visit.left.scratch:
        visit.left.failures.fetch_or(OVER_SCRATCH)
        return NULL
    cdef void* memory = reserve(visit.scratch, size)
    if memory == NULL:
        visit.left.failures.fetch_or(NO_MEMORY)
    return memory


cdef bint spend(Band* band, Py_ssize_t work) noexcept nogil:
    cdef Allowance* left = (<Visit*>band).left
    if left.work.fetch_sub(work) < work:
        left.failures.fetch_or(OVER_WORK)
    return not left.failures.load()


cdef void report(Band* band, const Hit* hit) noexcept nogil:
    cdef Job* job = (<Visit*>band).job
    cdef Allowance* left = (<Visit*>band).left
    cdef Buffer larger = Buffer(NULL, 0)
    cdef Hit* hits
    if left.hits.fetch_sub(1) < 1:
        left.failures.fetch_or(OVER_HITS)
        return
    if (job.hit_count + 1) * sizeof(Hit) > job.buffer.size:
        hits = <Hit*>reserve(&larger, 2 * job.buffer.size + 64 * sizeof(Hit))
        if hits == NULL:
            left.failures.fetch_or(NO_MEMORY)
            return
        if job.hit_count:
            memcpy(hits, job.hits, job.hit_count * sizeof(Hit))
        release(&job.buffer)
        job.buffer, job.hits = larger, hits
    job.hits[job.hit_count] = hit[0]
    job.hits[job.hit_count].layer = job.layer
    job.hits[job.hit_count].y += job.top
    job.hit_count += 1


cdef bint reads_earlier(const Hit& a, const Hit& b) noexcept nogil:
    if a.y != b.y:
        return a.y < b.y
    return a.x < b.x if a.x != b.x else a.view < b.view


cdef class Scan:
    """One pass of a cascade over layers. Any number of threads may call `work`."""

    cdef Pyramid pyramid
    cdef object owner
    cdef const Scanner* scanner
    cdef const Layer[::1] layers
    cdef vector[Job] jobs
    cdef atomic[int] jobs_taken, jobs_done
    cdef Allowance left
    cdef readonly double pixels

    def __cinit__(
        self, Pyramid pyramid not None, scanner, const Layer[::1] layers not None, int threads, limits
    ):
        """`limits` are on hits, on work, and on one thread's scratch memory."""
        cdef int index, count = layers.shape[0]
        self.pyramid = pyramid
        self.left.hits.store(limits[0])
        self.left.work.store(limits[1])
        self.left.scratch = limits[2]
        self.owner = scanner
        self.scanner = <const Scanner*>PyCapsule_GetPointer(scanner.capsule, NULL)
        self.layers = layers
        for index in range(count):
            self.pixels += <double>self.layers[index].width * self.layers[index].height
            if pyramid.is_on_demand:
                pyramid.fill_layer(&self.layers[index])
        cdef double band_pixels = self.scanner.band_pixels
        if threads > 1:  # two bands or more for each thread, so that they finish at about the same time
            band_pixels = min(band_pixels, self.pixels / (2 * threads))
        for index in range(count):
            self.cut_into_bands(index, band_pixels)

    def __dealloc__(self):
        cdef size_t index
        for index in range(self.jobs.size()):
            release(&self.jobs[index].buffer)

    cdef cut_into_bands(self, int index, double band_pixels):
        cdef const Layer* layer = &self.layers[index]
        cdef int window = self.scanner.window_height
        cdef int origins = max(layer.height - window, 0) // layer.step + 1
        # Bands overlap by a window, so thin ones would mostly repeat work.
        cdef int bands = <int>max(
            1.0, origins * layer.step / max(band_pixels / layer.width, 2.0 * window) + 0.5
        )
        cdef int rows = (origins + bands - 1) // bands * layer.step
        cdef int top = 0
        while top < origins * layer.step:
            self.jobs.push_back(Job(index, top, rows, Buffer(NULL, 0), NULL, 0))
            top += rows
        self.jobs.back().origin_rows = layer.height - self.jobs.back().top

    cdef void run(self, Job* job, Resampler* resampler, Buffer* scratch) noexcept nogil:
        cdef const Layer* layer = &self.layers[job.layer]
        cdef int height = min(layer.height - job.top, job.origin_rows - 1 + self.scanner.window_height)
        cdef Visit visit
        visit.band = Band(
            layer.width, height, job.origin_rows, layer.step, self.pyramid.planes, job.top,
            read_rows, lend_scratch, report, spend,
        )
        visit.job, visit.resampler, visit.scratch, visit.left = job, resampler, scratch, &self.left
        if not plan_rows(resampler, self.pyramid.levels + layer.level, layer):
            self.left.failures.fetch_or(NO_MEMORY)
            return
        self.scanner.scan(self.scanner.cascade, &visit.band)
        sort(job.hits, job.hits + job.hit_count, reads_earlier)

    cdef int heed_signals(self) except -1 with gil:
        try:
            return PyErr_CheckSignals()
        except BaseException:
            self.left.failures.fetch_or(INTERRUPTED)
            raise

    def work(self, Workspace workspace not None):
        """Scans bands until none is left to take."""
        cdef size_t index
        with nogil:
            self.pyramid.fill()
            while not self.left.failures.load():
                index = self.jobs_taken.fetch_add(1)
                if index >= self.jobs.size():
                    break
                self.run(&self.jobs[index], &workspace.resampler, &workspace.scratch)
                self.jobs_done.fetch_add(1)
                if self.pixels > <double>LONG_SCAN:
                    self.heed_signals()
            if workspace.scratch.size > KEPT_SCRATCH:
                release(&workspace.scratch)

    def finish(self):
        """Waits for the bands that other threads took. The index of a limit that was passed, or None."""
        if <size_t>self.jobs_done.load() < self.jobs.size():
            with nogil:
                while <size_t>self.jobs_done.load() < self.jobs.size() and not self.left.failures.load():
                    yield_thread()
        cdef int failures = self.left.failures.load()
        if failures & NO_MEMORY:
            raise MemoryError
        return (<object>failures).bit_length() - 1 if failures else None

    def hits(self):
        """A finished scan's Hit records, by layer, then y, then x."""
        cdef size_t index, count = 0
        for index in range(self.jobs.size()):
            count += self.jobs[index].hit_count
        if not count:
            return NO_HITS
        records = bytearray(count * sizeof(Hit))
        cdef Hit* target = <Hit*><char*>records
        for index in range(self.jobs.size()):
            if self.jobs[index].hit_count:
                memcpy(target, self.jobs[index].hits, self.jobs[index].hit_count * sizeof(Hit))
                target += self.jobs[index].hit_count
        return np.frombuffer(records, HIT)
