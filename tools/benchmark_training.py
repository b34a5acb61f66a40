"""Haar and LBP training beside opencv_traincascade: CPU time, memory, and AP when stock cv2 runs the result.

The faces folder holds train.info, train-bg.txt and test.info. OpenCV 3.4 is the last to have the peer:
    micromamba create -p DIR -c conda-forge opencv=3.4.9
Its Haar run takes a quarter of an hour or more, so --finished takes the result of an earlier one.
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

import cv2
from timing import describe_machine, print_row
from training_runs import CREATESAMPLES, TRAINCASCADE, Cost, measure, write_list

from cv_premap.datasets.annotations import read_annotations
from cv_premap.datasets.images import read_image
from cv_premap.datasets.lists import read_image_list
from cv_premap.evaluation import score_detections
from cv_premap.families.files import load_cascade

FLAGS = ["-w", 24, "-h", 24, "-numPos", 2000, "-numNeg", 1000, "-numStages", 15, "-numThreads", 1]


def average_precision(cascade: Path, annotations: Path) -> float:
    """All-point AP at IoU 0.3, with boxes ranked by their count of neighbours."""
    detector = cv2.CascadeClassifier(str(cascade))
    truth = read_annotations(annotations)
    found = [detector.detectMultiScale2(read_image(scene.path, grey=True), 1.1, 1) for scene in truth.images]
    return score_detections(found, truth, iou=0.3, aspect=None).average_precision


def compare(args: argparse.Namespace, work: Path) -> None:
    info, vec = args.faces / "train.info", work / "faces.vec"
    count = len(read_annotations(info).images)
    measure([*CREATESAMPLES, "-info", info, "-vec", vec, "-num", count, "-w", 24, "-h", 24], work / "vec.log")
    backgrounds = write_list(
        work / "bg.txt", [item.path for item in read_image_list(args.faces / "train-bg.txt")]
    )
    finished = {kind: (Path(cascade), Cost(float(seconds))) for kind, cascade, seconds in args.finished}

    def train(command: list[object], kind: str, name: str, *more: object) -> tuple[Path, Cost]:
        folder = work / f"{kind}-{name}"
        folder.mkdir()
        sources = ["-data", folder, "-vec", vec, "-bg", backgrounds, "-featureType", kind]
        return folder / "cascade.xml", measure([*command, *sources, *FLAGS, *more], folder / "log.txt")

    print_row(
        ["Features", "Trainer", "CPU s", "Times less", "Peak MiB", "Weak classifiers", "AP"], header=True
    )
    for kind in args.features:
        peer = finished.get(kind) or (args.peer and train([args.peer], kind, "peer"))
        runs = {"opencv_traincascade": peer} if peer else {}
        for seed in args.seeds:
            runs[f"cv-premap, seed {seed}"] = train(TRAINCASCADE, kind, f"seed{seed}", "-seed", seed)
        for name, (cascade, cost) in runs.items():
            ratio = peer[1].cpu_seconds / cost.cpu_seconds if peer else "-"
            precision = f"{average_precision(cascade, args.faces / 'test.info'):.3f}"
            size = len(load_cascade(cascade).trees)
            print_row([kind, name, cost.cpu_seconds, ratio, cost.peak_mib or "-", size, precision])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("faces", type=Path)
    parser.add_argument("--peer", type=Path, help="the opencv_traincascade program")
    parser.add_argument(
        "--finished",
        nargs=3,
        action="append",
        default=[],
        metavar=("FEATURES", "CASCADE", "CPU_SECONDS"),
        help="a run of the peer with the same flags on this machine, in place of a new one",
    )
    parser.add_argument("--features", nargs="+", choices=["HAAR", "LBP"], default=["LBP", "HAAR"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the runs")
    args = parser.parse_args()
    print(describe_machine())
    with tempfile.TemporaryDirectory() as scratch:
        if args.keep:
            args.keep.mkdir(parents=True)
        compare(args, args.keep or Path(scratch))


if __name__ == "__main__":
    main()
