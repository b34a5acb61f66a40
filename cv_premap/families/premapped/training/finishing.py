"""What a trained cascade needs to be a detector: box regression, and scores on a common scale."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from cv_premap.arrays import Array, Floats
from cv_premap.families.premapped.detector import compile_cascade
from cv_premap.families.premapped.model import NO_WEAKS, PremappedCascade
from cv_premap.families.premapped.training.regression import fit_regressors
from cv_premap.families.premapped.training.search import block_pool
from cv_premap.training.loop import CascadeTrainer

_TYPICAL_SCORE = 10.0  # of a positive; the default threshold is 0
_NEIGHBOUR_SCORE = 0.35
_OCTAVE_SCORE = 2.5
_FALSE_WINDOWS = 0.1  # that reach the default threshold in a frame of background
_FRAME, _LEAST_WINDOWS = (640, 480), 10_000
_TAIL = 40  # the fewest scores to extrapolate from
_REGRESSION_SPREAD = 3  # times the jitter that the stages were trained on
_LEAST_REGRESSION_SAMPLES = 500


def finish(trainer: CascadeTrainer[Array], model: PremappedCascade, copies: int) -> PremappedCascade:
    """`model` is that of the trainer's stages, and will be one of `copies` views."""
    rng = np.random.default_rng([trainer.options.seed, len(trainer.stages), 1])
    view = model.views[0]
    if trainer.options.augment:
        view = replace(view, regressors=_regressors(trainer, model, rng))
    zero, typical = _landmarks(trainer, model, copies, rng)
    gain = np.float32(_TYPICAL_SCORE / (typical - zero))
    weaks = view.weaks.copy()
    weaks["table"][0] -= np.float32(zero)
    weaks["table"] *= gain
    weaks["floor"] = (weaks["floor"] - np.float32(zero)) * gain
    return replace(
        model,
        views=(replace(view, weaks=weaks),),
        neighbour_score=_NEIGHBOUR_SCORE,
        octave_score=_OCTAVE_SCORE,
    )


def _regressors(trainer: CascadeTrainer[Array], model: PremappedCascade, rng: np.random.Generator) -> Array:
    drawn = trainer.positives.jittered(trainer.positive_count, rng, _REGRESSION_SPREAD)
    passing = np.flatnonzero(trainer.family.score(trainer.stages, drawn.samples) > -np.inf).astype(np.int32)
    if len(passing) < _LEAST_REGRESSION_SAMPLES:
        return NO_WEAKS
    pool = block_pool(model.feature_type, model.views[0].cells)
    return fit_regressors(
        compile_cascade(model), pool, drawn.samples, passing, drawn.adjustments[passing], rng
    )


def _landmarks(
    trainer: CascadeTrainer[Array], model: PremappedCascade, copies: int, rng: np.random.Generator
) -> tuple[float, float]:
    """The score that few background windows reach, and a typical positive's, which is higher."""
    scores = trainer.family.score(trainer.stages, trainer.collect_positives(rng)[0])
    low, typical = np.quantile(scores, [0.1, 0.5]) if len(scores) else (0.0, 1.0)
    haul = trainer.backgrounds.mine(model.detector(), trainer.options.num_neg, rng)
    zero = float(model.views[0].weaks["floor"][-1])
    if haul.scores:
        # The haul is a sample of the windows that pass.
        allowed = haul.count * _FALSE_WINDOWS / (copies * _windows_in_frame(model) * haul.acceptance_ratio)
        zero = max(zero, _score_exceeded(np.concatenate(haul.scores), allowed))
    # Detection adds to the scores of large windows, by one octave's worth on average.
    zero += (float(typical) - zero) * _OCTAVE_SCORE / (_TYPICAL_SCORE + _OCTAVE_SCORE)
    # A short cascade cannot reach that rate, and should still find things.
    zero = min(zero, float(low))
    return zero, max(float(typical), zero + 1e-3)


def _windows_in_frame(model: PremappedCascade) -> int:
    grid = model.grid
    across, down = grid.window_counts(
        grid.layers(_FRAME, grid.scales(_FRAME, model.first_scale, model.scale_step))
    )
    return max(int(across @ down), _LEAST_WINDOWS)


def _score_exceeded(scores: Floats, times: float) -> float:
    """The score that this many exceed. The very highest are too few to go by, so the tail is extrapolated."""
    if times >= len(scores):
        return -math.inf
    tail = np.sort(scores)[-max(math.ceil(times), _TAIL) :]
    return float(tail[0] + (tail.mean() - tail[0]) * math.log(len(tail) / times))
