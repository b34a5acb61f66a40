"""HOG and COV in the cascade loop: RealBoost over pre-mapped planes, with a table for each."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cv_premap import threads
from cv_premap.arrays import Array, Floats, Image
from cv_premap.detection.premapped import compile_cascade
from cv_premap.formats import premapped_cascade
from cv_premap.model.premapped import DIMENSIONS, NO_WEAKS, TABLE_BINS, WEAK, PremappedCascade, check_weaks
from cv_premap.training.boosting import Booster
from cv_premap.training.family import RoundListener
from cv_premap.training.options import TrainingOptions
from cv_premap.training.premapped.search import Plane, Search, block_pool

_SHRINKAGE = 0.3
_CARRY = 0.6  # how much of the earlier stages' score a stage's weights start from
_LEAST_WEAKS, _GROWTH, _RELAX, _RELAX_FROM, _SLACK = 100, 1.45, 1.0, 5, 0.0
_KEEP, _EARLY, _ECARRY, _ESHRINK, _EFEAT = 0.9, 4, 0.7, 0.6, 3
_TABLE_SPAN = 3  # standard deviations either side of the mean
_TABLE_BLUR = np.exp(-0.5 * (np.arange(-4, 5) / 1.5) ** 2)
_TABLE_PRIOR = 0.002  # weight added to both classes in every bin


class PremappedFamily:
    """A sample is a window's integral over cells; a stage is an array of WEAK records."""

    def __init__(self, options: TrainingOptions, empty: PremappedCascade) -> None:
        self._options = options
        self._empty = empty
        self._cascade = compile_cascade(empty)
        self._pool = block_pool(empty.feature_type, empty.views[0].cells)

    @property
    def pool_size(self) -> int:
        return len(self._pool)

    @property
    def sample_size(self) -> int:
        """In bytes."""
        return self._cascade.sample_size

    def model(self, stages: Sequence[Array]) -> PremappedCascade:
        weaks = np.concatenate([NO_WEAKS, *stages])
        view = replace(self._empty.views[0], weaks=weaks, stage_sizes=np.array(list(map(len, stages))))
        return replace(self._empty, views=(view,))

    def describe(self, crops: Image) -> Array:
        samples = np.empty((len(crops), self.sample_size), np.uint8)
        self._cascade.integrate(crops, samples)
        return samples

    def looks(self, samples: Array) -> Floats:
        """A vector for each sample, to compare appearances by."""
        blocks = self._pool[(self._pool[:, 2:] == 1).all(axis=1) & (self._pool[:, :2] % 2 == 0).all(axis=1)]
        descriptors = np.empty((len(blocks), len(samples), DIMENSIONS), np.int16)
        self._cascade.describe(samples, np.arange(len(samples), dtype=np.int32), blocks, descriptors)
        return descriptors.transpose(1, 0, 2).reshape(len(samples), -1).astype(np.float64)

    def score(self, stages: Sequence[Array], samples: Array) -> Floats:
        cascade, scores = compile_cascade(self.model(stages)), np.full(len(samples), -np.inf)
        parts = [slice(start, start + 1024) for start in range(0, len(samples), 1024)]
        threads.parallel_map(lambda part: cascade.score(samples[part], scores[part]), parts)
        return scores

    def train_stage(
        self,
        earlier: Sequence[Array],
        positives: Array,
        negatives: Array,
        rng: np.random.Generator,
        on_round: RoundListener,
    ) -> Array | None:
        options, split = self._options, len(positives)
        scores = np.concatenate([self.score(earlier, positives), self.score(earlier, negatives)]).astype(
            np.float32
        )
        early = len(earlier) < _EARLY
        if early:
            options = replace(options, num_features=options.num_features * _EFEAT)
        start = (_ECARRY if early else _CARRY) * scores.astype(np.float64)
        start -= 0.5 * (np.log(np.exp(-start[:split]).mean()) - np.log(np.exp(start[split:]).mean())) * -1
        booster = Booster(
            options.boost_type,
            split,
            len(negatives),
            shrinkage=_ESHRINK if early else _SHRINKAGE,
            start=start,
            balanced=True,
        )
        search = Search(options, self._cascade, self._pool, positives, negatives)
        weaks, trail = [], []
        least = min(_LEAST_WEAKS, round(_GROWTH ** len(earlier)))
        while len(weaks) < options.max_weak_count:
            weak, values = _tabulate(search.best_plane(booster, rng), booster)
            booster.add(values)
            scores = scores + values
            weaks.append(weak)
            trail.append(scores[:split])
            lost = int((1 - options.min_hit_rate + 1e-7) * split)
            threshold = np.partition(scores[:split], lost)[lost]
            false_alarm_rate = np.mean(scores[split:] >= threshold)
            if _RELAX and len(earlier) >= _RELAX_FROM:
                threshold = min(
                    threshold,
                    np.quantile(
                        scores[split:],
                        1 - (_KEEP if len(negatives) < options.num_neg else options.max_false_alarm_rate),
                        method="lower",
                    ),
                )
            passed = scores >= threshold
            on_round(len(weaks), float(passed[:split].mean()), float(passed[split:].mean()))
            if false_alarm_rate <= options.max_false_alarm_rate and len(weaks) >= least:
                break
        stage = np.array(weaks, WEAK)
        lowest = np.array(trail)[:, passed[:split]].min(axis=1)
        stage["floor"] = lowest - (lowest[-1] - threshold)
        stage["floor"][:-1] -= np.float32(_SLACK * scores[:split].std())
        return stage

    def stage_to_tree(self, stage: Array) -> dict[str, Any]:
        return premapped_cascade.stage_to_tree(stage)

    def stage_from_tree(self, tree: dict[str, Any]) -> Array:
        stage = premapped_cascade.stage_from_tree(tree)
        check_weaks(stage, self._empty.views[0].cells)
        return stage


def _tabulate(plane: Plane, booster: Booster) -> tuple[Array, Array]:
    """The weak classifier's record, and its value for each sample, in the detector's arithmetic."""
    mean = float((booster.weights * plane.projections).sum())
    spread = math.sqrt(max(float((booster.weights * (plane.projections - mean) ** 2).sum()), 1))
    weak = np.zeros((), WEAK)
    weak["block"], weak["reference"], weak["plane"] = plane.block, plane.reference, plane.coefficients
    weak["gain"] = TABLE_BINS / (2 * _TABLE_SPAN * spread)
    weak["offset"] = TABLE_BINS / 2 - mean * weak["gain"]
    places = plane.projections.astype(np.float32) * weak["gain"] + weak["offset"]
    bins = np.clip(places, 0, TABLE_BINS - 1).astype(np.intp)
    positive, negative = (np.convolve(mass, _TABLE_BLUR, "same") for mass in booster.masses(bins, TABLE_BINS))
    weak["table"] = booster.leaf_values(positive, negative, _TABLE_PRIOR)
    return weak, weak["table"][bins]
