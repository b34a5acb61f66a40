"""The page of an evaluation's mistakes, which needs no other file and no script."""

from __future__ import annotations

import base64
import math
from collections.abc import Iterable, Sequence
from html import escape
from importlib import resources
from string import Template

import cv2
import numpy as np

from cv_premap.evaluation.curves import Curve
from cv_premap.evaluation.mistakes import Mistake, worst_mistakes
from cv_premap.evaluation.report import Report

_PRECISIONS = 0.99, 0.95, 0.9, 0.75, 0.5
_SHARES_OF_BEST_RECALL = 0.5, 0.9, 0.95, 0.99
_LEAST_RECALL_GAP = 0.01  # between two thresholds on offer


def mistakes_page(report: Report) -> str:
    curve = report.miss_curve
    choices = _thresholds(curve, report.threshold)
    misses, alarms = worst_mistakes(report.scenes, (min(choices), max(choices)), report.iou)

    rows = []
    for number, (threshold, note) in enumerate(choices.items()):
        point = curve.point_at(threshold)
        checked = " checked" if threshold == report.threshold else ""
        button = (
            f'<label><input type="radio" name="threshold" id="t{number}"{checked}> {threshold:.8g}</label>'
        )
        figures = [
            f"{curve.recall[point]:.1%}",
            f"{curve.precision[point]:.1%}",
            f"{curve.objects - curve.hits[point]:,}",
            f"{curve.false_positives[point]:,}",
            f"{curve.false_rate[point]:.3f}",
        ]
        rows.append(f"<tr><td>{button}</td>{_cells('td', [*figures, note])}</tr>")

    def figures_of(mistakes: Sequence[Mistake], are_misses: bool) -> str:
        def shown_at(score: float) -> str:
            missed = (score < threshold or score == -np.inf for threshold in choices)
            return " ".join(f"t{number}" for number, miss in enumerate(missed) if miss == are_misses)

        return "".join(figure(mistake, shown_at(mistake.score)) for mistake in mistakes)

    headings, *classes = report.class_table()
    template = resources.files(__package__).joinpath("mistakes.html").read_text("utf-8")
    return Template(template).substitute(
        filters="\n".join(
            f"body:has(#t{number}:checked) figure:not(.t{number}) {{ display: none; }}\n"
            f"body:has(#t{number}:checked) .gallery:not(:has(.t{number}))::before {{ content: var(--none); }}"
            for number in range(len(choices))
        ),
        summary=f"{report.images:,} pictures with {report.objects:,} objects, matched at IoU {report.iou:g}.",
        class_headings=_cells("th", headings),
        classes="".join(f"<tr>{_cells('td', row)}</tr>" for row in classes),
        thresholds="\n".join(rows),
        misses=figures_of(misses, True),
        alarms=figures_of(alarms, False),
    )


def figure(mistake: Mistake, classes: str = "") -> str:
    """One mistake as an HTML figure that holds its picture."""
    data = base64.b64encode(
        cv2.imencode(".jpg", mistake.picture, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
    )
    caption, name = escape(mistake.caption), escape(mistake.source)
    return (
        f'<figure class="{classes}"><img src="data:image/jpeg;base64,{data.decode()}" alt="{caption}">'
        f"<figcaption>{caption}<br><small>{name}</small></figcaption></figure>\n"
    )


def _thresholds(curve: Curve, own: float) -> dict[float, str]:
    """Thresholds worth a look, from the highest down, each with a note."""
    notes = {curve.point_at(own): (own, "This evaluation's")}
    if curve.hits[-1]:
        best = int((curve.hits / (curve.hits + curve.false_positives + curve.objects)).argmax())
        points = [best, *np.searchsorted(curve.hits, np.multiply(_SHARES_OF_BEST_RECALL, curve.hits[-1]))]
        for precision in _PRECISIONS:
            most_hits = curve.hits[curve.precision >= precision].max()
            points.append(int(np.searchsorted(curve.hits, most_hits)))
        for point in filter(None, points):
            gap = np.abs(curve.recall[list(notes)] - curve.recall[point]).min()
            if point == best or gap >= _LEAST_RECALL_GAP:
                notes.setdefault(point, (_short_threshold(curve, point), ""))
        threshold, note = notes[best]
        notes[best] = threshold, f"{note}, and the best balance (F1)" if note else "The best balance (F1)"
    return dict(notes[point] for point in sorted(notes))


def _short_threshold(curve: Curve, point: int) -> float:
    """The number with fewest decimals that keeps the same detections as this point of the curve."""
    exact = float(curve.thresholds[point])
    for decimals in range(1, 5):
        short = math.floor(exact * 10.0**decimals) / 10.0**decimals
        if curve.point_at(short) == point:
            break
    return short


def _cells(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)
