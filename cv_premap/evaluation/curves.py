"""How hits and false positives grow as the threshold falls, and the figures read from that."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cv_premap.arrays import Array, Floats
from cv_premap.evaluation.matching import FALSE, HIT, IGNORED


@dataclass(frozen=True, eq=False, repr=False)
class Curve:
    """Counts at each distinct threshold, from the highest down. The first point accepts nothing."""

    thresholds: Floats
    hits: Array
    false_positives: Array
    objects: int
    trials: int  # images, or windows: what false positives are counted per

    @classmethod
    def of(cls, scores: Floats, outcomes: Array, objects: int, trials: int) -> Curve:
        """Equal scores make one point, so that the order of the images cannot matter."""
        counted = outcomes != IGNORED
        negated, points = np.unique(-scores[counted], return_inverse=True)

        def running_count(outcome: int) -> Array:
            return np.bincount(points[outcomes[counted] == outcome] + 1, minlength=len(negated) + 1).cumsum()

        return cls(np.append(np.inf, -negated), running_count(HIT), running_count(FALSE), objects, trials)

    @property
    def recall(self) -> Floats:
        return self.hits / self.objects

    @property
    def precision(self) -> Floats:
        accepted = self.hits + self.false_positives
        return np.where(accepted > 0, self.hits / np.maximum(accepted, 1), 1.0)

    @property
    def false_rate(self) -> Floats:
        """False positives an image, or a window."""
        return self.false_positives / self.trials

    def miss_at(self, false_rate: float) -> float:
        """The lowest miss rate that any threshold gives within this rate of false positives."""
        last = np.searchsorted(self.false_rate, false_rate * (1 + 1e-9), side="right") - 1
        return 1 - float(self.recall[last])

    def point_at(self, threshold: float) -> int:
        """The index of the point that keeps the scores of at least `threshold`."""
        return int(np.count_nonzero(self.thresholds >= threshold)) - 1

    def at_threshold(self, threshold: float) -> tuple[float, float]:
        """Recall and the rate of false positives when scores of at least `threshold` are kept."""
        last = self.point_at(threshold)
        return float(self.recall[last]), float(self.false_rate[last])

    def log_average_miss(self) -> float:
        """The geometric mean of the miss rate at nine rates from 0.01 to 1, as in Dollar's benchmark."""
        misses = np.array([self.miss_at(rate) for rate in np.logspace(-2, 0, 9)])
        return float(np.exp(np.log(misses.clip(1e-10)).mean()))

    def average_precision(self) -> float:
        """The area under the curve of the best precision at each recall or beyond."""
        return float(np.diff(self.recall) @ self._best_precision()[1:])

    def eleven_point_precision(self) -> float:
        """VOC 2007's AP: the mean of the best precision at recalls of 0, 0.1, ..., 1."""
        best = np.append(self._best_precision()[1:], 0)
        return float(best[np.searchsorted(10 * self.hits[1:], np.arange(11) * self.objects)].mean())

    def coco_precision(self) -> float:
        """COCO's AP at one IoU: the mean of the best precision at recalls of 0, 0.01, ..., 1."""
        best = np.append(self._best_precision()[1:], 0)
        return float(best[np.searchsorted(self.recall[1:], np.linspace(0, 1, 101))].mean())

    def recall_at_equal_error(self) -> float:
        """Recall where misses and false positives are equally many; the last recall if they never are."""
        return float(np.interp(self.objects, self.hits + self.false_positives, self.recall))

    def _best_precision(self) -> Floats:
        return np.maximum.accumulate(self.precision[::-1])[::-1]
