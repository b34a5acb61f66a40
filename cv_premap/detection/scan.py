"""The one scan driver: runs a family's kernel over a pyramid's layers, on the thread pool."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from cv_premap import kernels, threads
from cv_premap.arrays import Array
from cv_premap.detection.pyramid import workspace

if TYPE_CHECKING:
    from cv_premap.kernels.scan import Pyramid, Scanner

# A window that passed: its layer's index, its corner in that layer, and what the kernel said of it.
HIT = np.dtype(
    [(name, np.int32) for name in ("layer", "x", "y", "view")]
    + [("score", np.float64), ("adjust", np.float32, 4)]
)

# Waking a thread costs about as much as scanning this many pixels.
_PIXELS_PER_THREAD = 20_000


def scan(pyramid: Pyramid, scanner: Scanner, layers: Array) -> Array:
    """The HIT records of contiguous LAYER records, by layer, then y, then x, on any thread count."""
    count = threads.free_threads()
    job = kernels.scan.Scan(pyramid, scanner, layers.view(np.uint8), count)
    threads.share(lambda: job.work(workspace()), min(count, int(job.pixels // _PIXELS_PER_THREAD)))
    return np.frombuffer(job.hits(), HIT)
