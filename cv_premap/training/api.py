"""`cv_premap.train`: from labelled pictures to a finished model."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from threadpoolctl import threadpool_limits

from cv_premap.datasets.annotations import Annotations, Wanted
from cv_premap.datasets.pictures import Source
from cv_premap.engine import threads
from cv_premap.families.protocol import Cascade
from cv_premap.training.checkpoint import Checkpoint
from cv_premap.training.log import TrainingLog
from cv_premap.training.options import TrainingOptions
from cv_premap.training.registry import RUNS
from cv_premap.training.report import conclude
from cv_premap.training.steps import Request


def train(
    positives: Source | Annotations,
    backgrounds: Source | None = None,
    *,
    data: str | os.PathLike[str] | None = None,
    label: Wanted = None,
    log: TrainingLog | None = None,
    **settings: Any,
) -> Cascade:
    """Trains a cascade, for `CascadeClassifier(model)`.

    `positives` is what -vec or -info takes, or a sequence of crops or of (image, boxes) pairs.
    `backgrounds` is what -bg takes, or a sequence of images; whole annotated scenes need none.
    Images are uint8 arrays, grey or BGR, or paths. With a `data` folder, the run is saved after each
    stage, resumes, and ends with a report. `label` chooses among the annotations' classes, and is the
    class name that a pre-mapped model records. `settings` are the command's flags in snake case.
    """
    log = log or TrainingLog()
    checkpoint = None if data is None else Checkpoint(data)
    options = checkpoint.options(settings) if checkpoint else TrainingOptions.from_given(**settings)
    for note in options.unused():
        log.note(note)
    with _thread_count(options.num_threads):
        record = RUNS[options.feature_type](Request(positives, backgrounds, label, options, checkpoint, log))
    conclude(record, log, checkpoint)
    return record.model


@contextmanager
def _thread_count(count: int | None) -> Iterator[None]:
    # A threaded BLAS would round differently with the machine's load and size.
    with threads.limited_to(count), threadpool_limits(1, "blas"):
        yield
