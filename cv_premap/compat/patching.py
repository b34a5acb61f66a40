"""Making code that was written for cv2 use this package."""

from __future__ import annotations

import os
import sys
import types

import cv2

from cv_premap.compat import classifier
from cv_premap.families.model_paths import stock_folders

_NAMES = (
    "CASCADE_DO_CANNY_PRUNING",
    "CASCADE_DO_ROUGH_SEARCH",
    "CASCADE_FIND_BIGGEST_OBJECT",
    "CASCADE_SCALE_IMAGE",
    "CascadeClassifier",
    "CascadeClassifier_convert",
    "groupRectangles",
)


def install() -> None:
    """Put CascadeClassifier, groupRectangles and the CASCADE_* constants on the cv2 module.

    It acts on this process and those forked from it. `cv-premap run` reaches all that a script starts.
    """
    for name in _NAMES:
        setattr(cv2, name, getattr(classifier, name))
    if not hasattr(cv2, "data"):  # only the wheels have it, but most scripts use it
        folders = stock_folders()
        data = types.ModuleType("cv2.data")
        vars(data)["haarcascades"] = f"{next(filter(os.path.isdir, folders), folders[0])}{os.sep}"
        vars(cv2)["data"] = sys.modules["cv2.data"] = data
