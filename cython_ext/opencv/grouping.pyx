"""OpenCV's grouping of boxes, with a k-d tree in place of its comparison of all pairs."""

from libc.math cimport fabs, rint, rintf
from libcpp.vector cimport vector

import numpy as np

cdef enum:
    LEAF_BOXES = 24  # comparing this many one by one is about as quick as splitting them further
    SURE_CLUSTER = 3  # OpenCV drops a cluster of fewer boxes inside any other, even a weaker one

# A box as a point in four dimensions, so that similar boxes are near one another.
cdef struct Box:
    double edge[4]  # left, top, right, bottom; doubles hold them exactly
    int index

# A node of the k-d tree: a run of boxes, and the range of each of their edges. A search skips any node
# whose ranges are out of its reach.
cdef struct Node:
    double low[4]
    double high[4]
    int first
    int count  # of the boxes not yet taken; in a leaf they are the first ones
    int children  # the first of two neighbours, or 0 in a leaf

# Boxes that a chain of similar pairs connects, which become one detection.
cdef struct Cluster:
    double score
    int count
    int mean[4]


cdef inline Box box_of(const int* xywh, int index) noexcept nogil:
    cdef Box box
    box.edge[0], box.edge[1] = xywh[0], xywh[1]
    box.edge[2], box.edge[3] = <double>xywh[0] + xywh[2], <double>xywh[1] + xywh[3]
    box.index = index
    return box


cdef inline bint similar(const Box* a, const Box* b, double eps) noexcept nogil:
    cdef double width = min(a.edge[2] - a.edge[0], b.edge[2] - b.edge[0])
    cdef double height = min(a.edge[3] - a.edge[1], b.edge[3] - b.edge[1])
    cdef double across = max(fabs(a.edge[0] - b.edge[0]), fabs(a.edge[2] - b.edge[2]))
    cdef double down = max(fabs(a.edge[1] - b.edge[1]), fabs(a.edge[3] - b.edge[3]))
    return max(across, down) <= eps * (width + height) * 0.5


cdef inline bint encloses(const double* top_left, const double* bottom_right, const Box* box) noexcept nogil:
    return (top_left[0] <= box.edge[0] and top_left[1] <= box.edge[1]
            and bottom_right[2] >= box.edge[2] and bottom_right[3] >= box.edge[3])


cdef cppclass BoxTree:
    vector[Box] boxes
    vector[Node] nodes

    int build() except -1 nogil:
        this.nodes.resize(1)
        this.split(0, 0, this.boxes.size())

    int split(int at, int first, int count) except -1 nogil:
        """Halve the widest edge's range, which bounds the depth by the bits in a box."""
        cdef Node node
        cdef Box* boxes = &this.boxes[first]
        cdef int i, side, widest = 0, below = 0
        node.first, node.count, node.children = first, count, 0
        for side in range(4):
            node.low[side] = node.high[side] = boxes[0].edge[side]
        for i in range(count):
            for side in range(4):
                node.low[side] = min(node.low[side], boxes[i].edge[side])
                node.high[side] = max(node.high[side], boxes[i].edge[side])
        for side in range(4):
            if node.high[side] - node.low[side] > node.high[widest] - node.low[widest]:
                widest = side
        if count > LEAF_BOXES and node.high[widest] > node.low[widest]:
            for i in range(count):
                if 2 * boxes[i].edge[widest] < node.low[widest] + node.high[widest]:
                    boxes[i], boxes[below] = boxes[below], boxes[i]
                    below += 1
            node.children = this.nodes.size()
            this.nodes.resize(node.children + 2)
            this.split(node.children, first, below)
            this.split(node.children + 1, first + below, count - below)
        this.nodes[at] = node

    int take_similar(int at, const Box* box, double eps, double reach, Box* taken) noexcept nogil:
        """Move the boxes similar to `box`, whose edges are all within `reach` of its, out of the tree."""
        cdef Node* node = &this.nodes[at]
        cdef Box* boxes = &this.boxes[node.first]
        cdef int i, side, count = 0
        cdef bint apart = node.count == 0
        for side in range(4):
            apart |= (node.low[side] - box.edge[side] > reach) | (box.edge[side] - node.high[side] > reach)
        if apart:
            return 0
        if node.children:
            count = this.take_similar(node.children, box, eps, reach, taken)
            count += this.take_similar(node.children + 1, box, eps, reach, taken + count)
        else:
            for i in range(node.count - 1, -1, -1):
                if similar(box, &boxes[i], eps):
                    taken[count] = boxes[i]
                    count += 1
                    boxes[i] = boxes[node.count - count]
        node.count -= count
        return count

    bint hides(int at, const Box* box, const Cluster* clusters) noexcept nogil:
        """Whether the tree holds the grown box of another cluster that encloses and outweighs this one."""
        cdef const Node* node = &this.nodes[at]
        cdef const Box* other
        cdef int i, own = clusters[box.index].count
        if not encloses(node.low, node.high, box):
            return False
        if node.children:
            return this.hides(node.children, box, clusters) or this.hides(node.children + 1, box, clusters)
        for i in range(node.count):
            other = &this.boxes[node.first + i]
            if other.index != box.index and encloses(other.edge, other.edge, box):
                if own < SURE_CLUSTER or clusters[other.index].count > own:
                    return True
        return False


cdef int find_clusters(const int[:, ::1] boxes, const double[::1] scores, int threshold, double eps,
                       vector[Cluster]& clusters) except -1 nogil:
    """The connected components of the `similar` relation that have more than `threshold` boxes."""
    cdef int i, count = boxes.shape[0], size, done
    cdef BoxTree tree
    cdef vector[Box] members = vector[Box](count + 1)
    cdef vector[char] seen = vector[char](count)
    cdef Box* box
    cdef double reach
    tree.boxes.resize(count)
    for i in range(count):
        tree.boxes[i] = box_of(&boxes[i, 0], i)
    tree.build()
    for i in range(count):
        if seen[i]:
            continue
        # The first box is only a probe: it finds itself in the tree, unless it is similar to nothing.
        members[0] = box_of(&boxes[i, 0], i)
        size, done = 1, 0
        while done < size:
            box = &members[done]
            seen[box.index] = True
            reach = fabs(eps * (box.edge[2] - box.edge[0] + box.edge[3] - box.edge[1]) * 0.5)
            if done == 0 or box.index != i:
                size += tree.take_similar(0, box, eps, reach, &members[size])
            done += 1
        if size - 1 > threshold:
            clusters.push_back(cluster_of(&members[1], size - 1, i, &boxes[0, 0], &scores[0]))


cdef Cluster cluster_of(
    const Box* members, int count, int earliest, const int* boxes, const double* scores
) noexcept nogil:
    """As in OpenCV, the best score is NaN only if that of the earliest box is."""
    cdef Cluster cluster
    cdef float share = <float>1 / <float>count
    cdef long long total
    cdef int i, side
    cluster.count, cluster.score = count, scores[earliest]
    for i in range(count):
        cluster.score = max(cluster.score, scores[members[i].index])
    for side in range(4):
        total = 0
        for i in range(count):
            total += boxes[4 * <size_t>members[i].index + side]
        cluster.mean[side] = <int><long long>rintf(<float>total * share)
    return cluster


cdef int drop_hidden(vector[Cluster]& clusters, double eps) except -1 nogil:
    cdef BoxTree tree
    cdef vector[Cluster] kept
    cdef Box box
    cdef double margin
    cdef int i, axis, count = clusters.size()
    if count < 2:
        return 0
    for i in range(count):
        box = box_of(clusters[i].mean, i)
        for axis in range(2):
            margin = rint(clusters[i].mean[2 + axis] * eps)
            box.edge[axis] -= margin
            box.edge[2 + axis] += margin
        tree.boxes.push_back(box)
    tree.build()
    for i in range(count):
        box = box_of(clusters[i].mean, i)
        if not tree.hides(0, &box, clusters.data()):
            kept.push_back(clusters[i])
    clusters.swap(kept)


def group(const int[:, ::1] boxes, const double[::1] scores, int threshold, double eps):
    """The mean boxes, sizes and best scores of the clusters. There is at least one box."""
    cdef vector[Cluster] clusters
    with nogil:
        find_clusters(boxes, scores, threshold, eps, clusters)
        drop_hidden(clusters, eps)
    cdef int i, side, count = clusters.size()
    result = np.empty((count, 4), np.int32), np.empty(count, np.int32), np.empty(count)
    cdef int[:, ::1] means = result[0]
    cdef int[::1] sizes = result[1]
    cdef double[::1] best = result[2]
    for i in range(count):
        sizes[i], best[i] = clusters[i].count, clusters[i].score
        for side in range(4):
            means[i, side] = clusters[i].mean[side]
    return result
