"""What a training run leaves for its closing check and its report."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from cv_premap.arrays import Image
from cv_premap.families.protocol import Cascade
from cv_premap.training.options import TrainingOptions


@dataclass(frozen=True)
class Example:
    """A window as grey (h, w) or BGR (h, w, 3) pixels, and where it came from."""

    picture: Image
    name: str


@dataclass
class StageRecord:
    index: int
    positives: int
    negatives: int
    acceptance_ratio: float  # of background windows, before this stage
    # The hit rate and false alarm rate after each weak classifier.
    rounds: list[tuple[float, float]] = field(default_factory=list)
    view: int = 0


@dataclass(frozen=True)
class HeldBack:
    """How the finished model does on samples that training never saw. A count of 0 means none were spared."""

    positives: int = 0
    found: int = 0
    backgrounds: int = 0
    false_alarms: int = 0  # boxes that the detector draws on those backgrounds


@dataclass(frozen=True)
class TrainingRecord:
    """All that the report shows. Each list of examples has the worst first."""

    options: TrainingOptions
    model: Cascade
    stages: Sequence[StageRecord]  # stages resumed from opencv_traincascade have none
    stop_reason: str
    mean_positive: Image
    hardest_negatives: Sequence[Example]
    missed_positives: Sequence[Example]
    held_back: HeldBack
