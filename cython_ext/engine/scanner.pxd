# The contract between the scan driver and a feature family.
#
# A family's extension class fills in a Scanner and hands out `capsule_of(&scanner)` as `.capsule`.
# The driver calls `scan` once for each band, from any thread.
from cpython.pycapsule cimport PyCapsule_New
from libc.stdint cimport uint16_t

from engine.records cimport Hit


cdef enum:
    ROWS_A_READ = 4  # they share the loads of the resampler's plan


# A band is a horizontal strip of one layer, and is the unit of work that a thread takes. Neighbouring bands
# overlap by a window's height, but each window belongs to just one. A family reaches pixels, memory and the
# list of hits only through the band's functions, so it needs to know nothing of pyramids or threads.
cdef struct Band:
    int width  # pixels in a row
    int height  # rows that may be read
    int origin_rows  # windows whose top is above this row are this band's; the next band has the rest
    int step  # pixels between windows, on both axes
    int planes
    int top  # the layer's rows above the band, which may be read at negative y
    # Resamples ROWS_A_READ rows of a plane, from row y on, to values from 0 to 255. Each fills `width`
    # rounded up to 32 places, and they lie `pitch` apart. Those beyond the band may hold any such values.
    void (*read_rows)(Band* band, int plane, int y, uint16_t* rows, Py_ssize_t pitch) noexcept nogil
    # This thread's memory, aligned to 64 and not cleared, until the next call. NULL if there is none.
    void* (*scratch)(Band* band, size_t size) noexcept nogil
    # Hits may come in any order.
    void (*report)(Band* band, const Hit* hit) noexcept nogil
    # Asks for this many weak classifiers' time. False means that the scan is given up.
    bint (*spend)(Band* band, Py_ssize_t work) noexcept nogil


# A scanner is a compiled model as the driver sees it: a function that scans one band, the model that is
# passed back to that function, and the two sizes that decide how layers are cut into bands.
cdef struct Scanner:
    void (*scan)(const void* cascade, Band* band) noexcept nogil
    const void* cascade
    int window_height  # rows that the tallest window reads
    int band_pixels  # layers with more pixels than this are cut into bands


cdef inline object capsule_of(Scanner* scanner):
    return PyCapsule_New(scanner, NULL, NULL)


cdef inline Py_ssize_t round_up(Py_ssize_t count, Py_ssize_t multiple) noexcept nogil:
    return (count + multiple - 1) // multiple * multiple
