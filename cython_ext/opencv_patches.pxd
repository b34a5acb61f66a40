# Windows that outlive their neighbours wait in a stage's queue, and go on 32 at a time in a patch.
from libc.stdint cimport int32_t, uint16_t, uint32_t

from lanes cimport U16, count_bits, gather_words, load, store, store_chosen, u16, zip_high, zip_low
from opencv_cascade cimport LANES, Cascade, Floats, Group, Ints, Queue, Work
from opencv_tiles cimport tilt_row


cdef inline void enqueue(Work* work, int stage, const Group* group) noexcept nogil:
    cdef Queue* queue = work.queues + stage
    cdef uint32_t even = group.live & 0xFFFF, odd = group.live >> 16
    cdef int first = work.queued[stage]
    cdef int second = first + count_bits(even)
    store_chosen(&queue.places[first], group.places.even, even)
    store_chosen(&queue.places[second], group.places.odd, odd)
    store_chosen(&queue.scales[first], group.scale.even, even)
    store_chosen(&queue.scales[second], group.scale.odd, odd)
    work.queued[stage] = second + count_bits(odd)


cdef inline void dequeue(Work* work, int stage, Group* batch) noexcept nogil:
    """The last 32 windows in a queue, or all if there are fewer."""
    cdef Queue* queue = work.queues + stage
    cdef int lane, count = min(work.queued[stage], <int>LANES)
    cdef int first = work.queued[stage] - count
    for lane in range(count, LANES):
        queue.places[lane], queue.scales[lane] = queue.places[0], queue.scales[0]
    batch.places = Ints(load(&queue.places[first]), load(&queue.places[first + 16]))
    batch.scale = Floats(load(&queue.scales[first]), load(&queue.scales[first + 16]))
    batch.live = <uint32_t>0xFFFFFFFF >> (LANES - count)
    batch.origin = work.patch
    work.queued[stage] = first


cdef inline void integrate_columns(int count, const Work* work, Py_ssize_t left) noexcept nogil:
    """Up to eight columns of a patch, from the one on their left."""
    cdef Py_ssize_t _, pitch = LANES * work.cascade.patch_columns, down = work.pitch * (2 >> work.row_shift)
    cdef const uint16_t* pairs = work.pixels + left
    cdef const int32_t* starts = work.starts
    cdef uint16_t* upper_row = work.patch + pitch + LANES * left
    cdef uint16_t* lower_row
    cdef U16 pixels[8]
    cdef U16 columns[8]
    cdef U16 upper, lower
    cdef int k
    for k in range(count):
        columns[k] = u16(0)
    for _ in range(work.cascade.patch_rows // 2):
        gather_words(pairs, starts, pixels)
        lower_row = upper_row + pitch
        upper, lower = load(upper_row), load(lower_row)
        for k in range(count):
            columns[k] = columns[k] + (pixels[k] & u16(255))
            upper = upper + columns[k]
            columns[k] = columns[k] + (pixels[k] >> 8)
            lower = lower + columns[k]
            store(upper_row + LANES * (<Py_ssize_t>k + 1), upper)
            store(lower_row + LANES * (<Py_ssize_t>k + 1), lower)
        pairs += down
        upper_row = lower_row + pitch


cdef inline void fill_patch(const Work* work, const Group* batch) noexcept nogil:
    """Each window's own integral images. The first row and column stay 0."""
    cdef const Cascade* cascade = work.cascade
    cdef Py_ssize_t x, y, columns = cascade.patch_columns - 1, rows = cascade.patch_rows
    cdef Py_ssize_t pitch = LANES * (columns + 1)
    cdef uint16_t* target
    store(work.starts, zip_low(batch.places.even, batch.places.odd))
    store(work.starts + 16, zip_high(batch.places.even, batch.places.odd))
    for x in range(0, columns - 4, 8):
        integrate_columns(8, work, x)
    if columns % 8:
        integrate_columns(4, work, columns - 4)
    if cascade.tilted:
        for y in range(2, cascade.height + 1):
            target = work.patch + y * pitch + LANES
            tilt_row(target, target + rows * pitch, cascade.width - 1, pitch, -LANES, LANES)
