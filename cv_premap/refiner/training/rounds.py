"""The refiner's training loop: rounds of visiting photos and then learning from what they gave.

A round depends only on the seed and on the learner as the last round left it, so resuming is exact.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from cv_premap.engine import threads
from cv_premap.errors import InputError
from cv_premap.refiner.model import Refiner
from cv_premap.refiner.runner import RefinerRunner
from cv_premap.refiner.training import recipe
from cv_premap.refiner.training.checkpoint import RefinerCheckpoint
from cv_premap.refiner.training.examples import Examples, ExampleStore
from cv_premap.refiner.training.learner import Learner
from cv_premap.refiner.training.visits import Source, Visitor
from cv_premap.training.log import TrainingLog

# These keep the draws for different purposes apart from one another, and from those of the cascade.
_START, _ORDER, _VISIT, _STEPS = range(1000, 1004)
_MEASURED_PHOTOS = 20


@dataclass
class RefinerTrainer:
    visitor: Visitor
    sources: Sequence[Source]
    store_bytes: int
    seed: int
    log: TrainingLog
    checkpoint: RefinerCheckpoint | None = None
    visits_done: int = 0

    def run(self) -> Refiner:
        design = self.visitor.design
        learner = Learner(design, np.random.default_rng([self.seed, _START]))
        if self.checkpoint:
            self.visits_done = self.checkpoint.restore(learner)
        self.log.refiner_start(design.steps, design.multiplications, learner.steps_done)
        store = ExampleStore(self.store_bytes)
        with self.log.progress("Refiner", design.steps - learner.steps_done) as progress:
            for end, visits in self.rounds():
                if end <= learner.steps_done:
                    continue
                self._fill(store, visits, RefinerRunner(learner.refiner()) if learner.steps_done else None)
                rng = np.random.default_rng([self.seed, _STEPS, end])
                error = learner.learn(store.examples(), end, rng, progress)
                if self.checkpoint:
                    self.checkpoint.save(learner, self.visits_done)
                self.log.refiner_round(end, store.count, error)
        return learner.refiner()

    def rounds(self) -> list[tuple[int, int]]:
        """For each round, the steps done by its end and the most visits in it."""
        design = self.visitor.design
        affordable = design.steps * recipe.BATCH * design.multiplications / recipe.MULTIPLICATIONS_PER_VISIT
        affordable /= max(self._mean_pixels() / recipe.PIXELS_PER_VISIT, 1)
        visits = max(len(self.sources), min(recipe.LEAST_VISITS, math.ceil(affordable / recipe.LEAST_ROUNDS)))
        sizes = np.vstack([picture.boxes[~picture.ignored, 2:] for picture, _ in self.sources])
        objects = np.count_nonzero(sizes.prod(axis=1) >= recipe.LEAST_SIZE**2 * math.prod(design.smallest))
        stores = objects * recipe.BYTES_PER_OBJECT_PIXEL * math.prod(design.crop) / self.store_bytes
        # Every object is stored in some round, however small the store is.
        count = max(recipe.LEAST_ROUNDS, round(affordable / visits), math.ceil(stores))
        visits = min(visits, math.ceil(max(affordable, len(self.sources)) / recipe.LEAST_ROUNDS))
        ends = np.ceil(np.linspace(recipe.FIRST_ROUND, 1, count + 1) * design.steps).astype(int).tolist()
        return list(zip(ends, [math.ceil(visits / 2), *[visits] * count], strict=True))

    def _mean_pixels(self) -> float:
        some = self.sources[:: len(self.sources) // _MEASURED_PHOTOS + 1]
        images = (self.visitor.images.read(source.picture) for source in some)
        return sum(image.shape[0] * image.shape[1] for image in images if image is not None) / len(some)

    def _fill(self, store: ExampleStore, visits: int, runner: RefinerRunner | None) -> None:
        """Photos are visited in a random order, which each round takes up where the last left off."""
        indices, total = range(self.visits_done, self.visits_done + visits), len(self.sources)
        orders = {
            turn: np.random.default_rng([self.seed, _ORDER, turn]).permutation(total)
            for turn in {index // total for index in indices}
        }

        def visit(index: int) -> Examples | None:
            source = self.sources[orders[index // total][index % total]]
            return self.visitor.visit(source, runner, np.random.default_rng([self.seed, _VISIT, index]))

        store.clear()
        with closing(threads.threaded_map(visit, indices, visits)) as results:
            for examples in results:
                self.visits_done += 1
                if examples and not store.add(examples):
                    break
        if not store.count:
            raise InputError("the refiner has nothing to learn from, as no picture could be read")
