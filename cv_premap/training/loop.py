"""The one cascade-training loop, for every feature family."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic

import numpy as np

from cv_premap.arrays import Array
from cv_premap.errors import InputError
from cv_premap.families.protocol import Detector
from cv_premap.training.family import Family, Stage
from cv_premap.training.log import TrainingLog
from cv_premap.training.mining import MinedNegatives, Miner
from cv_premap.training.options import TrainingOptions
from cv_premap.training.positives import Positives
from cv_premap.training.record import StageRecord

LEAST_SAMPLES = 10  # of either class, for a stage
_PARTS_SHARE = 0.3
_HAAR_NEEDS_CONTRAST = (
    "A Haar cascade rejects any window whose standard deviation is 10 grey levels or less; "
    "-featureType LBP and HOG do not."
)


@dataclass
class CascadeTrainer(Generic[Stage]):
    """Adds stages to `stages`. Each depends on the seed and earlier stages alone, so resuming is exact."""

    options: TrainingOptions
    family: Family[Stage]
    positives: Positives
    positive_count: int  # for each stage
    backgrounds: Miner
    parts: Miner | None
    log: TrainingLog
    stages: list[Stage]
    on_stage: Callable[[Sequence[Stage], StageRecord], None]
    records: list[StageRecord] = field(default_factory=list)
    last_haul: MinedNegatives = field(default_factory=MinedNegatives)

    def run(self) -> str:
        """Trains until there is reason to stop, and returns that reason."""
        while len(self.stages) < self.options.num_stages:
            self.log.stage_start(len(self.stages))
            if reason := self._add_stage(np.random.default_rng([self.options.seed, len(self.stages)])):
                if not self.stages:
                    raise InputError(f"no stage could be trained. {reason}")
                self.log.stop(reason)
                return reason
            self.on_stage(self.stages, self.records[-1])
            self.log.stage_end()
        return f"All {len(self.stages)} stages are trained."

    def _add_stage(self, rng: np.random.Generator) -> str | None:
        positives, consumed = self.collect_positives(rng)
        self.log.positives(len(positives), consumed)
        wanted = self.positive_count
        if self._is_first_haar_stage() and len(positives) < consumed:
            self.log.note(f"{consumed - len(positives)} positives are left out. {_HAAR_NEEDS_CONTRAST}")
        if len(positives) < wanted == self.options.num_pos and not self.options.augment:
            self.log.note(f"fewer positives than -numPos {wanted} pass the stages; all that do are used")
        if len(positives) < min(LEAST_SAMPLES, wanted):
            return f"Only {len(positives)} positives pass the stages so far, which is too few to go on."
        detector = self.family.model(self.stages).detector()
        haul = self._collect_negatives(detector, rng)
        if reason := self._reason_to_stop(haul):
            self.log.negatives(min(haul.count, self.options.num_neg), haul.acceptance_ratio)
            return reason
        negatives = self._with_parts(haul, detector, rng)
        self.log.negatives(len(negatives), haul.acceptance_ratio)
        if self._is_first_haar_stage() and np.isinf(self.family.score([], negatives)).mean() > 0.95:
            self.log.note(f"the backgrounds are too flat to learn from. {_HAAR_NEEDS_CONTRAST}")
        record = StageRecord(len(self.stages), len(positives), len(negatives), haul.acceptance_ratio)

        def on_round(count: int, hit_rate: float, false_alarm_rate: float) -> None:
            record.rounds.append((hit_rate, false_alarm_rate))
            self.log.round(count, hit_rate, false_alarm_rate)

        stage = self.family.train_stage(self.stages, positives, negatives, rng, on_round)
        if stage is None:
            return "No feature tells the remaining positives from the negatives."
        self.stages.append(stage)
        self.records.append(record)
        return None

    def collect_positives(self, rng: np.random.Generator) -> tuple[Array, int]:
        """Positives that pass the stages so far, and how many were tried."""
        wanted = self.positive_count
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

    def _collect_negatives(self, detector: Detector, rng: np.random.Generator) -> MinedNegatives:
        wanted = self.options.num_neg
        with self.log.progress("Negatives", wanted) as progress:
            haul = self.backgrounds.mine(detector, wanted, rng, self._goal() if self.stages else 0, progress)
        if haul.count:
            self.last_haul = MinedNegatives(examples=haul.examples)
        return haul

    def _with_parts(self, haul: MinedNegatives, detector: Detector, rng: np.random.Generator) -> Array:
        """The stage's negatives. Parts of objects take the place of some, if there are more than enough."""
        samples = haul.samples
        if self.parts:
            wanted = max(1, int(_PARTS_SHARE * min(haul.count, self.options.num_neg)))
            samples = self.parts.mine(detector, wanted, rng).samples + samples
        haul.samples = []
        return np.concatenate(samples)[: self.options.num_neg]

    def _is_first_haar_stage(self) -> bool:
        return not self.stages and self.options.feature_type == "HAAR"

    def _goal(self) -> float:
        """The acceptance ratio at which the cascade is good enough."""
        options = self.options
        planned = options.max_false_alarm_rate**options.num_stages / options.max_depth
        return max(planned, options.acceptance_ratio_break_value)

    def _reason_to_stop(self, haul: MinedNegatives) -> str | None:
        ratio = haul.acceptance_ratio
        if not haul.windows:
            return "No background could be read that is as large as the window."
        if self.stages and max(haul.passed, 1) <= self._goal() * haul.windows:
            return f"The required false alarm rate is reached: {ratio:g} of the background windows pass."
        wanted = self.options.num_neg
        if haul.count < max(min(LEAST_SAMPLES, wanted), wanted // 20 if self.stages else 0):
            return (
                f"The negatives have run out: only {haul.count} of {haul.windows:,} background windows pass. "
                "More backgrounds would let training go further."
            )
        if haul.count < wanted:
            self.log.note(
                "the backgrounds hold fewer hard negatives than -numNeg; all that are found are used"
            )
        return None
