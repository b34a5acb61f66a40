"""Haar and LBP features for the cascade-training loop."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from cv_premap.arrays import Array, Floats, Image, Ints
from cv_premap.errors import InputError
from cv_premap.families.opencv import file_format as opencv_cascade
from cv_premap.families.opencv.model import Features, HaarFeatures, LbpFeatures, OpenCvCascade, Stage, Trees
from cv_premap.families.opencv.training.cuts import goes_left
from cv_premap.families.opencv.training.grower import TreeGrower
from cv_premap.families.opencv.training.pool import LBP_SHAPES, Pool, haar_shapes
from cv_premap.families.opencv.training.samples import Samples, haar_norms, sharpen
from cv_premap.training.boosting import Booster, pass_mark
from cv_premap.training.family import RoundListener
from cv_premap.training.options import TrainingOptions, show

_SCORED_AT_ONCE = 4096


class OpenCvFamily:
    """OpenCV's Haar or LBP cascades. Samples are grey windows; stages number features in the whole pool."""

    def __init__(self, options: TrainingOptions) -> None:
        self._options = options
        self._is_haar = options.feature_type == "HAAR"
        self._pool = Pool(options.window, haar_shapes(options.mode) if self._is_haar else LBP_SHAPES)
        self._placement = cache(self._pool.placement)
        if not self._pool.can_be_numbered():
            raise InputError(
                f"a {show(options.window)} window has more features than a stage file can number. "
                "The window is the smallest size to detect, not the objects' size; give a smaller -w and -h"
            )

    @property
    def pool_size(self) -> int:
        return len(self._pool)

    def model(self, stages: Sequence[Stage]) -> OpenCvCascade:
        used = np.unique([index for stage in stages for index in stage.trees.features.tolist()])
        renumbered = [
            Stage(stage.threshold, replace(stage.trees, features=np.searchsorted(used, stage.trees.features)))
            for stage in stages
        ]
        return OpenCvCascade.from_stages(self._options.window, self._features(used), renumbered)

    def describe(self, crops: Image) -> Array:
        return crops[:, 0]

    def score(self, stages: Sequence[Stage], samples: Array) -> Floats:
        starts = range(0, len(samples), _SCORED_AT_ONCE)
        parts = [self._score(stages, samples[start : start + _SCORED_AT_ONCE]) for start in starts]
        return np.concatenate([np.empty(0), *parts])

    def train_stage(
        self,
        earlier: Sequence[Stage],
        positives: Array,
        negatives: Array,
        rng: np.random.Generator,
        on_round: RoundListener,
    ) -> Stage | None:
        options = self._options
        # Positives were shrunk by averaging, but the detector's layers are not smoothed. Without sharper
        # copies, boosting learns that objects are blurred.
        windows = np.concatenate([positives, positives, negatives])
        sharpen(windows[len(positives) : 2 * len(positives)])
        booster = Booster(options.boost_type, len(positives), len(negatives), versions=2)
        grower = TreeGrower(options, self._pool, windows, self._norms(windows), booster, rng)
        trees: list[Trees] = []
        while len(trees) < options.max_weak_count and (grown := grower.grow()):
            trees.append(grown[0])
            booster.add(grown[1])
            verdict = booster.verdict(options.min_hit_rate)
            on_round(len(trees), verdict.hit_rate, verdict.false_alarm_rate)
            if verdict.false_alarm_rate <= options.max_false_alarm_rate:
                break
        tells_apart = booster.sums[: len(positives)].mean() > booster.sums[-len(negatives) :].mean()
        return Stage(verdict.threshold, Trees.joined(trees)) if tells_apart else None

    def stage_to_tree(self, stage: Stage) -> dict[str, Any]:
        return opencv_cascade.stage_to_tree(stage)

    def stage_from_tree(self, tree: dict[str, Any]) -> Stage:
        stage = opencv_cascade.stage_from_tree(tree, self._options.feature_type)
        if not 0 <= stage.trees.features.min() <= stage.trees.features.max() < len(self._pool):
            raise InputError(f"the stage uses a feature that is not among the pool's {len(self._pool)}")
        return stage

    def _norms(self, windows: Image) -> Array | None:
        return haar_norms(windows) if self._is_haar else None

    def _placements(self, indices: Array) -> Ints:
        return np.array([self._placement(index) for index in indices.tolist()], np.int32).reshape(-1, 5)

    def _features(self, indices: Array) -> Features:
        placements = self._placements(indices)
        return (
            HaarFeatures(*self._pool.rectangles(placements))
            if self._is_haar
            else LbpFeatures(placements[:, :4])
        )

    def _score(self, stages: Sequence[Stage], windows: Image) -> Floats:
        norms = self._norms(windows)
        passes = np.ones(len(windows), bool) if norms is None else norms > 0
        sums = np.zeros(len(windows))
        if stages:
            placements = self._placements(np.concatenate([stage.trees.features for stage in stages]))
            responses = Samples(self._pool, windows, norms, np.arange(len(windows))).responses(placements)
            for stage in stages:
                own, responses = np.split(responses, [len(stage.trees.features)])
                sums = _stage_sums(stage.trees, own)
                passes &= sums >= pass_mark(stage.threshold)
        return np.where(passes, sums, -np.inf)


def _stage_sums(trees: Trees, responses: Array) -> Floats:
    """The sum of the leaves that each sample reaches, from every node's responses."""
    sums = np.zeros(responses.shape[1])
    for index, (first, size) in enumerate(zip(trees.first_nodes.tolist(), trees.sizes.tolist(), strict=True)):
        leaves = trees.leaves[first + index :]
        reached: dict[int, Array] = {}
        for node in reversed(range(first, first + size)):  # children come after their parent
            left, right = (
                reached[first + child] if child > 0 else leaves[-child]
                for child in trees.children[node].tolist()
            )
            reached[node] = np.where(goes_left(responses[node], trees.splits[node]), left, right)
        sums += reached[first]
    return sums
