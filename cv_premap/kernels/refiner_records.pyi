import numpy as np

FRAME: np.dtype[np.void]
STYLE: np.dtype[np.void]
ACTIVATION_UNIT: int
GROUP: int
INPUT_CHANNELS: int
LARGEST_ACTIVATION: int
MOST_PIXELS: int
