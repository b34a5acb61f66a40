"""Names for the array types that cross module borders."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Image = NDArray[Any]  # uint8, which cv2's own annotations never promise
Ints = NDArray[np.int32]
Floats = NDArray[np.float64]
Size = tuple[int, int]  # width, height
