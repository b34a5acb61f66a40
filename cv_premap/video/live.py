"""Cameras and streams, read on a thread of their own so that slow detection or a stall holds nothing up."""

from __future__ import annotations

import itertools
import os
import threading
import time
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cv2

from cv_premap.errors import InputError
from cv_premap.video.captures import stated_count, stated_rate, upright_frames
from cv_premap.video.frames import FrameSource, VideoFrame
from cv_premap.video.names import is_url
from cv_premap.video.sources import EXACT_SUFFIXES, VIDEO_SUFFIXES

_STALE = 0.2  # seconds after which a frame gives way to a newer one; less would drop frames to mere jitter
_MOST_WAITING = 8  # frames
_POLL = 0.05
_OPENING = 1.6  # the timeouts that opening may take, since a stream starts at a key frame
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 10.0  # seconds before connecting again
_RECOVERED = 30.0  # seconds of frames after which earlier failures no longer count
_SEGMENTED = (".m3u8", ".mpd")  # these come seconds of frames at a time
_SEGMENT_SECONDS = 10.0
_ENDLESS = 2**31 - 1  # bytes; some cameras claim such a size
_HAS_FFMPEG = cv2.videoio_registry.hasBackend(cv2.CAP_FFMPEG)


@dataclass(frozen=True)
class Patience:
    timeout: float = 5.0  # seconds without a frame that make a stall
    retries: int = 3


def _is_download(source: str, timeout: float) -> bool:
    """Whether a web server gives a size for what is named like a video file. A live stream has none."""
    suffix = _url_suffix(source)
    if not source.lower().startswith("http") or suffix not in VIDEO_SUFFIXES or suffix in (".mjpg", ".mjpeg"):
        return False
    if "@" in source:  # urllib would look up the password as part of the host's name
        return False
    import urllib.request

    try:
        with urllib.request.urlopen(
            urllib.request.Request(source, method="HEAD"), timeout=timeout / 5
        ) as reply:
            return 0 < int(reply.headers.get("Content-Length", 0)) < _ENDLESS
    except Exception:  # servers refuse in many ways, and none of them says that this is a file
        return False


def _url_suffix(source: str) -> str:
    return os.path.splitext(source.partition("?")[0])[1].lower()


class _Connection:
    """One opening of the source. The thread owns the capture, and may be left blocked inside it."""

    def __init__(self, source: str | int, timeout: float) -> None:
        self.is_recording = False  # then frames wait to be taken
        self.count: int | None = None
        self.rate: float | None = None
        self.was_opened = self.has_ended = self.timed_out = False
        self.received = 0
        self.fingerprint: int | None = None  # of the first frame
        self.last_heard = time.monotonic()
        self._source = source
        self._is_segmented = _url_suffix(str(source)) in _SEGMENTED
        self.timeout = timeout + _SEGMENT_SECONDS * self._is_segmented
        self._waiting: deque[tuple[VideoFrame, float]] = deque(maxlen=_MOST_WAITING)
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="cv-premap camera", daemon=True)
        self._thread.start()

    def take(self) -> tuple[VideoFrame, float] | None:
        """The oldest fresh frame and when it arrived, or None if there is none within a moment."""
        with self._changed:
            if not self._changed.wait_for(lambda: self._waiting, _POLL):
                return None
            while (
                not self.is_recording
                and len(self._waiting) > 1
                and self._waiting[0][1] < time.monotonic() - _STALE
            ):
                self._waiting.popleft()
            self._changed.notify_all()
            return self._waiting.popleft()

    @property
    def is_over(self) -> bool:
        return self.has_ended and not self._waiting

    @property
    def is_stalled(self) -> bool:
        if self.has_ended or self._waiting:
            return self.is_over and self.timed_out
        return time.monotonic() - self.last_heard > self.timeout * (1 if self.received else _OPENING)

    def close(self) -> None:
        self._closed.set()
        # A thread that comes back from OpenCV while Python is exiting can abort the process.
        self._thread.join(min(1.0, self.timeout))

    def _run(self) -> None:
        try:
            capture = self._open()
            try:
                self.was_opened = capture.isOpened()
                if self.was_opened:
                    self._read(capture)
            finally:
                capture.release()
        except cv2.error:
            pass  # its text may hold the address, and the reader reports the failure
        finally:
            self.timed_out = time.monotonic() - self.last_heard > self.timeout
            self.has_ended = True

    def _open(self) -> cv2.VideoCapture:
        if isinstance(self._source, int) or not (is_url(self._source) and _HAS_FFMPEG):
            return cv2.VideoCapture(self._source)
        # FFmpeg gives up a little after we do, which frees this thread and the camera's connection.
        opening, reading = (round(1000 * self.timeout * times) + 200 for times in (_OPENING, 1))
        limits = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, opening, cv2.CAP_PROP_READ_TIMEOUT_MSEC, reading]
        return cv2.VideoCapture(self._source, cv2.CAP_FFMPEG, limits)

    def _read(self, capture: cv2.VideoCapture) -> None:
        self.count = stated_count(capture)
        self.is_recording = self.count is not None or _is_download(str(self._source), self.timeout)
        self.rate = stated_rate(capture) if self.is_recording else None
        start = time.monotonic()
        for frame in upright_frames(capture):
            if not frame.number:
                self.fingerprint = zlib.crc32(frame.image.tobytes())
            if self._is_segmented and not self.is_recording:
                self._closed.wait(min(1.0, start + frame.seconds - time.monotonic()))
            with self._changed:
                while self.is_recording and len(self._waiting) == _MOST_WAITING and not self._closed.is_set():
                    self._changed.wait(_POLL)
                if self._closed.is_set():
                    return
                self.last_heard = time.monotonic()
                self.received += 1
                self._waiting.append((frame._replace(clock=time.time()), self.last_heard))
                self._changed.notify_all()


class LiveReader(FrameSource):
    """A camera's number, a URL or a GStreamer pipeline. Reading ends soon after `stop` is set.

    A source that states its length is a recording: it keeps its own times, and none of its frames is dropped.
    """

    def __init__(
        self,
        source: str | int,
        name: str,
        patience: Patience,
        stop: threading.Event,
        report: Callable[[str], object],
    ) -> None:
        self.name = name
        self._source, self._patience, self._stop, self._report = source, patience, stop, report
        self._next_number = 0
        self._start: float | None = None  # the first frame's arrival
        self._connection = connection = _Connection(source, patience.timeout)
        while not (connection.received or connection.has_ended or connection.is_stalled or stop.wait(0.005)):
            pass
        if connection.has_ended and not (connection.received or connection.timed_out):
            problem = "has no frames that can be read" if connection.was_opened else "cannot be opened"
            raise InputError(problem, self.name)
        self.count, self.is_live = connection.count, not connection.is_recording

    @property
    def rate(self) -> float | None:
        return None if self.is_live else self._connection.rate

    def __iter__(self) -> Iterator[VideoFrame]:
        failures, ended_with = 0, None
        while True:
            connection, began = self._connection, time.monotonic()
            frames = self._frames_of(connection)
            first = list(itertools.islice(frames, 1))
            if first and connection.fingerprint == ended_with:
                return  # it ended and starts over with the same picture, so it is a recording after all
            yield from self._on_the_clock(itertools.chain(first, frames))
            stalled = not connection.has_ended or connection.timed_out
            if self._stop.is_set():
                return
            if not (self.is_live or stalled or isinstance(self._source, int)):
                is_exact = _url_suffix(str(self._source)) in EXACT_SUFFIXES
                if is_exact and self.count and connection.received < 0.9 * self.count:
                    self._report(f"{self.name}: ended after {connection.received} of its {self.count} frames")
                return
            if connection.received:
                ended_with = None if stalled else connection.fingerprint
            failures = 1 if connection.last_heard - began > _RECOVERED else failures + 1
            if not self._reconnect(stalled, failures):
                return

    def close(self) -> None:
        self._connection.close()

    def _frames_of(self, connection: _Connection) -> Iterator[tuple[VideoFrame, float]]:
        while not (self._stop.is_set() or connection.is_over or connection.is_stalled):
            if taken := connection.take():
                yield taken

    def _on_the_clock(self, frames: Iterator[tuple[VideoFrame, float]]) -> Iterator[VideoFrame]:
        """One connection's frames, numbered and timed in line with those of earlier connections."""
        offset = self._next_number
        for frame, arrival in frames:
            number = offset + frame.number
            self.dropped += number - self._next_number
            self._next_number = number + 1
            self._start = arrival if self._start is None else self._start
            if self.is_live:
                yield frame._replace(number=number, seconds=arrival - self._start)
            else:
                yield frame._replace(clock=None)

    def _reconnect(self, stalled: bool, failures: int) -> bool:
        """False if told to stop meanwhile. Raises InputError when the retries are used up."""
        old, retries = self._connection, self._patience.retries
        if stalled:
            problem = f"stalled: no frame for {time.monotonic() - old.last_heard:.1f} seconds"
        else:
            problem = "the connection was closed" if old.was_opened else "cannot be opened"
        if failures > retries or not self.is_live:
            raise InputError(f"stopped sending after {self._next_number} frames ({problem})", self.name)
        self._report(f"{self.name}: {problem}; trying again ({failures} of {retries})")
        resume = time.monotonic() + min(_FIRST_PAUSE * 2 ** min(failures - 1, 10), _LONGEST_PAUSE)
        old.close()
        if self._stop.wait(resume - time.monotonic()):
            return False
        self._connection = _Connection(self._source, self._patience.timeout)
        return True
