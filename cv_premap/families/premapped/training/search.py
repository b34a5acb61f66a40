"""One round of the paper's Fig. 2: the best block, reference sample and hyperplane."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from cv_premap import kernels
from cv_premap.arrays import Array, Ints, Size
from cv_premap.engine import threads
from cv_premap.families.premapped.model import DIMENSIONS, MAPPINGS, MAX_SUB_BLOCK_CELLS
from cv_premap.families.premapped.training import recipe
from cv_premap.training.boosting import Booster
from cv_premap.training.options import TrainingOptions

if TYPE_CHECKING:
    from cv_premap.kernels.premap import CompiledModel


def block_pool(feature_type: str, cells: Size) -> Ints:
    """Every block as x, y and a sub-block's width and height. HOG has a few shapes, and COV has all."""
    shapes = (
        recipe.HOG_SHAPES if feature_type == "HOG" else [(w, h) for w in range(1, 33) for h in range(1, 33)]
    )
    sizes = {(k * w, k * h) for w, h in shapes for k in range(1, 9) if k * k * w * h <= MAX_SUB_BLOCK_CELLS}
    blocks = [
        (x, y, w, h)
        for w, h in sorted(sizes)
        for y in range(cells[1] - 2 * h + 1)
        for x in range(cells[0] - 2 * w + 1)
    ]
    return np.array(blocks, np.int32)


@dataclass(frozen=True)
class Hyperplane:
    loss: float
    block: Ints
    reference: Array
    coefficients: Array
    projections: Ints  # of the samples that it was fitted to


@dataclass(frozen=True)
class Search:
    options: TrainingOptions
    cascade: CompiledModel
    pool: Ints
    candidates: int  # blocks drawn in a round
    positives: Array
    negatives: Array

    def best_hyperplane(self, booster: Booster, rng: np.random.Generator) -> Hyperplane:
        """The best of this round's candidates, with every sample's projection."""
        options = self.options
        blocks = self.pool[rng.choice(len(self.pool), min(self.candidates, len(self.pool)), replace=False)]
        refs = 1 if options.pre_map == "NONE" else options.num_refs
        if options.refine_refs:
            screened = self._fit_blocks(
                blocks, booster, recipe.SCREEN_DRAWS, min(refs, recipe.SCREEN_REFS), rng
            )
            finalists = max(2, round(recipe.FINALIST_SHARE * len(blocks)))
            blocks = np.array([hyperplane.block for hyperplane in screened[:finalists]])
        best = self._fit_blocks(
            blocks, booster, recipe.FINAL_DRAWS if options.refine_refs else recipe.PLAIN_DRAWS, refs, rng
        )[0]
        everyone = np.arange(len(booster.weights), dtype=np.int32)
        descriptors = self._describe(best.block[None], everyone)[0]
        weights, targets = booster.weights.astype(np.float32), booster.targets.astype(np.float32)
        return self._fit(best.block, descriptors, weights, targets, best.reference[None])

    def _fit_blocks(
        self, blocks: Ints, booster: Booster, draws: int, refs: int, rng: np.random.Generator
    ) -> list[Hyperplane]:
        """A hyperplane for each block, best first, on samples drawn by weight."""
        active = booster.active(self.options.weight_trim_rate)
        shares = booster.weights[active].cumsum()
        drawn = active[shares.searchsorted((np.arange(draws) + rng.random()) * (shares[-1] / draws))]
        chosen, place, counts = np.unique(drawn, return_inverse=True, return_counts=True)
        weights, targets = (counts / draws).astype(np.float32), booster.targets[chosen].astype(np.float32)
        references = place[rng.integers(draws, size=(len(blocks), refs))]

        def fit_share(share: Array) -> list[Hyperplane]:
            return [
                self._fit(blocks[index], descriptors, weights, targets, descriptors[references[index]])
                for index, descriptors in zip(
                    share, self._describe(blocks[share], chosen.astype(np.int32)), strict=True
                )
            ]

        parts = min(len(blocks), max(threads.free_threads(), len(blocks) // 100))
        fitted = threads.parallel_map(fit_share, np.array_split(np.arange(len(blocks)), parts))
        return sorted(
            (hyperplane for share in fitted for hyperplane in share), key=lambda hyperplane: hyperplane.loss
        )

    def _describe(self, blocks: Ints, chosen: Ints) -> Array:
        """(blocks, chosen, dimensions), for ascending indices into positives followed by negatives."""
        descriptors = np.empty((len(blocks), len(chosen), DIMENSIONS), np.int16)
        split = int(chosen.searchsorted(len(self.positives)))
        self.cascade.describe(self.positives, chosen[:split], blocks, descriptors[:, :split])
        self.cascade.describe(
            self.negatives, chosen[split:] - len(self.positives), blocks, descriptors[:, split:]
        )
        return descriptors

    def _fit(
        self, block: Ints, descriptors: Array, weights: Array, targets: Array, candidates: Array
    ) -> Hyperplane:
        found, dots = np.empty((2, DIMENSIONS), np.int16), np.empty(len(weights) + 15, np.int32)
        mapping = MAPPINGS.index(self.options.pre_map)
        by_coordinate = self.options.refine_refs and len(candidates) > 1
        loss = kernels.weak_fit.fit(
            descriptors, weights, targets, candidates, mapping, recipe.RIDGE, by_coordinate, found, dots
        )
        return Hyperplane(loss, block, found[0], found[1], dots[: len(weights)])
