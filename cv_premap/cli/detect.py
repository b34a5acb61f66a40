"""cv-premap detect."""

from __future__ import annotations

import argparse
import functools
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from cv_premap.cli.detect_formats import FOLDER_FORMAT, FORMATS, choose_format, open_results
from cv_premap.cli.detect_plan import files_read, plan
from cv_premap.cli.detect_session import Session
from cv_premap.cli.guard import FAILED, INTERRUPTED
from cv_premap.cli.outputs import prepare_outputs
from cv_premap.cli.search_options import (
    add_model_argument,
    add_search_arguments,
    apply_search_arguments,
    positive,
)
from cv_premap.families.files import model_path
from cv_premap.video.batches import as_classifier
from cv_premap.video.sources import silence_opencv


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
    add("--max-frames", type=positive, metavar="N", help="stop each video after this many frames")
    add("--quiet", "-q", action="store_true", help="no progress bar and no summary")


def run(args: argparse.Namespace) -> int:
    apply_search_arguments(args)
    silence_opencv()
    classifier = as_classifier(args.model)
    output = None if args.output in (None, "-") else Path(args.output)
    jobs = plan(args.inputs, args.draw)
    kind = choose_format(args.format, output, jobs)
    outputs = [
        path for path in (None if kind == FOLDER_FORMAT else output, *(job.drawn for job in jobs)) if path
    ]
    prepare_outputs(outputs, [model_path(args.model), *files_read(args.inputs, jobs)])

    detect = functools.partial(
        classifier.detect, min_score=args.min_score, min_size=args.min_size, max_size=args.max_size
    )
    with ExitStack() as stack:
        stop = stack.enter_context(_stop_on_signal())
        results = stack.enter_context(open_results(kind, output, classifier.model.names))
        session = Session(
            detect,
            results,
            stop,
            args.max_frames,
            args.quiet,
            not (args.quiet or (not output and sys.stdout.isatty())),
        )
        session.run(jobs)
    if stop.is_set():
        print("cv-premap: interrupted; the outputs hold all that was read", file=sys.stderr)
        return INTERRUPTED
    if session.failures > 1:
        print(
            f"cv-premap: {session.failures} of {len(jobs)} inputs could not be read in full", file=sys.stderr
        )
    return FAILED if session.failures else 0


@contextmanager
def _stop_on_signal() -> Iterator[threading.Event]:
    """Ctrl-C or SIGTERM sets the event, so that work ends between frames. A second one interrupts at once."""
    stop = threading.Event()

    def on_signal(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    earlier = {number: signal.signal(number, on_signal) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
