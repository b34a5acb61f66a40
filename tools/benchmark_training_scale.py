"""How training time and memory grow with ten times the samples or backgrounds, and with large windows.

The faces folder holds train.info and train-bg.txt. Every run has one thread and the least memory budget.
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

from timing import describe_machine, print_row
from training_runs import TRAINCASCADE, Cost, measure, write_list

from cv_premap.datasets.lists import read_image_list
from cv_premap.families.files import load_cascade
from cv_premap.training.options import MEMORY_FLOOR_MIB

FRUGAL = ["-numThreads", 1, "-precalcValBufSize", 0, "-precalcIdxBufSize", 0]
POSITIVES, NEGATIVES = 500, 500


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faces", type=Path)
    parser.add_argument("--features", nargs="*", default=["LBP", "HAAR"])
    parser.add_argument("--stages", type=int, default=10)
    parser.add_argument("--windows", nargs="*", default=["80x40", "100x100"], help="Haar, with -mode ALL")
    args = parser.parse_args()
    pictures = [item.path for item in read_image_list(args.faces / "train-bg.txt")]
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
            sources = ["-info", args.faces / "train.info", "-bg", write_list(work / "bg.txt", backgrounds)]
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

    print(f"{describe_machine()}; budget {MEMORY_FLOOR_MIB} MiB, {args.stages} stages")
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
