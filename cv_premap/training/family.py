"""What a feature family supplies to the one cascade-training loop."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np

from cv_premap.arrays import Array, Floats, Image
from cv_premap.families.protocol import Cascade

Stage = TypeVar("Stage")

# Called after each weak classifier with their count so far, the hit rate and the false alarm rate.
RoundListener = Callable[[int, float, float], None]


class Family(Protocol[Stage]):
    """Haar, LBP, HOG or COV features for one window."""

    @property
    def pool_size(self) -> int:
        """How many features boosting may choose from."""

    def model(self, stages: Sequence[Stage]) -> Cascade:
        """The detector made of these stages. With none, it accepts every window that it visits."""

    def describe(self, crops: Image) -> Array:
        """Samples, one a row, from windows cut out of the pyramid: (n, planes, height, width)."""

    def score(self, stages: Sequence[Stage], samples: Array) -> Floats:
        """The detector's score for each sample, or -inf where it rejects the sample."""

    def train_stage(
        self,
        earlier: Sequence[Stage],
        positives: Array,
        negatives: Array,
        rng: np.random.Generator,
        on_round: RoundListener,
    ) -> Stage | None:
        """The next stage, or None when no feature tells these samples apart."""

    def stage_to_tree(self, stage: Stage) -> dict[str, Any]:
        """A stage as its checkpoint file holds it."""

    def stage_from_tree(self, tree: dict[str, Any]) -> Stage:
        """The inverse of `stage_to_tree`. Raises InputError if the tree is damaged."""
