# What the engine's kernels share with Python. scan_records.pyx exports all of it.
from libc.stdint cimport int32_t


# Which planes a feature family reads.
cdef enum Colours:
    GREY  # OpenCV's grey
    TONE  # the brightness of the square-rooted colours
    OPPONENT  # that, green against magenta, and red against blue; a grey image has the first alone


# A layer is the image at one scale. It is never stored: this record says how to resample it, a row at
# a time, from the image halved `level` times. Its pixel (x, y) is read at ratio_x * (x + left + 0.5) - 0.5,
# and likewise in y, so a negative `left` or `top` pads the layer. Windows lie `step` pixels apart.
cdef struct Layer:
    double ratio_x
    double ratio_y
    double left
    double top
    int32_t level
    int32_t width
    int32_t height
    int32_t step


# A hit is a window that passed the whole cascade. A family reports the window's corner within its band.
# The driver moves that into the layer, and fills in the layer's index.
cdef struct Hit:
    int32_t layer
    int32_t x
    int32_t y
    int32_t view
    double score
    float adjust[4]  # box regression: the shift in x and y and the growth in each, in object sizes
