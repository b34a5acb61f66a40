# Region covariances after Tuzel et al., through the matrix logarithm, with a window in each lane.
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from premapped.cell_grid cimport Batch, Block, Grid, unshuffle
from premapped.cov_planes cimport MOMENTS, SQUARES, SUMS, VALUES, WITH_X, WITH_Y, product_at
from premapped.records cimport CELL
from simd.lanes cimport F32, I32, f32, i32, load, maximum, minimum, square_root, store, to_f32, to_i32


cdef enum:
    SIDE = VALUES + 2  # x and y come last
    ENTRIES = SIDE * (SIDE + 1) // 2  # on and below the diagonal
    NOISE_VARIANCE = 4  # a flat window counts as having a spread of two levels
    # A descriptor's values have 12 bits. The logarithm's diagonal is at most 9.62, which is 3694 units.
    # The entries off it are at most half of that in size, and so can have twice the units.
    LARGEST = 4095
    DIAGONAL_UNIT = 384
    OFF_DIAGONAL_UNIT = 768


cdef inline int entry_at(int i, int j) noexcept nogil:
    return i * (i + 1) // 2 + j if i >= j else j * (j + 1) // 2 + i


cdef inline int32_t quotient(int32_t dividend, int32_t divisor) noexcept nogil:
    # Exact in doubles, which have a vector division where integers have none.
    return <int32_t>(<double>dividend / divisor)


cdef inline void region_moments(
    const Grid* grid, const int32_t* windows, int x, int y, int width, int height, int first, I32* moments
) noexcept nogil:
    """Sixteen of a region's moments, from `first` on."""
    cdef const int32_t* origin = <const int32_t*>grid.corners + (y * grid.stride + x) * <int>MOMENTS + first
    cdef Py_ssize_t across = width * MOMENTS, down = height * grid.stride * MOMENTS
    cdef const int32_t* corner
    cdef int i
    for i in range(16):
        corner = origin + <Py_ssize_t>windows[i] * <int>MOMENTS
        moments[i] = load(corner + down + across) - load(corner + down) - load(corner + across) + load(corner)
    unshuffle(moments, 16, 4)


cdef inline void window_scales(const Grid* grid, const int32_t* windows, F32* scales) noexcept nogil:
    """One over each value's spread in the whole window."""
    cdef I32 moments[16]
    cdef F32 mean, share = f32(1.0 / (CELL * CELL * grid.columns * grid.rows))
    cdef int k
    region_moments(grid, windows, 0, 0, grid.columns, grid.rows, 0, moments)
    for k in range(VALUES):
        mean = to_f32(moments[SUMS + k]) * share
        scales[k] = f32(1) / square_root(
            maximum(to_f32(moments[SQUARES + k]) * share - mean * mean, f32(0)) + f32(NOISE_VARIANCE)
        )


cdef inline void covariance(
    const Grid* grid, const Block* block, const int32_t* windows, F32* matrix
) noexcept nogil:
    """Scaled by the window's spreads, and position by the region's own."""
    cdef int width = 2 * CELL * block.width, height = 2 * CELL * block.height, k, other, place, row
    cdef int32_t lefts[16]
    cdef int32_t tops[16]
    cdef I32 moments[MOMENTS]
    cdef F32 scales[VALUES]
    cdef F32 means[VALUES]
    cdef F32 product, share = f32(1.0 / (width * height))
    for k in range(16):
        place = windows[k] - quotient(windows[k], grid.period) * grid.period
        row = quotient(place, <int32_t>grid.stride)
        lefts[k] = CELL * (place - row * <int32_t>grid.stride + block.x)
        tops[k] = CELL * (row + block.y)
    for k in range(3):
        other = min(16 * k, MOMENTS - 16)
        region_moments(
            grid, windows, block.x, block.y, 2 * block.width, 2 * block.height, other, moments + other
        )
    window_scales(grid, windows, scales)
    for k in range(VALUES):
        means[k] = to_f32(moments[SUMS + k]) * share
        for other in range(k + 1):
            product = to_f32(moments[SQUARES + k if other == k else product_at(k, other)]) * share
            matrix[entry_at(k, other)] = (product - means[k] * means[other]) * (scales[k] * scales[other])
        matrix[entry_at(VALUES, k)] = scales[k] * with_position(
            moments[WITH_X + k], moments[SUMS + k], load(&lefts[0]), width, share
        )
        matrix[entry_at(VALUES + 1, k)] = scales[k] * with_position(
            moments[WITH_Y + k], moments[SUMS + k], load(&tops[0]), height, share
        )
    matrix[entry_at(VALUES, VALUES)] = matrix[entry_at(VALUES + 1, VALUES + 1)] = f32(1)
    matrix[entry_at(VALUES + 1, VALUES)] = f32(0)


cdef inline F32 with_position(I32 moment, I32 total, I32 start, int length, F32 share) noexcept nogil:
    # In whole numbers, where the wrap-around and the distance from the origin cancel exactly.
    cdef I32 twice_centred = moment + moment - total * (start + start + i32(length - 1))
    # Positions from 0 to length - 1 have a variance of (length^2 - 1) / 12, and doubled ones four times that.
    return to_f32(twice_centred) * share / square_root(f32((length * length - 1) / 3.0))


cdef inline void sweep_row(F32* matrix, const F32* column, F32 inverse, int pivot, int i) noexcept nogil:
    if i == pivot:
        matrix[entry_at(i, i)] = f32(0) - inverse
        return
    cdef F32 scaled = column[i] * inverse
    cdef int j
    for j in range(i + 1):
        matrix[entry_at(i, j)] = matrix[entry_at(i, j)] - scaled * column[j]
    matrix[entry_at(i, pivot)] = scaled


cdef inline void sweep(F32* matrix, int pivot) noexcept nogil:
    """Sweeping every pivot of a symmetric matrix leaves minus its inverse."""
    cdef F32 column[SIDE]
    cdef F32 inverse = f32(1) / matrix[entry_at(pivot, pivot)]
    cdef int i
    for i in range(SIDE):
        column[i] = matrix[entry_at(i, pivot)]
    # Written out here and below, because the compiler must know every index and will not unroll so much.
    sweep_row(matrix, column, inverse, pivot, 0)
    sweep_row(matrix, column, inverse, pivot, 1)
    sweep_row(matrix, column, inverse, pivot, 2)
    sweep_row(matrix, column, inverse, pivot, 3)
    sweep_row(matrix, column, inverse, pivot, 4)
    sweep_row(matrix, column, inverse, pivot, 5)
    sweep_row(matrix, column, inverse, pivot, 6)
    sweep_row(matrix, column, inverse, pivot, 7)


cdef inline void logarithm(const F32* matrix, F32* result) noexcept nogil:
    """log(I + C / 0.02) as a sum of three inverses, within 0.026 for eigenvalues of C up to 100."""
    # For a number c, log(1 + c / 0.02) is close to 9.62 minus the sum of weight / (c + pole), a rational
    # function fitted over that range. On a matrix each fraction is an inverse, so no eigenvectors are needed.
    cdef float[3] poles = [0.06925989, 1.43423008, 40.62168918]
    cdef float[3] weights = [0.18451001, 4.57087071, 152.07912041]
    cdef float identity[ENTRIES]
    cdef F32 work[ENTRIES]
    cdef int term, k
    for k in range(ENTRIES):
        identity[k] = 0
    for k in range(SIDE):
        identity[entry_at(k, k)] = 1
    for k in range(ENTRIES):
        result[k] = f32(identity[k] * <float>9.62027085)
    for term in range(3):
        for k in range(ENTRIES):
            work[k] = matrix[k] + f32(identity[k] * poles[term])
        sweep(work, 0)
        sweep(work, 1)
        sweep(work, 2)
        sweep(work, 3)
        sweep(work, 4)
        sweep(work, 5)
        sweep(work, 6)
        sweep(work, 7)
        for k in range(ENTRIES):
            result[k] = result[k] + work[k] * f32(weights[term])


cdef inline I32 quantised(F32 value, float unit) noexcept nogil:
    # A half rounds, and the gain of a batch, which is just below 1, takes the whole one off again.
    return to_i32(minimum(maximum(value * f32(unit), f32(0)), f32(LARGEST)) + f32(1.5))


cdef inline void describe_cov(
    const Grid* grid, const Block* block, const int32_t* given, int pairs, float shift, Batch* batch
) noexcept nogil:
    """The diagonal, and then each entry below it as max(shift + entry, 0) and max(shift - entry, 0)."""
    cdef int32_t windows[16]
    cdef F32 matrix[ENTRIES]
    cdef F32 logs[ENTRIES]
    cdef I32 words[32]
    cdef int32_t halves[16]
    cdef int i, j, count = SIDE // 2
    for i in range(16):
        windows[i] = given[min(i, 2 * pairs - 1)]
        batch.gains[i] = 0  # masked out, but read
    covariance(grid, block, windows, matrix)
    logarithm(matrix, logs)
    for i in range(SIDE // 2):
        words[i] = quantised(logs[entry_at(2 * i, 2 * i)], DIAGONAL_UNIT) | (
            quantised(logs[entry_at(2 * i + 1, 2 * i + 1)], DIAGONAL_UNIT) << 16
        )
    for i in range(SIDE):
        for j in range(i):
            words[count] = quantised(f32(shift) + logs[entry_at(i, j)], OFF_DIAGONAL_UNIT) | (
                quantised(f32(shift) - logs[entry_at(i, j)], OFF_DIAGONAL_UNIT) << 16
            )
            count += 1
    for j in range(2):
        unshuffle(words + 16 * j, 16, 4)
        for i in range(2 * pairs):
            store(&halves[0], words[16 * j + i])
            memcpy(&batch.values[i // 2][2 * j][16 * (i % 2)], halves, 32)
            memcpy(&batch.values[i // 2][2 * j + 1][16 * (i % 2)], halves + 8, 32)
