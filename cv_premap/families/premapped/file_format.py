"""The file format of pre-mapped cascades, as docs/file-format.md describes it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from cv_premap.arrays import Array, Size
from cv_premap.errors import InputError
from cv_premap.families.frozen import frozen_array
from cv_premap.families.premapped.model import CELL, NO_WEAKS, WEAK, PremappedCascade, View

FORMAT_VERSION = 1
STAGE_TYPE = "PREMAP_BOOST"  # OpenCV refuses any but BOOST

_WEAK_KEYS = {
    "reference": "reference",
    "coefficients": "plane",
    "gain": "gain",
    "offset": "offset",
    "floor": "rejectBelow",
    "table": "leafValues",
}
_REGRESSOR_KEYS = {name: _WEAK_KEYS[name] for name in ("coefficients", "gain", "offset")}
_DETECTION_KEYS = {
    "first_scale": "firstScale",
    "scale_step": "scaleStep",
    "overlap": "overlap",
    "min_score": "minScore",
    "neighbour_score": "neighbourScore",
    "octave_score": "octaveScore",
}

Tree = dict[str, Any]


def to_tree(model: PremappedCascade) -> Tree:
    blocks = _blocks_in([part for view in model.views for part in (view.weaks, view.regressors)])
    detection: Tree = {key: float(getattr(model, name)) for name, key in _DETECTION_KEYS.items()}
    stages = [
        {"view": index, **_stage_tree(stage, blocks)}
        for index, view in enumerate(model.views)
        for stage in view.stages
    ]
    return {
        "type_id": "cv-premap-cascade",
        "formatVersion": FORMAT_VERSION,
        "stageType": STAGE_TYPE,
        "featureType": model.feature_type,
        "height": model.window[1],
        "width": model.window[0],
        "featureParams": {"preMap": model.pre_map, "channels": model.channels, "cellSize": CELL},
        "detectionParams": detection | {"padding": model.padding},
        "views": [
            {
                "window": view.window,
                "cells": view.cells,
                "objectSize": view.object_size,
                "boxRegressors": _record_trees(view.regressors, _REGRESSOR_KEYS, blocks),
            }
            for view in model.views
        ],
        "stageNum": len(stages),
        "stages": stages,
        "features": _feature_trees(blocks),
    }


def from_tree(tree: Any) -> PremappedCascade:
    _check_version(tree)
    features, detection = _entry(tree, "featureParams"), _entry(tree, "detectionParams")
    if _entry(features, "cellSize") != CELL:
        raise InputError(f"<cellSize> must be {CELL}")
    blocks, stages, views = _read_blocks(tree), _sequence(tree, "stages"), _sequence(tree, "views")
    if _entry(tree, "stageNum") != len(stages):
        raise InputError(f"<stageNum> is {tree['stageNum']}, but there are {len(stages)} stages")
    owners = _column(stages, "view", np.int32)
    if set(owners.tolist()) != set(range(len(views))):
        raise InputError("every stage needs a view, and every view a stage")
    weaks = [_read_stage(stage, blocks) for stage in stages]
    return PremappedCascade(
        _entry(tree, "featureType"),
        _entry(features, "channels"),
        _entry(features, "preMap"),
        tuple(
            _read_view(view, [weaks[stage] for stage in np.flatnonzero(owners == index)], blocks)
            for index, view in enumerate(views)
        ),
        padding=_size(detection, "padding"),
        **{name: float(_column([detection], key, np.float64)[0]) for name, key in _DETECTION_KEYS.items()},
    )


def stage_to_tree(stage: Array) -> Tree:
    """A stage on its own, for a checkpoint."""
    blocks = _blocks_in([stage])
    return {"formatVersion": FORMAT_VERSION, **_stage_tree(stage, blocks), "features": _feature_trees(blocks)}


def stage_from_tree(tree: Any) -> Array:
    _check_version(tree)
    return _read_stage(tree, _read_blocks(tree))


def _blocks_in(parts: Sequence[Array]) -> dict[tuple[int, ...], int]:
    used = sorted({tuple(block) for part in parts for block in part["block"].tolist()})
    return {block: index for index, block in enumerate(used)}


def _feature_trees(blocks: dict[tuple[int, ...], int]) -> list[Tree]:
    return [{"rect": block} for block in blocks]


def _stage_tree(stage: Array, blocks: dict[tuple[int, ...], int]) -> Tree:
    return {"maxWeakCount": len(stage), "weakClassifiers": _record_trees(stage, _WEAK_KEYS, blocks)}


def _record_trees(records: Array, keys: dict[str, str], blocks: dict[tuple[int, ...], int]) -> list[Tree]:
    return [
        {"feature": blocks[tuple(record["block"].tolist())]}
        | {key: record[name] for name, key in keys.items()}
        for record in records
    ]


def _check_version(tree: Any) -> None:
    if (version := _entry(tree, "formatVersion")) != FORMAT_VERSION:
        raise InputError(
            f"its format version is {version}; this release reads {FORMAT_VERSION}, so upgrade cv-premap"
        )


def _read_blocks(tree: Any) -> Array:
    return _column(_sequence(tree, "features"), "rect", np.int32, (4,))


def _read_view(tree: Any, stages: Sequence[Array], blocks: Array) -> View:
    width, height = _column([tree], "objectSize", np.float64, (2,))[0].tolist()
    return View(
        _size(tree, "window"),
        _size(tree, "cells"),
        (width, height),
        np.concatenate([NO_WEAKS, *stages]),
        np.array([len(stage) for stage in stages]),
        _read_records(_sequence(tree, "boxRegressors"), _REGRESSOR_KEYS, blocks),
    )


def _read_stage(tree: Any, blocks: Array) -> Array:
    weaks = _read_records(_sequence(tree, "weakClassifiers"), _WEAK_KEYS, blocks)
    if not len(weaks) or _entry(tree, "maxWeakCount") != len(weaks):
        raise InputError(
            f"a stage has {len(weaks)} weak classifiers, but says {_entry(tree, 'maxWeakCount')}"
        )
    return weaks


def _read_records(trees: list[Any], keys: dict[str, str], blocks: Array) -> Array:
    records = np.zeros(len(trees), WEAK)
    features = _column(trees, "feature", np.int32)
    if not ((features >= 0) & (features < len(blocks))).all():
        raise InputError(f"a weak classifier uses a feature that is not among the {len(blocks)} listed")
    records["block"] = blocks[features]
    for name, key in keys.items():
        values = _column(
            trees, key, np.int32 if WEAK[name].base == np.int16 else np.float32, WEAK[name].shape
        )
        records[name] = values
        if (records[name] != values).any():
            raise InputError(f"<{key}> holds a number beyond 16 bits")
    return records


def _entry(tree: Any, key: str) -> Any:
    if not isinstance(tree, dict) or key not in tree:
        raise InputError(f"<{key}> is missing")
    return tree[key]


def _sequence(tree: Any, key: str) -> list[Any]:
    if not isinstance(items := _entry(tree, key), list):
        raise InputError(f"<{key}> is not a sequence")
    return items


def _column(trees: Sequence[Any], key: str, dtype: DTypeLike, shape: tuple[int, ...] = ()) -> Array:
    """The numbers under `key` in each tree, one tree a row."""
    entries = [_entry(tree, key) for tree in trees]
    try:
        values = np.array(entries, np.float64).reshape(len(trees), *shape)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"<{key}> must hold {shape[0] if shape else 1} number(s)") from None
    return frozen_array(values, f"<{key}> entries", dtype, values.shape)


def _size(tree: Any, key: str) -> Size:
    width, height = _column([tree], key, np.int32, (2,))[0].tolist()
    return width, height
