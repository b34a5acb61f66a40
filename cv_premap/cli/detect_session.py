"""Running `detect` over its jobs, with decoding, detection and encoding overlapped."""

from __future__ import annotations

import itertools
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import TypeVar

from cv_premap.arrays import Image
from cv_premap.cli.detect_plan import Job
from cv_premap.datasets.images import read_image, write_image
from cv_premap.detections import Detections
from cv_premap.drawing.boxes import draw
from cv_premap.engine.threads import PoolExecutor, ordered_map, threaded_map
from cv_premap.errors import InputError
from cv_premap.progress import tracked
from cv_premap.video.results import Result, Writer
from cv_premap.video.sources import VideoFrame, VideoReader, VideoWriter

Item = TypeVar("Item")

_FRAMES_AWAITING_ENCODER = 4


@dataclass
class Session:
    """An input that fails is reported and passed over. An output that fails raises."""

    detect: Callable[[Image], Detections]
    results: Writer
    stop: threading.Event  # once set, nothing more is read, and what has been read is finished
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
        with closing(threaded_map(self._detect_in_picture, self._until_stopped(jobs), len(jobs))) as results:
            for result in tracked(results, len(jobs), "pictures", self.progress):
                if isinstance(result, InputError):
                    self._fail(result)
                else:
                    self.results.write(result)
                    count, boxes = count + 1, boxes + len(result.found)
        self._sum_up("", count, "picture", boxes, start)

    def _detect_in_picture(self, job: Job) -> Result | InputError:
        try:
            image = read_image(str(job.source))
        except InputError as error:
            return error
        found = self.detect(image)
        if job.drawn:
            write_image(job.drawn, draw(image, found))
        return Result(str(job.source), job.name, image, found)

    def _run_video(self, job: Job) -> None:
        """This thread decodes, a pool detects, and one more thread draws, encodes and writes."""
        start = time.perf_counter()
        try:
            reader = VideoReader(job.source)
        except InputError as error:
            return self._fail(error)
        writer = VideoWriter(job.drawn, reader.rate) if job.drawn else None

        def record(item: tuple[VideoFrame, Detections]) -> int:
            frame, found = item
            if writer:
                writer.write(draw(frame.image, found))
            self.results.write(Result(reader.name, job.name, frame.image, found, frame.number, frame.seconds))
            return len(found.boxes)

        count = boxes = 0
        with ExitStack() as stack:
            stack.callback(reader.close)
            if writer:
                stack.callback(writer.close)
            encoder = stack.enter_context(PoolExecutor(1))
            detected = threaded_map(lambda frame: (frame, self.detect(frame.image)), self._frames(reader))
            stack.callback(detected.close)
            total = min(filter(None, (reader.count, self.max_frames)), default=None)
            recorded = ordered_map(record, detected, encoder, _FRAMES_AWAITING_ENCODER)
            for found in tracked(recorded, total, "frames", self.progress):
                count, boxes = count + 1, boxes + found
        self._sum_up(f"{reader.name}: ", count, "frame", boxes, start)

    def _frames(self, reader: VideoReader) -> Iterator[VideoFrame]:
        try:
            yield from self._until_stopped(itertools.islice(reader, self.max_frames))
        except InputError as error:
            self._fail(error)

    def _fail(self, error: InputError) -> None:
        self.failures += 1
        print(f"cv-premap: error: {error}", file=sys.stderr)

    def _sum_up(self, lead: str, count: int, unit: str, boxes: int, start: float) -> None:
        if count and not self.quiet:
            rate = count / (time.perf_counter() - start)
            found = f"{boxes} {'box' if boxes == 1 else 'boxes'} in {count} {unit}{'s' * (count != 1)}"
            print(f"{lead}{found}, {rate:.1f} {unit}s a second", file=sys.stderr)
