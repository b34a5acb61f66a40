"""Trees as lists of branches, which 32 windows can take or not take side by side.

Each node has a default: a leaf of its own, or 0 if it has none. A branch leads from a node to
anything but that leaf, and gains the difference between the two ends' values. So a tree's value is
its root's default plus the gains of the branches taken, and a stump is one branch.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cv_premap.arrays import Array
from cv_premap.families.opencv.model import OpenCvCascade
from cv_premap.families.thresholds import pass_mark

_SUM_RANGE = 2.0**29  # a stage's sum, in fixed point, stays well inside 32 bits


class Branches(NamedTuple):
    """In file order, so that a branch follows the one that leads to it."""

    nodes: Array
    right: Array  # bool: taken when the node's test fails
    stages: Array
    slots: Array  # the place in its tree, from 1
    parents: Array  # the slot of the branch that leads here, or 0 from a root
    defaults: Array  # float32: the value of the node that it leaves
    values: Array  # float32: the value of what it reaches
    gains: Array  # their difference, in the stage's fixed point


class Limits(NamedTuple):
    """For each stage: gains that sum to under `low` surely fail, and to `high` or more surely pass."""

    low: Array
    high: Array
    exact: Array  # what OpenCV compares its float64 sum with


def branches_of(model: OpenCvCascade) -> tuple[Branches, Limits]:
    trees = model.trees
    tree_of = np.arange(len(trees)).repeat(trees.sizes)
    roots = trees.first_nodes
    first = roots[tree_of, None]
    is_node = trees.children > 0
    leaves = trees.leaves[first + tree_of[:, None] - np.minimum(trees.children, 0)]
    # Of two leaves, the lower is the default, so that a stump can only gain. NaN counts as the higher.
    from_left = ~is_node[:, 0] & (is_node[:, 1] | (leaves[:, 0] < leaves[:, 1]) | np.isnan(leaves[:, 1]))
    defaults = np.where(from_left, leaves[:, 0], np.where(is_node[:, 1], 0, leaves[:, 1]))
    targets = first + np.maximum(trees.children, 0)
    values = np.where(is_node, defaults[targets], leaves)

    wanted = np.column_stack([~from_left, from_left | is_node[:, 1]])
    nodes, sides = wanted.nonzero()
    slots = np.arange(1, len(nodes) + 1) - np.searchsorted(nodes, first[nodes, 0])
    entrances = np.zeros(len(tree_of), np.int64)
    entrances[targets[is_node]] = slots[is_node[nodes, sides]]

    stage_of = np.arange(model.stage_count).repeat(model.stage_sizes)
    exact, node_stages = pass_mark(model.stage_thresholds), stage_of[tree_of]
    finite_values, finite_defaults = values, defaults
    if np.isnan(trees.leaves).any():
        # A NaN makes the sum pass, as does a leaf that outweighs the threshold and all the others.
        decisive = (_reach(np.nan_to_num(values), tree_of, stage_of) + np.abs(exact) + 1)[node_stages] * 2
        finite_values = np.where(np.isnan(values), decisive[:, None], values)
        finite_defaults = np.where(np.isnan(defaults), decisive, defaults)
    # The floor keeps the scale finite for a stage whose leaves are all 0.
    scales = _SUM_RANGE / np.maximum(_reach(finite_values, tree_of, stage_of), 1e-30)
    scale = scales[node_stages]
    fixed_defaults = np.rint(finite_defaults * scale)
    gains = np.rint(finite_values * scale[:, None]) - fixed_defaults[:, None]

    needed = exact * scales - np.bincount(stage_of, fixed_defaults[roots], model.stage_count)
    needed = needed.clip(-3 * _SUM_RANGE, 3 * _SUM_RANGE)  # gains reach twice the range at most
    margin = model.stage_sizes / 2 + 2  # half a unit for rounding each leaf, and two for float64's errors
    branches = Branches(
        nodes=nodes,
        right=sides == 1,
        stages=node_stages[nodes],
        slots=slots,
        parents=entrances[nodes],
        defaults=defaults[nodes],
        values=values[nodes, sides],
        gains=gains[nodes, sides],
    )
    return branches, Limits(np.floor(needed - margin), np.ceil(needed + margin), exact)


def _reach(values: Array, tree_of: Array, stage_of: Array) -> Array:
    """How far from 0 each stage's sum can be, given the two values at each node."""
    largest = np.zeros(len(stage_of))
    np.maximum.at(largest, tree_of, np.abs(values).max(axis=1).astype(np.float64))
    return np.bincount(stage_of, largest)
