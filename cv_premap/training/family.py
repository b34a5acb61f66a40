"""What a feature family supplies to the one cascade-training loop."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np

from cv_premap.arrays import Array, Floats, Image
from cv_premap.families.protocol import Cascade

# One stage, in whatever form its family keeps it.
TrainedStage = TypeVar("TrainedStage")

# Called after each weak classifier with their count so far, the hit rate and the false alarm rate.
RoundListener = Callable[[int, float, float], None]


class Family(Protocol[TrainedStage]):
    """One kind of feature, for one window. A sample is a training window as the family stores it."""

    @property
    def stretches_boxes(self) -> bool:
        """Whether each labelled box is stretched to fill the window, or keeps its shape and surroundings."""

    @property
    def prefilter(self) -> str:
        """A sentence on which windows are rejected before any stage, or an empty string if none are."""

    @property
    def pool_size(self) -> int:
        """How many features boosting may choose from."""

    def model(self, stages: Sequence[TrainedStage]) -> Cascade:
        """The detector made of these stages. With none, it accepts every window that it visits."""

    def describe(self, crops: Image) -> Array:
        """Samples, one a row, from windows cut out of the pyramid: (n, planes, height, width)."""

    def score(self, stages: Sequence[TrainedStage], samples: Array) -> Floats:
        """The detector's score for each sample, or -inf where it rejects the sample."""

    def train_stage(
        self,
        earlier: Sequence[TrainedStage],
        positives: Array,
        negatives: Array,
        rng: np.random.Generator,
        on_round: RoundListener,
    ) -> TrainedStage | None:
        """The next stage, or None when no feature tells these samples apart."""

    def stage_to_tree(self, stage: TrainedStage) -> dict[str, Any]:
        """A stage as its checkpoint file holds it."""

    def stage_from_tree(self, tree: dict[str, Any]) -> TrainedStage:
        """The inverse of `stage_to_tree`. Raises InputError if the tree is damaged."""
