"""What a training run leaves for its closing check and its report."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from cv_premap.arrays import Image
from cv_premap.evaluation.mistakes import Mistake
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
class ClassCount:
    name: str
    objects: int
    found: int
    false_alarms: int

    @property
    def recall(self) -> float:
        """1 if there was nothing to find."""
        return self.found / self.objects if self.objects else 1


@dataclass(frozen=True)
class HeldBack:
    """How the finished model does on the pictures that training was kept from, and what those are like."""

    classes: Sequence[ClassCount]
    backgrounds: int  # the pictures in which false alarms were counted
    background_pixels: int
    backgrounds_are_tiny: bool
    are_crops: bool
    are_from_vec: bool
    are_copies: bool  # of training samples
    tiny_misses: int = 0  # missed objects that are far smaller than the model seeks

    @property
    def total(self) -> ClassCount:
        rows = ((count.objects, count.found, count.false_alarms) for count in self.classes)
        return ClassCount("", *map(sum, zip(*rows, strict=True)))

    @property
    def measures_false_alarms(self) -> bool:
        return self.backgrounds > 0 and not self.backgrounds_are_tiny


@dataclass(frozen=True)
class TrainingRecord:
    """All that the report shows. Each list of examples has the worst first."""

    options: TrainingOptions
    model: Cascade
    stages: Sequence[StageRecord]  # stages resumed from opencv_traincascade have none
    stop_reason: str
    mean_positive: Image
    hardest_negatives: Sequence[Example]
    misses: Sequence[Mistake]
    false_alarms: Sequence[Mistake]
    held_back: HeldBack
