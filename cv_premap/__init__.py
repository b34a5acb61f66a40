"""Boosted cascades with sample pre-mapping, as a drop-in for cv2.CascadeClassifier."""

from cv_premap.classifier import (
    CASCADE_DO_CANNY_PRUNING,
    CASCADE_DO_ROUGH_SEARCH,
    CASCADE_FIND_BIGGEST_OBJECT,
    CASCADE_SCALE_IMAGE,
    CascadeClassifier,
    CascadeClassifier_convert,
    CascadeWarning,
    groupRectangles,
)
from cv_premap.detection.detections import Detections
from cv_premap.errors import InputError
from cv_premap.formats.model_files import model_path
from cv_premap.patching import install
from cv_premap.threads import getNumThreads, setNumThreads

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
    "getNumThreads",
    "groupRectangles",
    "install",
    "model_path",
    "setNumThreads",
]
