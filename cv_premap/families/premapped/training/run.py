"""A pre-mapped training run: a model of one step or of two, then its file and its closing check."""

from __future__ import annotations

import math
from dataclasses import replace

from cv_premap.arrays import Size
from cv_premap.detections import DEFAULT_NAMES
from cv_premap.engine.framing import SquareFraming
from cv_premap.families.metadata import checked_names
from cv_premap.families.premapped.model import MOST_ENLARGEMENT, PremappedCascade
from cv_premap.families.premapped.training import recipe
from cv_premap.families.premapped.training.one_step import train_one_step
from cv_premap.families.premapped.training.two_steps import train_two_steps, wants_refiner
from cv_premap.refiner.model import CUES
from cv_premap.training.check import check_model
from cv_premap.training.memory import MemoryShares
from cv_premap.training.options import TrainingOptions
from cv_premap.training.record import TrainingRecord
from cv_premap.training.steps import Request, RunSteps


def train(request: Request) -> TrainingRecord:
    options, checkpoint = request.options, request.checkpoint
    grey = options.channels == "GREY" or not options.uses("channels")
    steps = RunSteps(request, memory_shares(options), grey=grey)
    names = checked_names(steps.dataset.labelled.names or DEFAULT_NAMES)
    train_model = train_two_steps if wants_refiner(steps.dataset, options) else train_one_step
    options, model, views = train_model(steps, options, names, checkpoint)
    model = replace(model, options=options.shaping_values(steps.memory_limited))
    if options.search_from:
        model = searching_from(model, options.search_from)
    if options.square_side:
        model = replace(model, square_framing=SquareFraming(options.square_side, options.square_drop or 0.0))
    if checkpoint:
        checkpoint.save_cascade(model, finished=True)
    record = check_model(model, views, steps.dataset)
    steps.note_problems()
    return record


def searching_from(model: PremappedCascade, size: Size) -> PremappedCascade:
    """With the first layer's box of this area. A minimum size still reaches as small objects as before."""
    factor = math.sqrt(math.prod(size) / math.prod(model.views[0].object_size)) / model.first_scale
    views = tuple(
        replace(view, window=(max(round(view.window[0] * factor), 1), max(round(view.window[1] * factor), 1)))
        for view in model.views
    )
    # The bonus for size counts from the first layer, so what depends on it moves to make up for that.
    octaves = min(math.log2(factor), model.max_octaves)
    lost, refiner = model.octave_score * octaves, model.refiner
    if refiner:
        *weights, constant = refiner.cue_weights
        refiner = replace(
            refiner, cue_weights=(*weights, constant + lost * weights[CUES.index("cascade score")])
        )
    return replace(
        model,
        views=views,
        first_scale=model.first_scale * factor,
        max_enlargement=min(model.max_enlargement * max(factor, 1), MOST_ENLARGEMENT),
        max_octaves=model.max_octaves - octaves,
        proposal_score=model.proposal_score - lost,
        min_score=model.min_score if refiner else model.min_score - lost,
        refiner=refiner,
    )


def memory_shares(options: TrainingOptions) -> MemoryShares:
    return MemoryShares.of(options.memory_budget, recipe.MEMORY_SHARES[options.feature_type])
