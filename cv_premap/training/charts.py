"""Small line charts as inline SVG. Importing a plotting library would take longer than some runs do."""

from __future__ import annotations

import html
import math
from collections.abc import Sequence

import numpy as np

from cv_premap.arrays import Floats

_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 328, 10, 180
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")


def line_chart(
    title: str, x_label: str, lines: Sequence[Sequence[tuple[int, float]]], logarithmic: bool = False
) -> str:
    """A figure with one line for each list of (x, y). Several lines are labelled as views."""
    scaled = [
        np.array([(x, math.log10(max(y, 1e-12)) if logarithmic else y) for x, y in line]) for line in lines
    ]
    xs, ys = np.concatenate(scaled).T
    x_ticks = _ticks(xs, least_step=1)
    y_ticks = _ticks(ys, least_step=1 if np.all(ys % 1 == 0) or logarithmic else 1e-4)

    def across(x: float) -> str:
        return f"{np.interp(x, x_ticks[[0, -1]], [_LEFT, _RIGHT]):.1f}"

    def down(y: float) -> str:
        return f"{np.interp(y, y_ticks[[0, -1]], [_BOTTOM, _TOP]):.1f}"

    parts = [f'<text x="{(_LEFT + _RIGHT) / 2}" y="{_BOTTOM + 34}">{html.escape(x_label)}</text>']
    parts += [f'<text x="{across(x)}" y="{_BOTTOM + 16}">{x:g}</text>' for x in x_ticks]
    for y in y_ticks:
        parts.append(f'<path class="grid" d="M{_LEFT} {down(y)}H{_RIGHT}"/>')
        parts.append(f'<text class="y" x="{_LEFT - 6}" y="{down(y)}">{10**y if logarithmic else y:g}</text>')
    legend = ""
    for index, points in enumerate(scaled):
        colour = _COLOURS[index % len(_COLOURS)]
        path = " ".join(f"{across(x)},{down(y)}" for x, y in points)
        parts.append(f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts += [f'<circle cx="{across(x)}" cy="{down(y)}" r="2.5" fill="{colour}"/>' for x, y in points]
        if len(lines) > 1:
            legend += f' <span style="color:{colour}">view&nbsp;{index}</span>'
    name = html.escape(title)
    chart = f'<svg viewBox="0 0 340 220" role="img" aria-label="{name}">{"".join(parts)}</svg>'
    return f"<figure>{chart}<figcaption>{name}{legend}</figcaption></figure>"


def _ticks(values: Floats, least_step: float) -> Floats:
    """Round numbers, two to about seven of them, that span the values."""
    rough = max(float(np.ptp(values)) / 6, least_step)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * multiple for multiple in (1, 2, 5, 10) if power * multiple >= rough)
    first, last = math.floor(values.min() / step), math.ceil(values.max() / step)
    if first == last:
        first, last = (first - 1, last) if first > 0 else (first, last + 1)
    return np.arange(first, last + 1, dtype=np.float64) * step
