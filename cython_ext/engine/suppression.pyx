"""Greedy suppression of overlapping boxes."""
from libc.math cimport fabs
from libc.stdint cimport int32_t
from libcpp.vector cimport vector


cdef struct Kept:
    double left
    double top
    double right
    double bottom
    double area
    int32_t label


cdef inline double shared_area(const Kept* a, const Kept* b) noexcept nogil:
    """Without a branch, since whether two boxes touch cannot be predicted."""
    cdef double across = min(a.right, b.right) - max(a.left, b.left)
    cdef double down = min(a.bottom, b.bottom) - max(a.top, b.top)
    return (across + fabs(across)) * (down + fabs(down)) * 0.25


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
    cdef vector[Kept] kept
    cdef Kept own
    cdef double cover, iou, iou_across_classes, agreement, shared, joint
    cdef Py_ssize_t i, k, group, count = 0
    cdef bint agrees, is_same
    cover, iou, iou_across_classes, agreement = overlaps
    kept.reserve(eligible)
    # No limit can be passed by boxes that share less than this part of the smaller.
    cdef double least_share = min(cover, iou, iou_across_classes)
    with nogil:
        for i in range(boxes.shape[0]):
            box = &boxes[i, 0]
            own = Kept(box[0], box[1], box[0] + box[2], box[1] + box[3], box[2] * box[3], labels[i])
            group, agrees = count, True
            for k in range(count):
                shared = shared_area(&own, &kept[k])
                if shared <= least_share * min(own.area, kept[k].area):
                    continue
                joint = own.area + kept[k].area - shared
                if own.label == kept[k].label:
                    is_same = shared > cover * min(own.area, kept[k].area) or shared > iou * joint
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
                kept.push_back(own)
                for k in range(4):
                    merged[group, k] = box[k]
                count += 1
            support[group] += 1
            if agrees:
                totals[group] += votes[i]
                for k in range(4):
                    merged[group, k] += (box[k] - merged[group, k]) * votes[i] / totals[group]
    return count
