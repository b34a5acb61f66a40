"""Growing the trees of one stage."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from cv_premap.arrays import Array, Image, Ints
from cv_premap.families.opencv.model import Trees
from cv_premap.families.opencv.training import recipe
from cv_premap.families.opencv.training.cuts import Cut, best_cut, goes_left
from cv_premap.families.opencv.training.pool import Pool
from cv_premap.families.opencv.training.samples import Samples
from cv_premap.training.boosting import Booster
from cv_premap.training.options import TrainingOptions

_LEAST_GAIN = 1e-9  # of a total weight of 1; less is rounding noise


@dataclass(frozen=True)
class _Node:
    placement: Ints
    cut: Cut
    is_left: Array  # for each of the node's samples


class TreeGrower:
    """Fits trees to a booster's current weights.

    Neighbouring features respond much alike, so a node tries a random draw from the pool and then
    climbs from the best of them, in place of trying all.
    """

    def __init__(
        self,
        options: TrainingOptions,
        pool: Pool,
        windows: Image,
        norms: Array | None,
        booster: Booster,
        rng: np.random.Generator,
    ) -> None:
        self._options = options
        self._pool = pool
        self._windows = windows
        self._norms = norms
        self._booster = booster
        self._rng = rng
        self._discrete = options.boost_type == "DAB"
        self._draws = options.num_features or recipe.DRAWS[options.feature_type]
        self._climbs = max(1, round(math.log10(len(pool))) - 2)

    def grow(self) -> tuple[Trees, Array] | None:
        """The next tree and its value for each sample, or None if no feature splits the samples."""
        booster = self._booster
        is_active = np.zeros(len(self._windows), bool)
        is_active[booster.active(self._options.weight_trim_rate)] = True
        nodes: list[_Node] = []
        children: list[int] = []  # in the order met, which is two for each node after the root's own entry
        leaf_of = np.zeros(len(self._windows), np.intp)
        waiting = deque([(np.arange(len(self._windows)), 0)])
        while waiting:
            members, depth = waiting.popleft()
            may_split = depth == 0 or (
                depth < self._options.max_depth and len(members) >= recipe.FEWEST_TO_SPLIT
            )
            node = self._split(members, members[is_active[members]]) if may_split else None
            if node is None:
                leaf_of[members] = len(children) - len(nodes)
                children.append(len(nodes) - len(children))
            else:
                children.append(len(nodes))
                nodes.append(node)
                waiting += [(members[node.is_left], depth + 1), (members[~node.is_left], depth + 1)]
        if not nodes:
            return None
        leaves = booster.leaf_values(*booster.masses(leaf_of, len(nodes) + 1))
        features = np.array([self._pool.index(node.placement) for node in nodes])
        splits = np.array([node.cut.split for node in nodes])
        tree = Trees(np.array([len(nodes)]), np.reshape(children[1:], (-1, 2)), features, splits, leaves)
        return tree, leaves[leaf_of]

    def _split(self, members: Array, active: Array) -> _Node | None:
        """Active samples choose the feature. All the node's samples then place its cut."""
        labels = self._booster.labels
        if labels[members[0]] == labels[members[-1]]:
            return None
        if len(active) == 0 or labels[active[0]] == labels[active[-1]]:
            active = members
        finalists = self._search(self._rng.permutation(active))
        weights, targets = self._booster.weights[members], self._booster.targets[members]
        responses = Samples(self._pool, self._windows, self._norms, members).responses(finalists)
        cuts = [best_cut(row, weights, targets, self._discrete) for row in responses]
        best = max(range(len(cuts)), key=lambda index: cuts[index].gain)
        if cuts[best].gain < _LEAST_GAIN:
            return None
        return _Node(finalists[best], cuts[best], goes_left(responses[best], cuts[best].split))

    def _search(self, chosen: Array) -> Ints:
        """The few most promising features for these samples."""
        samples = Samples(self._pool, self._windows, self._norms, chosen)
        masses = samples.masses(self._booster.weights[chosen], self._booster.targets[chosen])
        tried = self._pool.distinct(self._pool.draw(self._rng, self._draws))
        gains = samples.gains(tried, masses, self._discrete)
        for _ in range(self._climbs):
            parents = tried[np.argsort(-gains, kind="stable")[: recipe.PARENTS]]
            known = len(tried)
            tried = self._pool.distinct(
                np.concatenate([tried, self._pool.vary(self._rng, parents, recipe.VARIATIONS)])
            )
            gains = np.concatenate([gains, samples.gains(tried[known:], masses, self._discrete)])
        return tried[np.argsort(-gains, kind="stable")[: recipe.FINALISTS]]
