"""cv2.HOGDescriptor, with the `person` model in place of its default people detector."""

from __future__ import annotations

import functools
import types
from typing import Any

import cv2
import numpy as np

from cv_premap.arrays import Array, Floats, Ints
from cv_premap.compat.classifier import CascadeClassifier, Nothing
from cv_premap.compat.cv2_arguments import CascadeError, as_array, as_float, raises_cv2_errors
from cv_premap.detections import Detections
from cv_premap.engine.clipping import round_and_clip
from cv_premap.engine.grid import size_of
from cv_premap.families.model_paths import BUNDLED_FOLDER

# OpenCV 5's plain wheel has none. Subclassing it crashes Python, so it is wrapped.
_OPENCV_HOG: Any = vars(cv2).get("HOGDescriptor")

_WINDOW = 64, 128
_COEFFICIENTS = 3781  # of a detector for that window
_PERSON_HEIGHT = 100  # within the window
_ONE_SCALE = 1.2  # how much taller or shorter a person may be, and still be at the window's scale
_DEFAULT_GROUP = 2
# Scripts keep weights above about 0.5, and HOG gives a clear person 2 to 3.
_LEAST_WEIGHT, _SCORE_PER_WEIGHT = 0.5, 15.0
_ABSENT = "this OpenCV has no HOGDescriptor, and cv-premap supplies only its default people detector"
_DEFAULT_SETTINGS = {
    "winSize": _WINDOW,
    "blockSize": (16, 16),
    "blockStride": (8, 8),
    "cellSize": (8, 8),
    "nbins": 9,
    "nlevels": 64,
}

Found = tuple[Ints, Floats] | tuple[Nothing, Nothing]


class _AbsentDescriptor(types.SimpleNamespace):
    """As much of a descriptor as a script needs to set up the people detector."""

    def __init__(self, *_: object, **__: object) -> None:
        super().__init__(svmDetector=(), **_DEFAULT_SETTINGS)

    def setSVMDetector(self, svmdetector: Any) -> None:
        self.svmDetector = svmdetector

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"{name}: {_ABSENT}; opencv-contrib-python has the rest")


class HOGDescriptor:
    """Everything but detection with the default people detector is left to OpenCV's own class."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        self._descriptor = (_OPENCV_HOG or _AbsentDescriptor)(*arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._descriptor, name)

    @staticmethod
    def getDefaultPeopleDetector() -> Array:
        """OpenCV's coefficients or, where it has none, a token of the same shape."""
        if _OPENCV_HOG:
            return np.asarray(_OPENCV_HOG.getDefaultPeopleDetector())
        return np.ones(_COEFFICIENTS, np.float32)

    @staticmethod
    def getDaimlerPeopleDetector() -> Array:
        if not _OPENCV_HOG:
            raise CascadeError(_ABSENT)
        return np.asarray(_OPENCV_HOG.getDaimlerPeopleDetector())

    def detectMultiScale(self, *arguments: Any, **keywords: Any) -> Any:
        """Padded boxes as int32 rows of x, y, w, h and their weights, or ((), ()) if there are none."""
        method = _padded_people if self._finds_people() else self._descriptor.detectMultiScale
        return method(*arguments, **keywords)

    def detect(self, *arguments: Any, **keywords: Any) -> Any:
        """The corners of the 64x128 windows that hold a person, and their weights."""
        method = _window_corners if self._finds_people() else self._descriptor.detect
        return method(*arguments, **keywords)

    def _finds_people(self) -> bool:
        return np.array_equal(np.ravel(self._descriptor.svmDetector), self.getDefaultPeopleDetector().ravel())


@raises_cv2_errors
def _padded_people(
    img: Any,
    hitThreshold: float | None = 0,
    winStride: object = None,
    padding: object = None,
    scale: object = None,
    groupThreshold: float | None = None,
    useMeanshiftGrouping: object = False,
    *,
    finalThreshold: float | None = None,  # groupThreshold's name until OpenCV 4.5
) -> Found:
    image = as_array(img)
    group = as_float(finalThreshold if groupThreshold is None else groupThreshold, "groupThreshold", 0)
    found, weights = _people(image, hitThreshold, max(group - _DEFAULT_GROUP, 0))
    heights = found.boxes[:, 3] * (_WINDOW[1] / _PERSON_HEIGHT)
    sizes = np.column_stack([np.maximum(heights * (_WINDOW[0] / _WINDOW[1]), found.boxes[:, 2]), heights])
    padded = found.replace(boxes=np.hstack([_centres(found) - sizes / 2, sizes]), scores=weights)
    padded = round_and_clip(padded, size_of(image))
    return (padded.boxes, padded.scores) if len(padded) else ((), ())


@raises_cv2_errors
def _window_corners(
    img: Any,
    hitThreshold: float | None = 0,
    winStride: object = None,
    padding: object = None,
    searchLocations: Any = None,
) -> Found:
    if searchLocations is not None and len(searchLocations):
        raise CascadeError("the upgraded people detector cannot be held to searchLocations")
    found, weights = _people(as_array(img), hitThreshold)
    fits = np.abs(np.log(found.boxes[:, 3] / _PERSON_HEIGHT)) <= np.log(_ONE_SCALE)
    corners = np.rint(_centres(found) - np.divide(_WINDOW, 2)).astype(np.int32)
    return (corners[fits], weights[fits]) if fits.any() else ((), ())


def _people(
    image: Array, hit_threshold: float | None, more_neighbours: float = 0
) -> tuple[Detections, Floats]:
    """The people, and their scores on HOG's scale."""
    people = _person_model()
    least = people.model.min_score
    threshold = least + as_float(hit_threshold, "hitThreshold", 0) * _SCORE_PER_WEIGHT
    found = people.detect(image, threshold + more_neighbours * getattr(people.model, "neighbour_score", 0))
    return found, _LEAST_WEIGHT + (found.scores.astype(np.float64) - least) / _SCORE_PER_WEIGHT


@functools.cache
def _person_model() -> CascadeClassifier:
    return CascadeClassifier(BUNDLED_FOLDER / "person.xml")


def _centres(found: Detections) -> Floats:
    return np.asarray(found.boxes[:, :2] + found.boxes[:, 2:] / 2)
