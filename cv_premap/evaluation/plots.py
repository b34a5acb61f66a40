"""An evaluation's curves as one picture."""

from __future__ import annotations

import io
import os
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from cv_premap.errors import InputError
from cv_premap.evaluation.curves import Curve
from cv_premap.storage.atomic import write_atomically

_FORMATS = ("png", "jpg", "jpeg", "svg", "pdf")
_MISS_TICKS = np.array([1, 2, 5, 10, 20, 50, 100])


def plot_format(path: str | os.PathLike[str]) -> str:
    kind = Path(path).suffix.lower().lstrip(".")
    if kind not in _FORMATS:
        raise InputError("a plot's name must end in .png, .jpg, .svg or .pdf", path)
    return kind


def save_curves(
    path: str | os.PathLike[str],
    miss_curve: Curve,
    precision_curve: Curve,
    window_curve: Curve | None,
    threshold: float,
    iou: float,
) -> None:
    kind = plot_format(path)
    count = 3 if window_curve else 2
    figure = Figure(figsize=(5 * count, 4.4), layout="constrained")
    panels = [figure.add_subplot(1, count, index + 1) for index in range(count)]

    _draw_miss(panels[0], miss_curve, (1e-3, 10), "False positives an image")
    panels[0].set_title(f"Log-average miss {miss_curve.log_average_miss():.1%}")
    if np.isfinite(threshold):
        recall, false_rate = miss_curve.at_threshold(threshold)
        place = np.clip(false_rate, 1e-3, 10), max(1 - recall, 0.01)
        panels[0].plot(*place, "o", clip_on=False, label=f"threshold {threshold:.3g}")
        panels[0].legend(loc="best")
    _draw_precision(panels[1], precision_curve)
    panels[1].set_title(f"AP {precision_curve.average_precision():.3f} at IoU {iou:g}")
    if window_curve:
        limits = min(1 / window_curve.trials, 1e-4), 1e-2
        _draw_miss(panels[2], window_curve, limits, "False positives a window")
        panels[2].set_title(f"{window_curve.trials:,} background windows")

    picture = io.BytesIO()
    figure.savefig(picture, format=kind, dpi=110)
    write_atomically(path, picture.getvalue())


def _draw_miss(axes: Axes, curve: Curve, limits: tuple[float, float], label: str) -> None:
    # Zero has no place on a log axis, so such points run along the edge. The last miss rate holds onwards.
    rates = np.append(curve.false_rate.clip(limits[0] / 2, limits[1]), limits[1])
    misses = (1 - np.append(curve.recall, curve.recall[-1])).clip(0.01)
    axes.step(rates, misses, where="post")
    axes.set(xscale="log", yscale="log", xlim=limits, ylim=(0.009, 1.05), xlabel=label, ylabel="Miss rate")
    axes.set_yticks(_MISS_TICKS / 100, [f"{tick}%" for tick in _MISS_TICKS])
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.3)


def _draw_precision(axes: Axes, curve: Curve) -> None:
    axes.step(curve.recall, curve.precision, where="pre")
    axes.set(xlim=(0, 1.01), ylim=(0, 1.02), xlabel="Recall", ylabel="Precision")
    axes.grid(alpha=0.3)
