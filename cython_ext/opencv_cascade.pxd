# An OpenCV cascade as the kernels read it, and the memory of one scan.
# cv_premap/detection/opencv/plan.py makes the records and explains the layouts.
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t

from lanes cimport F32, I32
from scanner cimport Band


cdef enum:  # families
    HAAR
    LBP
    HOG

cdef enum:  # kinds of feature, as in corners.py
    EDGE
    LINE
    CHECKER
    GRID
    WIDE

cdef enum:
    LANES = 32
    CORNERS = 16
    SUBSET_BYTES = 32
    QUEUED_STAGES = 32
    CHUNK = 32  # the most groups that go through the stages together
    QUEUE_ROOM = (CHUNK + QUEUED_STAGES + 1) * LANES


# 32 windows take two vectors of 32-bit lanes. Parting them by parity makes widening a shift or a mask.
# A set of windows has the even ones in its low 16 bits and the odd ones in its high 16.
cdef struct Ints:
    I32 even
    I32 odd

cdef struct Floats:
    F32 even
    F32 odd


cdef struct Branch:
    int32_t kind
    int32_t factor
    int32_t gain
    int32_t slot
    int32_t parent
    int32_t flipped
    float threshold
    int32_t spare

cdef struct Leaf:
    int32_t branch
    float otherwise
    float value

cdef struct Stage:
    double threshold
    int32_t first
    int32_t count
    int32_t low
    int32_t high
    int32_t thin_row  # a group from a row with no more windows than this joins the stage's queue
    int32_t thin_batch  # likewise for a batch from an earlier queue

cdef struct Layout:
    const int32_t* corners
    const int32_t* strips


cdef struct Group:
    # 32 windows whose corners are a load each.
    Floats scale  # Haar: 1 / (area * standard deviation)
    Ints places  # where each starts in the band's pixels
    const uint16_t* origin
    uint32_t live
    int32_t row


cdef struct Cascade:
    int family
    int width
    int height
    bint tilted
    int slots
    int tile_pixels
    int tile_columns
    int tile_pitch
    int patch_columns
    int patch_rows
    float contrast_limit
    float hog_unit
    int stage_count
    const Stage* stages
    const Branch* branches
    const Leaf* leaves
    const uint8_t* subsets
    const int32_t* strip_starts
    const float* weights
    Layout layouts[3]


cdef struct Queue:
    int32_t places[QUEUE_ROOM]
    float scales[QUEUE_ROOM]


cdef struct Work:
    const Cascade* cascade
    Band* band
    # The band's pixels. Each word has a pixel in its low byte and the one below in its high byte.
    uint16_t* pixels
    Py_ssize_t pitch
    int row_shift  # 1 if only even rows are kept
    uint16_t* tile
    Py_ssize_t tile_rows
    int32_t* columns  # the sums down each column of a tile, and across them
    uint16_t* patch
    uint8_t* skipping  # for each row of windows: whether the next one is skipped
    Ints* reached  # for each slot of a tree: all ones in the windows that took that branch
    Group* groups
    Queue* queues
    int queued[QUEUED_STAGES]
