"""Greedy suppression of overlapping boxes."""
from libc.stdint cimport int32_t
from libcpp.vector cimport vector


cdef inline double shared_area(const double* a, const double* b) noexcept nogil:
    cdef double across = min(a[0] + a[2], b[0] + b[2]) - max(a[0], b[0])
    cdef double down = min(a[1] + a[3], b[1] + b[3]) - max(a[1], b[1])
    return across * down if across > 0 and down > 0 else 0


def suppress(
    const double[:, ::1] boxes, const int32_t[::1] labels, const double[::1] votes, Py_ssize_t eligible,
    (double, double, double, double) overlaps, double comparisons,
    int32_t[::1] leaders, int32_t[::1] support, double[:, ::1] merged,
):
    """Keeps each of the first `eligible` boxes, unless a kept one overlaps it by more than `overlaps` allows.

    Fills one row for each kept box and returns their count: its index, the boxes that it stands for, and
    the mean of those that agree with it, weighted by `votes`.
    Returns -1 if that takes more than `comparisons`.
    """
    cdef vector[double] totals = vector[double](boxes.shape[0])
    cdef const double* box
    cdef const double* leader
    cdef double cover, iou, iou_across_classes, agreement, shared, area, other, joint
    cdef Py_ssize_t i, k, group, count = 0
    cdef bint agrees, is_same
    cover, iou, iou_across_classes, agreement = overlaps
    with nogil:
        for i in range(boxes.shape[0]):
            box = &boxes[i, 0]
            area = box[2] * box[3]
            group, agrees = count, True
            for k in range(count):
                leader = &boxes[leaders[k], 0]
                shared = shared_area(box, leader)
                if shared == 0:
                    continue
                other = leader[2] * leader[3]
                joint = area + other - shared
                if labels[i] == labels[leaders[k]]:
                    is_same = shared > cover * min(area, other) or shared > iou * joint
                else:
                    is_same = shared > iou_across_classes * joint
                if is_same:
                    group, agrees = k, shared >= agreement * joint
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
