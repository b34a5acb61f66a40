"""Video files, cameras and streams, through cv2."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple, cast

import cv2

from cv_premap.arrays import Image, Size
from cv_premap.errors import InputError
from cv_premap.video.containers import is_whole

CODECS = {".mp4": "mp4v", ".m4v": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG", ".webm": "VP80"}
VIDEO_SUFFIXES = (
    *CODECS,
    ".mpg",
    ".mpeg",
    ".wmv",
    ".flv",
    ".ogv",
    ".3gp",
    ".mts",
    ".m2ts",
    ".mjpeg",
    ".h264",
)
_USUAL_RATE = 25.0
_LEAST_JUMP = 40  # frames; a jump decodes from the key frame before its goal, so a shorter one saves nothing
_RETRIES = 1000  # unreadable frames to pass over in search of a good one
_NOT_WRITTEN = "the video could not be written in full; is the disk full?"


class VideoFrame(NamedTuple):
    number: int  # from 0
    seconds: float
    image: Image


def source_name(source: str | int) -> str:
    """What to call a source in messages and results. A stream's user name and password are left out."""
    return f"camera {source}" if isinstance(source, int) else re.sub(r"(?<=://)[^/]*@", "", source)


def silence_opencv() -> None:
    """For commands, whose own messages say the same once and name the file. The user's settings win."""
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    if "OPENCV_LOG_LEVEL" not in os.environ:
        owner: Any = getattr(cv2.utils, "logging", cv2)  # older versions have the function on cv2 itself
        owner.setLogLevel(0)


class VideoReader:
    """The frames of anything that cv2.VideoCapture opens."""

    def __init__(self, source: str | int) -> None:
        self.name = source_name(source)
        self._source = source
        self._is_camera = isinstance(source, int)
        self._is_file = isinstance(source, str) and os.path.isfile(source)
        # FFmpeg would take what comes before a colon in a relative name for a protocol.
        self._capture = cv2.VideoCapture(os.path.abspath(str(source)) if self._is_file else source)
        if not self._capture.isOpened():
            problem = "not a picture or video that can be read; it may be cut off or damaged"
            raise InputError(problem if self._is_file else "cannot be opened", self.name)
        rate, count = self._capture.get(cv2.CAP_PROP_FPS), self._capture.get(cv2.CAP_PROP_FRAME_COUNT)
        self.rate = rate if 0.01 <= rate <= 1000 else _USUAL_RATE
        self.count = int(count) if 0 < count < 2**31 else None

    def __iter__(self) -> Iterator[VideoFrame]:
        """Raises InputError after the last good frame if the video is cut off."""
        number, seconds = 0, 0.0
        while (image := self._capture.read()[1]) is not None:
            stamp = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            if number:  # a decoder's last frames may come with no time
                seconds = stamp if self._is_file and seconds < stamp < math.inf else seconds + 1 / self.rate
            yield VideoFrame(number, seconds, cast("Image", image))
            number += 1
        if not number:
            raise InputError("has no frames that can be read", self.name)
        if self._is_camera:
            raise InputError(f"stopped sending after {number} frames", self.name)
        if self._is_cut_off(number, seconds):
            raise InputError(
                f"truncated or damaged: only {number} of its {self.count} frames could be read", self.name
            )

    def spread(self, count: int) -> Iterator[VideoFrame]:
        """Up to `count` frames at equal steps through a file, without decoding the long stretches between.

        Raises InputError after the last good frame if much of the video is cut off.
        """
        if self.count is None:  # a bare stream, which states no length and cannot be jumped through
            with closing(VideoReader(self._source)) as twin:
                total = sum(1 for _ in iter(twin._capture.grab, False))
        else:
            total = self.count
        count, position, found = min(count, total), 0, 0
        for number in ((2 * index + 1) * total // (2 * count) for index in range(count)):
            is_far = self.count is not None and number - position > _LEAST_JUMP
            if not (is_far and self._capture.set(cv2.CAP_PROP_POS_FRAMES, number)):
                for _ in range(number - position):
                    self._capture.grab()
            position = number + 1
            if (image := self._capture.read()[1]) is not None:
                found += 1
                yield VideoFrame(number, number / self.rate, cast("Image", image))
        if not found:
            raise InputError("has no frames that can be read", self.name)
        if found < 0.9 * count and not is_whole(str(self._source)):
            raise InputError(f"truncated or damaged: only {found / count:.0%} of it could be read", self.name)

    def close(self) -> None:
        self._capture.release()

    def _is_cut_off(self, frames: int, last_seconds: float) -> bool:
        if not self._is_file or self.count is None:
            return False
        # Outside AVI the count may be worked out from the duration, which a longer sound track or a
        # varying frame rate stretches. So time counts as well as frames, and there is some slack.
        slack = 0 if self.name.lower().endswith(".avi") else max(1, min(self.rate / 2, self.count / 10))
        if max(frames, round(last_seconds * self.rate) + 1) >= self.count - slack:
            return False
        # An undamaged file falls short too if it was trimmed without re-encoding, but then no frames follow.
        return not is_whole(str(self._source)) or any(self._capture.grab() for _ in range(_RETRIES))


class VideoWriter:
    """Writes BGR frames at the size of the first."""

    def __init__(self, path: Path, rate: float) -> None:
        self._path, self._rate = path, rate
        self._writer: cv2.VideoWriter | None = None
        self._size: Size = (0, 0)
        self._count = 0

    def write(self, image: Image) -> None:
        height, width = image.shape[:2]
        if self._writer is None:
            self._size = width + width % 2, height + height % 2  # codecs would drop an odd row or column
            self._writer = self._open()
        if (width, height) != self._size:
            image = cast("Image", cv2.resize(image, self._size, interpolation=cv2.INTER_NEAREST))
        if cast("Any", self._writer).write(image) is False:  # older versions return None either way
            raise InputError(_NOT_WRITTEN, self._path)
        self._count += 1

    def close(self) -> None:
        """Finish the file and check it, since cv2 may not report a full disk."""
        if self._writer is None:
            return
        self._writer.release()
        written = cv2.VideoCapture(os.path.abspath(self._path))
        count = written.get(cv2.CAP_PROP_FRAME_COUNT) if written.isOpened() else 0
        written.release()
        if count < max(1, self._count - 1):
            raise InputError(_NOT_WRITTEN, self._path)

    def _open(self) -> cv2.VideoWriter:
        codec = CODECS[self._path.suffix.lower()]
        fourcc = int.from_bytes(codec.encode(), "little")
        # MPEG-4 holds the rate as a fraction with a 16-bit denominator.
        rate = round(self._rate, 3 if self._rate < 60 else 1)
        writer = cv2.VideoWriter(os.path.abspath(self._path), fourcc, rate, self._size)
        if not writer.isOpened():
            raise InputError(f"OpenCV cannot write {codec} video here; try a name ending in .avi", self._path)
        return writer
