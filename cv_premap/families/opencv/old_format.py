"""OpenCV's old cascade format, as opencv_haartraining wrote it. It holds Haar features only."""

from __future__ import annotations

from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from cv_premap.arrays import Array
from cv_premap.errors import InputError
from cv_premap.families.opencv.fields import (
    child,
    children,
    column,
    haar_feature_trees,
    members,
    read_haar_features,
    rows,
    window_from,
)
from cv_premap.families.opencv.model import HaarFeatures, OpenCvCascade, Trees
from cv_premap.storage.elements import TYPE_KEY

_SIDES = ("left", "right")


def is_old_format(entry: Element) -> bool:
    """Whether a storage file's entry is a cascade in this format."""
    return entry.find("size") is not None and entry.find("stageType") is None


def from_entry(entry: Element) -> OpenCvCascade:
    """The cascade in a storage file's entry. As in OpenCV, its stages form one chain in file order."""
    window = window_from(rows([child(entry, "size")], "size", 2)[0])
    stages = list(child(entry, "stages"))
    if not stages:
        raise InputError("the cascade has no stages")
    weak, stage_sizes = members(children(stages, "trees"))
    nodes, sizes = members(weak)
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


def _read_branches(nodes: list[Element], sizes: Array) -> tuple[Array, Array]:
    """Each node's children, and the leaves, which are numbered in the order met."""
    branches = [_branch(node, side) for node in nodes for side in _SIDES]
    is_leaf = np.array([branch.tag.endswith("_val") for branch in branches], bool)
    values = rows(branches, "left_val, right_val, left_node or right_node", 1)[:, 0]
    tree = np.arange(len(sizes)).repeat(2 * sizes)
    wrong = np.bincount(tree[is_leaf], minlength=len(sizes)) != sizes + 1
    wrong[tree[~is_leaf & (values <= 0)]] = True
    if wrong.any():
        raise InputError(f"the nodes of weak classifier {wrong.argmax()} do not form a tree")
    first_leaves = (sizes + 1).cumsum() - (sizes + 1)
    leaf_numbers = is_leaf.cumsum() - 1 - first_leaves[tree]
    return np.where(is_leaf, -leaf_numbers, values).reshape(-1, 2), values[is_leaf]


def _branch(node: Element, side: str) -> Element:
    branch = node.find(f"{side}_val")
    if branch is None and (branch := node.find(f"{side}_node")) is None:
        raise InputError(f"a node has neither <{side}_val> nor <{side}_node>")
    return branch


def _node_trees(tree: Trees, features: list[dict[str, Any]]) -> list[dict[str, Any]]:
    nodes = []
    for links, feature, threshold in zip(tree.children, tree.features, tree.splits, strict=True):
        node = {"feature": features[feature], "threshold": threshold}
        for side, link in zip(_SIDES, links, strict=True):
            node.update({f"{side}_node": link} if link > 0 else {f"{side}_val": tree.leaves[-link]})
        nodes.append(node)
    return nodes
