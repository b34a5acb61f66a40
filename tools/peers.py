"""OpenCV's own detectors, called as the benchmarks compare with them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from cv_premap import Detections
from cv_premap.datasets.annotations import read_annotations
from cv_premap.datasets.images import read_image
from cv_premap.engine.suppression import Overlaps, suppress
from cv_premap.evaluation import Report, score_detections

Found = tuple[np.ndarray, np.ndarray]


@functools.cache
def hog() -> cv2.HOGDescriptor:
    people = cv2.HOGDescriptor()
    people.setSVMDetector(cv2.HOGDescriptor.getDefaultPeopleDetector())
    return people


def hog_call(image: np.ndarray) -> object:
    """The call that speeds are measured against."""
    return hog().detectMultiScale(image, winStride=(8, 8), scale=1.05)


def hog_people(image: np.ndarray) -> Found:
    """HOG at its most accurate: padded, ungrouped, cut to the person and suppressed as our boxes are."""
    windows, weights = hog().detectMultiScale(
        image, hitThreshold=-0.5, winStride=(8, 8), padding=(16, 16), scale=1.05, groupThreshold=0
    )
    order = np.argsort(-np.ravel(weights))
    windows, scores = np.array(windows, float).reshape(-1, 4)[order], np.ravel(weights)[order]
    sizes = windows[:, 2:] * (41 / 64, 100 / 128)
    boxes = np.hstack([windows[:, :2] + (windows[:, 2:] - sizes) / 2, sizes])
    kept = suppress(Detections(boxes, scores), np.ones(len(boxes)), Overlaps(cover=0.65, agreement=1))
    return kept.boxes, kept.scores


class HogPeople:
    """Curves come from `hog_people`, and timings from `hog_call`."""

    threshold = 0.0

    def detect(self, image: np.ndarray, min_score: float | None = None) -> Detections:
        if min_score is not None:
            return Detections(*hog_people(image))
        boxes, weights = hog_call(image)
        return Detections(boxes, np.ravel(weights))


def stock(name: str) -> cv2.CascadeClassifier:
    return cv2.CascadeClassifier(f"{cv2.data.haarcascades}haarcascade_{name}.xml")


def score(find: Callable[[np.ndarray], Found], source: Path, **settings: object) -> Report:
    """Any detector's report on annotated pictures."""
    truth = read_annotations(source)
    return score_detections([find(read_image(entry.path)) for entry in truth.images], truth, **settings)
