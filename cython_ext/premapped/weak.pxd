# Pre-mapped weak classifiers over a queue of windows. Detection, mining and training all use this.
from libc.stdint cimport int16_t, int32_t, uint16_t, uint32_t

from premapped.cell_grid cimport Batch, Block, Grid, block_from, gain_of, quarter_of
from premapped.descriptors cimport describe_batch, prepare_batch, start_batches
from simd.lanes cimport (
    F32, I16, I32, U16, as_i16, count_bits, dot_pairs, f32, i32, less_bits, load, load_halves, lookup32,
    maximum, minimum, store_chosen, sum_eights, to_f32, to_i32,
)
from premapped.mapping cimport premap
from premapped.records cimport CSM, MIM, NONE, TABLE_BINS, Weak
from premapped.shared_blocks cimport Ring, SharedBlocks, find_descriptors, ring_of


cdef enum:
    SLOTS = 4  # batches in hand at once
    SINGLE_WEAKS = 8  # the first ones reject so many windows that each runs alone


# A queue lists the windows that no weak classifier has rejected yet, with their scores so far. Survivors
# are moved to the front after each step, so that lanes stay full however few are left. Whole vectors are
# written, so both arrays have room for 16 more than `count`.
cdef struct Queue:
    int32_t* windows
    float* scores
    Py_ssize_t count


cdef inline I16 both_halves(const int16_t* values) noexcept nogil:
    return as_i16(load_halves(<const uint16_t*>values, <const uint16_t*>values))


cdef inline F32 project_mapped(
    int mapping, const Weak* weak, const Batch* batch, const uint16_t* ring, const int32_t* starts, int pairs
) noexcept nogil:
    cdef I16 reference[4]
    cdef I16 coefficients[4]
    cdef I32 dots[8]
    cdef I16 values
    cdef I32 dot
    cdef U16 gain
    cdef int pair, k
    for k in range(4):
        reference[k] = both_halves(weak.reference + 16 * k)
        coefficients[k] = both_halves(weak.coefficients + 16 * k)
    for pair in range(pairs):
        if starts == NULL:
            gain = gain_of(batch, pair)
        dot = i32(0)
        for k in range(4):
            if starts == NULL:
                values = quarter_of(batch, pair, k, gain)
            else:
                values = as_i16(
                    load_halves(ring + starts[2 * pair] + 16 * k, ring + starts[2 * pair + 1] + 16 * k)
                )
            dot = dot + dot_pairs(premap(mapping, values, reference[k]), coefficients[k])
        dots[pair] = dot
    for pair in range(pairs, 8):
        dots[pair] = i32(0)
    return to_f32(sum_eights(dots)) * f32(weak.gain) + f32(weak.offset)


cdef inline F32 project(
    int mapping, const Weak* weak, const Batch* batch, const uint16_t* ring, const int32_t* starts, int pairs
) noexcept nogil:
    """Where each window lies along the weak classifier's table.

    Descriptors are read from `ring` at `starts`, or from `batch` if `starts` is NULL.
    """
    if mapping == MIM:
        return project_mapped(MIM, weak, batch, ring, starts, pairs)
    if mapping == CSM:
        return project_mapped(CSM, weak, batch, ring, starts, pairs)
    return project_mapped(NONE, weak, batch, ring, starts, pairs)


cdef inline int pairs_among(Py_ssize_t windows) noexcept nogil:
    return 8 if windows >= 16 else (windows + 1) >> 1


cdef inline Py_ssize_t keep_survivors(
    const Weak* weaks, int count, const F32* places, Queue* queue, Py_ssize_t start, Py_ssize_t kept
) noexcept nogil:
    """Scores the batch at `start`, moves its survivors up to `kept`, and returns how many there are."""
    cdef uint32_t alive = (1 << min(queue.count - start, 16)) - 1
    cdef F32 scores = load(queue.scores + start)
    cdef I32 bins, windows = load(queue.windows + start)
    cdef int k
    for k in range(count):
        bins = to_i32(minimum(maximum(places[k], f32(0)), f32(TABLE_BINS - 1)))
        scores = scores + lookup32(&weaks[k].table[0], bins)
        alive &= ~less_bits(scores, f32(weaks[k].floor))
    store_chosen(queue.windows + kept, windows, alive)
    store_chosen(queue.scores + kept, scores, alive)
    return count_bits(alive)


cdef inline void sift(
    int kind, int mapping, const Grid* grid, const SharedBlocks* shared, const Weak* weaks, Py_ssize_t index,
    Py_ssize_t stop, Queue* queue,
) noexcept nogil:
    """Adds weak classifiers `index` to `stop` to the scores, keeping the windows that none rejects.

    Each step of a batch ends in a long chain of dependent arithmetic, so several go through it together:
    different windows under the first weak classifiers, which reject many, and later different classifiers.
    """
    cdef Batch batches[SLOTS]
    cdef Block blocks[SLOTS]
    cdef F32 places[SLOTS]
    cdef int prepared[SLOTS]
    cdef const Ring* rings[SLOTS]
    cdef int32_t starts[SLOTS][16]
    cdef const Weak* weak
    cdef Py_ssize_t start, first, kept
    cdef int slot, slots, shift, group, pairs
    for slot in range(SLOTS):
        start_batches(kind, batches + slot)
    while index < stop and queue.count:
        shift = 0 if index < SINGLE_WEAKS or stop - index < SLOTS else 2
        group = 1 << shift
        for slot in range(SLOTS):
            blocks[slot] = block_from(weaks[index + (slot & (group - 1))].block)
            rings[slot] = ring_of(shared, blocks + slot)
            if rings[slot] == NULL:
                prepared[slot] = prepare_batch(kind, blocks + slot, batches + slot)
        # Gives an odd window out a partner.
        queue.windows[queue.count] = queue.windows[0]
        kept = start = 0
        while start < queue.count:
            slots = min(<Py_ssize_t>SLOTS, ((queue.count - start + 15) >> 4) << shift)
            for slot in range(slots):
                first = start + 16 * (slot >> shift)
                if rings[slot] != NULL:
                    find_descriptors(rings[slot], grid, blocks + slot, queue.windows + first, starts[slot])
                else:
                    describe_batch(
                        kind, mapping, grid, blocks + slot, prepared[slot],
                        queue.windows + first, pairs_among(queue.count - first), batches + slot,
                    )
            for slot in range(slots):
                weak = weaks + index + (slot & (group - 1))
                pairs = pairs_among(queue.count - start - 16 * (slot >> shift))
                if rings[slot] == NULL:
                    places[slot] = project(mapping, weak, batches + slot, NULL, NULL, pairs)
                elif pairs == 8:  # a constant count keeps the sums in registers
                    places[slot] = project(mapping, weak, NULL, rings[slot].descriptors, starts[slot], 8)
                else:
                    places[slot] = project(mapping, weak, NULL, rings[slot].descriptors, starts[slot], pairs)
            for slot in range(slots >> shift):
                kept += keep_survivors(weaks + index, group, places + slot, queue, start, kept)
                start += 16
        queue.count = kept
        index += group
