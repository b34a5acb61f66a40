"""cv-premap detect."""

from __future__ import annotations

import argparse
import functools
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from cv_premap.cli.detect_formats import FOLDER_FORMAT, FORMATS, choose_format, open_results
from cv_premap.cli.detect_plan import Job, Kind, files_read, plan
from cv_premap.cli.detect_session import Session, note
from cv_premap.cli.detect_steps import Steps
from cv_premap.cli.guard import FAILED, INTERRUPTED
from cv_premap.cli.native_output import native_output_discarded
from cv_premap.cli.outputs import prepare_outputs
from cv_premap.cli.search_options import (
    add_model_argument,
    add_search_arguments,
    apply_search_arguments,
    count,
    positive,
    region,
    seconds,
)
from cv_premap.cli.signals import stop_on_signal
from cv_premap.compat.classifier import CascadeClassifier
from cv_premap.errors import InputError
from cv_premap.families.files import model_path
from cv_premap.video.batches import as_classifier
from cv_premap.video.captures import silence_opencv
from cv_premap.video.hiding import lenient_search
from cv_premap.video.live import Patience
from cv_premap.video.names import is_pipeline, source_name
from cv_premap.video.results import Writer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    add = parser.add_argument
    add(
        "inputs",
        metavar="INPUT",
        nargs="+",
        help="a picture, folder, .txt list, video, camera number or stream",
    )
    add(
        "--draw",
        metavar="PATH",
        help="draw the boxes into this picture or video, or, for several inputs, folder",
    )
    add(
        "--output",
        "-o",
        metavar="FILE",
        help="write the boxes to a .jsonl, .json, .csv or .txt file, or a YOLO folder",
    )
    add(
        "--format",
        choices=FORMATS,
        help="the format of the boxes (default: by --output's name, or text)",
    )
    add_search_arguments(parser)
    add("--region", type=region, metavar="X,Y,W,H", help="search only this rectangle, in pixels")
    add("--track", action="store_true", help="follow objects from frame to frame, and give each an id")
    add("--blur", action="store_true", help="hide what is found in the copy that --draw names")
    add("--max-frames", type=positive, metavar="N", help="stop each video after this many frames")
    add(
        "--timeout",
        type=seconds,
        default=Patience.timeout,
        metavar="S",
        help="seconds without a frame after which a camera has stalled (default: %(default)g)",
    )
    add(
        "--retries",
        type=count,
        default=Patience.retries,
        metavar="N",
        help="how often in a row to reconnect to a camera (default: %(default)d)",
    )
    add("--quiet", "-q", action="store_true", help="no progress bar and no summary")


def run(args: argparse.Namespace) -> int:
    _refuse_misplaced_streams(args)
    apply_search_arguments(args)
    silence_opencv()
    classifier = as_classifier(args.model)
    output = None if args.output in (None, "-", "/dev/stdout") else Path(args.output)
    jobs = plan(args.inputs, args.draw, note)
    kind = choose_format(args.format, output, jobs)
    if args.blur:
        _refuse_unhidden_copies(args, kind, jobs)
    outputs = [output] if output and kind != FOLDER_FORMAT else []
    outputs += [path for job in jobs for path in job.files_drawn]
    prepare_outputs(outputs, [model_path(args.model), *files_read(args.inputs, jobs)])

    with ExitStack() as stack:
        stop = stack.enter_context(stop_on_signal())
        if any(job.kind is Kind.LIVE or job.title != job.source for job in jobs):
            stack.enter_context(native_output_discarded())

        @functools.cache
        def results() -> Writer:
            return stack.enter_context(open_results(kind, output, classifier.model.names))

        if not (output and output.is_file()):  # an earlier file stays until there is a result to replace it
            results()
        session = Session(
            _steps(classifier, args),
            lambda result: results().write(result),
            stop,
            Patience(args.timeout, args.retries),
            args.max_frames,
            args.quiet,
            progress=not (args.quiet or (output is None and sys.stdout.isatty())),
        )
        session.run(jobs)
    if stop.is_set():
        note("interrupted; the outputs hold all that was read")
        return INTERRUPTED
    if session.failures > 1:
        note(f"{session.failures} inputs could not be read in full")
    return FAILED if session.failures else 0


def _steps(classifier: CascadeClassifier, args: argparse.Namespace) -> Steps:
    least = args.min_score, args.min_size
    if args.blur:
        classifier = CascadeClassifier(classifier.model.thorough())
        least = lenient_search(classifier.model, *least)
    return Steps(classifier, (*least, args.max_size, args.region), args.track, args.blur)


def _refuse_unhidden_copies(args: argparse.Namespace, kind: str, jobs: Sequence[Job]) -> None:
    if args.draw is None:
        raise InputError("--blur needs --draw, to name the picture, video or folder that it writes")
    if kind == FOLDER_FORMAT or (kind == "coco" and any(job.is_video for job in jobs)):
        raise InputError(f"--format {kind} saves the pictures as they are, so it cannot go with --blur")


def _refuse_misplaced_streams(args: argparse.Namespace) -> None:
    """Taken for a file's name, an address would be printed whole, or become a folder."""
    for place, text in (("MODEL", args.model), ("--draw", args.draw), ("--output", args.output)):
        if text and ("://" in text or is_pipeline(text)):
            raise InputError(f"{place} cannot be a stream", source_name(text))
