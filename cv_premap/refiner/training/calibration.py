"""What is settled on held-back photos: how cues make a score, how boxes are suppressed, and the threshold."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cv_premap.arrays import Array, Floats
from cv_premap.detections import Detections
from cv_premap.engine import threads
from cv_premap.engine.suppression import Overlaps, suppress
from cv_premap.evaluation.curves import Curve
from cv_premap.evaluation.matching import FALSE, HIT, IGNORED, match_voc, overlaps
from cv_premap.refiner.model import Refiner
from cv_premap.refiner.runner import Candidates, RefinerRunner
from cv_premap.refiner.training import recipe
from cv_premap.refiner.training.loss import probabilities
from cv_premap.refiner.training.photos import Photo
from cv_premap.refiner.training.visits import Source, Visitor
from cv_premap.training.threshold import default_threshold, typical_score

_FOUND_IOU = 0.5
_USUAL_HIT = 4.0  # the logit of a typical object, where no photo was held back to tell
_NEWTON_STEPS = 12


class Trial(NamedTuple):
    """One held-back photo, and what both steps made of it."""

    source: Source
    photo: Photo  # without its pixels
    proposals: Detections
    candidates: Candidates


def try_on(sources: Sequence[Source], visitor: Visitor, refiner: Refiner) -> list[Trial]:
    runner = RefinerRunner(refiner)

    def trial(place: int) -> Trial | None:
        source = sources[place]
        photo = visitor.read(source.picture, np.random.default_rng(place))
        if photo is None:
            return None
        pyramid, proposals = visitor.propose(photo.image, 1)
        labels_only = replace(photo.as_seen(float(np.prod(visitor.design.smallest))), image=np.empty(0))
        return Trial(source, labels_only, proposals, runner.candidates(pyramid, proposals))

    return [made for made in threads.parallel_map(trial, range(len(sources))) if made]


def calibrated(
    refiner: Refiner, trials: Sequence[Trial], labelled: Sequence[Source], wanted_typical: float
) -> Refiner:
    """With scores that are 0 at the default threshold, and `wanted_typical` for the median object."""
    threshold, typical = 0.0, _USUAL_HIT
    choices = _fair_overlaps(refiner.overlaps, labelled)
    refiner = replace(refiner, overlaps=choices[0])
    if _object_count(trials):
        refiner = _with_cue_weights(_with_overlaps(refiner, choices, trials), trials)
        curve = refined_curve(refiner, trials)
        if (best := default_threshold(curve)) is not None:
            threshold = float(np.clip(best, -recipe.MOST_THRESHOLD, recipe.MOST_THRESHOLD))
            typical = typical_score(curve, threshold)
    weights = np.array(refiner.cue_weights)
    weights[-1] -= threshold
    return replace(
        refiner, cue_weights=tuple((weights * wanted_typical / max(typical - threshold, 1)).tolist())
    )


def refined_curve(refiner: Refiner, trials: Sequence[Trial]) -> Curve:
    runner = RefinerRunner(refiner)
    return curve_of([runner.suppress(runner.scored(trial.candidates)) for trial in trials], trials)


def curve_of(results: Sequence[Detections], trials: Sequence[Trial]) -> Curve:
    """Of all classes together. `results` has one for each trial."""
    outcomes = np.concatenate([np.empty(0, int), *map(_outcomes, results, trials)])
    scores = np.concatenate([np.empty(0), *(found.scores for found in results)])
    return Curve.of(scores, outcomes, _object_count(trials), len(trials))


def _object_count(trials: Sequence[Trial]) -> int:
    return sum(int(np.count_nonzero(~trial.photo.ignored)) for trial in trials)


def _outcomes(found: Detections, trial: Trial) -> Array:
    photo = trial.photo
    comparable = (found.labels[:, None] == photo.labels) | photo.ignored
    ious = overlaps(found.boxes, photo.boxes) * comparable
    outcomes = match_voc(ious, photo.ignored, _FOUND_IOU)
    # An ignored box may be a crowd, or be drawn loosely around something tiny.
    in_ignored = overlaps(found.boxes, photo.boxes[photo.ignored], np.array(True)).max(axis=1, initial=0)
    unjudged = (in_ignored > recipe.IGNORED_SHARE) | (not trial.source.has_background)
    # A second box on a labelled object is wrong in any photo.
    unjudged &= ious[:, ~photo.ignored].max(axis=1, initial=0) < recipe.NEAR_IOU
    return np.where((outcomes == FALSE) & unjudged, IGNORED, outcomes)


def _fair_overlaps(usual: Overlaps, labelled: Sequence[Source]) -> list[Overlaps]:
    """The limits, usual ones first, under which hardly any labelled object would suppress another."""
    choices = [usual, *(usual._replace(cover=cover, iou=iou) for cover, iou in recipe.OVERLAP_CHOICES)]
    truths = [
        Detections(picture.boxes, np.zeros(len(picture.boxes)), picture.labels)[~picture.ignored]
        for picture, _ in labelled[:: len(labelled) // recipe.JUDGED_PHOTOS + 1]
    ]
    kept = [sum(len(suppress(truth, np.ones(len(truth)), choice)) for truth in truths) for choice in choices]
    least = min((1 - recipe.MOST_SUPPRESSED) * sum(map(len, truths)), max(kept))
    return [choice for choice, count in zip(choices, kept, strict=True) if count >= least]


def _with_overlaps(refiner: Refiner, choices: Sequence[Overlaps], trials: Sequence[Trial]) -> Refiner:
    refiners = [replace(refiner, overlaps=choice) for choice in choices]
    # AP alone would favour duplicates, which cost it little and lengthen its tail.
    curves = [refined_curve(each, trials) for each in refiners]
    merits = [(curve.average_precision() + 1 - curve.log_average_miss()) / 2 for curve in curves]
    merits[0] += max(recipe.LEAST_GAIN, recipe.LEAST_OBJECTS_GAINED / _object_count(trials))
    return refiners[int(np.argmax(merits))]


def _with_cue_weights(refiner: Refiner, trials: Sequence[Trial]) -> Refiner:
    """Fitted so that a score is the logit that its box is a hit."""
    runner, cues, outcomes = RefinerRunner(refiner), [], []
    for trial in trials:
        kept = runner.suppress(runner.scored(trial.candidates))
        cues.append(trial.candidates.cues[kept.ids])
        outcomes.append(_outcomes(kept, trial))
    judged = np.concatenate(outcomes) != IGNORED
    if not judged.any():
        return refiner
    weights = _logistic_fit(
        np.vstack(cues)[judged], np.concatenate(outcomes)[judged] == HIT, np.array(refiner.cue_weights)
    )
    return replace(refiner, cue_weights=tuple(weights.tolist()))


def _logistic_fit(cues: Floats, is_hit: Array, usual: Floats) -> Floats:
    """Newton's method, with a pull towards the usual weights that is alike for cues of any scale."""
    centring = np.eye(len(usual))
    centring[-1] = cues.mean(axis=0)  # the constant is pulled as if the cues were centred
    spreads = np.append(np.maximum(cues[:, :-1].std(axis=0), 0.1), 0.5)
    pull, weights = centring.T @ np.diag(recipe.CUE_PRIOR * spreads**2 / 4) @ centring, usual.copy()
    for _ in range(_NEWTON_STEPS):
        beliefs = probabilities(cues @ weights)
        # The floor keeps steps short where the boxes are all but separable.
        curvature = (cues.T * np.maximum(beliefs * (1 - beliefs), 0.02)) @ cues + pull
        weights -= np.linalg.solve(curvature, cues.T @ (beliefs - is_hit) + pull @ (weights - usual))
    return weights
