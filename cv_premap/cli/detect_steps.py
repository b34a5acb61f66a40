"""What `detect` does to a picture or to a run of frames: find the objects, then paint them."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass

from cv_premap.arrays import Image
from cv_premap.detections import Detections
from cv_premap.engine.threads import threaded_map
from cv_premap.video.frames import VideoFrame

Searched = tuple[VideoFrame, Detections]


@dataclass(frozen=True)
class Steps:
    detect: Callable[[Image], Detections]
    paint: Callable[[Image, Detections], Image]  # gives a copy

    def search(self, frames: Iterable[VideoFrame], is_live: bool) -> Generator[Searched, None, None]:
        """Each frame of one video with its objects, in order. Frames may be held back until `frames` ends."""

        def searched(frame: VideoFrame) -> Searched:
            return frame, self.detect(frame.image)

        # A live frame would grow stale in a queue, so all threads work on one frame at a time.
        yield from map(searched, frames) if is_live else threaded_map(searched, frames)
