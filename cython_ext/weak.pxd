# Pre-mapped weak classifiers over a queue of windows. Detection, mining and training all use this.
from libc.stdint cimport int16_t, int32_t, uint16_t, uint32_t

from cell_grid cimport DIMENSIONS, Batch, Block, Grid, gain_of, quarter_of
from descriptors cimport describe_batch, prepare_batch, start_batches
from lanes cimport (
    F32, I16, I32, U16, as_i16, count_bits, dot_pairs, f32, i32, less_bits, load, load_halves, lookup32, maximum,
    minimum, store, store_chosen, sum_eights, to_f32, to_i32,
)
from mapping cimport CSM, MIM, NONE, premap


cdef struct Weak:
    Block block
    int16_t reference[DIMENSIONS]
    int16_t plane[DIMENSIONS]
    float gain  # the table's bin is gain * (plane . mapped) + offset
    float offset
    float floor  # a window whose score so far is below this is rejected
    float table[32]


cdef struct Queue:
    # Both have room for 16 more than `count`.
    int32_t* windows
    float* scores
    Py_ssize_t count


cdef inline I16 both_halves(const int16_t* values) noexcept nogil:
    return as_i16(load_halves(<const uint16_t*>values, <const uint16_t*>values))


cdef inline F32 project_mapped(int mapping, const Weak* weak, const Batch* batch, int pairs) noexcept nogil:
    cdef I16 reference[4]
    cdef I16 plane[4]
    cdef I32 dots[8]
    cdef I32 dot
    cdef U16 gain
    cdef int pair, k
    for k in range(4):
        reference[k], plane[k] = both_halves(weak.reference + 16 * k), both_halves(weak.plane + 16 * k)
    for pair in range(pairs):
        gain = gain_of(batch, pair)
        dot = i32(0)
        for k in range(4):
            dot = dot + dot_pairs(premap(mapping, quarter_of(batch, pair, k, gain), reference[k]), plane[k])
        dots[pair] = dot
    for pair in range(pairs, 8):
        dots[pair] = i32(0)
    return to_f32(sum_eights(dots)) * f32(weak.gain) + f32(weak.offset)


cdef inline F32 project(int mapping, const Weak* weak, const Batch* batch, int pairs) noexcept nogil:
    """Where each window lies along the weak classifier's table."""
    if mapping == MIM:
        return project_mapped(MIM, weak, batch, pairs)
    if mapping == CSM:
        return project_mapped(CSM, weak, batch, pairs)
    return project_mapped(NONE, weak, batch, pairs)


cdef inline int pairs_among(Py_ssize_t windows) noexcept nogil:
    return 8 if windows >= 16 else (windows + 1) >> 1


cdef inline void sift(
    int kind, int mapping, const Grid* grid, const Weak* weaks, Py_ssize_t count, Queue* queue
) noexcept nogil:
    """Adds these weak classifiers to the windows' scores, keeping the windows that none rejects."""
    cdef Batch batch
    cdef const Weak* weak
    cdef Py_ssize_t index, start, kept, left
    cdef int pairs, prepared
    cdef uint32_t alive
    cdef F32 place, scores
    cdef I32 windows
    start_batches(kind, &batch)
    for index in range(count):
        if queue.count == 0:
            return
        weak = weaks + index
        prepared = prepare_batch(kind, &weak.block, &batch)
        if queue.count & 1:
            queue.windows[queue.count] = queue.windows[0]
        kept = start = 0
        while start < queue.count:
            left = queue.count - start
            pairs = pairs_among(left)
            describe_batch(kind, mapping, grid, &weak.block, prepared, queue.windows + start, pairs, &batch)
            place = minimum(maximum(project(mapping, weak, &batch, pairs), f32(0)), f32(31))
            scores = load(queue.scores + start) + lookup32(&weak.table[0], to_i32(place))
            alive = ~less_bits(scores, f32(weak.floor)) & (0xFFFF if left >= 16 else (1 << left) - 1)
            if kept == start and count_bits(alive) == min(left, 16):
                # The windows stay put, so the next weak classifier need not wait for this one's scores.
                store(queue.scores + start, scores)
                kept += min(left, 16)
            else:
                windows = load(queue.windows + start)
                store_chosen(queue.windows + kept, windows, alive)
                store_chosen(queue.scores + kept, scores, alive)
                kept += count_bits(alive)
            start += 16
        queue.count = kept
