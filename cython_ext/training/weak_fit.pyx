"""Fitting a pre-mapped weak classifier: a reference, and a least-squares hyperplane in the mapped space."""
from libc.math cimport fabsf, rintf, sqrt, sqrtf
from libc.stdint cimport int16_t, int32_t
from libc.string cimport memcpy, memset

from premapped.records cimport DIMENSIONS
from simd.lanes cimport (
    F32, I16, I32, PART_BYTES, add_neighbours, as_i16, dot_pairs, f32, i32, load, multiply_add, store,
    sum_eights, to_i32, where_less,
)
from premapped.mapping cimport even_floats, odd_floats, premap


cdef enum:
    TILE = 64  # samples whose products are summed at a time
    # The largest coefficient. With 64 values of at most 4095, a dot product then stays below 2 ** 31.
    COEFFICIENT_UNIT = 8191
    LOSS_BINS = 12  # half a standard deviation each
    LEAST_VARIANCE = 4  # added to each dimension's, in a descriptor's units squared


# A problem is one block's descriptors in `count` samples, with the boosting weight and target of each
# sample. The fit looks for the coefficients whose dot product with the mapped descriptors best predicts the
# targets. `ridge` is the share by which the covariance's diagonal is raised.
cdef struct Problem:
    const int16_t* descriptors
    const float* weights  # sum to 1
    const float* targets
    Py_ssize_t count
    int mapping
    float ridge
    float mean_target


# These are the normal equations of that weighted least-squares fit. `gather_moments` fills `matrix` with
# the mean products of the mapped dimensions, and `solve` turns those into covariances and eliminates in
# place. Dimensions are in the order in which `mapped_floats` gives them.
cdef struct Normal:
    float matrix[DIMENSIONS][DIMENSIONS]  # on and above the diagonal
    float means[DIMENSIONS]
    float pulls[DIMENSIONS]  # covariance with the target


cdef inline int dimension_at(int place) noexcept nogil:
    """`mapped_floats` gives the even dimensions of each 32, and then the odd ones."""
    return place // 32 * 32 + place % 16 * 2 + place // 16 % 2


cdef inline I16 mapped_half(
    const Problem* problem, Py_ssize_t i, const int16_t* reference, int half
) noexcept nogil:
    return premap(
        problem.mapping, load(&problem.descriptors[i * DIMENSIONS + 32 * half]), load(reference + 32 * half)
    )


cdef inline void mapped_floats(
    const Problem* problem, Py_ssize_t i, const int16_t* reference, F32* values
) noexcept nogil:
    cdef I16 mapped
    cdef int half
    for half in range(2):
        mapped = mapped_half(problem, i, reference, half)
        values[2 * half], values[2 * half + 1] = even_floats(mapped), odd_floats(mapped)


cdef inline void add_products(const float* tile, Py_ssize_t count, Normal* normal) noexcept nogil:
    # As many rows at once as there are registers for.
    cdef int k, group, part, rows = 8 if PART_BYTES == 64 else 4 if PART_BYTES == 32 else 2
    cdef F32 sums[8]
    cdef F32 values
    cdef Py_ssize_t i
    for group in range(DIMENSIONS // rows):
        for part in range(group * rows // 16, 4):
            for k in range(rows):
                sums[k] = load(&normal.matrix[group * rows + k][16 * part])
            for i in range(count):
                values = load(tile + i * DIMENSIONS + 16 * part)
                for k in range(rows):
                    sums[k] = multiply_add(f32(tile[i * DIMENSIONS + group * rows + k]), values, sums[k])
            for k in range(rows):
                store(&normal.matrix[group * rows + k][16 * part], sums[k])


cdef void gather_moments(const Problem* problem, const int16_t* reference, Normal* normal) noexcept nogil:
    cdef F32 tile[TILE][4]
    cdef F32 values[4]
    cdef F32 means[4]
    cdef F32 pulls[4]
    cdef Py_ssize_t i
    cdef int k
    cdef float weight
    memset(normal, 0, sizeof(Normal))
    for k in range(4):
        means[k] = pulls[k] = f32(0)
    for i in range(problem.count):
        mapped_floats(problem, i, reference, values)
        weight = problem.weights[i]
        for k in range(4):
            tile[i % TILE][k] = values[k] * f32(sqrtf(weight))
            means[k] = multiply_add(values[k], f32(weight), means[k])
            pulls[k] = multiply_add(
                values[k], f32(weight * (problem.targets[i] - problem.mean_target)), pulls[k]
            )
        if i % TILE == TILE - 1 or i == problem.count - 1:
            add_products(<float*>tile, i % TILE + 1, normal)
    for k in range(4):
        store(&normal.means[16 * k], means[k])
        store(&normal.pulls[16 * k], pulls[k])


cdef inline void subtract_multiple(Normal* normal, int row, float factor, const float* other) noexcept nogil:
    cdef float* target = normal.matrix[row]
    cdef int part
    for part in range(row // 16, 4):
        store(target + 16 * part, load(target + 16 * part) - f32(factor) * load(other + 16 * part))


cdef void solve(Normal* normal, float ridge, int16_t* coefficients) noexcept nogil:
    """The ridge solution by elimination, scaled to whole numbers."""
    cdef float factor, largest = 1e-30
    cdef int i, k
    for i in range(DIMENSIONS):
        subtract_multiple(normal, i, normal.means[i], normal.means)
        # The last two terms outweigh rounding in a dimension that does not vary. A variance is the
        # difference of two 32-bit sums near the squared mean, so its error grows with that.
        normal.matrix[i][i] = (
            normal.matrix[i][i] * (1 + ridge) + <float>LEAST_VARIANCE
            + <float>2e-4 * normal.means[i] * normal.means[i]
        )
    for k in range(DIMENSIONS):
        for i in range(k + 1, DIMENSIONS):
            factor = normal.matrix[k][i] / normal.matrix[k][k]
            subtract_multiple(normal, i, factor, normal.matrix[k])
            normal.pulls[i] -= factor * normal.pulls[k]
    for k in range(DIMENSIONS - 1, -1, -1):
        normal.pulls[k] /= normal.matrix[k][k]
        largest = max(largest, fabsf(normal.pulls[k]))
        for i in range(k):
            normal.pulls[i] -= normal.matrix[i][k] * normal.pulls[k]
    for k in range(DIMENSIONS):
        coefficients[dimension_at(k)] = <int16_t>rintf(normal.pulls[k] / largest * COEFFICIENT_UNIT)


cdef void project_all(
    const Problem* problem, const int16_t* reference, const int16_t* coefficients, int32_t* dots
) noexcept nogil:
    """`dots` has room for a multiple of 16."""
    cdef I32 sums[16]
    cdef I32 pairs[8]
    cdef Py_ssize_t i, k, run
    for run in range((problem.count + 15) >> 4):
        for k in range(16):
            i = min(16 * run + k, problem.count - 1)
            sums[k] = dot_pairs(mapped_half(problem, i, reference, 0), load(coefficients)) + dot_pairs(
                mapped_half(problem, i, reference, 1), load(coefficients + 32)
            )
        for k in range(8):
            pairs[k] = add_neighbours(sums[2 * k], sums[2 * k + 1])
        store(dots + 16 * run, sum_eights(pairs))


cdef double boosting_loss(const Problem* problem, const int32_t* dots) noexcept nogil:
    """RealBoost's Z for bins over three standard deviations either side of the mean."""
    cdef double masses[LOSS_BINS][2]
    cdef double mean = 0, square = 0, loss = 0, gain
    cdef Py_ssize_t i
    memset(masses, 0, sizeof(masses))
    for i in range(problem.count):
        mean += <double>problem.weights[i] * dots[i]
        square += <double>problem.weights[i] * dots[i] * dots[i]
    gain = LOSS_BINS / (6 * sqrt(max(square - mean * mean, 1.0)))
    for i in range(problem.count):
        masses[<int>min(max((dots[i] - mean) * gain + LOSS_BINS / 2.0, 0.0), LOSS_BINS - 1.0)][
            problem.targets[i] > 0
        ] += problem.weights[i]
    for i in range(LOSS_BINS):
        loss += 2 * sqrt(masses[i][0] * masses[i][1])
    return loss


cdef void refine(
    const Problem* problem, const int16_t* candidates, Py_ssize_t count, int16_t* reference
) noexcept nogil:
    """Takes each coordinate from the candidate under which it best predicts the target."""
    cdef F32 values[4]
    cdef F32 means[4]
    cdef F32 squares[4]
    cdef F32 pulls[4]
    cdef F32 best[4]
    cdef F32 chosen[4]
    cdef F32 weighted, variance, merit
    cdef I16 offered
    cdef const int16_t* candidate
    cdef Py_ssize_t i, index
    cdef int k
    for k in range(4):
        best[k], chosen[k] = f32(-1), f32(0)
    for index in range(count):
        candidate = candidates + index * DIMENSIONS
        for k in range(4):
            means[k] = squares[k] = pulls[k] = f32(0)
        for i in range(problem.count):
            mapped_floats(problem, i, candidate, values)
            for k in range(4):
                weighted = values[k] * f32(problem.weights[i])
                means[k] = means[k] + weighted
                squares[k] = multiply_add(weighted, values[k], squares[k])
                pulls[k] = multiply_add(weighted, f32(problem.targets[i] - problem.mean_target), pulls[k])
        for k in range(4):
            # The same two guards against rounding as in `solve`.
            variance = squares[k] * f32(1.0002) - means[k] * means[k] + f32(LEAST_VARIANCE)
            merit = pulls[k] * pulls[k] / variance
            offered = load(candidate + k // 2 * 32)
            chosen[k] = where_less(
                best[k], merit, odd_floats(offered) if k % 2 else even_floats(offered), chosen[k]
            )
            best[k] = where_less(best[k], merit, merit, best[k])
    for k in range(2):
        store(reference + 32 * k, as_i16(to_i32(chosen[2 * k]) | (to_i32(chosen[2 * k + 1]) * i32(65536))))


def fit(
    const int16_t[:, ::1] descriptors, const float[::1] weights, const float[::1] targets,
    const int16_t[:, ::1] candidates, int mapping, float ridge, bint by_coordinate,
    int16_t[:, ::1] found, int32_t[::1] dots,
):
    """The least loss among the candidate references. `found` gets that reference and its coefficients.

    `dots` has room for 15 more than the samples, and gets their projections under the last candidate.
    """
    cdef Problem problem = Problem(
        &descriptors[0, 0], &weights[0], &targets[0], descriptors.shape[0], mapping, ridge, 0
    )
    cdef int16_t tried[2][DIMENSIONS]
    cdef Normal normal
    cdef double loss, mean_target = 0, least = 2  # no loss is above 1
    cdef Py_ssize_t i
    with nogil:
        for i in range(problem.count):
            mean_target += weights[i] * targets[i]
        problem.mean_target = mean_target
        for i in range(1 if by_coordinate else candidates.shape[0]):
            if by_coordinate:
                refine(&problem, &candidates[0, 0], candidates.shape[0], tried[0])
            else:
                memcpy(tried[0], &candidates[i, 0], sizeof(tried[0]))
            gather_moments(&problem, tried[0], &normal)
            solve(&normal, ridge, tried[1])
            project_all(&problem, tried[0], tried[1], &dots[0])
            loss = boosting_loss(&problem, &dots[0])
            if loss < least:
                least = loss
                memcpy(&found[0, 0], tried, sizeof(tried))
    return least
