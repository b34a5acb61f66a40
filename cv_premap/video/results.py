"""Detections as text, JSON Lines, JSON or CSV, written a picture or frame at a time."""

from __future__ import annotations

import csv
import json
from collections.abc import Iterator
from typing import NamedTuple, TextIO

from cv_premap.arrays import Floats, Ints


class Result(NamedTuple):
    source: str
    boxes: Ints
    scores: Floats
    frame: int | None = None
    seconds: float = 0.0

    def rows(self) -> Iterator[tuple[list[int], float]]:
        return zip(self.boxes.tolist(), self.scores.tolist(), strict=True)

    def to_json(self) -> str:
        place = {} if self.frame is None else {"frame": self.frame, "time": round(self.seconds, 3)}
        return json.dumps(
            {"source": self.source, **place, "boxes": self.boxes.tolist(), "scores": self.scores.tolist()}
        )


class TextWriter:
    """A line a box: the source, the frame if it is a video, x, y, width, height and score."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._begin()

    def write(self, result: Result) -> None:
        self._put(result)
        self._stream.flush()  # so that a reader keeps up, and a kill loses nothing

    def finish(self) -> None:
        """End the document, leaving the stream open."""

    def _begin(self) -> None:
        pass

    def _put(self, result: Result) -> None:
        source = result.source if result.source.isprintable() else repr(result.source)
        place = [source] if result.frame is None else [source, result.frame]
        for box, score in result.rows():
            self._stream.write(" ".join(map(str, [*place, *box, f"{score:.3f}\n"])))


class JsonLinesWriter(TextWriter):
    def _put(self, result: Result) -> None:
        self._stream.write(result.to_json() + "\n")


class JsonWriter(TextWriter):
    def _begin(self) -> None:
        self._stream.write("[")
        self._separator = "\n"

    def _put(self, result: Result) -> None:
        self._stream.write(self._separator + result.to_json())
        self._separator = ",\n"

    def finish(self) -> None:
        self._stream.write("\n]\n")


class CsvWriter(TextWriter):
    def _begin(self) -> None:
        self._stream.write("source,frame,time,x,y,width,height,score\n")
        self._rows = csv.writer(self._stream, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")

    def _put(self, result: Result) -> None:
        place = ["", ""] if result.frame is None else [result.frame, round(result.seconds, 3)]
        self._rows.writerows([_as_text(result.source), *place, *box, score] for box, score in result.rows())


def _as_text(name: str) -> str:
    """A spreadsheet would run =1+1.jpg as a formula. With ./ before it, it is text and the same file."""
    looks_active = name[:1] in "=+-@\uff1d\uff0b\uff0d\uff20" or name[:1].isspace()
    return f"./{name}" if looks_active else name


WRITERS = {"text": TextWriter, "jsonl": JsonLinesWriter, "json": JsonWriter, "csv": CsvWriter}
FORMAT_OF_SUFFIX = {".txt": "text", ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "json", ".csv": "csv"}
