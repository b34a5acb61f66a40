"""`cv_premap.train`: from labelled pictures to a finished model."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from cv_premap.arrays import Size
from cv_premap.datasets.annotations import Annotations, Wanted
from cv_premap.datasets.pictures import Source, read_positives
from cv_premap.engine import threads
from cv_premap.families.protocol import Cascade
from cv_premap.libraries import require
from cv_premap.training.checkpoint import Checkpoint
from cv_premap.training.fingerprint import Fingerprint
from cv_premap.training.folder import open_folder
from cv_premap.training.log import TrainingLog, WarningLog
from cv_premap.training.options import TrainingOptions, checked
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
    `backgrounds` is what -bg takes, or a sequence of those and of images; whole annotated scenes need none.
    Images are uint8 arrays, grey or BGR, or paths. With a `data` folder, the run is saved after each
    stage, resumes, and ends with a report. `label` chooses among the annotations' classes, and is the
    class name that a pre-mapped model records. `settings` are the command's flags in snake case.
    What the command prints as a note is raised as a `CascadeWarning`.
    """
    require("training", "filelock", "matplotlib", "PIL", "threadpoolctl")
    log = log or WarningLog()
    settings = {name: checked(name, value) for name, value in settings.items() if value is not None}
    with nullcontext() if data is None else open_folder(data, log) as folder:
        # A .vec file does not say its window, which may be in the checkpoint, so it may be read twice.
        labelled = read_positives(positives, label, None)
        if folder:
            folder.expect(Fingerprint.of(labelled))
        checkpoint = Checkpoint(folder) if folder else None
        options = checkpoint.options(settings) if checkpoint else TrainingOptions.from_given(**settings)
        if labelled.vec_window and _window(options) not in (None, labelled.vec_window):
            labelled = read_positives(positives, label, options.window)
        if labelled.summary:
            log.data_read(labelled.summary)
        for note in (*labelled.notes, *options.unused()):
            log.note(note)
        request = Request(positives, backgrounds, labelled, options, checkpoint, log)
        with _thread_count(options.num_threads):
            record = RUNS[options.feature_type](request)
        conclude(record, log, folder)
    return record.model


def _window(options: TrainingOptions) -> Size | None:
    return (options.width, options.height) if options.width and options.height else None


@contextmanager
def _thread_count(count: int | None) -> Iterator[None]:
    from threadpoolctl import threadpool_limits

    # A threaded BLAS would round differently with the machine's load and size.
    with threads.limited_to(count), threadpool_limits(1, "blas"):
        yield
