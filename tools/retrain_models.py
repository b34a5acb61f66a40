"""Retrains the bundled models with the product's own trainer."""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from peers import stock

import cv_premap
from cv_premap.compat.traincascade_log import TraincascadeLog
from cv_premap.datasets.annotations import Annotations, read_annotations
from cv_premap.datasets.images import image_size, read_image
from cv_premap.datasets.lists import read_image_list
from cv_premap.evaluation.matching import overlaps, reshaped
from cv_premap.families.files import save_cascade
from cv_premap.families.premapped.model import PremappedCascade

BUNDLED = Path(__file__).parent.parent / "cv_premap" / "data"


def trained(positives: object, backgrounds: object = None, **settings: object) -> PremappedCascade:
    roomy = {"precalc_val_buf_size": 5120, "log": TraincascadeLog.console()}
    return cv_premap.train(
        positives, backgrounds, feature_type="HOG", mirror=True, hold_back=0, **roomy, **settings
    )


def with_threshold(model: PremappedCascade, photos: Annotations) -> PremappedCascade:
    """With the default score that gives 0.06 false positives on each of these small photos."""
    curve = cv_premap.evaluate(model, photos).miss_curve
    return replace(model, min_score=round(float(curve.thresholds[curve.false_rate <= 0.06][-1]), 1))


def street_photos(data: Path) -> list:
    """VOC's training photos with their people, less any that the validation set has."""
    validation = {
        entry.path.name for entry in read_annotations(data / "people-validation/scenes.info").images
    }
    photos = read_annotations(data / "voc-cars/trainval", "person").images
    return [photo for photo in photos if photo.path.name not in validation]


def inria_backgrounds(data: Path) -> list[Path]:
    return [entry.path for entry in read_image_list(data / "inria/train-bg.txt")]


def people(data: Path) -> Annotations:
    """INRIA's crops and VOC's whole, upright people. The rest of a crop may hold others, so it is ignored."""
    images = []
    for crop in read_annotations(data / "inria/train.info").images:
        boxes = np.vstack([crop.boxes, [0, 0, *image_size(crop.path)]])
        images.append(
            replace(crop, boxes=boxes, ignored=np.array([False, True]), truncated=np.zeros(2, bool))
        )
    for photo in street_photos(data):
        width, height = photo.boxes[:, 2:].T
        upright = ~photo.ignored & ~photo.truncated & (height >= 70) & (width <= 0.5 * height)
        # INRIA's people are framed by their height alone.
        boxes = np.where(upright[:, None], reshaped(photo.boxes, 0.4), photo.boxes)
        images.append(replace(photo, boxes=boxes, ignored=~upright))
    return Annotations(images)


def person(data: Path) -> PremappedCascade:
    # Less context than the paper's 64x128 window did better on photos unlike INRIA's.
    window = {"width": 52, "height": 116, "object_size": (40, 100)}
    effort = {"num_neg": 20_000, "augment": 8, "min_weak_count": 200}
    model = trained(people(data), inria_backgrounds(data), mine_positives=True, **window, **effort)
    return with_threshold(model, read_annotations(data / "people-validation/scenes.info"))


def face(data: Path) -> PremappedCascade:
    photos = street_photos(data)
    backgrounds = inria_backgrounds(data) + [photo.path for photo in photos if not len(photo.boxes)]
    model = trained(data / "faces/train.info", backgrounds)
    return framed_like_frontalface(model, [read_image(photo.path) for photo in photos if len(photo.boxes)])


def framed_like_frontalface(model: PremappedCascade, photos: list[np.ndarray]) -> PremappedCascade:
    """With square boxes of the size and place that the stock cascade gives the same faces."""
    (view,) = model.views
    regressors = view.regressors.copy()
    regressors[2::4] = regressors[3::4]
    ours = cv_premap.CascadeClassifier(replace(model, views=(replace(view, regressors=regressors),)))
    theirs, gaps = stock("frontalface_default"), []
    for photo in photos:
        found = ours.detect(photo).boxes.astype(float)
        wanted = np.reshape(theirs.detectMultiScale(photo), (-1, 4)).astype(float)
        for own, other in np.argwhere(overlaps(found, wanted) > 0.3):
            shift = wanted[other, :2] + wanted[other, 2:] / 2 - found[own, :2] - found[own, 2:] / 2
            gaps.append([shift[1] / found[own, 3], wanted[other, 3] / found[own, 3]])
    down, growth = np.median(gaps, axis=0)
    print(f"over {len(gaps)} faces, the stock boxes are {growth:.3f} times the size and {down:.3f} lower")
    regressors["offset"][1] += down
    for name in ("gain", "offset"):
        regressors[name][np.arange(len(regressors)) % 4 < 2] /= growth
    side = float(view.object_size[1] * growth)
    window = (round(side * model.first_scale),) * 2
    return replace(
        model, views=(replace(view, window=window, object_size=(side, side), regressors=regressors),)
    )


def car(data: Path) -> PremappedCascade:
    photos = read_annotations(data / "voc-cars/trainval", "car")
    return with_threshold(trained(photos, views=3), photos)


RECIPES = {recipe.__name__: recipe for recipe in (person, face, car)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="the folder with inria/, faces/, voc-cars/ and people-validation/"
    )
    parser.add_argument("--only", nargs="+", choices=RECIPES, default=list(RECIPES))
    parser.add_argument("--output", type=Path, default=BUNDLED, help="the folder for the models")
    args = parser.parse_args()
    for name in args.only:
        save_cascade(replace(RECIPES[name](args.data), names=(name,)), args.output / f"{name}.xml")


if __name__ == "__main__":
    main()
