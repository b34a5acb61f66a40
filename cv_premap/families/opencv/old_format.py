"""OpenCV's old cascade format, as opencv_haartraining wrote it. It holds Haar features only."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from cv_premap.arrays import Array
from cv_premap.errors import InputError
from cv_premap.families.opencv.fields import (
    children,
    column,
    haar_feature_trees,
    members,
    optional_column,
    read_haar_features,
    rows,
    window_from,
)
from cv_premap.families.opencv.model import HaarFeatures, OpenCvCascade, Trees
from cv_premap.kernels.nodes import Nodes
from cv_premap.storage.elements import TYPE_KEY

_SIDES = ("left", "right")


def is_old_format(entry: Nodes) -> bool:
    """Whether a storage file's entry is a cascade in this format."""
    return entry.has("size") and not entry.has("stageType")


def from_entry(entry: Nodes) -> OpenCvCascade:
    """The cascade in a storage file's entry. As in OpenCV, its stages form one chain in file order."""
    window = window_from(*rows(children(entry, "size"), "size", 2)[0])
    stages, _ = members(entry, "stages")
    if not stages:
        raise InputError("the cascade has no stages")
    weak, stage_sizes = members(stages, "trees")
    nodes, sizes = weak.members()
    features = read_haar_features(children(nodes, "feature"))
    negligible = np.abs(features.weights) < [0, 0, np.finfo(np.float32).eps]  # OpenCV drops such a third
    features = replace(features, weights=np.where(negligible, 0, features.weights))
    links, leaves = _read_branches(nodes, sizes)
    trees = Trees(sizes, links, np.arange(len(nodes)), column(nodes, "threshold"), leaves)
    return OpenCvCascade(window, features, trees, stage_sizes, column(stages, "stage_threshold"))


def to_tree(model: OpenCvCascade) -> dict[str, Any]:
    """The cascade as an old-format file holds it."""
    if not isinstance(model.features, HaarFeatures):
        raise InputError(f"the old format holds Haar cascades only, not {model.feature_type}")
    features = haar_feature_trees(model.features)
    stages = [
        {
            "trees": [_node_trees(stage.trees.section(i, i + 1), features) for i in range(len(stage.trees))],
            "stage_threshold": np.float32(stage.threshold),
            "parent": index - 1,
            "next": -1,
        }
        for index, stage in enumerate(model.stages)
    ]
    return {TYPE_KEY: "opencv-haar-classifier", "size": model.window, "stages": stages}


def _read_branches(nodes: Nodes, sizes: Array) -> tuple[Array, Array]:
    """Each node's children, and the leaves, which are numbered in the order met."""
    values, is_leaf = np.stack([_branches(nodes, side) for side in _SIDES], axis=2).reshape(2, -1)
    is_leaf = is_leaf > 0
    tree = np.arange(len(sizes)).repeat(2 * sizes)
    wrong = np.bincount(tree[is_leaf], minlength=len(sizes)) != sizes + 1
    wrong[tree[~is_leaf & (values <= 0)]] = True
    if wrong.any():
        raise InputError(f"the nodes of weak classifier {wrong.argmax()} do not form a tree")
    first_leaves = (sizes + 1).cumsum() - (sizes + 1)
    leaf_numbers = is_leaf.cumsum() - 1 - first_leaves[tree]
    return np.where(is_leaf, -leaf_numbers, values).reshape(-1, 2), values[is_leaf]


def _branches(nodes: Nodes, side: str) -> tuple[Array, Array]:
    """On one side of each node: its leaf's value or its child's number, and whether it is a leaf."""
    leaves, is_leaf = optional_column(nodes, f"{side}_val")
    links, is_link = optional_column(nodes, f"{side}_node")
    if not (is_leaf | is_link).all():
        raise InputError(f"a node has neither <{side}_val> nor <{side}_node>")
    return np.where(is_leaf, leaves, links), is_leaf


def _node_trees(tree: Trees, features: list[dict[str, Any]]) -> list[dict[str, Any]]:
    nodes = []
    for links, feature, threshold in zip(tree.children, tree.features, tree.splits, strict=True):
        node = {"feature": features[feature], "threshold": threshold}
        for side, link in zip(_SIDES, links, strict=True):
            node.update({f"{side}_node": link} if link > 0 else {f"{side}_val": tree.leaves[-link]})
        nodes.append(node)
    return nodes
