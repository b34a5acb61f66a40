"""Making code that was written for cv2 use this package."""

from __future__ import annotations

import os
import sys
import types
from pathlib import Path

import cv2

from cv_premap.compat import classifier
from cv_premap.compat.classifier import CascadeClassifier, ModelSource
from cv_premap.compat.hog import HOGDescriptor
from cv_premap.compat.stock import replacement_for_model, replacement_for_name, upgrade_advice
from cv_premap.errors import InputError
from cv_premap.families.files import load_detector
from cv_premap.families.model_paths import BUNDLED_FOLDER, stock_folders
from cv_premap.families.protocol import Detector

UPGRADE_VARIABLE = "CV_PREMAP_UPGRADE"  # how `cv-premap run --upgrade` reaches each process

_NAMES = (
    "CASCADE_DO_CANNY_PRUNING",
    "CASCADE_DO_ROUGH_SEARCH",
    "CASCADE_FIND_BIGGEST_OBJECT",
    "CASCADE_SCALE_IMAGE",
    "CascadeClassifier",
    "CascadeClassifier_convert",
    "groupRectangles",
)
_UPGRADED_HOG = {
    "HOGDescriptor": HOGDescriptor,
    "HOGDescriptor_getDefaultPeopleDetector": HOGDescriptor.getDefaultPeopleDetector,
}
_OPENCV_HOG = {name: vars(cv2)[name] for name in _UPGRADED_HOG if name in vars(cv2)}
_STAND_INS = BUNDLED_FOLDER / "stand_ins"  # files for scripts that check for a cascade before they load it


class UpgradedClassifier(CascadeClassifier):
    """Loads `face` and `person` in place of the stock frontal-face and full-body cascades."""

    def _open(self, source: ModelSource) -> Detector:
        try:
            detector = super()._open(source)
        except InputError:
            if not (replacement := replacement_for_name(source)):
                raise
        else:
            if not (replacement := replacement_for_model(detector.model)):
                return detector
        return load_detector(BUNDLED_FOLDER / f"{replacement}.xml")


def install(upgrade: bool = False) -> None:
    """Put CascadeClassifier, groupRectangles and the CASCADE_* constants on the cv2 module.

    With `upgrade`, the stock frontal-face and full-body cascades and HOGDescriptor's default people
    detector become the bundled models. Without it, boxes are cv2's.
    It acts on this process and those forked from it. `cv-premap run` reaches all that a script starts.
    """
    upgrade = upgrade or os.environ.get(UPGRADE_VARIABLE) == "1"
    names = vars(cv2)
    names.update({name: getattr(classifier, name) for name in _NAMES})
    for name in _UPGRADED_HOG:
        names.pop(name, None)
    names.update({"CascadeClassifier": UpgradedClassifier, **_UPGRADED_HOG} if upgrade else _OPENCV_HOG)
    if not _OPENCV_HOG:
        names.setdefault("__getattr__", _absent_from_cv2)
    _point_to_cascades(upgrade)
    upgrade_advice.is_due = not upgrade


def _absent_from_cv2(name: str) -> object:
    if name in _UPGRADED_HOG:
        upgrade_advice.give("this OpenCV has no HOGDescriptor")
    raise AttributeError(f"module 'cv2' has no attribute {name!r}")


def _point_to_cascades(upgrade: bool) -> None:
    """Most scripts use cv2.data.haarcascades, which only the wheels have, and which may be empty."""
    if not hasattr(cv2, "data"):
        vars(cv2)["data"] = sys.modules["cv2.data"] = types.ModuleType("cv2.data")
    data = vars(vars(cv2)["data"])
    folders = [folder for folder in stock_folders() if folder != _STAND_INS]
    usual = next((folder for folder in folders if any(folder.glob("haarcascade_*.xml"))), None)
    if usual or upgrade:
        data["haarcascades"] = f"{usual or _STAND_INS}{os.sep}"
        return

    # A script that finds no file there may stop before it loads any, so asking for the folder is the cue.
    def empty_folder(name: str) -> str:
        if name != "haarcascades":
            raise AttributeError(f"module 'cv2.data' has no attribute {name!r}")
        upgrade_advice.give("this OpenCV has no stock cascades")
        return f"{Path(cv2.__file__).parent / 'data'}{os.sep}"

    data.pop("haarcascades", None)
    data["__getattr__"] = empty_folder
