"""HOG training with no tuning flags, on small sets of tight grey crops and backgrounds of the same size."""

from __future__ import annotations

import argparse
import math
import tempfile
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from timing import print_row
from training_runs import CREATESAMPLES, TRAINCASCADE, measure

import cv_premap
from cv_premap.datasets.annotations import read_annotations
from cv_premap.datasets.images import read_image, write_image
from cv_premap.datasets.lists import read_image_list
from cv_premap.evaluation import score_detections

CAR_CROP = (100, 40)


def write_folder(folder: Path, pictures: list[np.ndarray]) -> Path:
    folder.mkdir()
    for index, picture in enumerate(pictures):
        write_image(folder / f"{index}.png", picture)
    return folder


def scraps(paths: list[Path], size: tuple[int, int], count: int) -> list[np.ndarray]:
    """Random parts of these pictures, each shrunk to `size`."""
    rng, cut = np.random.default_rng(0), []
    for index in np.resize(rng.permutation(len(paths)), count):
        image = read_image(paths[index], grey=True)
        width, height = (np.array(size) * min(rng.uniform(1, 3), *np.divide(image.shape[::-1], size))).astype(
            int
        )
        x, y = rng.integers(image.shape[1] - width + 1), rng.integers(image.shape[0] - height + 1)
        cut.append(cv2.resize(image[y : y + height, x : x + width], size, interpolation=cv2.INTER_AREA))
    return cut


def side_on(source: Path) -> list:
    """VOC's photos, with every car but the whole, side-on ones marked as ignored."""
    photos = []
    for photo in read_annotations(source, "car").images:
        width, height = photo.boxes[:, 2:].T
        wanted = ~photo.truncated & (width >= 85) & (width >= 2.2 * height) & (width <= 3.4 * height)
        photos.append(replace(photo, ignored=photo.ignored | ~wanted))
    return photos


def cars(data: Path) -> tuple[list[np.ndarray], list[np.ndarray], list, float]:
    photos, crops = side_on(data / "voc-cars/trainval"), []
    for photo in photos:
        for x, y, width, height in photo.boxes[~photo.ignored].astype(int):
            crop = read_image(photo.path, grey=True)[y : y + height, x : x + width]
            crops.append(cv2.resize(crop, CAR_CROP, interpolation=cv2.INTER_AREA))
    backgrounds = scraps([photo.path for photo in photos if not len(photo.boxes)], CAR_CROP, 500)
    # Only scenes with no other car, whose parts would count as false alarms.
    scenes = [
        photo for photo in side_on(data / "voc-cars/test") if len(photo.boxes) and not photo.ignored.any()
    ]
    return crops + [crop[:, ::-1] for crop in crops], backgrounds, scenes, 0.5


def faces(data: Path) -> tuple[list[np.ndarray], list[np.ndarray], list, float]:
    crops = [
        read_image(entry.path, grey=True)
        for entry in read_annotations(data / "faces/train.info").images[::13][:500]
    ]
    backgrounds = scraps(
        [entry.path for entry in read_image_list(data / "faces/train-bg.txt")], (36, 36), 500
    )
    return crops, backgrounds, read_annotations(data / "faces/test.info").images, 0.3


def report(name: str, flags: list[object], work: Path, scenes: list, iou: float) -> None:
    cost = measure([*TRAINCASCADE, "-data", work / name, *flags], work / "log")
    classifier = cv_premap.CascadeClassifier(work / name / "cascade.xml")
    found = [classifier.detect(read_image(scene.path, grey=True), -math.inf) for scene in scenes]
    result = score_detections([(one.boxes, one.scores) for one in found], scenes, iou=iou)
    figures = [f"{result.recall_at_equal_error:.1%}", f"{result.average_precision:.3f}"]
    print_row([name, cost.cpu_seconds, result.objects, *figures])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with faces/ and voc-cars/")
    parser.add_argument(
        "--only", nargs="+", choices=["cars", "faces", "vec"], default=["cars", "faces", "vec"]
    )
    args = parser.parse_args()
    print_row(["Set", "CPU s", "Test objects", "Recall at equal error", "AP"], header=True)
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        for cut in (cut for cut in (cars, faces) if cut.__name__ in args.only):
            crops, backgrounds, scenes, iou = cut(args.data)
            name = f"{len(crops)} {cut.__name__}"
            sources = [
                "-info",
                write_folder(work / f"{name} p", crops),
                "-bg",
                write_folder(work / f"{name} n", backgrounds),
            ]
            report(name, [*sources, "-featureType", "HOG"], work, scenes, iou)
        if "vec" in args.only:
            window, vec = ["-w", 24, "-h", 24], work / "faces.vec"
            measure(
                [*CREATESAMPLES, "-info", args.data / "faces/train.info", "-vec", vec, "-num", 2200, *window],
                work / "log",
            )
            tutorial = [
                "-vec",
                vec,
                "-bg",
                args.data / "faces/train-bg.txt",
                *window,
                "-numPos",
                2000,
                "-numNeg",
                1000,
            ]
            scenes = read_annotations(args.data / "faces/test.info").images
            for kind in ("HAAR", "HOG"):
                report(
                    f"24x24 .vec, {kind}",
                    [*tutorial, "-numStages", 15, "-featureType", kind],
                    work,
                    scenes,
                    0.3,
                )


if __name__ == "__main__":
    main()
