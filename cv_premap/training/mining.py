"""Hard negatives, found by the detector's own scan."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from cv_premap.arrays import Array, Floats, Image
from cv_premap.datasets.pictures import ImageCache
from cv_premap.engine import threads
from cv_premap.engine.grid import WindowGrid, size_of
from cv_premap.engine.pyramid import cut_layers
from cv_premap.engine.scan import scan
from cv_premap.families.protocol import Detector
from cv_premap.training import recipe
from cv_premap.training.scenes import Scene


@dataclass
class MinedNegatives:
    """What was found, in one scene or in many."""

    samples: list[Array] = field(default_factory=list)
    scores: list[Floats] = field(default_factory=list)
    # Each scene's highest window: its score, the scene's name, and its first plane.
    examples: list[tuple[float, str, Image]] = field(default_factory=list)
    count: int = 0
    passed: int = 0
    windows: int = 0
    exhausted: bool = False  # these are all that the scenes hold

    @property
    def acceptance_ratio(self) -> float:
        return self.passed / max(self.windows, 1)

    def add(self, other: MinedNegatives) -> None:
        for name, value in vars(other).items():
            setattr(self, name, getattr(self, name) + value)


@dataclass(frozen=True)
class Miner:
    """Takes windows at random from all scenes and scales. The result depends on the seed alone."""

    scenes: Sequence[Scene]
    images: ImageCache
    grid: WindowGrid
    describe: Callable[[Image], Array]
    augmented: bool = False  # scenes look different at each visit, so they never run out
    most_windows: float = math.inf  # scanned for one stage
    least_quota: int = recipe.LEAST_QUOTA

    def mine(
        self,
        detector: Detector,
        wanted: int,
        rng: np.random.Generator,
        least_ratio: float = 0,
        progress: Callable[[int], object] = lambda count: None,
    ) -> MinedNegatives:
        """Up to `wanted` windows that pass. Gives up once their share is surely under `least_ratio`."""
        mined = MinedNegatives()
        # For each scene that may have more, the windows already taken.
        taken = {scene: np.empty(0, np.int64) for scene in self.scenes}
        batches = 0
        for _ in range(recipe.MOST_AUGMENTED_PASSES if self.augmented else wanted):
            scenes = list(taken)
            waiting = [scenes[index] for index in rng.permutation(len(scenes))]
            quota = max(
                self.least_quota,
                math.ceil(recipe.QUOTA_SURPLUS * (wanted - mined.count) / max(len(scenes), 1)),
            )
            while waiting:
                batch = waiting[-recipe.BATCH_SIZES[min(batches, len(recipe.BATCH_SIZES) - 1)] :]
                del waiting[-len(batch) :]
                batches += 1
                visit = _Visit(self, detector, quota, quota * (mined.windows + 1) / (mined.passed + 1), taken)
                for found in threads.parallel_map(
                    visit, zip(batch, rng.integers(2**63, size=len(batch)), strict=True)
                ):
                    mined.add(found)
                    progress(found.count)
                    if mined.count >= wanted:
                        return mined
                if (
                    mined.windows >= self.most_windows
                    or mined.passed + recipe.GOAL_MARGIN <= least_ratio * mined.windows
                ) and taken:
                    return mined
            if not taken:
                break
        mined.exhausted = True
        return mined


@dataclass(frozen=True)
class _Visit:
    miner: Miner
    detector: Detector
    quota: int
    budget: float  # windows to scan in a scene
    taken: dict[Scene, Array]

    def __call__(self, task: tuple[Scene, int]) -> MinedNegatives:
        scene, rng = task[0], np.random.default_rng(task[1])
        miner, grid = self.miner, self.miner.grid
        visited = scene.visit(miner.images, grid, rng if miner.augmented else None)
        if visited is None or not len(visited.scales):
            if visited is None or not miner.augmented:
                del self.taken[scene]
            return MinedNegatives()
        layers = grid.layers(size_of(visited.image), visited.scales)
        regions, windows, is_whole = self._regions(layers, rng)
        pyramid = grid.pyramid(visited.image, regions)
        hits = scan(pyramid, self.detector.scanner, regions)
        if len(visited.boxes) and len(hits):
            hits = hits[scene.negative(visited.boxes, *grid.objects(regions, hits))]
        crops = regions[hits["layer"]]
        crops["left"] += hits["x"]
        crops["top"] += hits["y"]
        chosen = self._choose(scene, crops, layers, is_whole, rng)
        if not len(chosen):
            return MinedNegatives(passed=len(hits), windows=windows)
        crops, scores = crops[chosen], hits["score"][chosen]
        crops["width"], crops["height"] = grid.reaches[0]
        pixels = cut_layers(pyramid, crops)
        example = float(scores.max()), scene.picture.name, pixels[scores.argmax(), 0].copy()
        return MinedNegatives([miner.describe(pixels)], [scores], [example], len(chosen), len(hits), windows)

    def _regions(self, layers: Array, rng: np.random.Generator) -> tuple[Array, int, bool]:
        """Parts of the layers with about the budget of windows, their count, and whether that is all."""
        grid = self.miner.grid
        across, down = grid.window_counts(layers)
        counts = across * down
        total = int(counts.sum())
        if total <= 2 * self.budget:
            return layers, total, True
        count = max(1, min(int(self.budget), recipe.MOST_REGIONS * self.quota // recipe.LEAST_QUOTA))
        own = counts.cumsum().searchsorted(rng.integers(total, size=count), "right")
        regions, across, down = layers[own], across[own], down[own]
        columns = np.minimum(across, math.ceil(math.sqrt(self.budget / count)))
        rows = np.minimum(down, np.ceil(self.budget / count / columns).astype(np.int64))
        regions["left"] += grid.step * rng.integers(across - columns + 1)
        regions["top"] += grid.step * rng.integers(down - rows + 1)
        regions["width"] = grid.reaches[0][0] + grid.step * (columns - 1)
        regions["height"] = grid.reaches[0][1] + grid.step * (rows - 1)
        return regions, int(columns @ rows), False

    def _choose(
        self, scene: Scene, crops: Array, layers: Array, is_whole: bool, rng: np.random.Generator
    ) -> Array:
        """Some of the windows, none of them twice in a stage."""
        scales = np.ldexp(layers["ratio_x"], layers["level"])
        keys = scales.searchsorted(np.ldexp(crops["ratio_x"], crops["level"])).astype(np.int64) << 48
        keys += (crops["top"].astype(np.int64) << 24) + crops["left"].astype(np.int64)
        _, fresh = np.unique(keys, return_index=True)
        if len(self.taken[scene]):
            fresh = fresh[~np.isin(keys[fresh], self.taken[scene])]
        chosen = rng.permutation(fresh)[
            : max(recipe.MOST_PER_VISIT, recipe.MOST_QUOTAS_PER_VISIT * self.quota)
        ]
        if not self.miner.augmented:
            self.taken[scene] = np.concatenate([self.taken[scene], keys[chosen]])
            if is_whole and len(chosen) == len(fresh):
                del self.taken[scene]
        return chosen
