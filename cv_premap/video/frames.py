"""What every source of frames offers."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from cv_premap.arrays import Image
from cv_premap.detections import Detections

USUAL_RATE = 25.0


class VideoFrame(NamedTuple):
    number: int  # from 0; a frame that was dropped or is missing leaves a gap
    seconds: float  # since the first frame
    image: Image
    clock: float | None = None  # when a live frame arrived, as time.time() gives it


Searched = tuple[VideoFrame, Detections]


class FrameSource:
    """Upright BGR frames, in order. Iterating raises InputError after the last good one if some are lost."""

    name: str  # for messages and results
    count: int | None = None  # about how many frames there are
    is_live = False  # frames come at their own pace, and those that are not taken in time are dropped
    dropped = 0

    def __iter__(self) -> Iterator[VideoFrame]:
        raise NotImplementedError

    @property
    def rate(self) -> float | None:
        """Frames a second, or None if only their arrival will tell."""
        return USUAL_RATE

    def close(self) -> None:
        pass
