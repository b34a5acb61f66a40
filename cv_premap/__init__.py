"""Boosted cascades with sample pre-mapping, as a drop-in for cv2.CascadeClassifier."""

import importlib
from typing import TYPE_CHECKING

from cv_premap.compat.classifier import (
    CASCADE_DO_CANNY_PRUNING,
    CASCADE_DO_ROUGH_SEARCH,
    CASCADE_FIND_BIGGEST_OBJECT,
    CASCADE_SCALE_IMAGE,
    CascadeClassifier,
    CascadeClassifier_convert,
    CascadeWarning,
    groupRectangles,
)
from cv_premap.compat.patching import install
from cv_premap.detections import Detections
from cv_premap.drawing.boxes import draw
from cv_premap.engine.threads import getNumThreads, setNumThreads
from cv_premap.errors import InputError
from cv_premap.families.model_paths import model_path

# Imported on first use, to keep `import cv_premap` quick.
_LAZY = {
    "Tracker": "cv_premap.video.tracking.tracker",
    "detect_many": "cv_premap.video.batches",
    "evaluate": "cv_premap.evaluation.api",
    "train": "cv_premap.training.api",
}

if TYPE_CHECKING:
    from cv_premap.evaluation.api import evaluate
    from cv_premap.training.api import train
    from cv_premap.video.batches import detect_many
    from cv_premap.video.tracking.tracker import Tracker
else:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(_LAZY[name]), name)


__all__ = [
    "CASCADE_DO_CANNY_PRUNING",
    "CASCADE_DO_ROUGH_SEARCH",
    "CASCADE_FIND_BIGGEST_OBJECT",
    "CASCADE_SCALE_IMAGE",
    "CascadeClassifier",
    "CascadeClassifier_convert",
    "CascadeWarning",
    "Detections",
    "InputError",
    "Tracker",
    "detect_many",
    "draw",
    "evaluate",
    "getNumThreads",
    "groupRectangles",
    "install",
    "model_path",
    "setNumThreads",
    "train",
]
