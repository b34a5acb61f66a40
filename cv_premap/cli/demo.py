"""cv-premap demo: make a data set, train on it, evaluate, and draw the detections."""

from __future__ import annotations

import argparse
import shutil
from pathlib import Path

import numpy as np

from cv_premap.compat.classifier import CascadeClassifier
from cv_premap.compat.traincascade_log import TraincascadeLog
from cv_premap.datasets.images import read_image, write_image
from cv_premap.datasets.street import make_scene
from cv_premap.drawing.boxes import contact_sheet, draw
from cv_premap.errors import InputError
from cv_premap.evaluation.api import evaluate
from cv_premap.storage.atomic import write_atomically
from cv_premap.training.api import train

_SCENES = {"train": 120, "test": 60}
_STAGES, _NEGATIVES, _COPIES = 12, 1500, 4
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
    _prepare(folder)
    print(f"Drawing {sum(_SCENES.values())} scenes in {folder}", flush=True)
    rng = np.random.default_rng(0)
    training, test = (_write_scenes(folder, name, count, rng) for name, count in _SCENES.items())

    print(
        f"\nTraining, as this command would:\n"
        f"  cv-premap-traincascade -data {folder / 'model'} -info {training} "
        f"-featureType HOG -mirror -numStages {_STAGES} -numNeg {_NEGATIVES} -augment {_COPIES}",
        flush=True,
    )
    with (folder / "training.log").open("w", encoding="utf-8") as log:
        model = train(
            training,
            data=folder / "model",
            log=TraincascadeLog(log),
            feature_type="HOG",
            mirror=True,
            num_stages=_STAGES,
            num_neg=_NEGATIVES,
            augment=_COPIES,
        )

    print(f"\nOn scenes that it has not seen:\n{evaluate(model, test)}")
    classifier, drawn = CascadeClassifier(model), []
    for path in sorted((folder / "test").iterdir())[:9]:
        image = read_image(path)
        found = classifier.detect(image)
        drawn.append(draw(image, found))
    write_image(folder / "detections.png", contact_sheet(drawn, columns=3))
    print(f"\nDetections: {folder / 'detections.png'}")
    print(f"Model:      {folder / 'model' / 'cascade.xml'}\nReport:     {folder / 'model' / 'report.html'}")
    return 0


def _prepare(folder: Path) -> None:
    """Only files of an earlier demo may be replaced."""
    clashes = [
        name
        for name in (*_SCENES, "train.info", "test.info", "model", "training.log", "detections.png")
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
    (folder / name).mkdir(exist_ok=True)
    lines = []
    for index in range(count):
        image, boxes = make_scene(rng)
        write_image(folder / name / f"{index:03d}.jpg", image)
        lines.append(f"{name}/{index:03d}.jpg {len(boxes)} {' '.join(map(str, boxes.ravel()))}\n")
    write_atomically(folder / f"{name}.info", "".join(lines).encode())
    return folder / f"{name}.info"
