import numpy as np

WEAK: np.dtype[np.void]
CELL: int
MARGIN: int
DIMENSIONS: int
TABLE_BINS: int
MAX_VIEWS: int
FEATURE_TYPES: tuple[str, ...]
MAPPINGS: tuple[str, ...]
