"""The proposer's positives: widely jittered, turned, cut by an edge, and with rare classes drawn more."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from cv_premap.arrays import Array, Floats
from cv_premap.datasets.augmentation import Augmentation
from cv_premap.datasets.patches import Patch
from cv_premap.datasets.rotation import random_angles, turned_sizes
from cv_premap.families.premapped.training.proposer import recipe
from cv_premap.families.premapped.training.proposer.geometry import class_weights
from cv_premap.training.family import Family
from cv_premap.training.positives import Drawn, Positives


class ProposerPositives(Positives):
    def __init__(
        self,
        whole: Sequence[Patch],
        cut: Sequence[Patch],
        family: Family[Any],
        augmentation: Augmentation,
        rotation: float,
    ) -> None:
        super().__init__([*whole, *cut], family)
        self._augmentation, self._jitter, self._rotation = augmentation, recipe.JITTER, rotation
        weights = np.concatenate(
            [
                share * class_weights(np.array([patch.label for patch in patches]), recipe.CLASS_BALANCE)
                for share, patches in ((1 - recipe.CUT_SHARE, whole), (recipe.CUT_SHARE, cut))
                if patches
            ]
        )
        self._shares = weights.cumsum() / weights.sum()

    def jittered(self, count: int, rng: np.random.Generator, spread: float = 1) -> Drawn:
        chosen = self._shares[:-1].searchsorted((np.arange(count) + rng.random(count)) / count)
        return self._draw(rng.permutation(chosen), rng, spread)

    def _random_jitter(self, count: int, rng: np.random.Generator, spread: float) -> Floats:
        jitter = super()._random_jitter(count, rng, spread)
        jitter[:, 4] += random_angles(self._rotation, count, rng)
        return jitter

    def _extents(self, chosen: Array, angles: Floats) -> tuple[Floats, Floats]:
        """A window of any shape overlaps a box most when their areas are equal."""
        sizes = turned_sizes(self._sizes[chosen], angles)
        scales = np.sqrt((sizes / self._grid.object_sizes[0]).prod(axis=1, keepdims=True))
        return sizes, scales.repeat(2, axis=1)


def cut_by_edges(patches: Sequence[Patch], rng: np.random.Generator) -> list[Patch]:
    """Some of the objects as they would be at a picture's edge, with their boxes clipped to it."""
    cut = []
    for index in rng.integers(len(patches), size=recipe.CUT_PATCHES):
        patch, axis = patches[index], rng.integers(2)
        pixels = patch.pixels
        start, stop = np.zeros(2, int), np.array(pixels.shape[1::-1])
        inward = (rng.uniform(recipe.LEAST_VISIBLE, 1) - 0.5) * patch.size[axis]
        if rng.random() < 0.5:
            start[axis] = max(patch.centre[axis] - inward, 0)
        else:
            stop[axis] = min(patch.centre[axis] + inward + 1, stop[axis])
        low, high = (np.clip(patch.centre + side * patch.size, start, stop) for side in (-0.5, 0.5))
        if (high - low).min() >= 2:
            pixels = pixels[start[1] : stop[1], start[0] : stop[0]].copy()
            cut.append(Patch(patch.name, pixels, (low + high) / 2 - start, high - low, True, patch.label))
    return cut
