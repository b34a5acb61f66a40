"""Where drawn frames go: a video, or a picture for each page."""

from __future__ import annotations

import itertools
import tempfile
from pathlib import Path
from typing import Any, Protocol, cast

import cv2

from cv_premap.arrays import Image, Size
from cv_premap.datasets.images import write_image
from cv_premap.errors import InputError
from cv_premap.video.captures import open_file
from cv_premap.video.frames import USUAL_RATE

CODECS = {".mp4": "mp4v", ".m4v": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG", ".webm": "VP80"}
_NOT_WRITTEN = "the video could not be written in full; is the disk full?"
_MEASURING_SECONDS, _MEASURING_FRAMES = 1.5, 30
_LIVE_RATES = (5.0, 60.0)
_LEAD = 0.2  # seconds by which a live video may run ahead, so that jitter costs no frame


class FrameSink(Protocol):
    def write(self, image: Image, seconds: float = 0.0) -> None: ...

    def close(self) -> None: ...


def open_sink(path: Path, rate: float | None) -> FrameSink:
    """The file is not touched before the first frame. Without a `rate`, frames are placed by their times."""
    if path.suffix.lower() not in CODECS:
        return PageWriter(path)
    return ClockedWriter(path) if rate is None else VideoWriter(path, rate)


def page_path(path: Path, number: int) -> Path:
    return path.with_stem(f"{path.stem}-page{number + 1}") if number else path


class PageWriter:
    def __init__(self, path: Path) -> None:
        self._paths = (page_path(path, number) for number in itertools.count())

    def write(self, image: Image, seconds: float = 0.0) -> None:
        write_image(next(self._paths), image)

    def close(self) -> None:
        pass


class VideoWriter:
    """Writes each frame once, at the size of the first."""

    def __init__(self, path: Path, rate: float) -> None:
        self.rate = round(rate, 3 if rate < 60 else 1)  # MPEG-4 holds a fraction with a 16-bit denominator
        self.count = 0
        self._path = path
        self._writer: cv2.VideoWriter | None = None
        self._size: Size = (0, 0)

    def write(self, image: Image, seconds: float = 0.0) -> None:
        height, width = image.shape[:2]
        if self._writer is None:
            self._size = width + width % 2, height + height % 2  # codecs would drop an odd row or column
            if self._path.exists():  # OpenCV may destroy it and only then find that it cannot encode
                with tempfile.TemporaryDirectory() as folder:
                    self._open(Path(folder, f"trial{self._path.suffix}")).release()
            self._writer = self._open(self._path)
        if (width, height) != self._size:
            image = cast("Image", cv2.resize(image, self._size, interpolation=cv2.INTER_NEAREST))
        if cast("Any", self._writer).write(image) is False:  # older versions return None either way
            raise InputError(_NOT_WRITTEN, self._path)
        self.count += 1

    def close(self) -> None:
        """Finish the file and check it, since cv2 may not report a full disk."""
        if self._writer is None:
            return
        self._writer.release()
        written = open_file(self._path)
        count = written.get(cv2.CAP_PROP_FRAME_COUNT) if written.isOpened() else 0
        written.release()
        if count < max(1, self.count - 1):
            raise InputError(_NOT_WRITTEN, self._path)

    def _open(self, path: Path) -> cv2.VideoWriter:
        codec = CODECS[path.suffix.lower()]
        fourcc = int.from_bytes(codec.encode(), "little")
        writer = cv2.VideoWriter(str(path.absolute()), fourcc, self.rate, self._size)
        if not writer.isOpened():
            raise InputError(f"OpenCV cannot write {codec} video here; try a name ending in .avi", self._path)
        return writer


class ClockedWriter:
    """A video that lasts as long as its frames took to come. A frame is repeated until the next is due.

    Cameras misstate their rate or give none, so it is measured on the first frames.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._video: VideoWriter | None = None
        self._held: list[tuple[Image, float]] = []
        self._shown: Image | None = None

    def write(self, image: Image, seconds: float = 0.0) -> None:
        self._held.append((image, seconds))
        if self._video or seconds >= _MEASURING_SECONDS or len(self._held) >= _MEASURING_FRAMES:
            self._write_held()

    def close(self) -> None:
        try:
            if self._held:
                self._write_held()
        finally:
            if self._video:
                self._video.close()

    def _write_held(self) -> None:
        video = self._video = self._video or VideoWriter(self._path, self._measured_rate())
        frames, self._held = self._held, []
        for image, seconds in frames:
            while self._shown is not None and video.count < seconds * video.rate - 0.75:
                video.write(self._shown)
            if video.count <= (seconds + _LEAD) * video.rate:
                video.write(image)
            self._shown = image

    def _measured_rate(self) -> float:
        # The very first frames come in a burst, having waited while the stream was opened.
        times = [seconds for _, seconds in self._held[len(self._held) // 3 :]]
        if times[-1] <= times[0]:
            return USUAL_RATE
        return min(max(round((len(times) - 1) / (times[-1] - times[0])), _LIVE_RATES[0]), _LIVE_RATES[1])
