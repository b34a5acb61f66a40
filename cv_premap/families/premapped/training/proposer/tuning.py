"""How many boxes a finished proposer hands on."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cv_premap.datasets.splits import DataSet
from cv_premap.engine.sizes import SizeLimits
from cv_premap.families.premapped.model import PremappedCascade
from cv_premap.families.premapped.training.proposer import recipe
from cv_premap.families.premapped.training.recipe import FRAME


def tuned(model: PremappedCascade, dataset: DataSet) -> PremappedCascade:
    objects = len(dataset.training.instances) / len(dataset.labelled.pictures)
    most = recipe.SPARE_PROPOSALS + recipe.PROPOSALS_PER_OBJECT * objects
    pixels = max(model.detector().plan(FRAME, model.scale_step, SizeLimits.of(None, None)).pixels, 50_000)
    return replace(
        model,
        proposal_density=float(np.minimum(most * 1e6 / pixels, 1e5)),
        least_proposals=recipe.LEAST_PROPOSALS,
    )
