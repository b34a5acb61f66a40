"""Training samples and their features."""

from __future__ import annotations

import cv2
import numpy as np

from cv_premap import kernels
from cv_premap.arrays import Array, Floats, Image, Ints
from cv_premap.engine.threads import free_threads, parallel_map
from cv_premap.families.opencv.training import recipe
from cv_premap.families.opencv.training.pool import Pool

_LARGEST_SHARE = 1024  # features whose histograms fit in the cache together
_SMALLEST_SHARE = 128  # fewer do not repay the integral images that each share builds
_MASS_SCALE = 2.0**30  # the sum of all masses must fit in a signed 32-bit half


def haar_norms(windows: Image) -> Array:
    """Each window's contrast norm, or 0 where the detector rejects the window as flat."""
    return kernels.splits.haar_norms(np.ascontiguousarray(windows))


def sharpen(windows: Image) -> None:
    """An unsharp mask, in place."""
    blur = np.outer([1, 2, 1], [1, 2, 1]) / 16
    kernel = np.pad([[1 + recipe.SHARPENING]], 1) - recipe.SHARPENING * blur
    # The windows are filtered as one tall image, some at a time so that the copies stay small.
    for part in np.array_split(windows, len(windows) // 128 + 1):
        apart = np.pad(part, ((0, 0), (1, 1), (0, 0)), "reflect")
        part[:] = cv2.filter2D(apart.reshape(-1, part.shape[2]), -1, kernel).reshape(apart.shape)[:, 1:-1]


class Samples:
    """Some of the windows (n, height, width). `norms` is None for LBP."""

    def __init__(self, pool: Pool, windows: Image, norms: Array | None, chosen: Array) -> None:
        self._pool = pool
        self._count = len(chosen)
        block = kernels.splits.BLOCK
        self._windows = np.ascontiguousarray(windows)
        self._chosen = np.resize(chosen, -(-len(chosen) // block) * block).astype(np.intp)
        self._norms = None if norms is None else norms[self._chosen]

    def responses(self, placements: Ints) -> Array:
        """(features, samples): Haar values or LBP codes, exactly as the detector has them."""
        return self._splitter(placements).responses()[:, : self._count]

    def masses(self, weights: Floats, targets: Floats) -> Array:
        """The samples' weights and targets in the form that `gains` takes."""
        pulls = weights * targets
        scale = _MASS_SCALE / max(weights.sum(), np.abs(pulls).sum())
        masses = np.zeros(len(self._chosen), np.int64)
        masses[: self._count] = ((scale * pulls).astype(np.int64) << 32) + (scale * weights).astype(np.int64)
        return masses

    def gains(self, placements: Ints, masses: Array, discrete: bool) -> Floats:
        """An estimate of how well each feature can split the samples. Higher is better."""
        shares = max(
            -(-len(placements) // _LARGEST_SHARE), min(free_threads(), len(placements) // _SMALLEST_SHARE), 1
        )
        parts = np.array_split(placements, shares)
        return np.concatenate(parallel_map(lambda part: self._splitter(part).gains(masses, discrete), parts))

    def _splitter(self, placements: Ints) -> kernels.splits.Splitter:
        return kernels.splits.Splitter(
            self._windows, self._chosen, self._norms, *self._pool.rectangles(placements)
        )
