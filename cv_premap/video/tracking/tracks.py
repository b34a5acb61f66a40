"""The tracks of one video: their start, their ids, which of them are reported, and their end."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from cv_premap.arrays import Size
from cv_premap.video.tracking import recipe
from cv_premap.video.tracking.matching import is_covered, is_part, match, shared_area
from cv_premap.video.tracking.track import Box, Sighting, Track


class Tracks:
    def __init__(self, patience: int, is_thorough: bool) -> None:
        """`is_thorough` reports every sighting of a track, and does not smooth it."""
        self._patience, self._is_thorough = patience, is_thorough
        self._tracks: list[Track] = []
        self._last_id = 0

    def __iter__(self) -> Iterator[Track]:
        return iter(self._tracks)

    def clear(self) -> None:
        """Ids go on from where they were."""
        self._tracks = []

    def lose_all(self) -> None:
        """After a cut, only what looks the same in the same place keeps its id, as it does after a flash."""
        for track in self._tracks:
            track.miss()
            track.is_shown, track.is_from_before_cut = False, True

    def advance(
        self, sightings: list[Sighting], unsought: Collection[Track], size: Size, is_whole: bool
    ) -> None:
        """`is_whole` says that the whole frame was searched. All that was found is then reported at once."""
        matched, boxes = match(self._tracks, sightings), [sighting.box for sighting in sightings]
        for track in self._tracks:
            if track in matched:
                sighting = sightings[matched[track]]
                track.see(sighting, not is_covered(sighting.box, boxes, 0.15), not self._is_thorough)
            elif track not in unsought:
                track.miss()
        taken, seen = set(matched.values()), [track for track in self._tracks if not track.misses]
        for index, sighting in enumerate(sightings):
            if index not in taken and sighting.evidence >= 0 and (is_whole or not is_part(sighting, seen)):
                self._tracks.append(Track(sighting))
        in_front = [track.box for track in seen if track.id]
        for track in self._tracks:
            if is_whole and not track.misses and track.last.evidence >= 0:
                track.belief = max(track.belief, recipe.SURE_BELIEF)
            track.is_shown = self._is_shown(track, in_front, size)
            if track.is_shown and not track.id:
                track.id = self._last_id = self._last_id + 1
        self._tracks = [track for track in self._tracks if self._lives(track, size)]

    def _is_shown(self, track: Track, in_front: list[Box], size: Size) -> bool:
        if not track.misses:
            return (track.belief >= 0 or self._is_thorough) if track.id else track.is_sure
        if (
            not track.is_shown
            or track.sightings < recipe.SURE_SIGHTINGS
            or _share_inside(track.box, size) < 0.9
        ):
            return False
        is_near = track.misses == 1 or track.misses * track.speed <= recipe.MOST_COASTED
        return (track.misses <= recipe.COASTING and is_near) or (
            track.misses <= min(recipe.COASTING_BEHIND, track.sightings // 2)
            and is_covered(track.box, in_front, recipe.COVERED_SHARE)
        )

    def _lives(self, track: Track, size: Size) -> bool:
        patience = (
            min(self._patience, recipe.PATIENCE_PER_SIGHTING * track.sightings)
            if track.id
            else recipe.ROUND // 2
        )
        return (
            track.misses <= patience
            and track.belief > -recipe.SURE_BELIEF
            and _share_inside(track.box, size) > 0
        )


def _share_inside(box: Box, size: Size) -> float:
    return shared_area(box, (0, 0, *size)) / (box[2] * box[3])
