"""Retrains the bundled models with the product's own trainer."""

from __future__ import annotations

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from peers import stock
from training_runs import TRAINCASCADE, measure, write_list

import cv_premap
from cv_premap.evaluation.matching import overlaps
from cv_premap.formats.annotations import read_annotations
from cv_premap.formats.cascades import load_cascade, save_cascade
from cv_premap.formats.images import read_image
from cv_premap.formats.lists import read_image_list
from cv_premap.model.premapped import PremappedCascade

BUNDLED = Path(__file__).parent.parent / "cv_premap" / "data"
COMMON = ["-featureType", "HOG", "-mirror", "-holdBack", 0]
ROOMY = ["-precalcValBufSize", 4096]


def trained(work: Path, flags: list[object]) -> PremappedCascade:
    cost = measure([*TRAINCASCADE, "-data", work / "run", *COMMON, *flags], work / "log")
    print(f"trained in {cost.cpu_seconds:.0f} CPU seconds and {cost.peak_mib:.0f} MiB", flush=True)
    return load_cascade(work / "run" / "cascade.xml")


def street_photos(data: Path) -> list:
    """VOC's training photos with their people, less any that the validation set has."""
    validation = {
        entry.path.name for entry in read_annotations(data / "people-validation/scenes.info").images
    }
    photos = read_annotations(data / "voc-cars/trainval", "person").images
    return [photo for photo in photos if photo.path.name not in validation]


def backgrounds_without_people(data: Path, work: Path) -> Path:
    paths = [entry.path for entry in read_image_list(data / "inria/train-bg.txt")]
    return write_list(
        work / "bg.txt", paths + [photo.path for photo in street_photos(data) if not len(photo.boxes)]
    )


def person(data: Path, work: Path) -> PremappedCascade:
    lines = []
    for entry in read_annotations(data / "inria/train.info").images + street_photos(data):
        boxes = entry.boxes[~entry.ignored & ~entry.truncated]
        for x, y, width, height in boxes[(boxes[:, 3] >= 70) & (boxes[:, 2] <= 0.5 * boxes[:, 3])]:
            # INRIA's people are framed by their height alone.
            box = np.rint([x + width / 2 - 0.2 * height, y, 0.4 * height, height]).astype(int)
            lines.append(f"{entry.path.resolve()} 1 {' '.join(map(str, box))}\n")
    (work / "people.info").write_text("".join(lines))
    sources = ["-info", work / "people.info", "-bg", backgrounds_without_people(data, work)]
    window = ["-w", 64, "-h", 128, "-objectSize", "40x100"]
    return trained(work, [*sources, *window, *ROOMY])


def face(data: Path, work: Path) -> PremappedCascade:
    model = trained(work, ["-info", data / "faces/train.info", "-bg", backgrounds_without_people(data, work)])
    return framed_like_frontalface(
        model, [read_image(photo.path) for photo in street_photos(data) if len(photo.boxes)]
    )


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


def car(data: Path, work: Path) -> PremappedCascade:
    return trained(work, ["-info", data / "voc-cars/trainval", "-class", "car", "-views", 3])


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
        with tempfile.TemporaryDirectory() as work:
            save_cascade(RECIPES[name](args.data, Path(work)), args.output / f"{name}.xml")


if __name__ == "__main__":
    main()
