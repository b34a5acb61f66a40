"""The rules of discrete, real, logit and gentle boosting, for any kind of weak classifier."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cv_premap.arrays import Array, Floats
from cv_premap.families.thresholds import pass_mark

_LEAST_PROBABILITY = 1e-5
_LEAST_LOGIT_WEIGHT = 2.0**-23
_LARGEST_LOGIT_TARGET = 10.0


@dataclass(frozen=True)
class Verdict:
    """A stage's threshold, and the shares of its own samples that pass."""

    threshold: float
    hit_rate: float
    false_alarm_rate: float


class Booster:
    """The samples' weights, targets and sums while one stage grows. Positives come first.

    Each round: fit a partition of the samples (a tree's leaves, a table's bins) to `weights` and
    `targets`, get its values from `leaf_values`, pass each sample's value to `add`, then see the `verdict`.
    """

    def __init__(
        self,
        boost_type: str,
        num_positives: int,
        num_negatives: int,
        *,
        shrinkage: float = 1.0,
        start: Array | None = None,
        balanced: bool = False,
        versions: int = 1,
    ) -> None:
        """`start` holds sums to carry on from. `balanced` starts each class with half of the weight.

        With several `versions`, altered copies of all the positives follow them. They share their
        original's weight, and have no say in the verdict.
        """
        counts = [versions * num_positives, num_negatives]
        self.boost_type = boost_type
        self.num_positives = num_positives
        self.shrinkage = shrinkage
        self.labels: Floats = np.repeat([1.0, -1.0], counts)
        self.sums: Floats = np.zeros(sum(counts)) if start is None else np.array(start, np.float64)
        self._prior: Floats = np.repeat(1 / np.array(counts) if balanced else [1 / versions, 1], counts)
        self._reweigh()

    def add(self, values: Array) -> None:
        """Take in a weak classifier's value for every sample, as the detector will compute it."""
        self.sums += values
        self._reweigh()

    def _reweigh(self) -> None:
        margins = self.labels * self.sums
        if self.boost_type == "LB":
            right = 0.5 + 0.5 * np.tanh(0.5 * margins)
            weights = np.maximum(right * (1 - right), _LEAST_LOGIT_WEIGHT)
            self.targets: Floats = self.labels / np.maximum(right, 1 / _LARGEST_LOGIT_TARGET)
        else:
            # Discrete boosting's votes are twice the size of the others' values.
            rate = 0.5 if self.boost_type == "DAB" else 1.0
            weights = np.exp(rate * (margins.min() - margins))
            self.targets = self.labels
        weights *= self._prior
        self.weights: Floats = weights / weights.sum()

    def active(self, trim_rate: float) -> NDArray[np.intp]:
        """The heaviest samples, which together hold `trim_rate` of the weight. 0 or 1 keeps all."""
        if not 0 < trim_rate < 1:
            return np.arange(len(self.weights))
        ascending = np.sort(self.weights)
        dropped = int(np.searchsorted(np.cumsum(ascending), 1 - trim_rate)) + 1
        return np.flatnonzero(self.weights >= ascending[min(dropped, len(ascending) - 1)])

    def masses(self, leaves: Array, count: int) -> tuple[Floats, Floats]:
        """Positive and negative weight in each of `count` leaves, from every sample's leaf number.

        The two add up to the leaf's weight and differ by its weighted sum of targets. So both are linear in
        the samples and may be smoothed across leaves. Under LB, whose targets exceed 1, one can be negative.
        """
        weight = np.bincount(leaves, self.weights, count)
        pull = np.bincount(leaves, self.weights * self.targets, count)
        return (weight + pull) / 2, (weight - pull) / 2

    def leaf_values(self, positive: Array, negative: Array, smoothing: float = 0.0) -> NDArray[np.float32]:
        """The value of each leaf, shrunk. `smoothing` is weight added to both classes in every leaf."""
        if self.boost_type == "DAB":
            error = (np.minimum(positive, negative).sum() + smoothing) / (
                (positive + negative).sum() + 2 * smoothing
            )
            values = np.sign(positive - negative) * _logit(1 - error)
        else:
            mean = (positive - negative) / np.maximum(positive + negative + 2 * smoothing, 1e-300)
            values = 0.5 * _logit(0.5 + 0.5 * mean) if self.boost_type == "RAB" else mean
        return np.asarray(self.shrinkage * values, np.float32)

    def verdict(self, min_hit_rate: float) -> Verdict:
        """The highest threshold that keeps `min_hit_rate` of the positives, and how the stage then does."""
        positives, negatives = self.sums[: self.num_positives], self.sums[self.labels < 0]
        weakest = weakest_kept(positives, min_hit_rate)
        threshold = np.float32(weakest)
        if pass_mark(threshold) > weakest:  # in large sums, float32's rounding exceeds the slack
            threshold = np.nextafter(threshold, np.float32(-np.inf))
        mark = pass_mark(threshold)
        return Verdict(float(threshold), float(np.mean(positives >= mark)), float(np.mean(negatives >= mark)))


def weakest_kept(sums: Array, share: float) -> float:
    """The lowest of the best `share` of these sums."""
    # The tolerance lets 0.995 of 2000 mean 1990, however 0.995 was rounded.
    lost = min(int((1 - share + 1e-7) * len(sums)), len(sums) - 1)
    return float(np.partition(sums, lost)[lost])


def _logit(probability: Array) -> Floats:
    clamped = np.clip(probability, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    return np.asarray(np.log(clamped / (1 - clamped)), np.float64)
