import numpy as np

LAYER: np.dtype[np.void]
HIT: np.dtype[np.void]
COLOURS: dict[str, int]
