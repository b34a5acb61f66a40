"""Which sighting continues which track."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from cv_premap.video.tracking import recipe
from cv_premap.video.tracking.track import Box, Sighting, Track


def shared_area(first: Box, second: Box) -> float:
    """In plain Python, as most pairs are far apart and few frames have enough boxes to repay NumPy."""
    x, y, width, height = first
    other_x, other_y, other_width, other_height = second
    if (
        x >= other_x + other_width
        or other_x >= x + width
        or y >= other_y + other_height
        or other_y >= y + height
    ):
        return 0.0
    across = min(x + width, other_x + other_width) - max(x, other_x)
    return across * (min(y + height, other_y + other_height) - max(y, other_y))


def iou(first: Box, second: Box) -> float:
    shared = shared_area(first, second)
    return shared and shared / (first[2] * first[3] + second[2] * second[3] - shared)


def is_covered(box: Box, others: Sequence[Box], share: float) -> bool:
    """Whether one of the others, not counting the box itself, has more than this share of it."""
    least = share * box[2] * box[3]
    return any(shared_area(box, other) > least for other in others if other is not box)


def without_repeats(searched: list[Sighting], followed: list[Sighting]) -> list[Sighting]:
    """All that a search found, and the best of each other object that was followed."""
    kept = searched.copy()
    for sighting in sorted(followed, key=lambda each: -each.score):
        if all(iou(sighting.box, other.box) <= recipe.SAME_IOU for other in kept):
            kept.append(sighting)
    # The look for a hidden object tends to settle on a part of what hides it.
    return searched + [
        sighting
        for sighting in kept[len(searched) :]
        if sighting.evidence >= recipe.CLEAR_EVIDENCE or not is_part(sighting, kept)
    ]


def is_part(sighting: Sighting, others: Iterable[Sighting | Track]) -> bool:
    return is_covered(
        sighting.box, [other.box for other in others if other.label == sighting.label], recipe.PART_SHARE
    )


def match(tracks: Sequence[Track], sightings: Sequence[Sighting]) -> dict[Track, int]:
    """The index of each track's sighting, if it has one. The likeliest pairs choose first."""
    pairs = [
        (-_likeness(track, sighting, overlap), row, index)
        for row, track in enumerate(tracks)
        for index, sighting in enumerate(sightings)
        if (overlap := iou(track.box, sighting.box)) >= recipe.LEAST_IOU
        and _growth(track, sighting) <= recipe.MOST_GROWTH
        and (_is_in_place(track, overlap) or _may_return_as(track, sighting))
    ]
    matched = _chosen(pairs, tracks)
    if len(matched) < min(len(tracks), len(sightings)):
        taken = set(matched.values())
        pairs = [
            (distance + _colour_gap(track, sighting) / recipe.MOST_COLOUR_GAP, row, index)
            for row, track in enumerate(tracks)
            if track not in matched
            for index, sighting in enumerate(sightings)
            if index not in taken
            and (distance := _distance(track, sighting)) < 1
            and _may_return_as(track, sighting)
        ]
        matched |= _chosen(pairs, tracks)
    return matched


def _chosen(pairs: list[tuple[float, int, int]], tracks: Sequence[Track]) -> dict[Track, int]:
    matched: dict[Track, int] = {}
    taken = set()
    for _, row, index in sorted(pairs):
        if tracks[row] not in matched and index not in taken:
            matched[tracks[row]] = index
            taken.add(index)
    return matched


def _likeness(track: Track, sighting: Sighting, overlap: float) -> float:
    penalty = recipe.CLASS_PENALTY * (track.label != sighting.label) + recipe.MISS_PENALTY * track.misses
    return overlap - penalty - recipe.COLOUR_WEIGHT * _colour_gap(track, sighting) - (not track.id)


def _is_in_place(track: Track, overlap: float) -> bool:
    most_misses = recipe.SURE_MISSES if overlap >= recipe.SURE_IOU else 1
    return track.misses <= most_misses and not track.is_from_before_cut


def _may_return_as(track: Track, sighting: Sighting) -> bool:
    return (
        sighting.evidence >= 0
        and sighting.label == track.label
        and _growth(track, sighting) <= recipe.MOST_GROWTH
        and _colour_gap(track, sighting) <= recipe.MOST_COLOUR_GAP / (1 + track.misses / recipe.FADING_MISSES)
    )


def _growth(track: Track, sighting: Sighting) -> float:
    """The larger side over the smaller."""
    ratio = math.sqrt(sighting.box[2] * sighting.box[3] / (track.box[2] * track.box[3]))
    return max(ratio, 1 / ratio)


def _distance(track: Track, sighting: Sighting) -> float:
    """As a share of how far the object can have strayed from its prediction."""
    (x, y, width, height), seen = track.box, sighting.box
    reach = min(recipe.REACH + recipe.REACH_PER_MISS * track.misses, recipe.MOST_REACH)
    across, down = seen[0] - x + (seen[2] - width) / 2, seen[1] - y + (seen[3] - height) / 2
    return math.hypot(across, down) / (reach * math.sqrt(width * height))


def _colour_gap(track: Track, sighting: Sighting) -> float:
    return math.dist(track.colours, sighting.colours) / math.sqrt(len(track.colours))
