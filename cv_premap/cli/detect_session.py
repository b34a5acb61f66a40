"""Running `detect` over its jobs, with decoding, detection and encoding overlapped."""

from __future__ import annotations

import itertools
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from typing import TypeVar

from cv_premap.arrays import Image
from cv_premap.cli.detect_plan import Job, Kind, some_of
from cv_premap.cli.detect_steps import Steps
from cv_premap.datasets.images import read_image, write_image
from cv_premap.detections import Detections
from cv_premap.engine.threads import PoolExecutor, ordered_map, threaded_map
from cv_premap.errors import InputError
from cv_premap.progress import tracked
from cv_premap.video.frames import USUAL_RATE, FrameSource, Searched, VideoFrame
from cv_premap.video.live import LiveReader, Patience
from cv_premap.video.results import Result
from cv_premap.video.sinks import open_sink
from cv_premap.video.sources import PageReader, SequenceReader, VideoReader

Item = TypeVar("Item")

_FRAMES_AWAITING_ENCODER = 4


def note(message: str) -> None:
    with suppress(OSError):  # a terminal that has hung up must not keep the outputs from being finished
        print(f"cv-premap: {message}", file=sys.stderr)


def _picture(job: Job) -> Image | InputError:
    try:
        return read_image(str(job.source))
    except InputError as error:
        return error


@dataclass
class Session:
    """An input that fails is reported and passed over. An output that fails raises."""

    steps: Steps
    write: Callable[[Result], object]
    stop: threading.Event  # once set, nothing more is read, and what has been read is finished
    patience: Patience
    max_frames: int | None = None
    quiet: bool = False
    progress: bool = True
    failures: int = 0

    def run(self, jobs: Sequence[Job]) -> None:
        for is_video, group in itertools.groupby(self._until_stopped(jobs), lambda job: job.is_video):
            if is_video:
                for job in group:
                    self._run_video(job)
            else:
                self._run_pictures(list(group))

    def _until_stopped(self, items: Iterable[Item]) -> Iterator[Item]:
        return itertools.takewhile(lambda _: not self.stop.is_set(), items)

    def _run_pictures(self, jobs: Sequence[Job]) -> None:
        start, count, boxes = time.perf_counter(), 0, 0
        each = threaded_map(self._detect_in_picture, self._until_stopped(jobs), len(jobs))
        with closing(self._track_in_pictures(jobs) if self.steps.tracks else each) as results:
            for result in tracked(results, len(jobs), "pictures", self.progress):
                if isinstance(result, InputError):
                    self._fail(result)
                else:
                    self.write(result)
                    count, boxes = count + 1, boxes + len(result.found)
        self._sum_up("", count, "picture", boxes, start)

    def _detect_in_picture(self, job: Job) -> Result | InputError:
        if isinstance(image := _picture(job), InputError):
            return image
        try:
            found = self.steps.detect(image)
        except InputError as error:
            return InputError(str(error), job.title)
        return self._painted(job, image, found)

    def _track_in_pictures(self, jobs: Sequence[Job]) -> Generator[Result, None, None]:
        """They count as the frames of one video."""
        current = jobs[0]

        def frames() -> Iterator[VideoFrame]:
            nonlocal current
            for number, image in enumerate(threaded_map(_picture, self._until_stopped(jobs), len(jobs))):
                current = jobs[number]
                if isinstance(image, InputError):
                    self._fail(image)
                else:
                    yield VideoFrame(number, number / USUAL_RATE, image)

        def searched() -> Iterator[Searched]:
            try:
                yield from self.steps.search(frames(), is_live=False)
            except InputError as error:
                self._fail(InputError(str(error), current.title))

        return (self._painted(jobs[frame.number], frame.image, found) for frame, found in searched())

    def _painted(self, job: Job, image: Image, found: Detections) -> Result:
        if job.drawn:
            write_image(job.drawn, self.steps.paint(image, found))
        return Result(job.title, job.name, image, found)

    def _run_video(self, job: Job) -> None:
        """This thread decodes, a pool detects, and one more thread paints, encodes and writes."""
        start, count, boxes = time.perf_counter(), 0, 0
        with ExitStack() as stack:
            try:
                source = stack.enter_context(closing(self._open(job)))
                sink = job.drawn and stack.enter_context(closing(open_sink(job.drawn, source.rate)))
            except InputError as error:
                return self._fail(error)

            def record(searched: Searched) -> int:
                frame, found = searched
                if sink:
                    sink.write(self.steps.paint(frame.image, found), frame.seconds)
                when = frame.number, frame.seconds, frame.clock
                self.write(Result(job.title, job.name, frame.image, found, *when))
                return len(found)

            encoder = stack.enter_context(PoolExecutor(1))
            searched = stack.enter_context(closing(self._searched(source)))
            recorded = ordered_map(
                record, searched, encoder, 2 if source.is_live else _FRAMES_AWAITING_ENCODER
            )
            total = min(filter(None, (source.count, self.max_frames)), default=None)
            for found in tracked(recorded, total, "frames", self.progress):
                count, boxes = count + 1, boxes + found
            self._sum_up(f"{job.title}: ", count, "frame", boxes, start)
            if source.dropped:
                note(f"{job.title}: {source.dropped} stale frames dropped to keep up")

    def _open(self, job: Job) -> FrameSource:
        if job.kind is Kind.LIVE:
            return LiveReader(job.source, job.title, self.patience, self.stop, note)
        path = str(job.source)
        if job.kind is Kind.SEQUENCE:
            sequence = SequenceReader(path, self._fail)
            if gaps := [f"{gap[0]} to {gap[-1]}" if len(gap) > 1 else str(gap[0]) for gap in sequence.gaps]:
                note(f"{path}: numbers missing from the sequence: {some_of(gaps)}")
            return sequence
        return PageReader(path, job.pages) if job.kind is Kind.PAGES else VideoReader(path)

    def _searched(self, source: FrameSource) -> Generator[Searched, None, None]:
        try:
            yield from self.steps.search(self._frames(source), source.is_live)
        except InputError as error:
            self._fail(InputError(str(error), source.name))

    def _frames(self, source: FrameSource) -> Iterator[VideoFrame]:
        try:
            yield from self._until_stopped(itertools.islice(source, self.max_frames))
        except InputError as error:
            self._fail(error)

    def _fail(self, error: InputError) -> None:
        self.failures += 1
        note(f"error: {error}")

    def _sum_up(self, lead: str, count: int, unit: str, boxes: int, start: float) -> None:
        if count and not self.quiet:
            rate = count / (time.perf_counter() - start)
            found = f"{boxes} {'box' if boxes == 1 else 'boxes'} in {count} {unit}{'s' * (count != 1)}"
            with suppress(OSError):
                print(f"{lead}{found}, {rate:.1f} {unit}s a second", file=sys.stderr)
