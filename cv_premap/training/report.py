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
from cv_premap.storage.atomic import write_atomically
from cv_premap.training.checkpoint import Checkpoint
from cv_premap.training.log import TrainingLog
from cv_premap.training.options import SETTINGS, show
from cv_premap.training.record import Example, StageRecord, TrainingRecord

_MOST_NOTES = 200
_FEW_POSITIVES = 30
_LOW_RECALL = 0.8
_MANY_FALSE_ALARMS = 1.0  # a background


def conclude(record: TrainingRecord, log: TrainingLog, checkpoint: Checkpoint | None) -> None:
    """Say how the model did and, if there is a -data folder, write the report into it."""
    log.checked(plain_words(record))
    if checkpoint:
        path = checkpoint.home.report_path
        write_atomically(path, report_page(record, log.notes).encode(errors="replace"))
        log.saved(checkpoint.home.cascade_path, path)


def plain_words(record: TrainingRecord) -> list[str]:
    """What the check found, then what to do about it."""
    check = record.held_back
    findings, advice = [], []
    if check.positives:
        recall = check.found / check.positives
        findings.append(
            f"It finds {check.found} of {check.positives} positives that it never saw ({recall:.0%})."
        )
        if check.positives < _FEW_POSITIVES:
            findings.append("That is too few for the share to be more than a rough guide.")
        if recall < _LOW_RECALL:
            advice.append("It misses many. More positives, tighter boxes or a higher -minHitRate would help.")
    else:
        findings.append("No positives could be held back, so its share of objects found is not known.")
    if check.backgrounds:
        rate = check.false_alarms / check.backgrounds
        findings.append(
            f"It raises {_counted(check.false_alarms, 'false alarm')} on "
            f"{_counted(check.backgrounds, 'background')} that it never saw ({rate:.2g} a picture)."
        )
        if rate > _MANY_FALSE_ALARMS:
            advice.append("That is many. More stages, a higher -numNeg or more backgrounds would help.")
    else:
        findings.append("No backgrounds could be held back, so its rate of false alarms is not known.")
    if len(record.stages) < record.model.stage_count:
        findings.append("The resumed stages held nothing back, so they may have seen these samples.")
    return findings + advice


def report_page(record: TrainingRecord, notes: Sequence[str]) -> str:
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
        title=html.escape(f"{options.feature_type} cascade, {show(options.window)} window"),
        stop_reason=html.escape(record.stop_reason),
        check=_tags("li", plain_words(record)),
        notes=f"<h2>Notes</h2><ul>{_tags('li', shown_notes)}</ul>" if notes else "",
        charts=_charts(record.stages),
        stages=_stage_rows(record.stages),
        mean_positive=_picture(record.mean_positive, "The mean positive"),
        features=_picture(feature_picture(record.model, record.mean_positive), "The chosen features"),
        hardest_negatives=_gallery(record.hardest_negatives, "This run mined none."),
        missed_positives=_gallery(record.missed_positives, "It rejects none of those held back."),
        settings="".join(
            f"<div>{_tags('dt', [flag])}{_tags('dd', [value])}</div>" for flag, value in settings
        ),
    )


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
            _tags("td", [name, *(f"{count:,}" for count in counts), *(f"{rate:.4g}" for rate in rates)])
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


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
