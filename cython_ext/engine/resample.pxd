# Bilinear resampling, equal bit for bit to OpenCV's INTER_LINEAR_EXACT, four rows at a time.
# Positions outside the source repeat its edge, which is all that border padding takes.
# As in OpenCV, the weights on each axis are out of 256, so a pixel's total has 16 bits of fraction.
from libc.math cimport rint
from libc.stdint cimport int16_t, int32_t, uint8_t, uint16_t
from libc.string cimport memset

from engine.buffer cimport Buffer, reserve
from simd.lanes cimport (
    I32, LOOKUP_WORDS, U16, as_i16, as_u16, dot_pairs, i32, load, load_bytes, lookup_code, lookup_words, odds,
    store, u16,
)
from engine.planes cimport Level, row_of
from engine.records cimport Layer
from engine.scanner cimport ROWS_A_READ, round_up


# A piece is one call of `lookup_words` towards 16 pixels of a layer's row. It fetches each pixel's two
# source columns into neighbouring lanes, and weighs them. When the layer is much smaller than its level,
# one lookup cannot reach every column, so several pieces are added, each with no weight for the pixels out
# of its reach.
cdef struct Piece:
    uint16_t codes[32]
    int16_t weights[32]
    int32_t starts[16]


# A resampler makes the rows of one layer. For each, it first blends two rows of the level into `blended`,
# and then blends across that. Every row takes the same columns, so `plan_rows` works out the pieces once.
# The plan and the blended rows both live in `buffer`.
cdef struct Resampler:
    Buffer buffer
    const Level* level
    Layer layer
    int first  # the first source column in use
    int columns
    int pitch  # of the blended rows
    int pieces  # for each 16 pixels, or 0 if the layer is the level itself
    Piece* plan
    uint16_t* blended


cdef inline int locate(double ratio, double place, int length, int* weight) noexcept nogil:
    """The first of two neighbouring source pixels. The second has `weight` out of 256."""
    cdef double position = min(max(ratio * (place + 0.5) - 0.5, 0.0), length - 1.0)
    cdef int whole = <int>position
    weight[0] = <int>rint(256 * (position - whole))
    return whole


cdef inline int pixels_in_reach(double ratio) noexcept nogil:
    """How many neighbouring pixels are sure to have their sources within one lookup."""
    # Each pixel takes two lanes, and the last needs two source columns. The millionth allows for rounding.
    return <int>min((<int>LOOKUP_WORDS - 2) / (ratio * 1.000001) + 1, <int>LOOKUP_WORDS / 2.0)


cdef inline bint plan_rows(Resampler* self, const Level* level, const Layer* layer) noexcept nogil:
    """Prepares `resample_rows`. False when memory runs out."""
    cdef int group = <int>LOOKUP_WORDS // 2, reach = pixels_in_reach(layer.ratio_x)
    cdef int runs = round_up(layer.width, 32) // 16
    cdef int run, i, column, weight = 0, taken = 0, start = 0
    cdef Piece* piece = NULL
    self.level = level
    self.layer = layer[0]
    self.first = locate(layer.ratio_x, layer.left, level.width, &weight)
    column = locate(layer.ratio_x, layer.left + (layer.width - 1), level.width, &weight)
    self.columns = column + 2 - self.first
    self.pieces = (group + reach - 1) // reach
    if layer.ratio_x == layer.ratio_y == 1 and layer.left == layer.top == 0 and layer.width <= level.width:
        self.pieces = 0
        return True
    self.pitch = round_up(self.columns, 32) + 32
    cdef size_t plan_size = <size_t>runs * self.pieces * sizeof(Piece)
    self.plan = <Piece*>reserve(&self.buffer, plan_size + 2 * <size_t>ROWS_A_READ * self.pitch)
    if self.plan == NULL:
        return False
    memset(self.plan, 0, plan_size)
    self.blended = <uint16_t*>(self.plan + runs * self.pieces)
    for run in range(runs):
        for i in range(min(16, layer.width - 16 * run)):
            column = locate(layer.ratio_x, layer.left + (16 * run + i), level.width, &weight) - self.first
            if i % group == 0 or taken == reach:
                piece = self.plan + run * self.pieces if i % group == 0 else piece + 1
                piece.starts[i // group] = start = column
                taken = 0
            taken += 1
            piece.codes[2 * i] = lookup_code(column - start)
            piece.codes[2 * i + 1] = lookup_code(column - start + 1)
            piece.weights[2 * i] = 256 - weight
            piece.weights[2 * i + 1] = weight
    return True


cdef inline U16 blend_across(const uint16_t* blended, const Piece* piece, int pieces) noexcept nogil:
    """Sixteen pixels, in the high halves of 32-bit lanes."""
    # The blended values were made signed by taking off 2 ** 15, and their weights sum to 2 ** 8, so adding
    # 2 ** 23 undoes that. Adding 2 ** 15, which is half of the result's unit, rounds.
    cdef I32 total = i32((1 << 23) + (1 << 15))
    cdef int k
    for k in range(pieces):
        total = total + dot_pairs(
            as_i16(lookup_words(blended, piece[k].starts, load(&piece[k].codes[0]))),
            load(&piece[k].weights[0])
        )
    return as_u16(total)


cdef inline void blend_rows(
    const Resampler* self, int pieces, uint16_t* rows, Py_ssize_t pitch
) noexcept nogil:
    cdef const Piece* piece = self.plan
    cdef const uint16_t* blended = self.blended
    cdef Py_ssize_t run, row, blended_pitch = self.pitch
    cdef U16 pixels[ROWS_A_READ]
    for run in range((self.layer.width + 31) >> 5):
        for row in range(ROWS_A_READ):
            pixels[row] = odds(
                blend_across(blended + row * blended_pitch, piece, pieces),
                blend_across(blended + row * blended_pitch, piece + pieces, pieces),
            )
        for row in range(ROWS_A_READ):  # only now, or the plan would have to be loaded again after each
            store(rows + row * pitch + 32 * run, pixels[row])
        piece += 2 * pieces


cdef inline void resample_rows(
    const Resampler* self, int plane, int y, uint16_t* rows, Py_ssize_t pitch
) noexcept nogil:
    cdef const uint8_t* above[ROWS_A_READ]
    cdef const uint8_t* below[ROWS_A_READ]
    cdef U16 weights[ROWS_A_READ]
    cdef uint16_t* blended = self.blended
    cdef Py_ssize_t run, row, blended_pitch = self.pitch
    cdef int source_y, weight = 0
    for row in range(ROWS_A_READ):
        source_y = locate(self.layer.ratio_y, self.layer.top + (y + row), self.level.height, &weight)
        above[row] = row_of(self.level, plane, source_y) + self.first
        below[row], weights[row] = above[row] + (self.level.width if weight else 0), u16(weight)
    if self.pieces == 0:
        for run in range((self.layer.width + 31) >> 5):
            for row in range(ROWS_A_READ):
                store(rows + row * pitch + 32 * run, load_bytes(above[row] + 32 * run))
        return
    for run in range((self.columns + 31) >> 5):
        for row in range(ROWS_A_READ):
            store(
                blended + row * blended_pitch + 32 * run,
                (
                    load_bytes(above[row] + 32 * run) * (u16(256) - weights[row])
                    + load_bytes(below[row] + 32 * run) * weights[row]
                ) ^ u16(0x8000),  # takes off 2 ** 15, as `dot_pairs` multiplies signed numbers
            )
    if self.pieces == 1:
        blend_rows(self, 1, rows, pitch)
    else:
        blend_rows(self, self.pieces, rows, pitch)
