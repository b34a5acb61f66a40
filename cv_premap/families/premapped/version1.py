"""The migration of models and checkpoints from format version 1 to version 2."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from cv_premap.arrays import Array
from cv_premap.errors import InputError
from cv_premap.families.fields import Tree, column, entry, sequence
from cv_premap.families.premapped.model import WEAK
from cv_premap.families.premapped.packing import REGRESSOR_COLUMNS, WEAK_COLUMNS, pack

# Version 1 left these to the code. They stay as they were, whatever new models come to use.
_DETECTION = {
    "maxOctaves": 2.0,
    "agreement": 0.6,
    "maxAdjustment": 0.4,
    "maxEnlargement": 4.0,
    "scaleFactorPower": 0.7,
}
_ORIENTATION_GAINS = [4096] * 9
_OTHER_GAINS = {"GREY": [2048, 2048, 1024, 0, 512, 0, 0], "COLOUR": [2048, 2048, 1024, 512, 512, 512, 512]}

_KEYS = {
    "reference": "reference",
    "coefficients": "plane",
    "gain": "gain",
    "offset": "offset",
    "floor": "rejectBelow",
    "table": "leafValues",
}


def upgrade_model(tree: Tree) -> Tree:
    features, detection = entry(tree, "featureParams"), entry(tree, "detectionParams")
    blocks, stages, views = _blocks(tree), sequence(tree, "stages"), sequence(tree, "views")
    if entry(tree, "stageNum") != len(stages):
        raise InputError(f"<stageNum> is {tree['stageNum']}, but there are {len(stages)} stages")
    owners = column(stages, "view", np.int32)
    if set(owners.tolist()) != set(range(len(views))):
        raise InputError("every stage needs a view, and every view a stage")
    gains = _ORIENTATION_GAINS + _OTHER_GAINS.get(str(entry(features, "channels")), [0] * 7)
    return tree | {
        "classes": [{"name": "object"}],
        "trainingOptions": {},
        "featureParams": features | {"channelGains": gains},
        "detectionParams": (detection if isinstance(detection, dict) else {}) | _DETECTION,
        "views": [
            {
                "boxRegressors": _packed(sequence(view, "boxRegressors"), REGRESSOR_COLUMNS, blocks),
                "stages": [_stage(stages[stage], blocks) for stage in np.flatnonzero(owners == index)],
                **{key: entry(view, key) for key in ("window", "cells", "objectSize")},
            }
            for index, view in enumerate(views)
        ],
    }


def upgrade_checkpoint_stage(tree: Tree) -> Tree:
    return {"weakClassifiers": _stage(tree, _blocks(tree))}


def _blocks(tree: Tree) -> Array:
    return column(sequence(tree, "features"), "rect", np.int32, (4,))


def _stage(tree: Any, blocks: Array) -> Tree:
    weaks = sequence(tree, "weakClassifiers")
    if entry(tree, "maxWeakCount") != len(weaks):
        raise InputError(f"a stage has {len(weaks)} weak classifiers, but says {tree['maxWeakCount']}")
    return _packed(weaks, WEAK_COLUMNS, blocks)


def _packed(trees: list[Any], columns: Mapping[str, str], blocks: Array) -> Tree:
    records = np.zeros(len(trees), WEAK)
    features = column(trees, "feature", np.int32)
    if not ((features >= 0) & (features < len(blocks))).all():
        raise InputError(f"a weak classifier uses a feature that is not among the {len(blocks)} listed")
    records["block"] = blocks[features]
    for name, key in _KEYS.items():
        if name in columns:
            values = column(
                trees, key, np.int32 if WEAK[name].base == np.int16 else np.float32, WEAK[name].shape
            )
            records[name] = values
            if (records[name] != values).any():
                raise InputError(f"<{key}> holds a number beyond 16 bits")
    return pack(records, columns)
