# An OpenCV cascade as the kernels read it, and the memory of one scan.
#
# cv_premap/families/opencv/plan.py makes the records. They arrive as typed views, so a record whose types
# differ from its struct is refused. Python reads the constants that it shares from `opencv_scan.constants`.
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uint64_t

from simd.lanes cimport F32, I32, Mask32
from engine.scanner cimport Band
from opencv.steps cimport HOG_STEP


cdef enum:  # feature types
    HAAR
    LBP
    HOG

cdef enum:  # ways to read a feature, which `Kind` in corners.py describes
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
    GROUP = 16  # windows in a group
    LANES = 2 * GROUP  # windows that are tested at once: one vector of 16-bit sums
    QUEUED_STAGES = 32  # only this many stages have a queue; too few windows reach later ones to matter
    CHUNK = 64  # the most groups that go through the stages together: a bit each in a word
    # A queue may hold nearly a batch, and then gain a whole chunk and a batch from each earlier queue.
    QUEUE_ROOM = CHUNK * GROUP + (QUEUED_STAGES + 1) * LANES
    # A 16-bit Haar value is widened by putting it in the upper half of 32 bits, which keeps its sign for
    # free. So all Haar values and thresholds are multiplied by this, which changes no rounding.
    HAAR_UNIT = 1 << 16
    SPREAD_UNIT = 256  # a window's spread is its standard deviation times this, which fits 15 bits
    # A load that crosses a cache line costs two. So a tile's rows hold everything twice: each line has 16
    # words and then the next 16, and any 16 words in a row can be read from one line.
    COPIES = 2
    SIGNED_AREA = 33025  # the most pixels whose squares are sure to add up to under 2 ** 31
    RUN = 2 * LANES  # columns that are integrated at once: a vector of even ones and a vector of odd ones
    HOG_BINS = 9  # orientations
    HOG_RUN = HOG_STEP * LANES  # columns that are integrated at once: as many as 32 windows span


# One number, or one yes or no, for each of 32 windows. That takes two vectors of 32-bit lanes, and parting
# the windows by parity makes widening from 16 bits a shift or a mask.
cdef struct Ints:
    I32 even
    I32 odd

cdef struct Floats:
    F32 even
    F32 odd

cdef struct Masks:
    Mask32 even
    Mask32 odd


# A branch is one step down a tree: a feature, a test of its value, and what the stage's sum gains in the
# windows that pass the test. Windows in lanes cannot each go their own way, so all of them try every
# branch, and a mask says which took it. A branch deeper in a tree counts only for the windows that took
# the one leading to it, which are remembered in a numbered slot. Fields share words, to save loads.
cdef struct Branch:
    uint64_t corners[2]  # offsets of 16 bits each. Haar: eight corners. LBP: four columns and four rows
    uint32_t form  # the kind, and in the high half a ninth corner
    uint32_t slots  # where it starts, and in the high half the slot to keep it in, or 0
    int32_t factor  # a narrow feature's whole weight, in both halves; a wide one's first rectangle
    int32_t gain  # in the stage's fixed point
    float threshold  # Haar and HOG: the branch is taken below this
    int32_t start  # LBP: where its table of codes starts. Screening a wide Haar feature: its sum's first term
    int32_t limit  # screening: the threshold as a multiple of a window's spread, in both halves
    int32_t low_limit  # and one a little lower
    int32_t loss  # screening: the gain in 16 bits, in both halves, if it is positive
    int32_t refund  # and if it is negative

# A leaf record holds a branch's values as the file has them, in the file's order. They serve to repeat
# OpenCV's own floating-point sum, for a window that is reported or that lies too near a threshold.
cdef struct Leaf:
    int32_t branch
    int32_t starts_tree
    float otherwise  # the tree's value for a window that gets this far and does not take the branch
    float value  # and for one that does

# A stage is a run of branches and the sum that a window needs. Gains are added as integers, which is quick
# but slightly off, so two limits enclose the sums that the exact calculation has to settle. A record may
# instead stand for the stage's screening, which screening.pxd describes.
cdef struct StageRecord:
    double pass_mark  # for the exact sum
    int32_t first  # branch
    int32_t count
    int32_t low  # gains below this surely fail
    int32_t high  # gains from this up surely pass
    int32_t thin_row  # a group from a row with no more windows than this joins the stage's queue
    int32_t thin_batch  # likewise for a batch from an earlier queue
    int32_t screens  # 1 if the record stands for the screening, to which the rest belong
    int32_t first_loss  # what is lost by taking every branch
    int32_t most_lost  # a window that loses more surely fails
    int32_t safely_lost  # stage 0: a window that loses no more surely passes

# The distance from a window's origin to a feature's corner depends on how the integral images are stored.
# So the branches, and the strips into which wide features are cut, exist once for each way of storing them.
cdef struct Offsets:
    const Branch* branches
    const int32_t* strips  # four corners each


# What a group of Haar windows needs only now and then, and so keeps apart. The exact contrast norms take a
# root and a division in float64, and are worked out from the sums once a stage cannot be screened.
cdef struct Contrast:
    int32_t sums[GROUP]  # of each window's inner pixels
    uint32_t squares[GROUP]
    float scales[GROUP]

# A group is 16 windows that stay together: neighbours in a row, or half of a batch taken from a queue. Either
# way the same corner of all 16 lies side by side in memory, so it takes one load. Any two groups can be
# tested at once.
cdef struct Group:
    uint16_t spreads[GROUP]  # Haar: each window's, to within 0.8
    const uint16_t* origin  # the first window's top left corner in the integral images
    Contrast* contrast
    uint32_t live  # a bit for each window that no stage has rejected
    int32_t row
    int32_t place  # where the first of a row's group starts in the band's pixels
    bint has_scales

# Where two groups' integral images start. In a batch they adjoin, so that one load reads both.
cdef struct Origins:
    const uint16_t* low
    const uint16_t* high
    bint adjoin


# The plan is the whole cascade, prepared once and then only read, by any number of threads. It points into
# the arrays of the Python class of the same name, where the fields are described.
cdef struct Plan:
    int feature_type
    int width
    int height
    bint tilted
    bint stumps
    int slots
    int tile_pixels
    int tile_columns
    int tile_pitch
    int pack_columns
    int pack_rows
    float flat_norm
    float hog_unit
    int stage_count
    const StageRecord* stages  # in the order that they are run
    const StageRecord* scoring_stage  # the file's last, whose sum is a window's score
    const Leaf* leaves
    const uint8_t* subsets
    const int32_t* strip_starts
    const float* weights
    const int32_t* strip_weights
    Offsets offsets[3]  # in a pack, and in tiles whose windows are 1 and 2 pixels apart


# Most windows fail early, and a group with few survivors would waste its lanes. The survivors wait in the
# queue of their next stage until 32 have gathered. Only each one's place and two sums are kept.
cdef struct Queue:
    int32_t places[QUEUE_ROOM]
    int32_t sums[QUEUE_ROOM]
    uint32_t squares[QUEUE_ROOM]


# All that one thread changes while it scans one band. The buffers are parts of the thread's scratch memory.
# The tile holds the integral images of a block of neighbouring windows, small enough to stay in the cache.
# The pack holds those of the 32 unrelated windows of a batch, interleaved.
cdef struct Work:
    const Plan* plan
    Band* band
    # The band's pixels. Each word has a pixel in its low byte and the one below in its high byte.
    uint16_t* pixels
    Py_ssize_t pitch
    int row_shift  # 1 if only even rows are kept
    bint is_small  # one chunk holds all of the band's windows
    uint16_t* tile
    Py_ssize_t tile_rows
    int32_t* columns  # the sums of squares down each column of a tile, and across them
    uint16_t* pack
    bint pack_has_borders
    uint8_t* skipping  # for each row of windows: whether the next one is skipped
    Masks* kept  # two sets of slots
    int32_t* starts  # a batch's places, lane by lane
    Group* groups  # a chunk, and then the two of a batch
    Contrast* contrasts  # theirs
    Queue* queues
    int queued[QUEUED_STAGES]
