"""The real detector, run on the held-back pictures and matched with their labels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, compress

import cv2
import numpy as np

from cv_premap.arrays import Floats, Image
from cv_premap.datasets.holding import is_crop
from cv_premap.datasets.pictures import ImageCache, Picture
from cv_premap.datasets.splits import DataSet
from cv_premap.detections import Detections
from cv_premap.engine import threads
from cv_premap.engine.grid import size_of
from cv_premap.evaluation.classes import ClassPair
from cv_premap.evaluation.curves import Curve
from cv_premap.evaluation.matching import FALSE, IGNORED
from cv_premap.evaluation.scenes import Scene, Truth, best_first
from cv_premap.families.protocol import Cascade

FOUND_IOU = 0.5
# A picture with less than this many times the smallest object's area shows a scan almost no clutter.
LEAST_PHOTO = 9

# A crop's scale is arbitrary, so its object is brought to this many times the smallest that the model finds.
# It then has scales on either side, and this share of its size as a border, as it would have in a photo.
_CROP_SIZE = 1.4
_CROP_BORDER = 0.3


@dataclass(frozen=True)
class Trial:
    picture: Picture
    pixel_count: int
    is_crop: bool
    has_background: bool  # all that is not labelled is background, so false alarms are counted here
    scenes: Sequence[Scene]  # one for each class


def run_trials(
    model: Cascade, dataset: DataSet, min_score: float | None = None, most_pixels: float = math.inf
) -> list[Trial]:
    """On the held-back pictures that can be read. `most_pixels` limits the positives and the backgrounds."""
    detector, backgrounds = model.detector(), set(dataset.held_back.scenes)
    pairs = [ClassPair(name, [label], [label]) for label, name in enumerate(model.names)]

    def trial(place: int) -> Trial | None:
        picture = pictures[place]
        image = dataset.images.read(picture)
        if image is None:
            return None
        cropped = (dataset.labelled.are_crops and len(picture.boxes) > 0) or is_crop(picture, size_of(image))
        image, boxes = _framed(image, picture.boxes[0], model) if cropped else (image, picture.boxes)
        truth = Truth(None, boxes, picture.labels, picture.ignored, picture.ignored)
        has_background = picture in backgrounds and not cropped
        found = detector.detect(image, min_score)
        scenes = [_match(pair, place, found, truth, has_background) for pair in pairs]
        return Trial(picture, math.prod(size_of(image)), cropped, has_background, scenes)

    everything = dataset.held_back.pictures
    labelled = [picture for picture in everything if len(picture.boxes)]
    plain = [picture for picture in everything if not len(picture.boxes)]
    pictures = _first_few(labelled, most_pixels) + _first_few(plain, most_pixels)
    return [made for made in threads.parallel_map(trial, range(len(pictures))) if made]


def held_back_curve(model: Cascade, dataset: DataSet) -> Curve | None:
    """Of all scores. None unless whole photos were held back, both with objects and to count false alarms."""
    least = LEAST_PHOTO * smallest_area(model)
    trials = [each for each in run_trials(model, dataset, -math.inf) if each.pixel_count >= least]
    scenes = [scene for trial in trials if not trial.is_crop for scene in trial.scenes]
    objects = sum(len(scene.truth.objects) for scene in scenes)
    if not objects or not any(trial.has_background for trial in trials):
        return None
    scores = np.concatenate([scene.found.scores for scene in scenes])
    return Curve.of(scores, np.concatenate([scene.outcomes for scene in scenes]), objects, len(trials))


def colour_image(trial: Trial, model: Cascade) -> Image:
    """What the detector was shown, but in colour even if training read it as grey."""
    image = ImageCache(False, 0).read(trial.picture)
    if image is None:  # the file has gone since
        return np.zeros((1, 1), np.uint8)
    return _framed(image, trial.picture.boxes[0], model)[0] if trial.is_crop else image


def smallest_area(model: Cascade) -> float:
    """Of an object that the model finds by default, in an image's pixels."""
    grid = model.grid
    return min(map(math.prod, grid.object_sizes)) * grid.first_scale**2


def _match(pair: ClassPair, place: int, found: Detections, truth: Truth, has_background: bool) -> Scene:
    scene = Scene.match(pair, place, best_first(found), truth.of_class(pair), FOUND_IOU, None)
    excused = np.where(scene.outcomes == FALSE, IGNORED, scene.outcomes)
    return scene if has_background else replace(scene, outcomes=excused)


def _framed(crop: Image, box: Floats, model: Cascade) -> tuple[Image, Floats]:
    """The crop with its edges continued, and its box in that."""
    zoom = _CROP_SIZE * math.sqrt(smallest_area(model) / box[2:].prod())
    width, height = (max(1, round(side * zoom)) for side in size_of(crop))
    scaled = cv2.resize(crop, (width, height), interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)
    box = box * np.tile(np.divide((width, height), size_of(crop)), 2)
    across, down = np.ceil(_CROP_BORDER * box[2:]).astype(int).tolist()
    framed = cv2.copyMakeBorder(scaled, down, down, across, across, cv2.BORDER_REPLICATE)
    return framed, np.add(box, (across, down, 0, 0))[None]


def _first_few(pictures: list[Picture], most_pixels: float) -> list[Picture]:
    if most_pixels == math.inf:
        return pictures
    before = accumulate((math.prod(picture.size()) for picture in pictures), initial=0)
    return list(compress(pictures, (count < most_pixels for count in before)))
