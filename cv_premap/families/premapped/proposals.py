"""From the windows that pass a short cascade to the few boxes that a refiner looks at."""

from __future__ import annotations

import numpy as np

from cv_premap.boxes import clipped
from cv_premap.detections import Detections
from cv_premap.engine.suppression import Overlaps, suppress
from cv_premap.families.premapped.layers import LayerPlan
from cv_premap.families.premapped.model import PremappedCascade

# Only so many windows for each proposal are merged, which bounds the time on an image where all pass.
_WINDOWS_PER_PROPOSAL = 30


def most_proposals(model: PremappedCascade, plan: LayerPlan) -> int:
    return int(max(model.least_proposals, model.proposal_density * plan.pixels / 1e6))


def select_proposals(found: Detections, plan: LayerPlan, model: PremappedCascade) -> Detections:
    """`found` has a box for each window, best first. Boxes are cut to the image, as labels are."""
    most = most_proposals(model, plan)
    boxes = clipped(found.boxes, np.array([0, 0, *plan.image_size]))
    kept = np.flatnonzero(np.minimum(boxes[:, 2], boxes[:, 3]) >= 1)[: _WINDOWS_PER_PROPOSAL * most]
    found = found.replace(boxes=boxes)
    if len(kept) < len(found):
        found = found[kept]
    if not len(found):
        return found
    votes = found.scores - found.scores[-1] + 1
    overlaps = Overlaps(iou=model.proposal_overlap, agreement=model.agreement)
    return suppress(found, votes, overlaps, model.proposal_score)[:most]
