"""OpenCV's current cascade format, as opencv_traincascade writes it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from cv_premap.arrays import Array
from cv_premap.errors import InputError
from cv_premap.families.opencv.fields import (
    children,
    column,
    haar_feature_trees,
    members,
    read_haar_features,
    rows,
    runs,
    window_from,
)
from cv_premap.families.opencv.model import (
    FEATURE_TYPES,
    HOG_COMPONENTS,
    SUBSET_WORDS,
    Features,
    HaarFeatures,
    HogFeatures,
    LbpFeatures,
    OpenCvCascade,
    Stage,
    Trees,
)
from cv_premap.kernels.nodes import Nodes, from_element
from cv_premap.storage.elements import TYPE_KEY, plain, to_element


def from_entry(entry: Nodes) -> OpenCvCascade:
    """The cascade in a storage file's entry."""
    stage_type, feature_type = (
        children(entry, key).text.strip().strip('"') for key in ("stageType", "featureType")
    )
    if stage_type != "BOOST":
        raise InputError(f"the stage type is {stage_type[:40]!r}; only BOOST is known")
    if feature_type not in FEATURE_TYPES:
        raise InputError(f"the feature type is {feature_type[:40]!r}; HAAR, LBP and HOG are known")
    window = window_from(column(entry, "width")[0], column(entry, "height")[0])
    trees, sizes, thresholds = _read_stages(members(entry, "stages")[0], feature_type)
    features = _read_features(members(entry, "features")[0], feature_type)
    return OpenCvCascade(window, features, trees, sizes, thresholds)


def to_tree(
    model: OpenCvCascade,
    stage_params: Mapping[str, Any] | None = None,
    feature_params: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """The cascade as its file holds it. A trainer may add its settings, which detection does not read."""
    return {
        TYPE_KEY: "opencv-cascade-classifier",
        "stageType": "BOOST",
        "featureType": model.feature_type,
        "height": model.window[1],
        "width": model.window[0],
        "stageParams": dict(stage_params or {"maxWeakCount": model.stage_sizes.max(initial=0)}),
        "featureParams": {
            "maxCatCount": 32 * SUBSET_WORDS if model.feature_type == "LBP" else 0,
            "featSize": HOG_COMPONENTS if model.feature_type == "HOG" else 1,
            **(feature_params or {}),
        },
        "stageNum": len(model.stage_sizes),
        "stages": [stage_to_tree(stage) for stage in model.stages],
        "features": _feature_trees(model.features),
    }


def stage_to_tree(stage: Stage) -> dict[str, Any]:
    """A stage as a cascade file or a checkpoint holds it."""
    trees = stage.trees
    splits = plain(trees.splits.reshape(len(trees.features), -1))
    links = np.column_stack([trees.children, trees.features]).tolist()
    nodes = [link + split for link, split in zip(links, splits, strict=True)]
    spans = zip(trees.first_nodes.tolist(), trees.sizes.tolist(), strict=True)
    return {
        "maxWeakCount": len(trees),
        "stageThreshold": plain(np.float32(stage.threshold)),
        "weakClassifiers": [
            {
                "internalNodes": [number for node in nodes[first : first + size] for number in node],
                "leafValues": plain(trees.leaves[first + index : first + index + size + 1]),
            }
            for index, (first, size) in enumerate(spans)
        ],
    }


def stage_from_tree(tree: Any, feature_type: str) -> Stage:
    """The inverse of `stage_to_tree`. Its feature numbers are checked when it joins a cascade."""
    trees, sizes, thresholds = _read_stages(from_element(to_element("stage", plain(tree))), feature_type)
    if sizes[0] == 0:
        raise InputError("the stage has no weak classifiers")
    with np.errstate(over="ignore"):
        return Stage(float(np.float32(thresholds[0])), trees)


def _read_stages(stages: Nodes, feature_type: str) -> tuple[Trees, Array, Array]:
    """All the stages' trees, and each stage's size and threshold."""
    if not stages:
        raise InputError("the cascade has no stages")
    weak, stage_sizes = members(stages, "weakClassifiers")
    numbers, counts = runs(children(weak, "internalNodes"), "internalNodes")
    leaves, leaf_counts = runs(children(weak, "leafValues"), "leafValues")
    node_length = 3 + (SUBSET_WORDS if feature_type == "LBP" else 1)
    wrong = counts != (leaf_counts - 1) * node_length
    if wrong.any():
        raise InputError(
            f"weak classifier {wrong.argmax()} has {counts[wrong][0]} numbers in <internalNodes> and "
            f"{leaf_counts[wrong][0]} leaves; it needs {node_length} a node, and one leaf more than nodes"
        )
    nodes = numbers.reshape(-1, node_length)
    if len(nodes) == len(weak):  # OpenCV does not read the children of a cascade of stumps
        nodes[:, :2] = 0, -1
    splits = nodes[:, 3:] if feature_type == "LBP" else nodes[:, 3]
    trees = Trees(leaf_counts - 1, nodes[:, :2], nodes[:, 2], splits, leaves)
    return trees, stage_sizes, column(stages, "stageThreshold")


def _read_features(features: Nodes, feature_type: str) -> Features:
    if feature_type == "HAAR":
        return read_haar_features(features)
    if feature_type == "LBP":
        return LbpFeatures(rows(children(features, "rect"), "rect", 4))
    table = rows(children(features, "rect"), "rect", 5)
    return HogFeatures(table[:, :4], table[:, 4])


def _feature_trees(features: Features) -> list[dict[str, Any]]:
    if isinstance(features, HaarFeatures):
        return haar_feature_trees(features)
    if isinstance(features, LbpFeatures):
        return [{"rect": rect} for rect in features.rects]
    return [{"rect": rect} for rect in np.column_stack([features.rects, features.components])]
