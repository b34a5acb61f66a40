"""Frames from files: videos, numbered pictures, and the pages of one picture."""

from __future__ import annotations

import functools
import glob
import itertools
import os
import re
from collections.abc import Callable, Iterator
from contextlib import closing

import cv2

from cv_premap.datasets.images import read_image, read_pages
from cv_premap.errors import InputError
from cv_premap.video.captures import (
    frame_times,
    mean_rate,
    open_file,
    stated_count,
    stated_rate,
    upright_frames,
    upright_reader,
)
from cv_premap.video.containers import breaks_off, is_whole
from cv_premap.video.frames import USUAL_RATE, FrameSource, VideoFrame
from cv_premap.video.names import source_name

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".qt", ".3gp", ".3g2", ".f4v", ".mkv", ".webm", ".avi", ".divx", ".ogv"),
    *(".mpg", ".mpeg", ".m2v", ".vob", ".ts", ".mts", ".m2ts", ".wmv", ".asf", ".flv", ".mxf", ".dv", ".dav"),
    *(".mjpeg", ".mjpg", ".h264", ".264", ".h265", ".265", ".hevc", ".y4m"),
)
NUMBER_FIELD = re.compile(r"%\d*d")
_LEAST_JUMP = 40  # frames; a jump decodes from the key frame before its goal, so a shorter one saves nothing
_RETRIES = 1000  # unreadable frames to pass over in search of a good one
_TESTED, _MEASURED = 12, 300  # frames whose times test the header's rate, and then replace it
_SLOWER = 0.98  # of the header's rate; a mean rate above this differs only by rounding
EXACT_SUFFIXES = (".mp4", ".m4v", ".mov")  # their headers list every frame, so count and rate are true


class VideoReader(FrameSource):
    """A video file, or a pipe that carries one."""

    def __init__(self, path: str) -> None:
        self.name = source_name(path)
        self._is_file = os.path.isfile(path)
        self._capture = open_file(path) if self._is_file else cv2.VideoCapture(path)
        if not self._capture.isOpened():
            problem = "not a picture or video that can be read; it may be cut off or damaged"
            raise InputError(problem if self._is_file else "cannot be opened", self.name)
        self._stated_rate, self.count = stated_rate(self._capture), stated_count(self._capture)

    def __iter__(self) -> Iterator[VideoFrame]:
        frame = None
        for frame in upright_frames(self._capture):
            yield frame
        if frame is None:
            raise InputError("has no frames that can be read", self.name)
        frames = frame.number + 1
        if self._is_file and self._is_cut_off(frames, frame.seconds):
            raise InputError(
                f"truncated or damaged: only {frames} of its {self.count} frames could be read", self.name
            )
        if self._is_file and breaks_off(self.name):
            raise InputError(f"truncated: it breaks off after {frames} frames", self.name)

    @functools.cached_property
    def rate(self) -> float:
        """The header's rate, unless the frames' times belie it, as in an AVI padded with empty frames."""
        if not self._is_file or self.name.lower().endswith(EXACT_SUFFIXES):
            return self._stated_rate
        capture = open_file(self.name)
        try:
            clock = frame_times(capture)
            remaining = (next(clock) for _ in iter(capture.grab, False))
            times = list(itertools.islice(remaining, _TESTED))
            if len(times) < 2 or abs(times[-1] * self._stated_rate - (len(times) - 1)) < 0.5:
                rate = mean_rate(self.name)  # it may still slow down later
                return rate if rate and rate < _SLOWER * self._stated_rate else self._stated_rate
            times += itertools.islice(remaining, _MEASURED - _TESTED)
            return (len(times) - 1) / times[-1]
        finally:
            capture.release()

    def spread(self, count: int) -> Iterator[VideoFrame]:
        """Up to `count` frames at equal steps through a file, without decoding the long stretches between.

        Raises InputError after the last good frame if much of the video is cut off.
        """
        if self.count is None:  # a bare stream, which states no length and cannot be jumped through
            with closing(VideoReader(self.name)) as twin:
                total = sum(1 for _ in iter(twin._capture.grab, False))
        else:
            total = self.count
        read = upright_reader(self._capture)
        count, position, found = min(count, total), 0, 0
        for number in ((2 * index + 1) * total // (2 * count) for index in range(count)):
            is_far = self.count is not None and number - position > _LEAST_JUMP
            if not (is_far and self._capture.set(cv2.CAP_PROP_POS_FRAMES, number)):
                for _ in range(number - position):
                    self._capture.grab()
            position = number + 1
            if (image := read()) is not None:
                found += 1
                yield VideoFrame(number, number / self._stated_rate, image)
        if not found:
            raise InputError("has no frames that can be read", self.name)
        if found < 0.9 * count and not is_whole(self.name):
            raise InputError(f"truncated or damaged: only {found / count:.0%} of it could be read", self.name)

    def close(self) -> None:
        self._capture.release()

    def _is_cut_off(self, frames: int, last_seconds: float) -> bool:
        if self.count is None:
            return False
        # Outside AVI the count may be worked out from the duration, which a longer sound track or a
        # varying frame rate stretches. So time counts as well as frames, and there is some slack.
        rate = self._stated_rate
        slack = 0 if self.name.lower().endswith(".avi") else max(1, min(rate / 2, self.count / 10))
        if max(frames, round(last_seconds * rate) + 1) >= self.count - slack:
            return False
        # An undamaged file may fall short too, but then no frames follow.
        return not is_whole(self.name) or any(self._capture.grab() for _ in range(_RETRIES))


class SequenceReader(FrameSource):
    """All the pictures that match a pattern such as frame%04d.png. An unreadable one goes to `on_error`."""

    def __init__(self, pattern: str, on_error: Callable[[InputError], object]) -> None:
        self.name = pattern
        self._on_error = on_error
        self._paths = numbered_files(pattern)
        self.count = len(self._paths)

    def __iter__(self) -> Iterator[VideoFrame]:
        first = min(self._paths, default=0)
        for number, path in self._paths.items():
            try:
                yield VideoFrame(number - first, (number - first) / USUAL_RATE, read_image(path))
            except InputError as error:
                self._on_error(error)

    @property
    def gaps(self) -> list[range]:
        """The numbers that have no file, between the first and the last."""
        return [range(low + 1, high) for low, high in itertools.pairwise(self._paths) if high > low + 1]


class PageReader(FrameSource):
    """The pages of a document, or the frames of an animated picture."""

    def __init__(self, path: str, count: int) -> None:
        self.name, self.count = path, count

    def __iter__(self) -> Iterator[VideoFrame]:
        seconds = 0.0
        for number, (image, duration) in enumerate(read_pages(self.name)):
            yield VideoFrame(number, seconds, image)
            seconds += duration or 1 / USUAL_RATE

    @functools.cached_property
    def rate(self) -> float:
        _, duration = next(read_pages(self.name))
        return 1 / duration if duration else USUAL_RATE


def numbered_files(pattern: str) -> dict[int, str]:
    """The files that a pattern with one %d field names, by number and in that order."""
    field = NUMBER_FIELD.search(pattern)
    if field is None:
        return {}
    before, after = pattern[: field.start()], pattern[field.end() :]
    paths = {}
    for path in glob.iglob(f"{glob.escape(before)}[0-9]*{glob.escape(after)}"):
        digits = path[len(before) : len(path) - len(after)]
        # FFmpeg pads with zeros for %4d as for %04d.
        if digits.isdecimal() and digits == str(int(digits)).zfill(int(field[0][1:-1] or 0)):
            paths[int(digits)] = path
    return dict(sorted(paths.items()))
