"""The refiner's records and constants as Python sees them, derived from the kernels' own declarations."""
import numpy as np

from refiner cimport records
from refiner.records cimport Frame, Style

cdef Frame frame
cdef Style style
cdef Frame[:] frames = <Frame[:1]>&frame
cdef Style[:] styles = <Style[:1]>&style

FRAME = np.asarray(frames).dtype
STYLE = np.asarray(styles).dtype
ACTIVATION_UNIT = records.ACTIVATION_UNIT
GROUP = records.GROUP
INPUT_CHANNELS = records.INPUT_CHANNELS
LARGEST_ACTIVATION = records.LARGEST_ACTIVATION
MOST_PIXELS = records.MOST_PIXELS
