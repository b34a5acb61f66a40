"""cv-premap demo: make a data set, train on it, evaluate, and draw the detections."""

from __future__ import annotations

import argparse
import json
import shutil
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from cv_premap.cli.train_log import ShortLog
from cv_premap.compat.classifier import CascadeClassifier
from cv_premap.datasets.images import read_image, write_image
from cv_premap.datasets.street import make_traffic_scene
from cv_premap.drawing.boxes import contact_sheet, draw
from cv_premap.errors import InputError
from cv_premap.evaluation.api import evaluate
from cv_premap.storage.atomic import write_atomically
from cv_premap.training.api import train

_SCENES = {"train": 120, "test": 60}
_BRIEFLY: dict[str, Any] = {"refine_steps": 400, "num_neg": 1500, "augment": 4}
_MARK = ".cv-premap-demo"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        default=Path("cv-premap-demo"),
        help="for its files (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> int:
    folder: Path = args.folder
    model_folder = folder / "model"
    _prepare(folder)
    print(f"Drawing {sum(_SCENES.values())} scenes in {folder}", flush=True)
    rng = np.random.default_rng(0)
    training, test = (_write_scenes(folder, name, count, rng) for name, count in _SCENES.items())

    print("\nTraining as this command would, but more briefly:")
    print(f"  cv-premap train {training} --out {model_folder}\n")
    with closing(ShortLog(sys.stdout, sys.stderr)) as log:
        model = train(training, data=model_folder, log=log, feature_type="HOG", **_BRIEFLY)

    print(f"\nOn scenes that it has not seen:\n{evaluate(model, test)}")
    classifier, drawn = CascadeClassifier(model), []
    for path in sorted((folder / "test").iterdir())[:9]:
        image = read_image(path)
        found = classifier.detect(image)
        drawn.append(draw(image, found))
    write_image(folder / "detections.png", contact_sheet(drawn, columns=3))
    print(f"\nDetections: {folder / 'detections.png'}")
    return 0


def _prepare(folder: Path) -> None:
    """Only files of an earlier demo may be replaced."""
    clashes = [
        name
        for name in (*_SCENES, "train.json", "test.json", "model", "detections.png")
        if (folder / name).exists()
    ]
    if clashes and not (folder / _MARK).exists():
        raise InputError(
            f"already holds {clashes[0]}, which the demo would overwrite; name another folder", folder
        )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARK).touch()
    shutil.rmtree(folder / "model", ignore_errors=True)


def _write_scenes(folder: Path, name: str, count: int, rng: np.random.Generator) -> Path:
    """Writes the pictures, and returns the path of their labels, which are in COCO's format."""
    (folder / name).mkdir(exist_ok=True)
    images, annotations = [], []
    classes: dict[str, int] = {}
    for index in range(count):
        image, boxes, names = make_traffic_scene(rng)
        write_image(folder / name / f"{index:03d}.jpg", image)
        images.append({"id": index, "file_name": f"{name}/{index:03d}.jpg"})
        annotations += [
            {"image_id": index, "category_id": classes.setdefault(own, len(classes)), "bbox": box.tolist()}
            for box, own in zip(boxes, names, strict=True)
        ]
    categories = [{"id": number, "name": own} for own, number in classes.items()]
    labels = {"images": images, "annotations": annotations, "categories": categories}
    write_atomically(folder / f"{name}.json", json.dumps(labels).encode())
    return folder / f"{name}.json"
