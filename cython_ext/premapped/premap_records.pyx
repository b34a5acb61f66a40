"""The pre-mapped family's record and constants as Python sees them, from the kernels' own declarations."""
import numpy as np

from premapped cimport records
from premapped.records cimport Weak

cdef Weak weak
cdef Weak[:] weaks = <Weak[:1]>&weak

WEAK = np.asarray(weaks).dtype
CELL = records.CELL
MARGIN = records.MARGIN
DIMENSIONS = records.DIMENSIONS
TABLE_BINS = records.TABLE_BINS
MAX_VIEWS = records.MAX_VIEWS


cdef tuple by_code(dict codes):
    return tuple(sorted(codes, key=codes.get))


# The kernels take a name's index in these.
FEATURE_TYPES = by_code({"HOG": records.HOG, "COV": records.COV})
MAPPINGS = by_code({"NONE": records.NONE, "MIM": records.MIM, "CSM": records.CSM})
