# Windows that outlive their neighbours wait in a stage's queue, and go on 32 at a time in a pack.
from libc.stdint cimport int32_t, uint16_t, uint32_t
from libc.string cimport memset

from simd.lanes cimport (
    I32, PART_WORDS, U16, count_bits, gather_words, load, store, store_chosen, store_part, u16,
)
from opencv.contrast cimport measure_contrast
from opencv.plan cimport CHUNK, GROUP, HAAR, LANES, Contrast, Group, Plan, Queue, Work


cdef inline int enqueue(const Work* work, int stage, int end, const Group* group, I32 places) noexcept nogil:
    """Puts the group's live windows in a stage's queue at `end`, and returns the new end."""
    cdef Queue* queue = work.queues + stage
    cdef uint32_t live = group.live
    cdef const Contrast* contrast = group.contrast
    if work.plan.feature_type == HAAR:
        store_chosen(&queue.sums[end], load(&contrast.sums[0]), live)
        store_chosen(&queue.squares[end], load(&contrast.squares[0]), live)
    store_chosen(&queue.places[end], places, live)
    return end + count_bits(live)


cdef inline void move_window(Queue* queue, int place, const Queue* source, int source_place) noexcept nogil:
    queue.places[place] = source.places[source_place]
    queue.sums[place], queue.squares[place] = source.sums[source_place], source.squares[source_place]


cdef inline void dequeue(Work* work, int stage, Group* batch) noexcept nogil:
    """The last 32 windows in a queue, or all if there are fewer. Their places go to `work.starts`."""
    cdef Queue* queue = work.queues + stage
    cdef int lane, half, count = min(work.queued[stage], <int>LANES)
    cdef int first = work.queued[stage] - count
    for lane in range(count, LANES):
        move_window(queue, lane, queue, 0)
    for half in range(2):
        store(work.starts + <int>GROUP * half, load(&queue.places[first + GROUP * half]))
        batch[half].live = (1 << min(max(count - <int>GROUP * half, 0), <int>GROUP)) - 1
        batch[half].contrast = work.contrasts + <int>CHUNK + half
        batch[half].origin = work.pack + <int>GROUP * half
        store(&batch[half].contrast.sums[0], load(&queue.sums[first + GROUP * half]))
        store(&batch[half].contrast.squares[0], load(&queue.squares[first + GROUP * half]))
    if work.plan.feature_type == HAAR:
        measure_contrast(work.plan, batch, 2)
    work.queued[stage] = first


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


cdef inline void fill_pack(Work* work) noexcept nogil:
    """Each window's own integral images. The first row and column stay 0."""
    cdef const Plan* plan = work.plan
    cdef Py_ssize_t x, y, part, words = PART_WORDS, columns = plan.pack_columns - 1
    if not work.pack_has_borders:
        memset(work.pack, 0, sizeof(uint16_t) * LANES * plan.pack_columns)
        for y in range(plan.pack_rows):
            store(work.pack + y * plan.pack_columns * <int>LANES, u16(0))
        work.pack_has_borders = True
    for part in range(LANES // words):
        for x in range(0, columns - 4, 8):
            integrate_columns(8, work, x, part * words)
        if columns % 8:
            integrate_columns(4, work, columns - 4, part * words)
    if plan.tilted:
        tilt_pack(plan, work.pack)
