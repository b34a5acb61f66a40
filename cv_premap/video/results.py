"""Detections as text, JSON Lines, JSON, CSV or MOTChallenge's rows, written a picture or frame at a time."""

from __future__ import annotations

import csv
import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TextIO

import numpy as np

from cv_premap.arrays import Array, Image
from cv_premap.detections import Detections

_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


class Result(NamedTuple):
    source: str
    name: Path  # of the source within the folder that was given, or else its bare name
    image: Image
    found: Detections
    frame: int | None = None
    seconds: float = 0.0
    clock: float | None = None  # when a live frame arrived, as time.time() gives it

    def fields(self) -> dict[str, list[Any]]:
        """Each field that the detections have, as a plain list with an item for each box."""
        found = self.found
        fields = {
            "boxes": found.boxes.tolist(),
            "scores": found.scores.tolist(),
            "labels": [found.names[label] for label in found.labels.tolist()],
            "ids": None if found.ids is None else found.ids.tolist(),
            "angles": None if found.angles is None else _rounded(found.angles),
            "points": None if found.points is None else _rounded(found.points),
        }
        return {key: values for key, values in fields.items() if values is not None}

    def rows(self) -> Iterator[dict[str, Any]]:
        """The same, with a dict for each box."""
        fields = self.fields()
        return (dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True))

    def to_json(self) -> str:
        place: dict[str, object] = (
            {} if self.frame is None else {"frame": self.frame, "time": round(self.seconds, 3)}
        )
        if self.clock is not None:
            place["clock"] = (
                datetime.fromtimestamp(self.clock).astimezone().isoformat(timespec="milliseconds")
            )
        return json.dumps({"source": self.source, **place, **self.fields()})


class Writer(Protocol):
    def write(self, result: Result) -> None: ...

    def finish(self) -> None: ...


class TextWriter:
    """A line a box: the source, any frame, x, y, width, height, score, any id, and one of several classes."""

    def __init__(self, stream: TextIO, names: Sequence[str]) -> None:
        self._stream, self._names = stream, names
        self._begin()

    def write(self, result: Result) -> None:
        self._put(result)
        self._stream.flush()  # so that a reader keeps up, and a kill loses nothing

    def finish(self) -> None:
        """End the document, leaving the stream open."""

    def _begin(self) -> None:
        pass

    def _put(self, result: Result) -> None:
        place = [result.source] if result.frame is None else [result.source, result.frame]
        for row in result.rows():
            words = [*place, *row["boxes"], f"{row['scores']:.3f}"]
            words += [row["ids"]] if "ids" in row else []
            words += [row["labels"]] if len(self._names) > 1 else []
            print(*(word if str(word).isprintable() else repr(word) for word in words), file=self._stream)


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
    """The header waits for the first box, which shows what further columns there are."""

    def _begin(self) -> None:
        self._rows = csv.writer(self._stream, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        self._has_header = False

    def _put(self, result: Result) -> None:
        place = ["", ""] if result.frame is None else [result.frame, round(result.seconds, 3)]
        source = _as_text(result.source, "./")  # which is still the same file
        for row in result.rows():
            more = self._further_cells(row)
            self._start(more)
            self._rows.writerow([source, *place, *row["boxes"], row["scores"], *more.values()])

    def finish(self) -> None:
        self._start(self._further_cells({}))

    def _further_cells(self, row: dict[str, Any]) -> dict[str, Any]:
        cells = {"label": _as_text(row.get("labels", ""), "'")} if len(self._names) > 1 else {}
        cells |= {column: row[f"{column}s"] for column in ("id", "angle") if f"{column}s" in row}
        for number, (x, y) in enumerate(row.get("points", ()), 1):
            cells |= {f"x{number}": x, f"y{number}": y}
        return cells

    def _start(self, further_cells: dict[str, Any]) -> None:
        if not self._has_header:
            print("source,frame,time,x,y,width,height,score", *further_cells, sep=",", file=self._stream)
            self._has_header = True


class MotWriter(TextWriter):
    """MOTChallenge counts frames, pixels and classes from 1. Pictures count as the frames of one sequence."""

    def _begin(self) -> None:
        self._frame = 0

    def _put(self, result: Result) -> None:
        self._frame = 1 + (self._frame if result.frame is None else result.frame)
        for row, label in zip(result.rows(), result.found.labels, strict=True):
            x, y, width, height = row["boxes"]
            kind = label + 1 if len(self._names) > 1 else -1
            cells = self._frame, row.get("ids", -1), x + 1, y + 1, width, height, f"{row['scores']:.3f}", kind
            print(*cells, -1, -1, sep=",", file=self._stream)


def _rounded(values: Array) -> Any:
    """Lists of numbers with two decimals, and None for NaN, which JSON cannot hold."""
    return np.ma.masked_invalid(values.astype(np.float64).round(2)).tolist()


def _as_text(text: str, guard: str) -> str:
    """A spreadsheet would run =1+1 as a formula, unless something stands before it."""
    return guard + text if text.startswith(_FORMULA_STARTS) or text[:1].isspace() else text
