"""Positive windows, drawn from the patches: as they are, or freshly jittered for every stage."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from cv_premap.arrays import Array, Floats, Image
from cv_premap.datasets.patches import Patch, scale_of
from cv_premap.engine import threads
from cv_premap.engine.grid import size_of
from cv_premap.engine.pyramid import cut_layers
from cv_premap.training import recipe
from cv_premap.training.family import Family

_PLAIN_CHUNK = 256  # windows that one thread describes at a time


@dataclass(frozen=True)
class Drawn:
    samples: Array
    patches: Array  # the index of each one's patch
    adjustments: Floats  # (n, 4): what would take each window's box to the true one


class Positives:
    def __init__(self, patches: Sequence[Patch], family: Family[Any]) -> None:
        self._augmentation = recipe.AUGMENTATION
        self._jitter = recipe.JITTER
        grid = family.model([]).grid
        self.patches = patches
        self._grid = grid
        self._describe = family.describe
        self._centres = np.array([patch.centre for patch in patches]).reshape(-1, 2)
        self._sizes = np.array([patch.size for patch in patches]).reshape(-1, 2)
        self._scales = self._sizes / grid.object_sizes[0]
        if not family.stretches_boxes:
            self._scales[:] = np.array([scale_of(size, grid.object_sizes[0]) for size in self._sizes])[
                :, None
            ]

    @functools.cached_property
    def plain(self) -> Drawn:
        """Each patch once, unchanged."""
        return self.unchanged(np.arange(len(self.patches)))

    def unchanged(self, chosen: Array) -> Drawn:
        return self._draw(chosen, None, 0)

    def jittered(self, count: int, rng: np.random.Generator, spread: float = 1) -> Drawn:
        """`count` windows, taking the patches in turn in a random order."""
        return self._draw(rng.permutation(np.resize(rng.permutation(len(self.patches)), count)), rng, spread)

    def picture(self, index: int) -> Image:
        """A patch's window, to look at."""
        return self._warp(index, self._transforms(np.array([index]), np.zeros((1, 5)))[0][0])

    def _draw(self, chosen: Array, rng: np.random.Generator | None, spread: float) -> Drawn:
        jitter = self._random_jitter(len(chosen), rng, spread) if rng else np.zeros((len(chosen), 5))
        transforms, adjustments = self._transforms(chosen, jitter)
        chunk = recipe.WINDOWS_PER_STYLE if rng else _PLAIN_CHUNK
        seed = int(rng.integers(2**63)) if rng else None

        def describe_chunk(start: int) -> Array:
            part = slice(start, start + chunk)
            windows = list(map(self._warp, chosen[part].tolist(), transforms[part]))
            return self._describe(self._planes(windows, None if seed is None else [seed, start], spread))

        def fill_chunk(start: int) -> None:
            samples[start : start + chunk] = describe_chunk(start)

        first = describe_chunk(0)
        samples = np.empty((len(chosen), *first.shape[1:]), first.dtype)
        samples[:chunk] = first
        threads.parallel_map(fill_chunk, range(chunk, len(chosen), chunk))
        return Drawn(samples, chosen, adjustments)

    def _random_jitter(self, count: int, rng: np.random.Generator, spread: float) -> Floats:
        jitter, limits = np.zeros((count, 5)), self._jitter
        jitter[:, :2] = rng.uniform(-1, 1, (count, 2)) * limits.steps * self._grid.step * spread
        jitter[:, 2] = rng.uniform(-1, 1, count) * limits.log_scale * spread
        jitter[:, 3:] = rng.normal(0, [limits.log_aspect, limits.radians], (count, 2))
        return jitter

    def _extents(self, chosen: Array, angles: Floats) -> tuple[Floats, Floats]:
        """The sizes of the chosen objects' boxes at these angles, and the scales at which they fit."""
        return self._sizes[chosen], self._scales[chosen]

    def _transforms(self, chosen: Array, jitter: Floats) -> tuple[Floats, Floats]:
        """The maps from window to patch, and the adjustments. Jitter is x, y, scale, aspect and angle."""
        sizes, scales = self._extents(chosen, jitter[:, 4])
        scales = scales * np.exp(jitter[:, 2:3] + jitter[:, 3:4] * [1, 0])
        cos, sin = np.cos(jitter[:, 4]), np.sin(jitter[:, 4])
        linear = np.array([[cos, -sin], [sin, cos]]).transpose(2, 0, 1) * scales[:, None, :]
        object_centres = np.array(self._grid.reaches[0]) / 2 + jitter[:, :2]
        offsets = self._centres[chosen] - 0.5 - np.einsum("nij,nj->ni", linear, object_centres - 0.5)
        object_size = self._grid.object_sizes[0]
        adjustments = np.hstack([jitter[:, :2] / object_size, sizes / scales / object_size - 1])
        return np.concatenate([linear, offsets[:, :, None]], axis=2), adjustments

    def _warp(self, index: int, transform: Floats) -> Image:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        pixels = self.patches[index].pixels
        return cv2.warpAffine(pixels, transform, self._grid.reaches[0], None, flags, cv2.BORDER_REPLICATE)

    def _planes(self, windows: list[Image], seed: list[int] | None, spread: float) -> Image:
        """As the pyramid would give them, through one tall image."""
        if len({window.ndim for window in windows}) > 1:
            windows = [w if w.ndim == 3 else cv2.cvtColor(w, cv2.COLOR_GRAY2BGR) for w in windows]
        if seed:
            rng = np.random.default_rng(seed)
            augmentation = self._augmentation
            spliced = augmentation.splice(np.array(windows), rng) if spread == 1 else np.array(windows)
            stack = augmentation.refocus(augmentation.restyle(np.concatenate(list(spliced)), rng), rng)
        else:
            stack = np.concatenate(windows)
        width, height = self._grid.reaches[0]
        centres = np.array([(width / 2, (index + 0.5) * height) for index in range(len(windows))])
        layers = self._grid.windows_at(size_of(stack), centres, np.ones(len(windows)))
        return cut_layers(self._grid.pyramid(stack, layers), layers)
