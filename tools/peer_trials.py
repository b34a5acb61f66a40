"""Running several detectors over the same photos, and keeping the peers' detections for later runs."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np

from cv_premap import Detections
from cv_premap.datasets.annotations import Annotations
from cv_premap.datasets.images import read_image
from cv_premap.storage.atomic import write_atomically

TILT = 30  # degrees


class Detector(Protocol):
    threshold: float

    def detect(self, image: np.ndarray, min_score: float | None = None) -> Detections: ...


def tilting(size: tuple[int, int]) -> tuple[np.ndarray, tuple[int, int]]:
    """The matrix that tilts a whole photo, and the size that it needs. Odd heights turn the other way."""
    matrix = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), TILT if size[1] % 2 else -TILT, 1)
    needed = np.abs(matrix[:, :2]) @ size
    matrix[:, 2] += (needed - size) / 2
    return matrix, (math.ceil(needed[0]), math.ceil(needed[1]))


def grey(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


CHANGES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "plain": lambda image: image,
    "grey": grey,
    "equalised": lambda image: cv2.equalizeHist(grey(image)),
    "RGB": lambda image: cv2.cvtColor(image, cv2.COLOR_BGR2RGB),
    "tilted": lambda image: cv2.warpAffine(image, *tilting(image.shape[1::-1])),
}


class Trial:
    """Detections are remembered by photo, so a later run may take any subset."""

    def __init__(
        self, detectors: Mapping[str, Detector], peers: Collection[str], folder: Path, photos: int | None
    ) -> None:
        self.detectors, self._peers, self._folder, self._photos = detectors, peers, folder, photos
        self._known: dict[tuple[str, str, str], dict[str, dict]] = {}

    def subset(self, truth: Annotations) -> Annotations:
        step = math.ceil(len(truth.images) / self._photos) if self._photos else 1
        return replace(truth, images=truth.images[::step])

    def run(self, title: str, truth: Annotations, change: str = "plain") -> dict[str, list[Detections]]:
        """Each detector's detections in each photo of the set called `title`, at every score."""
        records = {name: self._records(name, title, change) for name in self.detectors}
        keys = [f"{entry.path.parent.name}/{entry.path.name}" for entry in truth.images]
        changed = set()
        for key, entry in zip(keys, truth.images, strict=True):
            if lacking := [name for name in records if key not in records[name]]:
                image = CHANGES[change](read_image(entry.path))
                for name in lacking:
                    records[name][key] = _record(self.detectors[name].detect(image, -math.inf))
                changed.update(lacking)
        for name in changed.intersection(self._peers):
            self._folder.mkdir(parents=True, exist_ok=True)
            write_atomically(self._file(name, title, change), json.dumps(records[name]).encode())
        return {name: [_detections(**own[key]) for key in keys] for name, own in records.items()}

    def _file(self, *words: str) -> Path:
        return self._folder / (re.sub(r"\W+", "-", " ".join(words)) + ".json")

    def _records(self, name: str, title: str, change: str) -> dict[str, dict]:
        if (key := (name, title, change)) not in self._known:
            is_kept = name in self._peers and self._file(*key).exists()
            self._known[key] = json.loads(self._file(*key).read_text()) if is_kept else {}
        return self._known[key]


def _record(found: Detections) -> dict:
    fields = {"boxes": found.boxes, "points": found.points}
    record = {
        key: value.astype(float).round(1).tolist() for key, value in fields.items() if value is not None
    }
    return record | {"scores": found.scores.tolist()}


def _detections(boxes: list, scores: list, points: list | None = None) -> Detections:
    return Detections(np.array(boxes, float), scores, points=points or None)
