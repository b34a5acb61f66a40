"""The one cascade-training loop, for every feature family."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic

import numpy as np

from cv_premap.arrays import Array
from cv_premap.errors import InputError
from cv_premap.families.protocol import Detector
from cv_premap.training import recipe
from cv_premap.training.family import Family, TrainedStage
from cv_premap.training.log import TrainingLog
from cv_premap.training.mining import MinedNegatives, Miner
from cv_premap.training.options import TrainingOptions
from cv_premap.training.positives import Positives
from cv_premap.training.record import StageRecord


class _CannotGoOnError(Exception):
    """The cascade is as long as it can or need be. The message is a sentence that says why."""


@dataclass
class CascadeTrainer(Generic[TrainedStage]):
    """Adds stages to `stages`. Each depends on the seed and earlier stages alone, so resuming is exact."""

    options: TrainingOptions
    family: Family[TrainedStage]
    positives: Positives
    positive_count: int  # for each stage
    backgrounds: Miner
    parts: Miner | None
    log: TrainingLog
    stages: list[TrainedStage]
    on_stage: Callable[[Sequence[TrainedStage], StageRecord], None]
    records: list[StageRecord] = field(default_factory=list)
    last_mined: MinedNegatives = field(default_factory=MinedNegatives)
    goal: float | None = None  # an acceptance ratio to stop at, in place of the one that the stages plan for

    def run(self) -> str:
        """Trains until there is reason to stop, and returns that reason."""
        while len(self.stages) < self.options.num_stages:
            self.log.stage_start(len(self.stages))
            rng = np.random.default_rng([self.options.seed, len(self.stages)])
            try:
                positives = self._passing_positives(rng)
                negatives, acceptance_ratio = self._hard_negatives(rng)
                stage, record = self._boost(positives, negatives, acceptance_ratio, rng)
            except _CannotGoOnError as reason:
                if not self.stages:
                    raise InputError(f"no stage could be trained. {reason}") from None
                self.log.stop(str(reason))
                return str(reason)
            # The samples take much of the memory budget, so they go before the next are collected.
            del positives, negatives
            self.stages.append(stage)
            self.records.append(record)
            self.on_stage(self.stages, record)
            self.log.stage_end()
        return f"All {len(self.stages)} stages are trained."

    def collect_positives(self, rng: np.random.Generator) -> tuple[Array, int]:
        """Positives that pass the stages so far, and how many were tried."""
        wanted = self.positive_count
        if not self.options.augment and self._has_positives_to_spare():
            return self._draw_unchanged(rng)
        drawn = self.positives.jittered(wanted, rng) if self.options.augment else self.positives.plain
        passing = np.empty(0, np.intp)
        consumed = 0
        while len(passing) < wanted and consumed < len(drawn.samples):
            part = drawn.samples[consumed : consumed + wanted - len(passing)]
            passing = np.append(
                passing, consumed + np.flatnonzero(self.family.score(self.stages, part) > -np.inf)
            )
            consumed += len(part)
        return drawn.samples[passing], consumed

    def _has_positives_to_spare(self) -> bool:
        """Whether the first ones that pass, which opencv_traincascade takes, would waste a large set."""
        given = len(self.positives.patches)
        is_limited_by_memory = self.positive_count < min(self.options.num_pos or given, given)
        return is_limited_by_memory or given > max(self.positive_count, recipe.MOST_TAKEN_IN_ORDER)

    def _draw_unchanged(self, rng: np.random.Generator) -> tuple[Array, int]:
        """As `collect_positives`, from all the patches in a random order."""
        order = rng.permutation(len(self.positives.patches))
        passing: list[Array] = []
        consumed = 0
        while (missing := self.positive_count - sum(map(len, passing))) and consumed < len(order):
            samples = self.positives.unchanged(order[consumed : consumed + missing]).samples
            consumed += len(samples)
            passing.append(samples[self.family.score(self.stages, samples) > -np.inf])
            del samples
        return np.concatenate(passing), consumed

    def _passing_positives(self, rng: np.random.Generator) -> Array:
        """Step 1: the positives that every stage so far accepts."""
        positives, consumed = self.collect_positives(rng)
        self.log.positives(len(positives), consumed)
        wanted = self.positive_count
        if self._only_prefilter_rejects() and len(positives) < consumed:
            self.log.note(f"{consumed - len(positives)} positives are left out. {self.family.prefilter}")
        if len(positives) < wanted == self.options.num_pos and not self.options.augment:
            self.log.note(f"fewer positives than -numPos {wanted} pass the stages; all that do are used")
        if len(positives) < min(recipe.LEAST_SAMPLES, wanted):
            raise _CannotGoOnError(
                f"Only {len(positives)} positives pass the stages so far, which is too few to go on."
            )
        return positives

    def _hard_negatives(self, rng: np.random.Generator) -> tuple[Array, float]:
        """Step 2: background windows that every stage so far accepts, and their share of all windows."""
        detector, wanted = self.family.model(self.stages).detector(), self.options.num_neg
        with self.log.progress("Negatives", wanted) as progress:
            mined = self.backgrounds.mine(detector, wanted, rng, self._goal() if self.stages else 0, progress)
        if mined.count:
            self.last_mined = MinedNegatives(examples=mined.examples)
        if reason := self._reason_to_stop(mined):
            self.log.negatives(min(mined.count, wanted), mined.acceptance_ratio)
            raise _CannotGoOnError(reason)
        negatives = self._with_parts(mined, detector, rng)
        self.log.negatives(len(negatives), mined.acceptance_ratio)
        if self._only_prefilter_rejects():
            flat_share = np.isinf(self.family.score([], negatives)).mean()
            if flat_share > recipe.FLAT_BACKGROUNDS_SHARE:
                self.log.note(f"the backgrounds are too flat to learn from. {self.family.prefilter}")
        return negatives, mined.acceptance_ratio

    def _boost(
        self, positives: Array, negatives: Array, acceptance_ratio: float, rng: np.random.Generator
    ) -> tuple[TrainedStage, StageRecord]:
        """Step 3: weak classifiers are added until the stage meets its hit rate and false alarm rate."""
        record = StageRecord(len(self.stages), len(positives), len(negatives), acceptance_ratio)

        def on_round(count: int, hit_rate: float, false_alarm_rate: float) -> None:
            record.rounds.append((hit_rate, false_alarm_rate))
            self.log.round(count, hit_rate, false_alarm_rate)

        stage = self.family.train_stage(self.stages, positives, negatives, rng, on_round)
        if stage is None:
            raise _CannotGoOnError("No feature tells the remaining positives from the negatives.")
        return stage, record

    def _with_parts(self, mined: MinedNegatives, detector: Detector, rng: np.random.Generator) -> Array:
        """The stage's negatives. Parts of objects take the place of some, if there are more than enough."""
        samples = mined.samples
        if self.parts:
            wanted = max(1, int(recipe.PARTS_SHARE * min(mined.count, self.options.num_neg)))
            samples = self.parts.mine(detector, wanted, rng).samples + samples
        mined.samples = []
        return np.concatenate(samples)[: self.options.num_neg]

    def _only_prefilter_rejects(self) -> bool:
        return not self.stages and bool(self.family.prefilter)

    def _goal(self) -> float:
        """The acceptance ratio at which the cascade is good enough."""
        options = self.options
        planned = self.goal or options.max_false_alarm_rate**options.num_stages / options.max_depth
        return max(planned, options.acceptance_ratio_break_value)

    def _reason_to_stop(self, mined: MinedNegatives) -> str | None:
        ratio = mined.acceptance_ratio
        if not mined.windows:
            return "No background could be read that is as large as the window."
        wanted = self.options.num_neg
        reached = bool(self.stages) and max(mined.passed, 1) <= self._goal() * mined.windows
        # A rate that rests on the very windows that were trained on says nothing of other pictures.
        if reached and not mined.exhausted:
            share = f"1 in {round(1 / ratio):,}" if ratio else f"none of {mined.windows:,}"
            return f"The required false alarm rate is reached: {share} background windows pass."
        shortfall = wanted // recipe.NEGATIVE_SHORTFALL if self.stages else 0
        if reached or mined.count < max(min(recipe.LEAST_SAMPLES, wanted), shortfall):
            return (
                f"The negatives have run out: only {mined.count} of {mined.windows:,} background windows "
                "pass. More backgrounds would let training go further."
            )
        if mined.count < wanted:
            self.log.note(
                "the backgrounds hold fewer hard negatives than a stage seeks; all that are found are used"
            )
        return None
