"""What `detect` does to a picture or to a run of frames: find the objects, then paint them."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass

from cv_premap.arrays import Image, Size
from cv_premap.compat.classifier import CascadeClassifier
from cv_premap.detections import Detections
from cv_premap.drawing.boxes import draw
from cv_premap.engine.regions import Region
from cv_premap.engine.threads import threaded_map
from cv_premap.video import hiding
from cv_premap.video.frames import Searched, VideoFrame
from cv_premap.video.tracking.tracker import ThoroughTracker, Tracker


@dataclass(frozen=True)
class Steps:
    classifier: CascadeClassifier
    settings: tuple[float | None, Size | None, Size | None, Region | None]  # of `detect`
    tracks: bool = False
    hides: bool = False

    def detect(self, image: Image) -> Detections:
        return self.classifier.detect(image, *self.settings)

    def paint(self, image: Image, found: Detections) -> Image:
        """Gives a copy."""
        return hiding.hide(image, found) if self.hides else draw(image, found)

    def search(self, frames: Iterable[VideoFrame], is_live: bool) -> Generator[Searched, None, None]:
        """Each frame of one video with its objects, in order. Frames may be held back until `frames` ends."""
        if self.hides:
            held = hiding.HELD_LIVE_FRAMES if is_live else hiding.HELD_FRAMES
            thorough = ThoroughTracker(self.classifier, *self.settings, patience=held)
            tracked = (
                (frame, thorough.link(frame.image, found)) for frame, found in self._each(frames, is_live)
            )
            for frame, found in hiding.without_gaps(tracked, held):
                yield frame, found if self.tracks else found.replace(ids=None)
        elif self.tracks:
            tracker = Tracker(self.classifier, *self.settings)
            yield from ((frame, tracker.update(frame.image)) for frame in frames)
        else:
            yield from self._each(frames, is_live)

    def _each(self, frames: Iterable[VideoFrame], is_live: bool) -> Iterator[Searched]:
        def searched(frame: VideoFrame) -> Searched:
            return frame, self.detect(frame.image)

        # A live frame would grow stale in a queue, so all threads work on one frame at a time.
        return map(searched, frames) if is_live else threaded_map(searched, frames)
