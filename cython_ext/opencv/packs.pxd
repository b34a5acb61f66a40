# Windows that outlive their neighbours wait in a stage's queue, and go on 32 at a time in a pack.
from libc.stdint cimport int32_t, uint16_t, uint32_t

from simd.lanes cimport (
    PART_WORDS, U16, count_bits, gather_words, load, store, store_chosen, store_part, u16, zip_high, zip_low,
)
from opencv.plan cimport LANES, Plan, Floats, Group, Ints, Queue, Work


cdef inline void enqueue(Work* work, int stage, const Group* group, Ints places) noexcept nogil:
    cdef Queue* queue = work.queues + stage
    cdef uint32_t even = group.live & 0xFFFF, odd = group.live >> 16
    cdef int first = work.queued[stage]
    cdef int second = first + count_bits(even)
    store_chosen(&queue.places[first], places.even, even)
    store_chosen(&queue.places[second], places.odd, odd)
    store_chosen(&queue.scales[first], group.scale.even, even)
    store_chosen(&queue.scales[second], group.scale.odd, odd)
    work.queued[stage] = second + count_bits(odd)


cdef inline Ints dequeue(Work* work, int stage, Group* batch) noexcept nogil:
    """The last 32 windows in a queue, or all if there are fewer. Returns their places."""
    cdef Queue* queue = work.queues + stage
    cdef int lane, count = min(work.queued[stage], <int>LANES)
    cdef int first = work.queued[stage] - count
    for lane in range(count, LANES):
        queue.places[lane], queue.scales[lane] = queue.places[0], queue.scales[0]
    batch.scale = Floats(load(&queue.scales[first]), load(&queue.scales[first + 16]))
    batch.live = <uint32_t>0xFFFFFFFF >> (LANES - count)
    batch.origin = work.pack
    work.queued[stage] = first
    return Ints(load(&queue.places[first]), load(&queue.places[first + 16]))


cdef inline void integrate_columns(
    int count, const Work* work, Py_ssize_t left, Py_ssize_t lane
) noexcept nogil:
    """Up to eight columns of a pack, from the one on their left, for the part that starts at `lane`."""
    cdef Py_ssize_t _, pitch = LANES * work.plan.pack_columns, down = work.pitch * (2 >> work.row_shift)
    cdef const uint16_t* pairs = work.pixels + left
    cdef const int32_t* starts = work.starts + lane
    cdef uint16_t* upper_row = work.pack + pitch + LANES * left + lane
    cdef uint16_t* lower_row
    cdef U16 pixels[8]
    cdef U16 columns[8]
    cdef U16 upper, lower
    cdef int k
    for k in range(count):
        columns[k] = u16(0)
    for _ in range(work.plan.pack_rows // 2):
        gather_words(pairs, starts, pixels)
        lower_row = upper_row + pitch
        upper, lower = load(upper_row), load(lower_row)
        for k in range(count):
            columns[k] = columns[k] + (pixels[k] & u16(255))
            upper = upper + columns[k]
            columns[k] = columns[k] + (pixels[k] >> 8)
            lower = lower + columns[k]
            store_part(upper_row + LANES * (<Py_ssize_t>k + 1), upper)
            store_part(lower_row + LANES * (<Py_ssize_t>k + 1), lower)
        pairs += down
        upper_row = lower_row + pitch


cdef inline void tilt_pack(const Plan* plan, uint16_t* pack) noexcept nogil:
    """The tilted integrals, by the rule of `tilt_row`. A pack's neighbours can stay in registers."""
    cdef Py_ssize_t y, _, width = plan.width, pitch = LANES * plan.pack_columns
    cdef Py_ssize_t integral = plan.pack_rows * pitch
    cdef uint16_t* at
    cdef U16 left, middle, right, before, through
    for y in range(2, plan.height + 1):
        at = pack + y * pitch + LANES
        left, middle, before = load(at + integral - pitch - LANES), load(at + integral - pitch), u16(0)
        for _ in range(width - 1):
            right, through = load(at + integral - pitch + LANES), load(at) - load(at - 2 * pitch)
            store(at + integral, through - before + left + right - load(at + integral - 2 * pitch))
            left, middle, before = middle, right, through
            at += LANES


cdef inline void fill_pack(const Work* work, Ints places) noexcept nogil:
    """Each window's own integral images. The first row and column stay 0."""
    cdef const Plan* plan = work.plan
    cdef Py_ssize_t x, part, words = PART_WORDS, columns = plan.pack_columns - 1
    store(work.starts, zip_low(places.even, places.odd))
    store(work.starts + 16, zip_high(places.even, places.odd))
    for part in range(LANES // words):
        for x in range(0, columns - 4, 8):
            integrate_columns(8, work, x, part * words)
        if columns % 8:
            integrate_columns(4, work, columns - 4, part * words)
    if plan.tilted:
        tilt_pack(plan, work.pack)
