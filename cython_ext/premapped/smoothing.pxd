# A band's planes under the 3 x 3 binomial filter, times 16, a row of cells at a time.
from libc.stdint cimport int16_t, uint16_t

from premapped.records cimport CELL
from simd.lanes cimport U16, load, store
from engine.scanner cimport Band, round_up


cdef enum:
    SMOOTHED_ROWS = CELL + 2
    # For each plane: those, and the last two rows smoothed across.
    PLANE_ROWS = SMOOTHED_ROWS + 2


# A smoother walks down a band and keeps only the rows that the current row of cells needs: the cell's own
# four, and one above and below for the gradient. The filter is 1, 2, 1 across and then down. It is not
# divided by its sum of 16, so values run from 0 to 4080 and nothing is rounded.
cdef struct Smoother:
    Band* band
    int rows_read
    Py_ssize_t pitch
    uint16_t* pixels  # CELL rows, as read
    uint16_t* planes
    void* spare  # the scratch memory after the smoother's own


cdef inline Py_ssize_t row_pitch(int width) noexcept nogil:
    return round_up(width, 32) + 32


cdef inline size_t smoother_size(int width) noexcept nogil:
    return 2 * row_pitch(width) * (CELL + 3 * PLANE_ROWS)


cdef inline const int16_t* smoothed_row(const Smoother* self, int plane, int y) noexcept nogil:
    """Row 1, column 1 is the first pixel of the current row of cells."""
    return <const int16_t*>self.planes + (plane * PLANE_ROWS + y) * self.pitch


cdef inline void smooth_next_rows(Smoother* self) noexcept nogil:
    cdef Py_ssize_t run, pitch = self.pitch
    cdef uint16_t* rows
    cdef const uint16_t* pixels
    cdef U16 older, newer, newest, middle
    cdef int plane, y
    for plane in range(self.band.planes):
        self.band.read_rows(self.band, plane, self.rows_read, self.pixels, pitch)  # as many as a cell has
        for run in range((pitch >> 5) - 1):
            rows = self.planes + plane * PLANE_ROWS * pitch + 32 * run
            store(rows, load(rows + CELL * pitch))
            store(rows + pitch, load(rows + (CELL + 1) * pitch))
            older, newer = load(rows + SMOOTHED_ROWS * pitch), load(rows + (SMOOTHED_ROWS + 1) * pitch)
            for y in range(CELL):
                pixels = self.pixels + y * pitch + 32 * run
                middle = load(pixels + 1)
                newest = load(pixels) + load(pixels + 2) + middle + middle
                store(rows + (2 + y) * pitch, older + newest + newer + newer)
                older, newer = newer, newest
            store(rows + SMOOTHED_ROWS * pitch, older)
            store(rows + (SMOOTHED_ROWS + 1) * pitch, newer)
    self.rows_read += CELL


cdef inline void start_smoother(Smoother* self, Band* band, void* scratch) noexcept nogil:
    """Reads the four rows that the first row of cells needs beyond its own four."""
    self.band = band
    self.rows_read = 0
    self.pitch = row_pitch(band.width)
    self.pixels = <uint16_t*>scratch
    self.planes = self.pixels + CELL * self.pitch
    self.spare = <char*>scratch + smoother_size(band.width)
    smooth_next_rows(self)
