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
from cv_premap.engine.sizes import SizeLimits, fit_to_limits
from cv_premap.errors import InputError
from cv_premap.families.protocol import Detector
from cv_premap.video.tracking import recipe
from cv_premap.video.tracking.background import Background
from cv_premap.video.tracking.changes import Changes
from cv_premap.video.tracking.matching import iou, without_repeats
from cv_premap.video.tracking.search import Search
from cv_premap.video.tracking.track import Box, Sighting, Track
from cv_premap.video.tracking.tracks import Tracks

MAX_OBJECTS = 5000  # each is compared with all the others


class Follower:
    """A Tracker's work, on arguments that have been checked."""

    def __init__(
        self,
        detector: Detector,
        min_score: float | None,
        min_size: Size | None,
        max_size: Size | None,
        patience: int = recipe.PATIENCE,
        is_thorough: bool = False,
    ) -> None:
        self._detector, self._sizes = detector, (min_size, max_size)
        self._threshold = detector.model.min_score if min_score is None else min_score
        self._limits = SizeLimits.of(min_size, max_size)
        width, height = detector.model.grid.smallest_object
        scale = max(self._limits.least[0] / width, self._limits.least[1] / height, 0) or 1
        self._smallest = width * scale, height * scale
        self._nothing = detector.detect(np.empty((0, 0), np.uint8)).replace(
            ids=np.empty(0, np.int64), views=None, support=None
        )
        self._tracks = Tracks(patience, is_thorough)
        self.reset()

    def reset(self, size: Size = (1, 1)) -> None:
        self._tracks.clear()
        self._changes, self._latest = Changes(size), self._nothing
        self._frames = self._calm_frames = 0
        self._start_scene()

    def _start_scene(self) -> None:
        self._search, self._background = Search(self._changes, self._smallest), Background(self._changes)

    def update(self, image: Image, found: Detections | None = None) -> Detections:
        """`found` is what a search of the whole image gave, if the caller has made one."""
        if not image.size:
            return self._nothing
        size, pixels = size_of(image), as_pixels(image)
        if size != self._changes.size:
            self.reset(size)
        image = pixels if image.ndim == 3 else pixels[:, :, 0]
        self._changes.watch(pixels)
        if found is None and not self._changes.count and self._calm_frames > recipe.SETTLING:
            return self._latest[np.arange(len(self._latest))]
        if self._changes.is_cut:
            self._tracks.lose_all()
            self._start_scene()
            if found is None:
                found = self._detector.detect(image, self._threshold, *self._sizes)
        self._advance(image, pixels, found)
        is_calm = self._changes.count <= 1 and all(track.id and not track.misses for track in self._tracks)
        self._calm_frames = self._calm_frames + 1 if is_calm else 0
        if self._calm_frames > recipe.SETTLING:
            self._latest = self._report(size)  # apart from the caller's, which may be changed
        return self._report(size)

    def _advance(self, image: Image, pixels: Image, found: Detections | None) -> None:
        self._frames += 1
        speeds = [track.speed for track in self._tracks if track.is_shown]
        is_whole, is_fast = found is not None, sum(speeds) > recipe.FAST * len(speeds)
        is_hard = is_whole or is_fast or self._changes.is_busy
        unsought, sought = self._predict(may_skip=not is_hard)
        followed = [
            sighting
            for sighting in self._sightings(self._follow(image, sought, is_hard), pixels)
            if sighting.evidence >= recipe.CLEAR_EVIDENCE or not self._background.fills(sighting.box)
        ]
        if found is None:
            found = self._search_some(image, unsought, followed, is_fast)
        searched = self._sightings(found, pixels)
        self._tracks.advance(without_repeats(searched, followed), unsought, size_of(image), is_whole)
        for sighting in searched:
            self._search.spare(sighting.box)
            if self._background.fills(sighting.box):
                self._background.forget(sighting.box)
        if self._frames % recipe.ROUND == 0:
            self._background.learn(track.box for track in self._tracks)

    def _predict(self, may_skip: bool) -> tuple[list[Track], list[Box]]:
        """Moves the tracks on. Gives those that are taken to be in view unseen, and the boxes to look at."""
        unsought, sought = [], []
        is_quiet_frame = may_skip and self._frames % 2 == 1
        for track in self._tracks:
            if not track.misses and not self._changes.touch(track.box):
                track.rest()
                unsought.append(track)
                continue
            track.predict(self._changes.shift)
            if not track.misses:
                if is_quiet_frame and track.is_steady:
                    track.sightings += 1
                    unsought.append(track)
                else:
                    sought.append(track.box)
            elif (
                not is_quiet_frame
                and (track.is_shown or self._frames % recipe.LOST_LOOKS == 0)
                and self._changes.touch(track.box)
            ):
                sought.append(track.box)
        return unsought, sought

    def _follow(self, image: Image, boxes: list[Box], is_hard: bool) -> Detections:
        """In a hard scene, objects that were not where they should be get a second, better centred look."""
        if not boxes:
            return self._nothing
        least = self._threshold - recipe.LENIENCE
        found = self._detector.follow(image, np.array(boxes, np.float64), least, self._limits)
        if is_hard and len(found):
            is_off = np.array(
                [all(iou(seen, box) < recipe.CENTRED_IOU for box in boxes) for seen in found.boxes.tolist()]
            )
            if is_off.any():
                again = self._detector.follow(
                    image, found.boxes[is_off].astype(np.float64), least, self._limits
                )
                return Detections.joined([found[~is_off], again])
        return found

    def _search_some(
        self, image: Image, unsought: list[Track], followed: list[Sighting], is_fast: bool
    ) -> Detections:
        known = [track.box for track in unsought] + [sighting.box for sighting in followed]
        places = self._search.next_places(known, recipe.FAST_ROUND if is_fast else recipe.ROUND)
        strays = [
            track.box
            for track in self._tracks
            if track.may_stray and not any(iou(track.box, box) >= recipe.LEAST_IOU for box in known)
        ]
        if strays:
            places += np.hstack(Places.around(np.array(strays, np.float64), recipe.RESCUE_MOVE)).tolist()
        if not places:
            return self._nothing
        rows = np.array(places, np.float64)
        return self._detector.detect_at(
            image, Places(rows[:, :4], rows[:, 4:]), self._threshold, self._limits
        )

    def _sightings(self, found: Detections, pixels: Image) -> list[Sighting]:
        if not (count := len(found)):
            return []
        if count + sum(1 for _ in self._tracks) > MAX_OBJECTS:
            raise InputError(
                f"a frame has over {MAX_OBJECTS:,} boxes and tracks, which is the limit for tracking; "
                "use a higher minimum score or a larger minimum size"
            )
        boxes, scores = found.boxes.tolist(), found.scores.tolist()
        fields = zip(
            map(tuple, boxes),
            scores,
            [score - self._threshold for score in scores],
            found.labels.tolist(),
            kernels.thumbnails.band_colours(pixels, boxes, recipe.BANDS, self._changes.brightness),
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
        boxes = np.array([track.box for track in shown], np.float64)
        all_fit = all(self._fits(track.box, size) for track in shown)  # as they mostly do, which saves time
        found = Detections(
            np.rint(boxes).astype(np.int32) if all_fit else boxes,
            [track.last.score for track in shown],
            [track.label for track in shown],
            self._nothing.names,
            None if self._nothing.points is None else np.array([track.points for track in shown]),
            None if self._nothing.angles is None else np.array([track.last.angle for track in shown]),
            np.array([track.id for track in shown], np.int64),
        )
        return found if all_fit else round_and_clip(fit_to_limits(found, self._limits), size)

    def _fits(self, box: Box, size: Size) -> bool:
        (x, y, width, height), (least, most) = box, self._limits
        is_inside = x >= 0 and y >= 0 and x + width < size[0] - 1 and y + height < size[1] - 1
        return is_inside and max(least[0], 1) <= width <= most[0] and max(least[1], 1) <= height <= most[1]
