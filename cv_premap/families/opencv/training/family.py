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
from cv_premap.families.opencv.training.grower import TreeGrower
from cv_premap.families.opencv.training.pool import LBP_SHAPES, Pool, haar_shapes
from cv_premap.families.opencv.training.samples import haar_norms, sharpen
from cv_premap.training.boosting import Booster
from cv_premap.training.family import RoundListener
from cv_premap.training.options import TrainingOptions, show


class OpenCvFamily:
    """OpenCV's Haar or LBP cascades. Samples are grey windows; stages number features in the whole pool."""

    stretches_boxes = True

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
    def prefilter(self) -> str:
        if not self._is_haar:
            return ""
        return (
            "A Haar cascade rejects any window whose standard deviation is 10 grey levels or less; "
            "-featureType LBP and HOG do not."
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
        if stages:
            return self.model(stages).detector().score_windows(samples)
        # With no stages the detector accepts everything, but any first Haar stage will reject flat windows.
        norms = self._norms(samples)
        return np.zeros(len(samples)) if norms is None else np.where(norms > 0, 0.0, -np.inf)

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
