"""cv2.VideoCapture, made to behave the same on every release of OpenCV."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator
from typing import Any, cast

import cv2

from cv_premap.arrays import Image
from cv_premap.video.frames import USUAL_RATE, VideoFrame

_ROTATIONS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}
_CLOCKWISE = -1 if cv2.__version__.startswith("4.6.") else 1  # that release reports the opposite angle


def silence_opencv() -> None:
    """For commands, whose own messages say the same once and name the file. The user's settings win."""
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    if "OPENCV_LOG_LEVEL" not in os.environ:
        owner: Any = getattr(cv2.utils, "logging", cv2)  # older versions have the function on cv2 itself
        owner.setLogLevel(0)


def open_file(path: str | os.PathLike[str]) -> cv2.VideoCapture:
    # FFmpeg would take what comes before a colon in a relative name for a protocol.
    return cv2.VideoCapture(os.path.abspath(path))


def stated_rate(capture: cv2.VideoCapture) -> float:
    rate = capture.get(cv2.CAP_PROP_FPS)
    return rate if 0.01 <= rate <= 1000 else USUAL_RATE


def stated_count(capture: cv2.VideoCapture) -> int | None:
    count = capture.get(cv2.CAP_PROP_FRAME_COUNT)
    return int(count) if 0 < count < 2**30 else None  # an AVI of unknown length claims 2**30


def frame_times(capture: cv2.VideoCapture) -> Iterator[float]:
    """Each value is the time of the frame that has just been read, in seconds since the first."""
    first = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
    seconds, step = 0.0, 1 / stated_rate(capture)
    while True:
        yield seconds
        stamp = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000 - first
        if seconds < stamp < math.inf:  # a decoder's last frames may come with no time
            step = stamp - seconds
        seconds += step


def mean_rate(path: str) -> float | None:
    """Frames a second over a whole file, if its packets tell. They need no decoding."""
    capture = cv2.VideoCapture(os.path.abspath(path), cv2.CAP_FFMPEG, [cv2.CAP_PROP_FORMAT, -1])
    try:
        duration = (stated_count(capture) or 0) / stated_rate(capture)
        times = [capture.get(cv2.CAP_PROP_POS_MSEC) / 1000 for _ in iter(capture.grab, False)]
    finally:
        capture.release()
    span = max(times, default=0) - min(times, default=0)
    # Times that outrun the stated duration have jumped, as they do in joined recordings.
    return (len(times) - 1) / span if 0 < span <= duration + 1 else None


def upright_reader(capture: cv2.VideoCapture) -> Callable[[], Image | None]:
    """A `read` that turns frames as a player would. OpenCV does not in 4.11, and goes backwards in 4.6."""
    rotation = _ROTATIONS.get(_CLOCKWISE * round(capture.get(cv2.CAP_PROP_ORIENTATION_META)) % 360)
    if rotation is not None:
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 0)

    def read() -> Image | None:
        image = capture.read()[1]
        return cast(
            "Image | None", image if image is None or rotation is None else cv2.rotate(image, rotation)
        )

    return read


def upright_frames(capture: cv2.VideoCapture) -> Iterator[VideoFrame]:
    read, times, number = upright_reader(capture), frame_times(capture), 0
    while (image := read()) is not None:
        yield VideoFrame(number, next(times), image)
        number += 1
