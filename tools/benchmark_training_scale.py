"""How training time and memory grow with the data. Every run has one thread.

samples    ten times the samples or backgrounds, and large windows, with the least memory budget.
           FOLDER holds faces, as train.info and train-bg.txt.
photos     photos of 12 megapixels beside copies of 640x480. They are made up, and kept in FOLDER.
positives  100,000 made-up positives, kept in FOLDER, with the default budget.
"""

from __future__ import annotations

import argparse
import tempfile
import time
from pathlib import Path

import cv2
import made_up_sets
from timing import describe_machine, print_row
from training_runs import TRAINCASCADE, Cost, measure, write_list

from cv_premap.datasets.lists import read_image_list
from cv_premap.families.files import load_cascade
from cv_premap.training.options import MEMORY_FLOOR_MIB

FRUGAL = ["-numThreads", 1, "-precalcValBufSize", 0, "-precalcIdxBufSize", 0]
POSITIVES, NEGATIVES = 500, 500


def main() -> None:
    parts = {"samples": more_samples, "photos": large_photos, "positives": many_positives}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--features", nargs="*", default=["LBP", "HAAR", "HOG"])
    parser.add_argument("--stages", type=int, default=10)
    parser.add_argument("--windows", nargs="*", default=["80x40", "100x100"], help="Haar, with -mode ALL")
    parser.add_argument("--count", type=int, help="of the made-up photos or positives")
    parser.add_argument("--flags", default="", help="further flags for photos and positives")
    args = parser.parse_args()
    print(f"{describe_machine()}; {args.stages} stages")
    parts[args.part](args)


def large_photos(args: argparse.Namespace) -> None:
    count = args.count or 200
    small, large = (
        made_up_sets.photos(args.folder / f"{count}-of-{size[0]}", count, size)
        for size in ((640, 480), (4000, 3000))
    )
    files = sorted(large.parent.glob("*.jpg"))[::10]
    cv2.setNumThreads(1)
    start = time.process_time()
    for file in files:
        cv2.imread(str(file))
    decoding = (time.process_time() - start) * count / len(files)
    print_row(
        ["Features", "Small, CPU s", "Large, CPU s", "Decoding, CPU s", "Extra, in decodings", "Peak MiB"],
        header=True,
    )
    for kind in args.features:
        base, cost = (train_on(info, kind, args) for info in (small, large))
        extra = (cost.cpu_seconds - base.cpu_seconds) / decoding
        print_row([kind, base.cpu_seconds, cost.cpu_seconds, decoding, extra, cost.peak_mib])


def many_positives(args: argparse.Namespace) -> None:
    count = args.count or 100_000
    info = made_up_sets.crowds(args.folder / f"{count}-positives", count)
    print_row(["Features", "Positives", "CPU s", "Peak MiB"], header=True)
    for kind in args.features:
        cost = train_on(info, kind, args, "-numPos", count)
        print_row([kind, count, cost.cpu_seconds, cost.peak_mib])


def train_on(info: Path, kind: str, args: argparse.Namespace, *flags: object) -> Cost:
    """The log stays beside `info`."""
    settings = [
        "-featureType",
        kind,
        "-numStages",
        args.stages,
        "-numThreads",
        1,
        *flags,
        *args.flags.split(),
    ]
    with tempfile.TemporaryDirectory() as work:
        return measure(
            [*TRAINCASCADE, "-data", work, "-info", info, *settings], info.with_name(f"{kind}.log")
        )


def more_samples(args: argparse.Namespace) -> None:
    pictures = [item.path for item in read_image_list(args.folder / "train-bg.txt")]
    tenth = pictures[::10]

    def run(
        name: str,
        positives: int,
        negatives: int,
        backgrounds: list[Path],
        *flags: object,
        base: Cost | None = None,
    ) -> Cost:
        with tempfile.TemporaryDirectory() as scratch:
            work = Path(scratch)
            sources = ["-info", args.folder / "train.info", "-bg", write_list(work / "bg.txt", backgrounds)]
            counts = ["-numPos", positives, "-numNeg", negatives, "-numStages", args.stages]
            cost = measure(
                [*TRAINCASCADE, "-data", work, *sources, *counts, *FRUGAL, *flags], work / "log.txt"
            )
            model = load_cascade(work / "cascade.xml")
        size = len(model.views[0].weaks if model.feature_type in ("HOG", "COV") else model.trees)
        growth = cost.cpu_seconds / base.cpu_seconds if base else "-"
        print_row(
            [name, positives, negatives, len(backgrounds), size, cost.cpu_seconds, growth, cost.peak_mib]
        )
        return cost

    print(f"The budget is {MEMORY_FLOOR_MIB} MiB")
    columns = [
        "Run",
        "Positives",
        "Negatives",
        "Backgrounds",
        "Weak classifiers",
        "CPU s",
        "Growth",
        "Peak MiB",
    ]
    print_row(columns, header=True)
    for kind in args.features:
        base = run(kind, POSITIVES, NEGATIVES, tenth, "-featureType", kind)
        run(kind, 10 * POSITIVES, 10 * NEGATIVES, tenth, "-featureType", kind, base=base)
        run(kind, POSITIVES, NEGATIVES, pictures, "-featureType", kind, base=base)
    for window in args.windows:
        width, height = window.split("x")
        run(f"HAAR, ALL, {window}", 2000, 1000, pictures, "-mode", "ALL", "-w", width, "-h", height)


if __name__ == "__main__":
    main()
