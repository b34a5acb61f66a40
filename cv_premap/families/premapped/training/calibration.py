"""Puts a cascade's scores on the common scale: 0 at its default threshold, 10 for a typical object."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from cv_premap.arrays import Array, Floats
from cv_premap.datasets.splits import DataSet
from cv_premap.families.premapped.model import PremappedCascade
from cv_premap.families.premapped.training import recipe
from cv_premap.training.loop import CascadeTrainer
from cv_premap.training.threshold import default_threshold, typical_score
from cv_premap.training.trials import held_back_curve


def calibrated(
    model: PremappedCascade, trainer: CascadeTrainer[Array], copies: int, rng: np.random.Generator
) -> PremappedCascade:
    """`model` is that of the trainer's stages, and one of `copies` views that share the false alarms."""
    model = rescaled(model, *_threshold_and_typical_score(trainer, model, copies, rng))
    return replace(model, octave_score=recipe.OCTAVE_SCORE)


def calibrated_on_photos(model: PremappedCascade, dataset: DataSet) -> PremappedCascade:
    """With the threshold that suits the held-back photos, for all views at once. Crops cannot tell it."""
    curve = held_back_curve(model, dataset)
    if curve is None or curve.hits[-1] < recipe.LEAST_CALIBRATING_HITS:
        return model
    threshold = default_threshold(curve)
    if threshold is None:
        return model
    typical = max(typical_score(curve, threshold), threshold + recipe.LEAST_TYPICAL_MARGIN)
    return rescaled(model, threshold, typical)


def rescaled(model: PremappedCascade, zero: float, typical: float) -> PremappedCascade:
    """With its scores moved and stretched, so that these two become the threshold and the typical score."""
    gain, views = np.float32(recipe.TYPICAL_SCORE / (typical - zero)), []
    for view in model.views:
        weaks = view.weaks.copy()
        weaks["table"][0] -= np.float32(zero)
        weaks["table"] *= gain
        weaks["floor"] = (weaks["floor"] - np.float32(zero)) * gain
        views.append(replace(view, weaks=weaks))
    octave_score = float(model.octave_score * gain)
    return replace(
        model, views=tuple(views), neighbour_score=recipe.NEIGHBOUR_SCORE, octave_score=octave_score
    )


def _threshold_and_typical_score(
    trainer: CascadeTrainer[Array], model: PremappedCascade, copies: int, rng: np.random.Generator
) -> tuple[float, float]:
    """The score that few background windows reach, and a typical positive's, which is higher."""
    scores = trainer.family.score(trainer.stages, trainer.collect_positives(rng)[0])
    low, typical = np.quantile(scores, [recipe.MOST_POSITIVES_LOST, 0.5]) if len(scores) else (0.0, 1.0)
    mined = trainer.backgrounds.mine(model.detector(), trainer.options.num_neg, rng)
    zero = float(model.views[0].weaks["floor"][-1])
    if mined.scores:
        # The mined negatives are a random part of the windows that pass.
        windows = max(windows_in_frame(model), recipe.LEAST_FRAME_WINDOWS)
        allowed = mined.count * recipe.FALSE_WINDOWS / (copies * windows * mined.acceptance_ratio)
        zero = max(zero, score_exceeded(np.concatenate(mined.scores), allowed))
    # Detection adds to the scores of large windows, by one octave's worth on average.
    zero += (float(typical) - zero) * recipe.OCTAVE_SCORE / (recipe.TYPICAL_SCORE + recipe.OCTAVE_SCORE)
    # A short cascade cannot reach that rate, and should still find things.
    zero = min(zero, float(low))
    return zero, max(float(typical), zero + 1e-3)


def windows_in_frame(model: PremappedCascade) -> int:
    grid = model.grid
    across, down = grid.window_counts(
        grid.layers(recipe.FRAME, grid.scales(recipe.FRAME, model.first_scale, model.scale_step))
    )
    return int(across @ down)


def score_exceeded(scores: Floats, times: float) -> float:
    """The score that this many exceed. The very highest are too few to go by, so the tail is extrapolated."""
    if times >= len(scores):
        return -math.inf
    tail = np.sort(scores)[-max(math.ceil(times), recipe.LEAST_TAIL) :]
    return float(tail[0] + (tail.mean() - tail[0]) * math.log(len(tail) / times))
