"""Small summaries of a frame, from a sample of its pixels. The compiler vectorises these plain loops."""
from libc.math cimport fabsf, sqrt
from libc.stdint cimport int32_t, uint8_t, uint16_t
from libcpp.algorithm cimport nth_element
from libcpp.vector cimport vector


cdef enum:
    MEDIAN_SAMPLES = 128
    # Each band of a box is sampled at so many places across and down, in the middle of its width.
    SAMPLES_ACROSS = 6
    SAMPLES_DOWN = 5


cdef inline int32_t total_of(const uint16_t* values, Py_ssize_t count) noexcept nogil:
    cdef int32_t total = 0
    cdef Py_ssize_t i
    for i in range(count):
        total += values[i]
    return total


cdef inline void average_cells(
    const uint16_t* sums, Py_ssize_t length, Py_ssize_t cell_length, float* means
) noexcept nogil:
    cdef Py_ssize_t i, whole = length // cell_length, rest = length % cell_length
    cdef float share = <float>1 / (2 * cell_length)
    for i in range(whole):
        means[i] = total_of(sums + i * cell_length, cell_length) * share
    if rest:
        means[whole] = total_of(sums + whole * cell_length, rest) / <float>(2 * rest)


def cell_means(const uint8_t[:, :, :] image not None, int cell, float[:, ::1] means not None):
    """The mean of all channels in each square of `cell` pixels, from two of its rows.

    Reading a large frame whole would take longer than all else in a still scene. Pixels within a row
    must be contiguous. The last cells may be cut by the image's edge.
    """
    cdef Py_ssize_t length = image.shape[1] * image.shape[2], cell_length = cell * image.shape[2], row, x
    cdef vector[uint16_t] buffer = vector[uint16_t](length)
    cdef uint16_t* sums = buffer.data()
    cdef const uint8_t* upper
    cdef const uint8_t* lower
    with nogil:
        for row in range(means.shape[0]):
            upper = &image[min(row * cell + cell // 4, image.shape[0] - 1), 0, 0]
            lower = &image[min(row * cell + 3 * cell // 4, image.shape[0] - 1), 0, 0]
            for x in range(length):
                sums[x] = upper[x] + lower[x]
            # A constant length lets the compiler unroll the usual cases.
            if cell_length == 24:
                average_cells(sums, length, 24, &means[row, 0])
            elif cell_length == 48:
                average_cells(sums, length, 48, &means[row, 0])
            else:
                average_cells(sums, length, cell_length, &means[row, 0])


def median_step(const float[:, ::1] means not None, const float[:, ::1] earlier not None):
    """The median difference between two frames' cells, from a sample of them."""
    cdef Py_ssize_t i = 0, size = means.shape[0] * means.shape[1]
    cdef vector[float] steps
    while i < size:
        steps.push_back(fabsf((&means[0, 0])[i] - (&earlier[0, 0])[i]))
        i += size // MEDIAN_SAMPLES | 1
    nth_element(steps.begin(), steps.begin() + steps.size() // 2, steps.end())
    return steps[steps.size() // 2]


def mark_changes(const float[:, ::1] means, float[:, ::1] reference, float least, uint8_t[:, ::1] changed):
    """Marks the cells that differ from the reference by more than `least`, and updates it there.

    Gives their number, and the mean of all cells.
    """
    cdef Py_ssize_t i, size = means.shape[0] * means.shape[1]
    cdef const float* now = &means[0, 0]
    cdef float* before = &reference[0, 0]
    cdef uint8_t* marks = &changed[0, 0]
    cdef int32_t count = 0, total = 0, differs
    for i in range(size):
        differs = fabsf(now[i] - before[i]) > least
        before[i] = before[i] + differs * (now[i] - before[i])
        marks[i] = differs
        count += differs
        total += <int32_t>now[i]
    return count, total / <double>size


cdef inline Py_ssize_t inside(double place, Py_ssize_t length) noexcept nogil:
    return <Py_ssize_t>min(place, length - 1.0) if place > 0 else 0


def band_colours(const uint8_t[:, :, :] image not None, boxes, int bands, double brightness):
    """A list for each box, with the colour of each of its bands from the top down.

    A colour is three numbers: the roots of the channels' means as shares of `brightness`.
    """
    cdef Py_ssize_t band, row, column, channel, x, y
    cdef double left, top, width, height
    cdef Py_ssize_t step = image.shape[2] > 1
    cdef int totals[3]
    cdef double across, down, samples = <int>SAMPLES_ACROSS * <int>SAMPLES_DOWN
    colours = []
    for left, top, width, height in boxes:
        own = []
        for band in range(bands):
            totals[0] = totals[1] = totals[2] = 0
            for row in range(SAMPLES_DOWN):
                down = (band + (row + 0.5) / <int>SAMPLES_DOWN) / bands
                y = inside(top + height * (0.1 + 0.8 * down), image.shape[0])
                for column in range(SAMPLES_ACROSS):
                    across = (column + 0.5) / <int>SAMPLES_ACROSS
                    x = inside(left + width * (0.25 + 0.5 * across), image.shape[1])
                    for channel in range(3):
                        totals[channel] += image[y, x, channel * step]
            for channel in range(3):
                own.append(sqrt(totals[channel] / (samples * brightness)))
        colours.append(own)
    return colours
