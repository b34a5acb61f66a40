"""The file format of pre-mapped cascades, as docs/file-format.md describes it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cv_premap.arrays import Array
from cv_premap.engine.framing import SquareFraming
from cv_premap.engine.reduction import Reduction
from cv_premap.errors import InputError
from cv_premap.families.fields import Tree, entry, numbers, sequence, size
from cv_premap.families.metadata import names_from_tree, names_to_tree, options_from_tree, options_to_tree
from cv_premap.families.premapped import version1
from cv_premap.families.premapped.model import (
    CELL,
    CELL_CHANNELS,
    MAX_VIEWS,
    PremappedCascade,
    View,
    mirror_view,
)
from cv_premap.families.premapped.packing import REGRESSOR_COLUMNS, WEAK_COLUMNS, pack, unpack
from cv_premap.refiner import file_format as refiner_format
from cv_premap.refiner.model import Refiner

FORMAT_VERSION = 2
STAGE_TYPE = "PREMAP_BOOST"  # OpenCV refuses any but BOOST

_DETECTION_KEYS = {
    "first_scale": "firstScale",
    "scale_step": "scaleStep",
    "scale_factor_power": "scaleFactorPower",
    "max_enlargement": "maxEnlargement",
    "min_score": "minScore",
    "neighbour_score": "neighbourScore",
    "octave_score": "octaveScore",
    "max_octaves": "maxOctaves",
    "max_adjustment": "maxAdjustment",
    "overlap": "overlap",
    "agreement": "agreement",
}
# Only a cascade that was trained to propose boxes has these.
_PROPOSAL_KEYS = {
    "proposal_density": "proposalDensity",
    "least_proposals": "leastProposals",
    "proposal_score": "proposalScore",
    "proposal_overlap": "proposalOverlap",
}


def to_tree(model: PremappedCascade) -> Tree:
    keys = _DETECTION_KEYS | (_PROPOSAL_KEYS if model.proposal_density or model.refiner else {})
    detection: Tree = {key: float(getattr(model, name)) for name, key in keys.items()}
    if model.reduction.factor > 1:
        detection |= {"reduction": model.reduction.factor, "reducedPixels": model.reduction.least_pixels}
    if model.square_framing:
        detection["squareFraming"] = tuple(model.square_framing)
    return {
        "type_id": "cv-premap-cascade",
        "formatVersion": FORMAT_VERSION,
        "stageType": STAGE_TYPE,
        "featureType": model.feature_type,
        "height": model.window[1],
        "width": model.window[0],
        "classes": names_to_tree(model.names),
        "trainingOptions": options_to_tree(model.options),
        "featureParams": {
            "preMap": model.pre_map,
            "channels": model.channels,
            "cellSize": CELL,
            "channelGains": model.channel_gains,
        },
        "detectionParams": detection | {"padding": model.padding},
        "views": [_view_tree(model, index) for index in range(len(model.views))],
    } | ({"refiner": refiner_format.to_tree(model.refiner)} if model.refiner else {})


def from_tree(tree: Any) -> PremappedCascade:
    tree = _current(tree, version1.upgrade_model)
    names = names_from_tree(entry(tree, "classes"))
    features, detection = entry(tree, "featureParams"), entry(tree, "detectionParams")
    if entry(features, "cellSize") != CELL:
        raise InputError(f"<cellSize> must be {CELL}")
    padding = size(detection, "padding")
    keys = _DETECTION_KEYS | (_PROPOSAL_KEYS if "proposalDensity" in detection else {})
    views: list[View] = []
    for view in sequence(tree, "views")[: MAX_VIEWS + 1]:  # one too many is enough to be refused
        views.append(_read_view(view, views, entry(tree, "featureType")))
    return PremappedCascade(
        entry(tree, "featureType"),
        entry(features, "channels"),
        entry(features, "preMap"),
        tuple(views),
        padding=padding,
        reduction=_read_reduction(detection),
        channel_gains=numbers(features, "channelGains", np.int32, CELL_CHANNELS),
        square_framing=SquareFraming(*numbers(detection, "squareFraming", np.float64, 2))
        if "squareFraming" in detection
        else None,
        names=names,
        refiner=_read_refiner(tree["refiner"], len(names)) if "refiner" in tree else None,
        options=options_from_tree(entry(tree, "trainingOptions")),
        **{name: numbers(detection, key, np.float64) for name, key in keys.items()},
    )


def stage_to_tree(stage: Array) -> Tree:
    """A stage on its own, for a checkpoint."""
    return {"formatVersion": FORMAT_VERSION, "weakClassifiers": pack(stage, WEAK_COLUMNS)}


def stage_from_tree(tree: Any) -> Array:
    return _read_stage(entry(_current(tree, version1.upgrade_checkpoint_stage), "weakClassifiers"))


def _current(tree: Any, upgrade: Callable[[Tree], Tree]) -> Any:
    version = entry(tree, "formatVersion")
    if version not in (1, FORMAT_VERSION):
        raise InputError(
            f"its format version is {version}; this release reads up to {FORMAT_VERSION}: upgrade cv-premap"
        )
    return upgrade(tree) if version == 1 else tree


def _read_reduction(detection: Tree) -> Reduction:
    if "reduction" not in detection:
        return Reduction()
    return Reduction(
        numbers(detection, "reduction", np.float64), numbers(detection, "reducedPixels", np.int32)
    )


def _read_refiner(tree: Any, class_count: int) -> Refiner:
    try:
        return refiner_format.from_tree(tree, class_count)
    except InputError as error:
        raise InputError(f"in <refiner>, {error}") from None


def _view_tree(model: PremappedCascade, index: int) -> Tree:
    if (original := model.mirror_of(index)) is not None:
        return {"mirrorOf": original}
    view = model.views[index]
    return {
        "window": view.window,
        "cells": view.cells,
        "objectSize": view.object_size,
        "stages": [pack(stage, WEAK_COLUMNS) for stage in view.stages],
        "boxRegressors": pack(view.regressors, REGRESSOR_COLUMNS),
    }


def _read_view(tree: Any, earlier: Sequence[View], feature_type: str) -> View:
    if isinstance(tree, dict) and "mirrorOf" in tree:
        original: int = numbers(tree, "mirrorOf", np.int32)
        if not 0 <= original < len(earlier):
            raise InputError(f"<mirrorOf> is {original}, which is not an earlier view")
        return mirror_view(earlier[original], feature_type)
    stages = [_read_stage(stage) for stage in sequence(tree, "stages")]
    if not stages:
        raise InputError("every view needs a stage")
    return View(
        size(tree, "window"),
        size(tree, "cells"),
        numbers(tree, "objectSize", np.float64, 2),
        np.concatenate(stages),
        np.array([len(stage) for stage in stages]),
        unpack(entry(tree, "boxRegressors"), REGRESSOR_COLUMNS),
    )


def _read_stage(tree: Any) -> Array:
    weaks = unpack(tree, WEAK_COLUMNS)
    if not len(weaks):
        raise InputError("a stage has no weak classifiers")
    return weaks
