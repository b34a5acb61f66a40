"""Greedy suppression of overlapping boxes."""
from libc.stdint cimport int32_t
from libcpp.vector cimport vector


cdef inline double shared_area(const double* a, const double* b) noexcept nogil:
    cdef double across = min(a[0] + a[2], b[0] + b[2]) - max(a[0], b[0])
    cdef double down = min(a[1] + a[3], b[1] + b[3]) - max(a[1], b[1])
    return across * down if across > 0 and down > 0 else 0


def suppress(
    const double[:, ::1] boxes, const double[::1] votes, Py_ssize_t eligible,
    double overlap, double agreement,
    double comparisons, int32_t[::1] leaders, int32_t[::1] support, double[:, ::1] merged,
):
    """Keeps each of the first `eligible` boxes, unless a kept one covers over `overlap` of the smaller.

    Fills one row for each kept box and returns their count: its index, the boxes that it stands for, and
    the mean of those whose intersection over union with it is `agreement` or more, weighted by `votes`.
    Returns -1 if that takes more than `comparisons`.
    """
    cdef vector[double] totals = vector[double](boxes.shape[0])
    cdef const double* box
    cdef const double* leader
    cdef double shared, area, other
    cdef Py_ssize_t i, k, group, count = 0
    cdef bint agrees
    with nogil:
        for i in range(boxes.shape[0]):
            box = &boxes[i, 0]
            area = box[2] * box[3]
            group, agrees = count, True
            for k in range(count):
                leader = &boxes[leaders[k], 0]
                shared, other = shared_area(box, leader), leader[2] * leader[3]
                if shared > overlap * min(area, other):
                    group, agrees = k, shared >= agreement * (area + other - shared)
                    break
            comparisons -= group
            if comparisons < 0:
                count = -1
                break
            if group == count:
                if i >= eligible:
                    continue
                leaders[group], support[group] = i, 0
                for k in range(4):
                    merged[group, k] = box[k]
                count += 1
            support[group] += 1
            if agrees:
                totals[group] += votes[i]
                for k in range(4):
                    merged[group, k] += (box[k] - merged[group, k]) * votes[i] / totals[group]
    return count
