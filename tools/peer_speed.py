"""The timings of benchmark_peers.py, and its plot of accuracy against time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np
from peer_accuracy import Row
from peer_trials import Detector
from timing import FRAME_SIZES, frame_of, geometric_mean, side_by_side

import cv_premap
from cv_premap import kernels
from cv_premap.datasets.annotations import Annotations
from cv_premap.datasets.images import read_image

INSTRUCTION_SETS = {"avx512": "AVX-512", "avx2": "AVX2"}
PHOTOS = 6  # of each kind
PLOTTED = "ms at 640x480, typical"


class Ours:
    def __init__(self, model: str, min_size: tuple[int, int] | None) -> None:
        self.model, self._min_size = cv_premap.CascadeClassifier(model).model, min_size
        self.threshold = self.model.min_score
        self._classifier = cv_premap.CascadeClassifier(self.model)

    def detect(self, image: np.ndarray, min_score: float | None = None) -> cv_premap.Detections:
        return self._classifier.detect(image, min_score, self._min_size)

    def seconds_beside(self, frame: np.ndarray, others: list, isa: str) -> list[float]:
        """Its time on this instruction set, then that of each other call."""
        best = kernels.active()
        kernels.use(isa)
        try:
            detect = cv_premap.CascadeClassifier(self.model).detect
            return side_by_side(partial(detect, frame, min_size=self._min_size), *others, rounds=2)
        finally:
            kernels.use(best)


def typical_photos(truth: Annotations) -> list[np.ndarray]:
    places = np.linspace(0, len(truth.images), PHOTOS + 2)[1:-1].astype(int)
    return [read_image(truth.images[place].path) for place in places]


def crowded_photos(truth: Annotations, least_share: float) -> list[np.ndarray]:
    """Those with most objects that are at least this share of the photo's width high."""
    wide = [entry for entry in truth.images if entry.size and entry.size[0] >= entry.size[1]]
    wide.sort(key=lambda entry: -np.sum(entry.boxes[~entry.ignored, 3] >= least_share * entry.size[0]))
    return [read_image(entry.path) for entry in wide[:PHOTOS]]


def speed(
    detectors: Mapping[str, Detector],
    photos: Mapping[str, list[np.ndarray]],
    yardstick: str,
    sizes: list[tuple[int, int]],
) -> Iterator[Row]:
    """Geometric means of CPU time. The peers choose their own instruction set, which is the best there is."""
    (own, ours), *peers = detectors.items()
    has_bare_pass = [(name, peer) for name, peer in peers if getattr(peer, "bare_pass", None)]
    sets = [isa for isa in INSTRUCTION_SETS if isa in kernels.available()] or [kernels.active()]
    for size in sizes:
        for kind, pictures in photos.items():
            samples = []
            # A large frame takes seven times as long, and varies less.
            for frame in (frame_of(photo, size) for photo in pictures[:: 1 if size == FRAME_SIZES[0] else 3]):
                calls = [peer.bare_pass(frame) for _, peer in has_bare_pass]
                calls += [partial(peer.detect, frame) for _, peer in peers]
                slower = [ours.seconds_beside(frame, [], isa)[0] for isa in sets[1:]]
                samples.append([*slower, *ours.seconds_beside(frame, calls, sets[0])])
            times = (1e3 * geometric_mean(column) for column in zip(*samples, strict=True))
            slower = {isa: next(times) for isa in sets[1:]}
            whole = {own: next(times)}
            bare = {name: next(times) for name, _ in has_bare_pass}
            whole |= {name: next(times) for name, _ in peers}

            title = f"ms at {size[0]}x{size[1]}, {kind}"
            yield Row(title, whole, ".2f")
            for isa, time in slower.items():
                yield Row(f"{title}, {INSTRUCTION_SETS[isa]}", {own: time}, ".2f")
            if bare and kind == "typical":
                yield Row(f"{title}, bare pass", bare, ".2f")
            if yardstick in bare:
                ratios = {name: bare[yardstick] / time for name, time in whole.items()}
                yield Row(
                    f"Times as fast as {yardstick}'s bare pass, {size[0]}x{size[1]}, {kind}", ratios, ".2f"
                )


def plot(path: Path, tables: Mapping[str, list[Row]]) -> None:
    """A panel for each model, whose first row is the accuracy to plot."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter, StrMethodFormatter

    figure = Figure(figsize=(4.6 * len(tables), 4.6), layout="constrained")
    panels = figure.subplots(1, len(tables), squeeze=False)[0]
    for axes, (model, (accuracy, *rows)) in zip(panels, tables.items(), strict=True):
        times = {row.title: row.figures for row in rows}
        for number, (name, whole) in enumerate(times[PLOTTED].items()):
            value, colour = accuracy.figures[name], f"C{number}"
            axes.plot(whole, value, "o" if number else "*", color=colour, ms=8 if number else 16, label=name)
            if bare := times.get(f"{PLOTTED}, bare pass", {}).get(name):
                axes.plot([bare, whole], [value, value], "|-", color=colour)
        axes.set(xscale="log", title=model, xlabel="CPU ms at 640x480 (a line leads to the bare pass)")
        axes.set_ylabel(accuracy.title.partition(" (")[0])
        axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 3, 5)), minor_formatter=NullFormatter())
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        if "miss" in accuracy.title:
            axes.invert_yaxis()  # so that up is better in every panel
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.margins(0.2)
        axes.grid(alpha=0.3)
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.16), ncols=2, frameon=False)
    figure.savefig(path, dpi=100)
