"""The end of a training run: a check in plain words, and a report.html that needs no other file."""

from __future__ import annotations

import base64
import html
from collections.abc import Iterable, Sequence
from importlib import resources
from string import Template

from cv_premap.arrays import Image
from cv_premap.datasets.images import encode_image
from cv_premap.drawing.features import feature_picture
from cv_premap.evaluation.mistakes_page import figure
from cv_premap.families.description import Section
from cv_premap.storage.atomic import write_atomically
from cv_premap.training.findings import findings
from cv_premap.training.folder import TrainingFolder
from cv_premap.training.log import TrainingLog
from cv_premap.training.options import SETTINGS, show
from cv_premap.training.record import Example, HeldBack, StageRecord, TrainingRecord
from cv_premap.wording import legible, plain, some

_MOST_NOTES = 200
_TITLE_CLASSES = 5


def conclude(record: TrainingRecord, log: TrainingLog, folder: TrainingFolder | None) -> None:
    """Say how the model did and, if there is a training folder, write the report into it."""
    may_be_seen = bool(folder and folder.held_back_may_be_seen)
    log.checked(findings(record.held_back, may_be_seen))
    if folder:
        page = report_page(record, findings(record.held_back, may_be_seen, with_classes=False), log.notes)
        write_atomically(folder.report_path, page.encode(errors="replace"))
        log.saved(folder.cascade_path, folder.report_path)


def report_page(record: TrainingRecord, check: Sequence[str], notes: Sequence[str]) -> str:
    options = record.options
    template = resources.files("cv_premap.training").joinpath("report.html").read_text("utf-8")
    shown_notes = list(notes[:_MOST_NOTES])
    if len(notes) > _MOST_NOTES:
        shown_notes.append(f"The log has {len(notes) - _MOST_NOTES} more.")
    settings = [
        (entry.flag, show(value))
        for name, entry in SETTINGS.items()
        if options.uses(name) and (value := getattr(options, name)) is not None
    ]
    return Template(template).substitute(
        title=html.escape(f"Training report: {some(record.model.names, _TITLE_CLASSES)}"),
        cascade=html.escape(f"Its {options.feature_type} cascade has a {show(options.window)} window."),
        stop_reason=html.escape(record.stop_reason),
        check=_tags("li", check),
        classes=_class_table(record.held_back),
        notes=f"<h2>Notes</h2><ul>{_tags('li', shown_notes)}</ul>" if notes else "",
        charts=_charts(record.stages),
        stages=_stage_rows(record.stages),
        mean_positive=_picture(record.mean_positive, "The mean positive"),
        features=_picture(feature_picture(record.model, record.mean_positive), "The chosen features"),
        hardest_negatives=_gallery(record.hardest_negatives, "This run mined none."),
        misses="".join(map(figure, record.misses)) or "<p>There are none.</p>",
        false_alarms="".join(map(figure, record.false_alarms)) or "<p>There are none.</p>",
        model="".join(map(_section, record.model.description())),
        settings=_terms(settings),
    )


def _section(section: Section) -> str:
    title = _tags("h3", [section.title]) if section.title else ""
    return f'{title}<dl class="facts">{_terms(section.facts.items())}</dl>'


def _terms(pairs: Iterable[tuple[str, str]]) -> str:
    return "".join(f"<div>{_tags('dt', [term])}{_tags('dd', [value])}</div>" for term, value in pairs)


def _class_table(check: HeldBack) -> str:
    if len(check.classes) < 2:
        return ""
    rows = [_tags("th", ["Class", "Objects", "Found", "Share found", "False alarms"])]
    for count in check.classes:
        share = f"{count.recall:.0%}" if count.objects else ""
        alarms = str(count.false_alarms) if check.measures_false_alarms else ""
        rows.append(_tags("td", [legible(count.name), str(count.objects), str(count.found), share, alarms]))
    return f'<div class="table classes"><table>{"".join(f"<tr>{row}</tr>" for row in rows)}</table></div>'


def _charts(stages: Sequence[StageRecord]) -> str:
    if not stages:
        return "<p>These stages were resumed from a run that kept no statistics.</p>"
    # Importing matplotlib takes a while, so runs without a report do not.
    from cv_premap.training.charts import stage_charts

    return stage_charts(stages)


def _stage_rows(stages: Sequence[StageRecord]) -> str:
    has_views = any(stage.view for stage in stages)
    rows = []
    for stage in stages:
        name = f"{stage.index} of view {stage.view}" if has_views else str(stage.index)
        counts = stage.positives, stage.negatives, len(stage.rounds)
        rates = *stage.rounds[-1], stage.acceptance_ratio
        rows.append(
            _tags("td", [name, *(f"{count:,}" for count in counts), *(plain(rate, 4) for rate in rates)])
        )
    return "".join(f"<tr>{row}</tr>" for row in rows)


def _gallery(examples: Sequence[Example], if_none: str) -> str:
    figures = [
        f"<figure>{_picture(example.picture, example.name)}{_tags('figcaption', [example.name])}</figure>"
        for example in examples
    ]
    return "".join(figures) or _tags("p", [if_none])


def _picture(image: Image, description: str) -> str:
    data = base64.b64encode(encode_image(image)).decode()
    return f'<img src="data:image/png;base64,{data}" alt="{html.escape(description)}">'


def _tags(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)
