"""A pre-mapped training run: a model of one step or of two, then its file and its closing check."""

from __future__ import annotations

from dataclasses import replace

from cv_premap.detections import DEFAULT_NAMES
from cv_premap.engine.framing import SquareFraming
from cv_premap.families.metadata import checked_names
from cv_premap.families.premapped.training import recipe
from cv_premap.families.premapped.training.one_step import train_one_step
from cv_premap.families.premapped.training.two_steps import train_two_steps, wants_refiner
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
    if options.square_side:
        model = replace(model, square_framing=SquareFraming(options.square_side, options.square_drop or 0.0))
    if checkpoint:
        checkpoint.save_cascade(model, finished=True)
    record = check_model(model, views, steps.dataset)
    steps.note_problems()
    return record


def memory_shares(options: TrainingOptions) -> MemoryShares:
    return MemoryShares.of(options.memory_budget, recipe.MEMORY_SHARES[options.feature_type])
