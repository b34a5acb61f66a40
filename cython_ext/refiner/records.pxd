# What the refiner's kernels share with Python. refiner_records.pyx exports it.
from libc.stdint cimport int32_t, int64_t, uint32_t


cdef enum:
    INPUT_CHANNELS = 4  # brightness, two colour differences, and the stretch
    ACTIVATION_UNIT = 256  # a value of 1, as the network's whole numbers hold it
    LARGEST_ACTIVATION = 4095
    MOST_PIXELS = 8192  # in a crop
    # Crops that go through a layer together, so that a dense layer's weights are fetched once for all.
    GROUP = 8


# A frame says where one crop lies in its source. The source is an octave of the pyramid in detection, and a
# copied piece of one in training.
cdef struct Frame:
    # The source's first byte among all pixels, and its shape. Plane follows plane.
    int64_t start
    int32_t planes
    int32_t width
    int32_t height
    # The square root of the box's aspect ratio over the crop's, which resampling would hide.
    float stretch
    # Where the middle of the crop lies in the source, and how far one crop pixel across and down moves that.
    float centre[2]
    float across[2]
    float down[2]
    # Left, top, right and bottom of the picture, in the source. All channels are 0 beyond them.
    float bounds[4]


# A style is the random change that one training crop gets before it is normalised.
cdef struct Style:
    float contrast
    float bend  # of the tone curve: what black and white gain over mid grey, as a share of the range
    float light[2]  # grey levels gained for each pixel across and down
    float colours[4]  # a 2 x 2 matrix for the two colour differences
    float cast[2]
    float noise  # the range of what is added to brightness, in grey levels
    float hidden[4]  # left, top, right and bottom of a part that is painted over, in pixels from the middle
    float paint  # its brightness
    uint32_t seed
