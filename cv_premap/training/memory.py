"""How training divides its memory budget."""

from __future__ import annotations

import math
from typing import NamedTuple

from cv_premap.training.options import TrainingOptions


class Shares(NamedTuple):
    """In bytes."""

    cache: int  # decoded images
    patches: int
    samples: int  # each class in a stage; one of them is held twice for a moment


def shares_of(options: TrainingOptions) -> Shares:
    # COV's images are grey and its samples are five times HOG's.
    parts = (0.12, 0.1, 0.22) if options.feature_type == "COV" else (0.35, 0.2, 0.12)
    cache, patches, samples = (int(part * options.memory_budget) for part in parts)
    if not options.is_premapped:
        # Haar and LBP samples are whole windows, so large ones take the cache's room.
        cache -= min(cache, 3 * ((options.num_pos or 0) + options.num_neg) * math.prod(options.window))
    return Shares(cache, patches, samples)
