"""Choosing and opening the writer of `detect`'s results."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TextIO

from cv_premap.cli.detect_plan import Job
from cv_premap.errors import InputError
from cv_premap.video.label_sets import CocoWriter, YoloWriter
from cv_premap.video.results import CsvWriter, JsonLinesWriter, JsonWriter, MotWriter, TextWriter, Writer

_PLAIN_WRITERS = {
    "text": TextWriter,
    "jsonl": JsonLinesWriter,
    "json": JsonWriter,
    "csv": CsvWriter,
    "mot": MotWriter,
}
_FORMAT_OF_SUFFIX = {".txt": "text", ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "json", ".csv": "csv"}

FORMATS = [*_PLAIN_WRITERS, "coco", "yolo"]
FOLDER_FORMAT = "yolo"


def choose_format(named: str | None, output: Path | None, jobs: Sequence[Job]) -> str:
    if named == FOLDER_FORMAT and (output is None or output.is_file()):
        raise InputError("--format yolo writes a folder; name one with --output", output)
    if named == "mot" and len(jobs) > 1 and any(job.is_video for job in jobs):
        raise InputError("--format mot holds one sequence; give one video, or only pictures")
    if named or output is None:
        return named or "text"
    if output.suffix.lower() not in _FORMAT_OF_SUFFIX:
        hint = "end it in .jsonl, .json, .csv or .txt, or give --format (pictures and videos go to --draw)"
        raise InputError(f"the name does not say which format to write; {hint}", output)
    return _FORMAT_OF_SUFFIX[output.suffix.lower()]


@contextmanager
def open_results(kind: str, output: Path | None, names: Sequence[str]) -> Iterator[Writer]:
    """A writer to `output` or else standard output, which is finished however the block ends."""
    with ExitStack() as stack:
        writer: Writer
        if output and kind == FOLDER_FORMAT:
            writer = YoloWriter(output, names)
        else:
            stream = stack.enter_context(_opened(output)) if output else sys.stdout
            writer = (
                CocoWriter(stream, names, output) if kind == "coco" else _PLAIN_WRITERS[kind](stream, names)
            )
        stack.callback(writer.finish)
        yield writer


@contextmanager
def _opened(output: Path) -> Iterator[TextIO]:
    try:
        with open(output, "w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            yield file
    except OSError as error:
        error.filename = error.filename or output  # a full disk's error names no file
        raise
