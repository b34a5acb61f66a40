"""The scales that OpenCV scans, and its roundings between a layer and the image."""
from libc.math cimport ceil, floor, log, rint
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint64_t
from libcpp.vector cimport vector

from engine.records cimport Hit, Layer
from opencv.steps cimport HOG_STEP

import numpy as np

from cv_premap.errors import InputError
from cv_premap.kernels.scan_records import LAYER

cdef enum:
    MAX_SCALES = 10_000
    STRIPE_COLUMNS = 32

cdef struct Size:
    int64_t width
    int64_t height

cdef struct Scale:
    double factor  # from a layer to the image
    Size box  # the window's size in the image


cdef Size size_from(pair) except *:
    return Size(pair[0], pair[1])


cdef Size whole_limit(pair, bint is_least) except *:
    """The limit that keeps the same whole sizes as this one, which may be a fraction or infinite."""
    cdef double width = min(<double>pair[0], INT32_MAX), height = min(<double>pair[1], INT32_MAX)
    if is_least:
        return Size(<int64_t>ceil(width), <int64_t>ceil(height))
    return Size(<int64_t>floor(width), <int64_t>floor(height))


cdef inline bint fits(Size inner, Size outer) noexcept:
    return inner.width <= outer.width and inner.height <= outer.height


cdef inline int32_t wrapped_distance(Size a, Size b) noexcept:
    """Squared, and in 32 bits that wrap around, as in cv2."""
    cdef uint64_t across = a.width - b.width, down = a.height - b.height
    return <int32_t>(across * across + down * down)


cdef class Scales:
    """The scales whose boxes lie between two sizes, for an image no smaller than the window.

    If there are none, cv2 scans the one nearest to `least`; `at_least_one` asks for that.
    HOG cascades follow OpenCV 2.4, the last to run them.
    """

    cdef Size image, window
    cdef bint is_hog
    cdef vector[Scale] scales
    cdef const Layer[::1] records
    cdef readonly object layers  # those records, as an array
    cdef readonly object layer_view  # and in a form that the scan takes without parsing their type
    cdef readonly bint sparse  # the layers read few of the image's rows

    def __cinit__(self, image, window, double scale_factor, least, most, bint is_hog, bint at_least_one):
        self.image, self.window, self.is_hog = size_from(image), size_from(window), is_hog
        cdef Size smallest = whole_limit(least, True)
        cdef Size largest = whole_limit(most if all(most) else image, False)
        cdef vector[Scale] ladder = self.ladder(scale_factor), kept
        cdef Scale scale, nearest = ladder.at(0)
        for scale in ladder:
            if fits(smallest, scale.box) and fits(scale.box, largest):
                kept.push_back(scale)
            if wrapped_distance(scale.box, smallest) < wrapped_distance(nearest.box, smallest):
                nearest = scale
        if kept.empty() and at_least_one and not is_hog:
            kept.push_back(nearest)
        self.make_layers(kept)

    cdef inline double rounded(self, double value) noexcept:
        """To the precision that OpenCV uses. For one product or quotient, that equals working in it."""
        return value if self.is_hog else <double><float>value

    cdef inline int64_t scaled(self, int64_t length, double factor) noexcept:
        return <int64_t>rint(self.rounded(length * factor))

    cdef vector[Scale] ladder(self, double scale_factor) except *:
        cdef Size image = self.image, window = self.window
        cdef double span = min((image.width + 0.5) / window.width, (image.height + 0.5) / window.height)
        cdef double count = log(span) / log(scale_factor), exact = 1, factor
        cdef vector[Scale] ladder
        if count > <int>MAX_SCALES:
            raise InputError(
                f"scaleFactor={scale_factor} makes {count:,.0f} scales of this image, and the limit is "
                f"{<int>MAX_SCALES:,}; usual values are 1.05 to 1.3"
            )
        while rint(window.width * exact) <= image.width and rint(window.height * exact) <= image.height:
            factor = self.rounded(exact)
            ladder.push_back(
                Scale(factor, Size(self.scaled(window.width, factor), self.scaled(window.height, factor)))
            )
            exact *= scale_factor
        return ladder

    cdef make_layers(self, const vector[Scale]& kept):
        array = np.zeros(kept.size(), LAYER)
        cdef Layer[::1] layers = array
        cdef int64_t width, height, rows, step, stripes = 0, all_rows = 0
        cdef size_t index
        for index in range(kept.size()):
            width = <int64_t>rint(self.rounded(self.image.width / kept[index].factor))
            height = <int64_t>rint(self.rounded(self.image.height / kept[index].factor))
            step = <int>HOG_STEP if self.is_hog else 2 if kept[index].factor < 2 else 1
            # cv2 deals rows out in stripes, whose number the first layer sets, and may leave out the last.
            stripes = stripes or max((width - self.window.width) // STRIPE_COLUMNS + 1, 1)
            rows = height - self.window.height + 1
            rows = height - (self.is_hog or step == 2 and rows > 1 and rows % (2 * stripes) == 1)
            all_rows += rows
            if fits(self.window, Size(width, rows)):
                layers[self.scales.size()] = Layer(
                    1 / (<double>width / self.image.width), 1 / (<double>height / self.image.height),
                    0, 0, 0, width, rows, step,
                )
                self.scales.push_back(kept[index])
        self.sparse = not kept.empty() and kept[0].factor > 2 and all_rows < 2 * self.image.height
        self.records = layers[:self.scales.size()]
        self.layers, self.layer_view = array[:self.scales.size()], self.records

    def windows_of(self, const Hit[::1] hits not None):
        """The boxes in the image, which they may overhang, and the scores of a scan of these layers."""
        found = np.empty((hits.shape[0], 4), np.int32), np.empty(hits.shape[0])
        cdef int32_t[:, ::1] boxes = found[0]
        cdef double[::1] scores = found[1]
        cdef Py_ssize_t index, count = 0
        cdef const Hit* hit
        cdef Scale scale
        for index in range(hits.shape[0]):
            hit = &hits[index]
            if self.is_hog and hit.x + self.window.width == self.records[hit.layer].width:
                continue  # OpenCV 2.4 stops a column short of the edge
            scale = self.scales.at(hit.layer)
            boxes[count, 0] = self.scaled(hit.x, scale.factor)
            boxes[count, 1] = self.scaled(hit.y, scale.factor)
            boxes[count, 2], boxes[count, 3], scores[count] = scale.box.width, scale.box.height, hit.score
            count += 1
        return found if count == hits.shape[0] else (found[0][:count], found[1][:count])


def clip(int32_t[:, ::1] boxes not None, int width, int height):
    """Cuts boxes, which start at no negative place, to the image. Returns whether each has something left."""
    cdef bint whole = True
    cdef Py_ssize_t index
    for index in range(boxes.shape[0]):
        boxes[index, 2] = min(boxes[index, 2], width - boxes[index, 0])
        boxes[index, 3] = min(boxes[index, 3], height - boxes[index, 1])
        whole &= boxes[index, 2] > 0 and boxes[index, 3] > 0
    return whole
