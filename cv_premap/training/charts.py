"""The training report's charts, as one SVG figure to put inside the page."""

from __future__ import annotations

import io
from collections.abc import Sequence
from itertools import groupby

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cv_premap.training.record import StageRecord
from cv_premap.wording import plain

_TITLES = (
    "Share of background windows that reach a stage",
    "Share of positives that pass up to a stage",
    "Weak classifiers in a stage",
)


def stage_charts(stages: Sequence[StageRecord]) -> str:
    """Three charts over the stages, with a line for each view."""
    # Fixed margins spare matplotlib a second pass over all the text.
    figure = Figure(figsize=(12, 3.2))
    margins = {"left": 0.08, "right": 0.98, "bottom": 0.15, "top": 0.9, "wspace": 0.25}
    panels = reaching, kept, lengths = figure.subplots(1, 3, gridspec_kw=margins)
    for view, group in groupby(stages, lambda stage: stage.view):
        records = list(group)
        columns = (
            [stage.acceptance_ratio for stage in records],
            np.cumprod([stage.rounds[-1][0] for stage in records]),
            [len(stage.rounds) for stage in records],
        )
        for axes, values in zip(panels, columns, strict=True):
            axes.plot([stage.index for stage in records], values, "o-", markersize=4, label=f"view {view}")
    # Limits at whole powers of ten give a short cascade labelled ticks too.
    least = max(min(stage.acceptance_ratio for stage in stages), 1e-12)
    reaching.set(yscale="log", ylim=(10 ** np.floor(np.log10(0.9 * least)), 1.3))
    reaching.minorticks_off()
    reaching.yaxis.set_major_formatter(lambda share, _: plain(share))
    kept.set_ylim(min(kept.get_ylim()[0], 0.99), 1.001)  # a share cannot pass 1
    lengths.yaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    for axes, title in zip(panels, _TITLES, strict=True):
        axes.set_title(title, fontsize=10, y=1)
        axes.set(xlabel="Stage", frame_on=False)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        axes.tick_params(length=0)
        axes.grid(color="grey", alpha=0.3)
    if any(stage.view for stage in stages):
        reaching.legend(frameon=False, loc="upper right")

    drawing = io.StringIO()
    # Text stays text, which the page colours. With a fixed salt and no date, equal runs give equal pages.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "cv-premap"}):
        no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(drawing, format="svg", transparent=True, metadata=no_metadata)
    svg = drawing.getvalue()
    return svg[svg.index("<svg") :]
