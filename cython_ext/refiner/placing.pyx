"""The arithmetic on a few dozen boxes around each run of the network, which NumPy would take longer over."""
from libc.math cimport frexp, sqrt

from refiner.records cimport Frame

import numpy as np

from cv_premap.kernels.refiner_records import FRAME

# An octave is chosen so that a crop's pixel is from 3/4 to 3/2 of its own: little blur, and little aliasing.
cdef double FINEST_STEP = 0.75


cdef inline int octave_for(double across, double down, int count) noexcept nogil:
    cdef int exponent = 0
    frexp(sqrt(across * down) / FINEST_STEP, &exponent)
    return min(max(exponent - 1, 0), count - 1)


def octaves_for(const double[:, :] steps, int count):
    """Which of `count` octaves suits crops whose pixels are `steps` (n, 2) wide and high in the image."""
    chosen = np.empty(steps.shape[0], np.intc)
    cdef int[::1] octaves = chosen
    cdef Py_ssize_t i
    for i in range(steps.shape[0]):
        octaves[i] = octave_for(steps[i, 0], steps[i, 1], count)
    return chosen


def frames_around(const double[:, :] boxes, (double, double) box_pixels, list octaves, int planes):
    """FRAME records for upright crops, in which each box takes `box_pixels` across and down."""
    records = np.zeros(boxes.shape[0], FRAME)
    cdef Frame[::1] frames = records
    cdef Frame* frame
    cdef double across, down, shrink
    cdef Py_ssize_t i, k
    cdef int octave
    for i in range(boxes.shape[0]):
        frame = &frames[i]
        across, down = boxes[i, 2] / box_pixels[0], boxes[i, 3] / box_pixels[1]
        octave = octave_for(across, down, len(octaves))
        frame.start, frame.width, frame.height = octaves[octave]
        frame.planes, frame.stretch, shrink = planes, sqrt(across / down), 1 << octave
        for k in range(2):
            frame.centre[k] = (boxes[i, k] + boxes[i, 2 + k] / 2) / shrink
        frame.across[0], frame.down[1] = across / shrink, down / shrink
        frame.bounds[2], frame.bounds[3] = frame.width, frame.height
    return records


cdef inline double growth_of(double logarithm) noexcept nogil:
    """A rational stand-in for exp, within 0.2% from -1 to 1. Unlike exp, it rounds alike on every CPU."""
    cdef double even = 12 + logarithm * logarithm
    return (even + 6 * logarithm) / (even - 6 * logarithm)


cdef inline double limited(double move) noexcept nogil:
    return min(move, 1.0) if move > -1 else -1


def moved_boxes(const double[:, :] boxes, const float[:, :] moves, double unit):
    """`moves` times `unit` are each centre's shift in box sizes, and the logarithms of the sides' growth."""
    result = np.zeros((moves.shape[0], 4))
    cdef double[:, ::1] moved = result
    cdef double side
    cdef Py_ssize_t i, k
    for i in range(min(boxes.shape[0], moves.shape[0])):
        for k in range(2):
            side = boxes[i, 2 + k]
            moved[i, 2 + k] = side * growth_of(limited(moves[i, 2 + k] * unit))
            moved[i, k] = boxes[i, k] + limited(moves[i, k] * unit) * side + (side - moved[i, 2 + k]) / 2
    return result
