"""HOG and COV in the cascade loop: RealBoost over pre-mapped hyperplanes, with a table for each."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from cv_premap.arrays import Array, Floats, Image, Ints
from cv_premap.engine import threads
from cv_premap.families.premapped import file_format as premapped_cascade
from cv_premap.families.premapped.detector import compile_cascade
from cv_premap.families.premapped.model import (
    DIMENSIONS,
    NO_WEAKS,
    TABLE_BINS,
    WEAK,
    PremappedCascade,
    check_weaks,
)
from cv_premap.families.premapped.training import recipe
from cv_premap.families.premapped.training.search import Hyperplane, Search, block_pool
from cv_premap.training.boosting import Booster, weakest_kept
from cv_premap.training.family import RoundListener
from cv_premap.training.options import TrainingOptions


class PremappedFamily:
    """A sample is a window's integral over cells; a stage is an array of WEAK records."""

    stretches_boxes = False
    prefilter = ""

    def __init__(self, options: TrainingOptions, empty: PremappedCascade) -> None:
        self._options = options
        self._empty = empty
        self._cascade = compile_cascade(empty)
        self._pool = block_pool(empty.feature_type, empty.views[0].cells)

    @property
    def pool_size(self) -> int:
        return len(self._pool)

    def model(self, stages: Sequence[Array]) -> PremappedCascade:
        weaks = np.concatenate([NO_WEAKS, *stages])
        view = replace(self._empty.views[0], weaks=weaks, stage_sizes=np.array(list(map(len, stages))))
        return replace(self._empty, views=(view,))

    def describe(self, crops: Image) -> Array:
        samples = np.empty((len(crops), self._cascade.sample_size), np.uint8)
        self._cascade.integrate(crops, samples)
        return samples

    def appearances(self, samples: Array) -> Floats:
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
        pace = recipe.EARLY_PACE if len(earlier) < recipe.EARLY_STAGES else recipe.LATE_PACE
        least = min(options.min_weak_count, round(recipe.STAGE_GROWTH ** min(len(earlier), 100)))
        weaks: list[Array] = []
        trail = []
        rounds = self._rounds(earlier, positives, negatives, pace, self._pool, rng)
        for weak, running in islice(rounds, options.max_weak_count):
            weaks.append(weak)
            trail.append(running[:split])
            threshold, is_enough = self._threshold(running[:split], running[split:], len(earlier))
            passed = running >= threshold
            on_round(len(weaks), float(passed[:split].mean()), float(passed[split:].mean()))
            if is_enough and len(weaks) >= least:
                break
        if len(np.unique(running)) == 1:
            return None
        # Within the stage, a window is rejected once it falls behind every positive that will pass.
        stage, lowest = np.array(weaks, WEAK), np.array(trail)[:, passed[:split]].min(axis=1)
        stage["floor"] = np.minimum(lowest - (lowest[-1] - threshold), lowest)
        stage["floor"][-1] = threshold
        return stage

    def _rounds(
        self,
        earlier: Sequence[Array],
        positives: Array,
        negatives: Array,
        pace: recipe.Pace,
        pool: Ints,
        rng: np.random.Generator,
    ) -> Iterator[tuple[Array, Array]]:
        """Weak classifiers without end, each with every sample's score so far. Positives come first."""
        options, split = self._options, len(positives)
        scores = np.concatenate([self.score(earlier, positives), self.score(earlier, negatives)])
        start = _balanced(pace.carry * scores, split)
        booster = Booster(
            options.boost_type, split, len(negatives), shrinkage=pace.shrinkage, start=start, balanced=True
        )
        candidates = pace.breadth * (options.num_features or 1)
        search = Search(options, self._cascade, pool, candidates, positives, negatives)
        running = scores.astype(np.float32)
        while True:
            weak, values = _tabulate(search.best_hyperplane(booster, rng), booster)
            booster.add(values)
            running = running + values
            yield weak, running

    def _threshold(self, positives: Array, negatives: Array, stage: int) -> tuple[np.float32, bool]:
        """The score to reject below, and whether the stage could meet both of its rates."""
        options = self._options
        threshold = weakest_kept(positives, options.min_hit_rate)
        is_enough = bool(np.mean(negatives >= threshold) <= options.max_false_alarm_rate)
        if stage > recipe.EARLY_STAGES and options.min_weak_count > 1:
            # A long stage could reject more than it must, but unseen objects score lower than these.
            survival = options.max_false_alarm_rate
            if len(negatives) < options.num_neg:
                survival = max(survival, recipe.SCARCE_SURVIVAL)
            threshold = min(threshold, weakest_kept(negatives, survival))
        return np.float32(threshold), is_enough

    def stage_to_tree(self, stage: Array) -> dict[str, Any]:
        return premapped_cascade.stage_to_tree(stage)

    def stage_from_tree(self, tree: dict[str, Any]) -> Array:
        stage = premapped_cascade.stage_from_tree(tree)
        check_weaks(stage, self._empty.views[0].cells)
        return stage


def _balanced(sums: Floats, split: int) -> Floats:
    """Shifted so that positives and negatives start with the same weight."""
    positive, negative = (np.logaddexp.reduce(x) - np.log(len(x)) for x in (-sums[:split], sums[split:]))
    return np.asarray(sums + (positive - negative) / 2)


def _tabulate(hyperplane: Hyperplane, booster: Booster) -> tuple[Array, Array]:
    """The weak classifier's record, and its value for each sample, in the detector's arithmetic."""
    mean = float((booster.weights * hyperplane.projections).sum())
    spread = math.sqrt(max(float((booster.weights * (hyperplane.projections - mean) ** 2).sum()), 1))
    weak = np.zeros((), WEAK)
    weak["block"], weak["reference"], weak["coefficients"] = (
        hyperplane.block,
        hyperplane.reference,
        hyperplane.coefficients,
    )
    weak["gain"] = TABLE_BINS / (2 * recipe.TABLE_SPAN * spread)
    weak["offset"] = TABLE_BINS / 2 - mean * weak["gain"]
    places = hyperplane.projections.astype(np.float32) * weak["gain"] + weak["offset"]
    bins = np.clip(places, 0, TABLE_BINS - 1).astype(np.intp)
    positive, negative = (
        np.convolve(mass, recipe.TABLE_BLUR, "same") for mass in booster.masses(bins, TABLE_BINS)
    )
    weak["table"] = booster.leaf_values(positive, negative, recipe.TABLE_PRIOR)
    return weak, weak["table"][bins]
