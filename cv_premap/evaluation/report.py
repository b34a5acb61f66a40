"""The figures of an evaluation, and their forms for people and programs."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cv_premap.evaluation.curves import Curve
from cv_premap.evaluation.scenes import Scene
from cv_premap.libraries import require
from cv_premap.storage.atomic import write_atomically
from cv_premap.wording import legible

_WINDOW_RATES = 1e-6, 1e-5, 1e-4, 1e-3, 1e-2
_NOT_FIGURES = "miss_curve", "precision_curve", "window_curve", "scenes"


@dataclass(frozen=True, eq=False)
class Report:
    """Rates are fractions of 1. Printing a report gives all of its figures.

    With several classes, the APs, the log-average miss and the recall at equal error are means over
    `classes`. The curves and the figures at the threshold count all objects together.
    """

    images: int
    objects: int
    iou: float
    aspect: float | None  # what boxes were reshaped to, for every figure but AP
    log_average_miss: float
    average_precision: float
    average_precision_voc07: float
    average_precision_coco: float  # the mean over IoU 0.5 to 0.95
    average_precision_75: float  # COCO's, at IoU 0.75
    recall_at_equal_error: float
    threshold: float  # the next three figures are for scores of at least this
    recall: float
    false_positives_per_image: float
    point_error: float | None  # as a share of the box's size; None unless both sides have key points
    miss_curve: Curve
    precision_curve: Curve
    scenes: Sequence[Scene] = field(repr=False)
    classes: Mapping[str, Report] = field(default_factory=dict)  # those with an object to find
    unknown_classes: tuple[str, ...] = ()  # labelled, but not among the model's
    window_curve: Curve | None = None
    problems: tuple[str, ...] = ()  # what was left out

    @property
    def miss_per_window(self) -> dict[float, float]:
        """Miss rates by false positives per window, at each rate that the windows suffice to measure."""
        curve = self.window_curve
        return {rate: curve.miss_at(rate) for rate in _WINDOW_RATES if curve and rate * curve.trials >= 1}

    def to_dict(self) -> dict[str, Any]:
        """The figures without the curves, fit for JSON."""
        figures = {name: value for name, value in vars(self).items() if name not in _NOT_FIGURES}
        figures.update(threshold=self.threshold if np.isfinite(self.threshold) else None)
        figures.update(classes={name: report.to_dict() for name, report in self.classes.items()})
        if self.window_curve:
            misses = {f"{rate:.0e}": miss for rate, miss in self.miss_per_window.items()}
            figures.update(windows=self.window_curve.trials, miss_per_window=misses)
        return figures

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Save the curves as a picture: PNG, JPEG, SVG or PDF."""
        require("plotting", "matplotlib")
        from cv_premap.evaluation.plots import save_curves  # here, as matplotlib is slow to import

        save_curves(path, self.miss_curve, self.precision_curve, self.window_curve, self.threshold, self.iou)

    def save_mistakes(self, path: str | os.PathLike[str]) -> None:
        """Save an HTML page of the worst misses and false alarms, for which the pictures are read again."""
        from cv_premap.evaluation.mistakes_page import mistakes_page  # here, as it imports this module

        write_atomically(path, mistakes_page(self).encode(errors="replace"))

    def __str__(self) -> str:
        matching = f"IoU {self.iou:g}"
        if self.aspect:
            matching += f"; except for AP, widths set to {self.aspect:g} x height"
        operating = f"recall {self.recall:.1%}, {self.false_positives_per_image:.3f} false positives an image"
        rows = [
            ("Data", f"{self.images} images, {self.objects} objects"),
            ("Matching", matching),
            ("Log-average miss", f"{self.log_average_miss:.1%}"),
            ("AP, all-point", f"{self.average_precision:.3f}"),
            ("AP, VOC 11-point", f"{self.average_precision_voc07:.3f}"),
            ("AP, IoU 0.5 to 0.95", f"{self.average_precision_coco:.3f}"),
            ("Recall at equal error", f"{self.recall_at_equal_error:.1%}"),
            (f"At threshold {self.threshold:.3g}", operating),
        ]
        if self.point_error is not None:
            rows.append(("Key-point error", f"{self.point_error:.1%} of the box's size"))
        if self.window_curve:
            rows.append(("Background windows", f"{self.window_curve.trials:,}"))
        rows += [
            (f"Miss at {rate:.0e} a window", f"{miss:.1%}") for rate, miss in self.miss_per_window.items()
        ]
        if self.problems:
            rows.append(("Left out", f"{len(self.problems)} unreadable images or bad boxes"))
        if self.unknown_classes:
            rows.append(("Not in the model", ", ".join(map(legible, self.unknown_classes))))
        lines = [f"{name:<25}{value}" for name, value in rows]
        if len(self.classes) > 1:
            table = self.class_table()
            width = max(len(row[0]) for row in table)
            lines += [
                "",
                *(name.ljust(width) + "".join(f"{cell:>13}" for cell in row) for name, *row in table),
            ]
        return "\n".join(lines)

    def class_table(self) -> list[list[str]]:
        """Rows of text: the headings, each class, and the mean if there are several."""
        table = [["Class", "Objects", "AP", "AP 0.5-0.95", "Recall", "False/image"]]
        for name, report in self.classes.items():
            figures = report.average_precision, report.average_precision_coco
            rates = f"{report.recall:.1%}", f"{report.false_positives_per_image:.3f}"
            cells = (f"{figure:.3f}" for figure in figures)
            table.append([legible(name), str(report.objects), *cells, *rates])
        if len(self.classes) > 1:
            table.append(["Mean", "", f"{self.average_precision:.3f}", f"{self.average_precision_coco:.3f}"])
        return table
