# An OpenCV cascade as the kernels read it, and the memory of one scan.
# cv_premap/detection/opencv/plan.py makes the records and explains the layouts.
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uint64_t

from simd.lanes cimport F32, I32, Mask32
from engine.scanner cimport Band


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
    NESTED

cdef enum:  # where a branch starts, if not at the end of one that is kept in a slot
    FROM_ROOT
    FROM_PREVIOUS

cdef enum:
    LANES = 32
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

cdef struct Masks:
    Mask32 even
    Mask32 odd


cdef struct Branch:
    uint64_t offsets[2]  # 16 bits each. Haar: eight corners. LBP: four columns and four rows
    uint32_t form  # the kind, and in the high half a ninth corner
    uint32_t slots  # where it starts, and in the high half the slot to keep it in, or 0
    int32_t factor
    int32_t gain
    float threshold
    int32_t subset  # LBP: where its 256 bits start, in bytes

cdef struct Leaf:
    int32_t branch
    bint starts_tree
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
    const Branch* branches
    const int32_t* strips


cdef struct Group:
    # 32 windows whose corners are a load each.
    Floats scale  # Haar: 1 / (area * standard deviation)
    const uint16_t* origin
    uint32_t live
    int32_t row
    int32_t place  # where the first of a row's group starts in the band's pixels
    char padding[44]  # to whole cache lines


cdef struct Cascade:
    int family
    int width
    int height
    bint tilted
    bint stumps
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
    Masks* kept  # two sets of slots
    int32_t* starts  # a batch's places, lane by lane
    Group* groups
    Queue* queues
    int queued[QUEUED_STAGES]
