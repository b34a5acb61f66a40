"""The experiments of Ren et al.: Figures 3, 4 and 5 as pictures, and Table 1 with the miss rates as text."""

from __future__ import annotations

import argparse
import pickle
import re
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from timing import describe_machine, print_row, set_threads
from training_runs import TRAINCASCADE, inria_flags, measure

import cv_premap
from cv_premap.datasets.images import read_image
from cv_premap.datasets.lists import read_image_list
from cv_premap.evaluation import Report
from cv_premap.evaluation.windows import scan_windows

COLOURS = {"NONE": "tab:gray", "MIM": "tab:red", "CSM": "tab:blue"}
SEEDS = {"HOG": (0, 1, 2), "COV": (0,)}
GOAL, SHORTENED_RATE = 1e-5, 1e-4
RATES = np.logspace(-7, -3.5, 100)
# Whole samples as references, every block with every reference, and stages no longer than they need be.
PLAIN = [
    "-refineRefs",
    0,
    "-minWeakCount",
    1,
    "-numStages",
    30,
    "-acceptanceRatioBreakValue",
    GOAL,
    "-holdBack",
    0,
]


@dataclass(frozen=True)
class Result:
    features: str
    mapping: str
    cpu_seconds: float
    windows_per_second: float
    weak_counts: np.ndarray  # before each stage
    acceptance_ratios: np.ndarray
    per_window: Report
    per_image: Report
    shortened: Report | None = None  # per window, without the last stages

    def miss_at(self, rate: float) -> float:
        """Per window. A cascade reaches higher false positive rates only by dropping stages."""
        return min(report.window_curve.miss_at(rate) for report in (self.per_window, self.shortened))

    def weaks_to(self, ratio: float) -> float:
        """NaN if training ended short of that false positive rate."""
        falling = np.minimum.accumulate(self.acceptance_ratios)
        return float(np.interp(-np.log(ratio), -np.log(falling), self.weak_counts, right=np.nan))


def experiment(data: Path, work: Path, run: tuple[str, str, int]) -> Result:
    """A finished experiment is kept in `work`, and not run again."""
    features, mapping, seed = run
    folder = work / f"{features}-{mapping}-{seed}"
    if (kept := folder / "result.pickle").exists():
        return pickle.loads(kept.read_bytes())
    folder.mkdir(parents=True, exist_ok=True)
    for stale in folder.glob("*.xml"):
        stale.unlink()
    flags = [
        "-featureType",
        features,
        "-preMap",
        mapping,
        "-seed",
        seed,
        "-numThreads",
        1,
        "-refine",
        0,
        *PLAIN,
    ]
    own = ["-channels", "HOG"] if features == "HOG" else ["-numNeg", 3000]
    cost = measure([*TRAINCASCADE, "-data", folder, *inria_flags(data), *flags, *own], folder / "log")
    ratios = np.array(re.findall(r"acceptanceRatio +\d+ : (\S+)", (folder / "log").read_text()), float)

    set_threads(1)
    classifier, backgrounds = cv_premap.CascadeClassifier(folder / "cascade.xml"), data / "inria/test-bg.txt"
    images = [read_image(entry.path) for entry in read_image_list(backgrounds)[::10]]
    detector, start = classifier.model.detector(), time.process_time()
    windows = sum(scan_windows(detector, image, 1.2)[1] for image in images)
    result = Result(
        features,
        mapping,
        cost.cpu_seconds,
        windows / (time.process_time() - start),
        np.r_[0, classifier.model.views[0].stage_sizes.cumsum()][: len(ratios)],
        ratios,
        cv_premap.evaluate(classifier, data / "inria/test-crops.info", backgrounds=backgrounds),
        cv_premap.evaluate(classifier, data / "inria/test-scenes.info"),
    )
    kept.write_bytes(pickle.dumps(result))
    return result


def with_shortened(data: Path, work: Path, run: tuple[str, str, int]) -> Result:
    result = experiment(data, work, run)
    model = cv_premap.CascadeClassifier(work / "-".join(map(str, run)) / "cascade.xml").model
    stages, (view,) = np.count_nonzero(result.acceptance_ratios >= SHORTENED_RATE) - 1, model.views
    sizes = view.stage_sizes[:stages]
    model = replace(model, views=(replace(view, weaks=view.weaks[: sizes.sum()], stage_sizes=sizes),))
    crops, backgrounds = data / "inria/test-crops.info", data / "inria/test-bg.txt"
    return replace(result, shortened=cv_premap.evaluate(model, crops, backgrounds=backgrounds))


def print_table(results: list[Result]) -> None:
    def spread(values: list[float], form: str) -> str:
        text = format(np.mean(values), form)
        return text if len(values) == 1 else f"{text} ({min(values):{form}} to {max(values):{form}})"

    names = [
        "Miss at 1e-4 a window",
        "Log-average miss",
        "Weak classifiers to 1e-4",
        "Weak classifiers in all",
    ]
    print_row(["Method", *names, "Final rate", "Training CPU s", "Million windows a second"], header=True)
    for features in SEEDS:
        for mapping in COLOURS:
            runs = [run for run in results if (run.features, run.mapping) == (features, mapping)]
            cells = [
                spread([run.miss_at(1e-4) for run in runs], ".1%"),
                spread([run.per_image.log_average_miss for run in runs], ".1%"),
                spread([run.weaks_to(1e-4) for run in runs], ".0f"),
                spread([run.weak_counts[-1] for run in runs], ".0f"),
                f"{np.mean([run.acceptance_ratios[-1] for run in runs]):.1e}",
                f"{np.mean([run.cpu_seconds for run in runs]):.0f}",
                np.mean([run.windows_per_second for run in runs]) / 1e6,
            ]
            print_row([f"{features}, {mapping}", *cells])


def draw(results: list[Result], person: Report, car: Report, path: Path) -> None:
    figure = Figure(figsize=(14, 8), layout="constrained")
    hog, cov, weaks, scenes, cars, key = figure.subplots(2, 3).ravel()
    for run in results:
        style = {
            "color": COLOURS[run.mapping],
            "linestyle": "-" if run.features == "HOG" else "--",
            "linewidth": 1.1,
        }
        (hog if run.features == "HOG" else cov).loglog(RATES, list(map(run.miss_at, RATES)), **style)
        curve = run.per_image.miss_curve
        scenes.loglog(curve.false_rate, 1 - curve.recall, drawstyle="steps-post", **style)
        weaks.semilogx(run.acceptance_ratios, run.weak_counts, **style)
        if (name := f"{run.features}, {run.mapping}") not in key.get_legend_handles_labels()[1]:
            key.plot([], [], label=name, **style)
    scenes.loglog(person.miss_curve.false_rate, 1 - person.miss_curve.recall, "k", drawstyle="steps-post")
    cars.plot(1 - car.precision_curve.precision, car.precision_curve.recall, "k")
    key.plot([], [], "k", label="The bundled person and car models")
    key.legend(loc="center", frameon=False, fontsize="large")
    key.set_axis_off()

    per_window = {
        "xlabel": "False positives a window",
        "ylabel": "Miss rate",
        "xlim": (RATES[0], RATES[-1]),
        "ylim": (0.03, 0.7),
    }
    hog.set(title="Fig. 3a: HOG, three seeds", **per_window)
    cov.set(title="Fig. 3b: COV", **per_window)
    weaks.set(title="Fig. 3c: convergence", xlabel="False positive rate", ylabel="Weak classifiers")
    weaks.invert_xaxis()
    scenes.set(
        title="Fig. 4: INRIA scenes",
        xlabel="False positives an image",
        ylabel="Miss rate",
        xlim=(0.01, 1),
        ylim=(0.03, 0.7),
    )
    cars.set(
        title=f"Fig. 5: VOC 2007 cars, AP {car.average_precision_voc07:.3f}",
        xlabel="1 - precision",
        ylabel="Recall",
        xlim=(0, 1),
        ylim=(0, 1),
    )
    for axes in (hog, cov, scenes):
        axes.set_yticks(ticks := [0.03, 0.05, 0.1, 0.2, 0.3, 0.5], [f"{tick:.0%}" for tick in ticks])
        axes.yaxis.minorticks_off()
    for axes in (hog, cov, weaks, scenes, cars):
        axes.grid(alpha=0.3)
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with inria/ and voc-cars/")
    parser.add_argument("work", type=Path, help="a folder for the runs; finished ones are reused")
    parser.add_argument("--picture", type=Path, default=Path(__file__).parent.parent / "docs" / "paper.png")
    parser.add_argument("--jobs", type=int, default=1, help="runs at once, of one thread and up to 2 GB each")
    args = parser.parse_args()
    runs = [
        (features, mapping, seed) for features in SEEDS for seed in SEEDS[features] for mapping in COLOURS
    ]
    with ProcessPoolExecutor(args.jobs) as pool:
        results = list(pool.map(partial(with_shortened, args.data, args.work), runs))
    print(describe_machine())
    print_table(results)
    person = cv_premap.evaluate("person", args.data / "inria/test-scenes.info")
    car = cv_premap.evaluate("car", args.data / "voc-cars/test", label="car")
    print(f"\nThe car model on VOC 2007's test photos with cars:\n{car}")
    draw(results, person, car, args.picture)


if __name__ == "__main__":
    main()
