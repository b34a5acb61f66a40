"""The steps of tracking in one frame: watch, predict, follow, search, match and report."""

from __future__ import annotations

import numpy as np

from cv_premap import kernels
from cv_premap.arrays import Image, Size
from cv_premap.detections import Detections
from cv_premap.engine.clipping import round_and_clip
from cv_premap.engine.grid import size_of
from cv_premap.engine.places import Places
from cv_premap.engine.pyramid import as_pixels
from cv_premap.engine.sizes import SizeLimits, limit_sizes
from cv_premap.families.protocol import Detector
from cv_premap.video.tracking import recipe
from cv_premap.video.tracking.changes import Changes
from cv_premap.video.tracking.matching import without_repeats
from cv_premap.video.tracking.search import Search
from cv_premap.video.tracking.track import Box, Sighting, Track
from cv_premap.video.tracking.tracks import Tracks


class Follower:
    """A Tracker's work, on arguments that have been checked."""

    def __init__(
        self,
        detector: Detector,
        min_score: float | None,
        min_size: Size | None,
        max_size: Size | None,
        patience: int = recipe.PATIENCE,
        is_smoothed: bool = True,
    ) -> None:
        self._detector, self._sizes = detector, (min_size, max_size)
        self._threshold = detector.model.min_score if min_score is None else min_score
        self._limits = SizeLimits.of(min_size, max_size)
        width, height = detector.model.grid.smallest_object
        scale = max(self._limits.least[0] / width, self._limits.least[1] / height) or 1
        self._smallest = width * scale, height * scale
        self._nothing = detector.detect(np.empty((0, 0), np.uint8)).replace(
            ids=np.empty(0, np.int64), views=None, support=None
        )
        self._tracks = Tracks(patience, is_smoothed)
        self.reset()

    def reset(self, size: Size = (1, 1)) -> None:
        self._tracks.clear()
        self._changes = Changes(size)
        self._search = Search(self._changes, self._smallest)

    def update(self, image: Image, found: Detections | None = None) -> Detections:
        """`found` is what a search of the whole image gave, if the caller has made one."""
        if not image.size:
            return self._nothing
        size, pixels = size_of(image), as_pixels(image)
        if size != self._changes.size:
            self.reset(size)
        image = pixels if image.ndim == 3 else pixels[:, :, 0]
        self._changes.watch(pixels)
        if self._changes.is_cut:
            self._tracks.lose_all()
            self._search = Search(self._changes, self._smallest)
            if found is None:
                found = self._detector.detect(image, self._threshold, *self._sizes)

        known = [track.box for track in self._tracks if track.is_shown]
        resting, sought = self._predict()
        followed = self._sightings(self._follow(image, sought), pixels)
        is_whole = found is not None
        if found is None:
            self._search.note([*known, *(sighting.box for sighting in followed if sighting.evidence >= 0)])
            found = self._search_some(image)
        sightings = without_repeats(self._sightings(found, pixels), followed)
        self._tracks.advance(sightings, resting, size, is_whole)
        return self._report(size)

    def _predict(self) -> tuple[set[Track], list[Box]]:
        """Moves the tracks on. Gives those where nothing changed, and the boxes that are worth a look."""
        resting, sought = set(), []
        for track in self._tracks:
            if not track.misses and not self._changes.touch(track.box):
                resting.add(track)
                continue
            track.predict(self._changes.shift)
            if not track.misses or (
                (track.is_shown or track.misses % recipe.LOST_LOOKS == 1) and self._changes.touch(track.box)
            ):
                sought.append(track.box)
        return resting, sought

    def _follow(self, image: Image, boxes: list[Box]) -> Detections:
        if not boxes:
            return self._nothing
        return self._detector.follow(
            image, np.array(boxes, np.float64), self._threshold - recipe.LENIENCE, self._limits
        )

    def _search_some(self, image: Image) -> Detections:
        rows = np.array(self._search.next_places(), np.float64).reshape(-1, 6)
        if missed := [track.box for track in self._tracks if track.misses == 1]:
            rows = np.vstack(
                [rows, np.hstack(Places.around(np.array(missed, np.float64), recipe.RESCUE_MOVE))]
            )
        if not len(rows):
            return self._nothing
        return self._detector.detect_at(
            image, Places(rows[:, :4], rows[:, 4:]), self._threshold, self._limits
        )

    def _sightings(self, found: Detections, pixels: Image) -> list[Sighting]:
        if not (count := len(found)):
            return []
        boxes, colours = found.boxes.astype(np.float64), np.empty((count, recipe.BANDS, 3))
        kernels.thumbnails.band_colours(pixels, boxes, colours)
        fields = zip(
            map(tuple, boxes.tolist()),
            found.scores.tolist(),
            (found.scores - self._threshold).tolist(),
            found.labels.tolist(),
            (colours.reshape(count, -1) / self._changes.brightness).tolist(),
            [None] * count if found.points is None else found.points.copy(),
            [None] * count if found.angles is None else found.angles.tolist(),
            strict=True,
        )
        return list(map(Sighting._make, fields))

    def _report(self, size: Size) -> Detections:
        shown = sorted(
            (track for track in self._tracks if track.is_shown), key=lambda track: -track.last.score
        )
        if not shown:
            return self._nothing
        found = Detections(
            np.array([track.box for track in shown], np.float64),
            [track.last.score for track in shown],
            [track.label for track in shown],
            self._nothing.names,
            None if self._nothing.points is None else np.array([track.points for track in shown]),
            None if self._nothing.angles is None else np.array([track.last.angle for track in shown]),
            np.array([track.id for track in shown], np.int64),
        )
        return round_and_clip(limit_sizes(found, self._limits), size)
