"""What changed from one frame to the next: some cells, the camera's aim, or the whole scene."""

from __future__ import annotations

import math
from collections.abc import Sequence

import cv2
import numpy as np

from cv_premap import kernels
from cv_premap.arrays import Array, Image, Size
from cv_premap.video.tracking import recipe

_LEAST_CELLS_TO_ALIGN = 8  # on each side


class Changes:
    """Watches frames of one size. The public attributes describe the latest."""

    def __init__(self, size: Size) -> None:
        self.size = size
        self.cell = recipe.CELL * math.ceil(math.sqrt(size[0] * size[1] / recipe.MOST_CELLS) / recipe.CELL)
        self.cells = np.zeros((-(-size[1] // self.cell), -(-size[0] // self.cell)), np.uint8)
        self.count = 0  # of the cells that changed
        self.is_busy = self.is_widespread = self.is_cut = False
        self.shift = 0.0, 0.0  # of the whole picture, in pixels
        self.brightness = 1.0
        self.means: Array = np.empty(0, np.float32)  # of the cells
        self.noise = math.inf  # the grey levels by which a cell may differ and not have changed
        # Each cell as it was when it last counted as changed, so that slow changes add up.
        self._reference = np.zeros(self.cells.shape, np.float32)

    def watch(self, pixels: Image) -> None:
        """`pixels` is (height, width, channels). The first frame counts as a cut."""
        previous, self.means = self.means, np.empty(self.cells.shape, np.float32)
        kernels.thumbnails.cell_means(pixels, self.cell, self.means)
        self.shift, self.is_cut = (0.0, 0.0), not previous.size
        least, most = recipe.CHANGE_LIMITS
        if previous.size:
            # The estimate rises slowly, so that a sudden change of everything is not taken for noise.
            step = kernels.thumbnails.median_step(self.means, previous)
            self.noise = max(min(recipe.NOISE_STEPS * step, self.noise + 1, most), least)
        self.count, brightness = kernels.thumbnails.mark_changes(
            self.means, self._reference, self.noise if previous.size else -1, self.cells
        )
        self.brightness = brightness + 1
        self.is_busy = self.count > recipe.BUSY * self.cells.size
        self.is_widespread = self.count > recipe.WIDESPREAD * self.cells.size
        if self.is_widespread and previous.size:
            self._align(previous, self.means)

    def differ(self, means: Array, earlier: Array, share: float = recipe.CLEAR_CHANGE) -> Array:
        """Which cells differ by more than noise, and by more than this share of their brightness."""
        return np.asarray(np.abs(means - earlier) > np.maximum(share * means, self.noise))

    def cells_of(self, box: Sequence[float], margin: float = 0.0) -> tuple[slice, slice]:
        """The rows and columns that a box touches, when grown on each side by this share of its size."""
        x, y, width, height = box
        left, top = (x - margin * width) / self.cell, (y - margin * height) / self.cell
        right, bottom = (x + (1 + margin) * width) / self.cell, (y + (1 + margin) * height) / self.cell
        rows = slice(int(top) if top > 0 else 0, int(bottom) + 1 if bottom > 0 else 0)
        return rows, slice(int(left) if left > 0 else 0, int(right) + 1 if right > 0 else 0)

    def touch(self, box: Sequence[float]) -> bool:
        return self.count > 0 and 1 in self.cells[self.cells_of(box)].tobytes()

    def _align(self, previous: Array, means: Array) -> None:
        before, after = _standardised(previous), _standardised(means)
        difference = _difference(before, after)
        if min(means.shape) >= _LEAST_CELLS_TO_ALIGN:
            window = cv2.createHanningWindow(means.shape[::-1], cv2.CV_32F)
            (across, down), _ = cv2.phaseCorrelate(before * window, after * window)
            move = np.array([[1, 0, across], [0, 1, down]])
            moved = cv2.warpAffine(before, move, means.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
            if (residue := _difference(moved, after)) < recipe.SHIFT_RESIDUE * difference:
                self.shift, difference = (across * self.cell, down * self.cell), residue
        self.is_cut = 1 - difference / 2 < recipe.CUT_CORRELATION
        if self.is_cut:
            self.shift = 0.0, 0.0


def _standardised(means: Array) -> Array:
    """With zero mean and unit variance, which a change of light leaves alike."""
    mean, spread = (float(value[0, 0]) for value in cv2.meanStdDev(means))
    return (means - mean) / (spread + 1e-3)


def _difference(first: Array, second: Array) -> float:
    """The mean square. For standardised pictures it is twice what their correlation lacks of 1."""
    return float(cv2.norm(first, second, cv2.NORM_L2SQR)) / first.size
