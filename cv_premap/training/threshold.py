"""The default threshold of a finished detector, from what it finds in held-back photos."""

from __future__ import annotations

import numpy as np

from cv_premap.evaluation.curves import Curve

# In the F-measure that is maximised, recall counts this much beside precision. False boxes annoy more.
_RECALL_WEIGHT = 0.7
# Thresholds within this of the best F-measure count as equally good, since few photos cannot tell them apart.
_TOLERANCE = 0.01


def default_threshold(curve: Curve) -> float | None:
    """The middle of the thresholds that are as good as any. None if nothing was found."""
    if not curve.hits[-1]:
        return None
    square = _RECALL_WEIGHT**2
    measures = (1 + square) * curve.hits / (curve.hits + curve.false_positives + square * curve.objects)
    good = np.flatnonzero(measures >= measures.max() - _TOLERANCE * measures.max())
    # Any threshold down to the next score keeps the same boxes.
    lowest = curve.thresholds[min(good[-1] + 1, len(measures) - 1)]
    return float(curve.thresholds[good[0]] + lowest) / 2


def typical_score(curve: Curve, threshold: float) -> float:
    """That of the median object among those that reach the threshold."""
    found = curve.hits[curve.thresholds >= threshold][-1]
    return float(curve.thresholds[curve.hits.searchsorted(max(found / 2, 1))])
