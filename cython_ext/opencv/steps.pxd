# Apart from plan.pxd, so that scales.pyx needs no lanes.
cdef enum:
    HOG_STEP = 4  # pixels between the windows of a HOG cascade, as in OpenCV 2.4
