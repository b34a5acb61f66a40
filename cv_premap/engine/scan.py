"""The one scan driver: runs a family's kernel over a pyramid's layers, on the thread pool."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cv_premap import kernels
from cv_premap.arrays import Array
from cv_premap.engine import threads
from cv_premap.engine.pyramid import workspace
from cv_premap.errors import InputError
from cv_premap.kernels.scan_records import HIT as HIT

if TYPE_CHECKING:
    from cv_premap.kernels.scan import Pyramid, Scanner

# Waking a thread costs about as much as scanning this many pixels.
_PIXELS_PER_THREAD = 20_000

MAX_HITS = 5_000_000
MAX_WORK = 5_000_000_000  # runs of pre-mapped weak classifiers, after the first few of each window
MAX_SCRATCH = 1 << 30  # bytes for each thread

_SMALLER = "use a smaller image or a larger minimum size"
_REFUSALS = (
    f"over {MAX_HITS:,} windows pass the cascade, which is the limit; {_SMALLER}, or train more stages",
    f"the cascade rejects windows so late that it passes the limit of {MAX_WORK:,} tests; {_SMALLER}",
    f"one row of the model's windows needs over {MAX_SCRATCH >> 20} MB, which is the limit; {_SMALLER}",
)


def scan(pyramid: Pyramid, scanner: Scanner, layers: Array) -> Array:
    """The HIT records of contiguous LAYER records, by layer, then y, then x, on any thread count."""
    count = threads.free_threads()
    job = kernels.scan.Scan(pyramid, scanner, layers, count, (MAX_HITS, MAX_WORK, MAX_SCRATCH))
    kind = kernels.scan.Workspace  # now, as a thread may come after the instruction set has changed
    if count > 1 and (useful := int(job.pixels // _PIXELS_PER_THREAD)) > 1:
        threads.share(lambda: job.work(workspace(kind)), min(count, useful))
    else:
        job.work(workspace(kind))
    if (limit := job.finish()) is not None:
        raise InputError(_REFUSALS[limit])
    return job.hits()
