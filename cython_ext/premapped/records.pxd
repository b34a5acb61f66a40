# What the pre-mapped kernels share with Python. premap_records.pyx exports all of it.
from libc.stdint cimport int16_t, int32_t


cdef enum:
    CELL = 4  # pixels on a cell's side, and between windows
    MARGIN = 2  # pixels that the filters read beyond the cells: one to smooth, and one for the gradient
    DIMENSIONS = 64  # of a descriptor, in four quarters of 16
    TABLE_BINS = 32  # as many as `lookup32` reaches
    MAX_VIEWS = 32  # in one model


cdef enum FeatureType:
    HOG
    COV


cdef enum Mapping:
    NONE  # the descriptor as it is
    MIM  # the lesser of the descriptor and the reference, in each dimension
    CSM  # their chi-square distance, in each dimension


# A weak classifier looks at one block of the window. It maps the block's descriptor against
# `reference`, and projects the result onto `coefficients`, which are the normal of its hyperplane.
# The projection picks the bin gain * (coefficients . mapped) + offset of `table`, whose value is
# added to the window's score. The window is rejected if its score is then below `floor`.
cdef struct Weak:
    int32_t block[4]  # the fields of a Block, as an array because Python computes with them as one
    int16_t reference[DIMENSIONS]
    int16_t coefficients[DIMENSIONS]
    float gain
    float offset
    float floor
    float table[TABLE_BINS]
