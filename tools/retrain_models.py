"""Retrains the bundled models with the product's own trainer. This file only says what each is trained on."""

from __future__ import annotations

import argparse
import shutil
import sys
import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from peer_accuracy import HELD_BACK

import cv_premap
from cv_premap.boxes import shared_areas
from cv_premap.cli.train_log import ShortLog
from cv_premap.datasets.annotations import AnnotatedImage, Annotations, read_annotations
from cv_premap.datasets.images import image_size, read_image
from cv_premap.datasets.lists import read_image_list

BUNDLED = Path(__file__).parent.parent / "cv_premap" / "data"

# These copies were stretched to squares. Widening them by so much roughly undoes that.
STRETCHES = {"crowdhuman": 3 / 2, "coco": 4 / 3, "openimages": 4 / 3}
# Many people have no box in these, so they give no negatives.
PARTLY_LABELLED = ("inria", "openimages")


def training_photos(path: Path) -> list[AnnotatedImage]:
    """Without those that the benchmark measures key points and poses on."""
    photos = read_annotations(path).images
    del photos[HELD_BACK]
    return photos


def person_free(data: Path) -> list[Path]:
    """INRIA's backgrounds, and those of VOC's training photos that show nobody."""
    voc = read_annotations(data / "voc-cars/trainval", "person").images
    inria = read_image_list(data / "inria/train-bg.txt")
    return [entry.path for entry in inria] + [photo.path for photo in voc if not len(photo.boxes)]


def face(data: Path, large: Path, work: Path) -> dict:
    photos = training_photos(large / "wider/train.json")
    return {
        "positives": Annotations(photos, names=("face",)),
        "backgrounds": person_free(data)[::2],
        "object_size": (24, 30),
        "rotation": 30,
        "grey_share": 0.25,
        # The median size and place of the boxes that frontalface_default gives the same faces.
        "square_side": 0.98,
        "square_drop": -0.02,
        "num_pos": 20_000,
        "num_neg": 20_000,
        "num_stages": 10,
        "refine_steps": 38_000,
    }


def person(data: Path, large: Path, work: Path) -> dict:
    photos = training_photos(large / "people/voc.json")
    for name in ("inria", *STRETCHES):
        for photo in read_annotations(large / f"people/{name}.json").images:
            photos.append(widened(photo, STRETCHES[name], work / name) if name in STRETCHES else photo)
    photos = list(map(upright_people, photos))
    # VOC's photos with nobody upright still hold negatives, such as animals and furniture.
    photos = [photo for photo in photos if not photo.ignored.all() or photo.path.parent.name == "voc"]
    return {
        "positives": Annotations(list(map(without_false_background, photos)), names=("person",)),
        "backgrounds": person_free(data),
        "object_size": (32, 84),
        # Smaller people are worth learning from. This size did best on the validation photos.
        "search_from": (42, 110),
        "num_pos": 16_000,
        "num_neg": 16_000,
        "num_stages": 9,
        "grey_share": 0.3,
        "refine_steps": 40_000,
    }


def car(data: Path, large: Path, work: Path) -> dict:
    return {
        "positives": read_annotations(data / "voc-cars/trainval", "car"),
        "object_size": (32, 22),
        "views": 3,
        "num_pos": 12_000,
        "num_neg": 12_000,
        "num_stages": 10,
        "hold_back": 0.08,
        "grey_share": 0.25,
        "refine_steps": 7_000,
    }


def widened(photo: AnnotatedImage, factor: float, folder: Path) -> AnnotatedImage:
    path, (width, height) = folder / photo.path.name, image_size(photo.path)
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(path), cv2.resize(read_image(photo.path), (round(width * factor), height)))
    return replace(photo, path=path, boxes=photo.boxes * (factor, 1, factor, 1), size=None)


def upright_people(photo: AnnotatedImage) -> AnnotatedImage:
    """With those ignored who are too small, too wide to be standing, or mostly behind someone nearer."""
    boxes = photo.boxes
    widths, heights, feet = boxes[:, 2], boxes[:, 3], boxes[:, 1] + boxes[:, 3]
    covered = shared_areas(boxes[:, :2], boxes[:, :2] + boxes[:, 2:], boxes) * (feet > feet[:, None])
    is_hidden = covered.sum(axis=1) > 0.4 * widths * heights
    is_cut = photo.truncated | (feet > image_size(photo.path)[1] - 3)
    is_wide = widths > np.where(is_cut, 0.45, 0.58) * heights
    return replace(photo, ignored=photo.ignored | is_hidden | is_wide | (heights < 56))


def without_false_background(photo: AnnotatedImage) -> AnnotatedImage:
    if photo.path.parent.name not in PARTLY_LABELLED:
        return photo
    whole = np.vstack([photo.boxes, [0, 0, *image_size(photo.path)]])
    flags = {"ignored": np.append(photo.ignored, True), "truncated": np.append(photo.truncated, False)}
    return replace(photo, boxes=whole, labels=np.zeros(len(whole), np.int32), box_lines=(), **flags)


RECIPES = {recipe.__name__: recipe for recipe in (face, person, car)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with inria/ and voc-cars/")
    parser.add_argument("large", type=Path, help="the folder with wider/ and people/")
    parser.add_argument("work", type=Path, help="a folder for the training runs, which resume from it")
    parser.add_argument("--only", nargs="+", choices=RECIPES, default=list(RECIPES))
    parser.add_argument("--output", type=Path, default=BUNDLED, help="the folder for the models")
    args = parser.parse_args()
    for name in args.only:
        start, folder = time.process_time(), args.work / name
        settings = RECIPES[name](args.data, args.large, args.work)
        common = {"feature_type": "HOG", "mirror": True, "mine_positives": True, "precalc_val_buf_size": 4096}
        cv_premap.train(data=folder, log=ShortLog(sys.stdout, sys.stderr), **common, **settings)
        shutil.copyfile(folder / "cascade.xml", args.output / f"{name}.xml")
        print(f"{name} took {(time.process_time() - start) / 60:.1f} CPU minutes")


if __name__ == "__main__":
    main()
