"""The proposer in the cascade loop. Its stages have set lengths, and pass set shares of the background."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

import numpy as np

from cv_premap.arrays import Array, Ints
from cv_premap.families.premapped.model import NEVER, WEAK, PremappedCascade
from cv_premap.families.premapped.training.family import PremappedFamily
from cv_premap.families.premapped.training.proposer import recipe
from cv_premap.families.premapped.training.proposer.budget import frame_windows, stage_length, stage_survival
from cv_premap.training.boosting import weakest_kept
from cv_premap.training.family import RoundListener
from cv_premap.training.options import TrainingOptions


class ProposerFamily(PremappedFamily):
    """The negatives set the floors, so hard or mislabelled positives are lost rather than waited for."""

    def __init__(self, options: TrainingOptions, empty: PremappedCascade) -> None:
        super().__init__(options, empty)
        self._windows = frame_windows(empty, options.views)

    def train_stage(
        self,
        earlier: Sequence[Array],
        positives: Array,
        negatives: Array,
        rng: np.random.Generator,
        on_round: RoundListener,
    ) -> Array | None:
        options, split = self._options, len(positives)
        length = stage_length(options, len(earlier))
        survival = stage_survival(options.max_false_alarm_rate, len(earlier), self._windows)
        is_early = sum(map(len, earlier)) < recipe.EARLY_WEAKS
        pace = recipe.EARLY_PACE if is_early else recipe.LATE_PACE
        pool = self._pool_like(earlier[0][0]) if earlier and is_early else self._pool
        rounds = self._rounds(earlier, positives, negatives, pace, pool, rng)
        weaks: list[Array] = []
        alive = np.ones(split + len(negatives), bool)
        for weak, running in islice(rounds, length):
            weaks.append(weak)
            progress = len(weaks) / length
            scores = np.where(alive, running, -np.inf)
            rates = options.min_hit_rate**progress, survival**progress
            weak["floor"] = _floor(scores[:split], scores[split:], *rates, are_jittered=bool(options.augment))
            alive &= running >= weak["floor"]
            on_round(len(weaks), float(alive[:split].mean()), float(alive[split:].mean()))
        return np.array(weaks, WEAK) if running.min() < running.max() else None

    def _pool_like(self, weak: Array) -> Ints:
        """The scan computes descriptors once for all blocks of one shape, if enough windows meet them."""
        return self._pool.compress((self._pool[:, 2:] == weak["block"][2:]).all(axis=1), axis=0)


def _floor(
    positives: Array, negatives: Array, hit_rate: float, survival: float, *, are_jittered: bool
) -> float:
    """Lets at most `survival` of the negatives by, unless less than `hit_rate` of the positives would pass.

    Samples that are already rejected score minus infinity. Positives that are not jittered score higher than
    the scan's windows will, so they never raise the floor.
    """
    lowest = positives[positives > -np.inf].min()
    floor = np.nextafter(np.float32(weakest_kept(negatives, survival)), np.float32(np.inf))
    if are_jittered and floor < lowest:
        # The objects stand clear of the background, so time can be saved with half the gap to spare.
        return float(max(floor, negatives[negatives > -np.inf].min(initial=lowest)) + lowest) / 2
    floor = max(floor, np.float32(NEVER))
    return float(min(floor, max(weakest_kept(positives, hit_rate), lowest)))
