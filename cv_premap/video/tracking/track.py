"""One object through time: where it is going, what it looks like, and how sure we are of it."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cv_premap.arrays import Array
from cv_premap.video.tracking import recipe

Box = tuple[float, float, float, float]  # x, y, width, height


class Sighting(NamedTuple):
    """What the detector made of one object in one frame."""

    box: Box
    score: float
    evidence: float  # the score, counted from the threshold
    label: int
    colours: list[float]
    points: Array | None
    angle: float | None


class Track:
    def __init__(self, sighting: Sighting) -> None:
        self.id = 0  # until it is first reported
        self.last = sighting
        self.box = sighting.box
        self.colours = sighting.colours
        self.label = sighting.label
        self.sightings, self.misses = 1, 0
        self.belief = min(sighting.evidence, recipe.MOST_EVIDENCE)
        self.is_shown = self.is_from_before_cut = False
        self._velocity = self._travel = 0.0, 0.0
        self._label_lead = 1
        self._unseen = 0  # frames of prediction since the last sighting
        self._surprise = 2 * recipe.STEADY_SURPRISE

    @property
    def is_sure(self) -> bool:
        return self.belief >= (0 if self.sightings >= recipe.SURE_SIGHTINGS else recipe.SURE_BELIEF)

    @property
    def is_steady(self) -> bool:
        return self.belief >= recipe.STEADY_BELIEF and self._surprise < recipe.STEADY_SURPRISE

    @property
    def speed(self) -> float:
        return math.hypot(*self._velocity) / math.sqrt(self.box[2] * self.box[3])

    @property
    def may_stray(self) -> bool:
        """Whether the object may well be out of reach of a look at its predicted box."""
        is_unpredictable = self.sightings < recipe.SURE_SIGHTINGS or self.speed > recipe.FAST
        return self.is_shown and self.misses <= 1 and is_unpredictable

    @property
    def points(self) -> Array | None:
        """The last that were seen, moved along with the box since then."""
        if self.last.points is None or not self._unseen:
            return self.last.points
        (x, y), (last_x, last_y) = _centre(self.box), _centre(self.last.box)
        moved: Array = np.add(self.last.points, (x - last_x, y - last_y))
        return moved

    def predict(self, camera_shift: tuple[float, float]) -> None:
        self._unseen += 1
        x, y, width, height = self.box
        self.box = (
            x + self._velocity[0] + camera_shift[0],
            y + self._velocity[1] + camera_shift[1],
            width,
            height,
        )

    def rest(self) -> None:
        """Nothing changed in the box, so another look would give the same."""
        self._velocity = self._velocity[0] / 2, self._velocity[1] / 2
        self.sightings += 1

    def miss(self) -> None:
        self.misses += 1

    def see(self, sighting: Sighting, is_clear: bool, is_smoothed: bool) -> None:
        """`is_clear` says that no other object overlaps it, so its colours are its own."""
        self.is_from_before_cut = False
        self._move(sighting.box)
        if not is_smoothed:
            self.box = sighting.box
        if is_clear:
            gain = max(recipe.COLOUR_GAIN, 1 / (self.sightings + 1))
            self.colours = [
                own + gain * (seen - own) for own, seen in zip(self.colours, sighting.colours, strict=True)
            ]
        self._vote(sighting.label)
        has_travelled = math.hypot(*self._travel) > recipe.TRAVELLED * math.sqrt(self.box[2] * self.box[3])
        evidence = min(sighting.evidence + recipe.TRAVEL_BONUS * has_travelled, recipe.MOST_EVIDENCE)
        self.belief = min(self.belief + evidence, recipe.MOST_BELIEF)
        self.last, self.sightings, self.misses = sighting, self.sightings + 1, 0

    def _move(self, seen: Box) -> None:
        """An alpha-beta filter. The first sightings count for more, as in a line fitted to them."""
        (x, y), (seen_x, seen_y), count = _centre(self.box), _centre(seen), self.sightings + 1
        frames, self._unseen = max(self._unseen, 1), 0
        surprise = math.hypot(seen_x - x, seen_y - y) / math.sqrt(seen[2] * seen[3])
        self._surprise += (surprise - self._surprise) / 2
        usual = min(recipe.PLACE_GAIN + recipe.PLACE_GAIN_PER_SPEED * self.speed, 0.9)
        gain = max(1 - (1 - usual) ** frames, 2 * (2 * count - 1) / (count * (count + 1)))
        pull = max(recipe.VELOCITY_GAIN * usual * usual, 4 / (count * (count + 1)))
        pull = min(pull * frames, 1) / frames
        across, down = self._velocity[0] + pull * (seen_x - x), self._velocity[1] + pull * (seen_y - y)
        self._velocity, self._travel = (
            (across, down),
            (self._travel[0] + across * frames, self._travel[1] + down * frames),
        )
        growth = max(recipe.SIZE_GAIN, 1 / count)
        width, height = (
            self.box[2] + growth * (seen[2] - self.box[2]),
            self.box[3] + growth * (seen[3] - self.box[3]),
        )
        self.box = x + gain * (seen_x - x) - width / 2, y + gain * (seen_y - y) - height / 2, width, height

    def _vote(self, label: int) -> None:
        """The class changes only when another has been seen for a few frames."""
        self._label_lead = min(self._label_lead + (1 if label == self.label else -1), recipe.SURE_SIGHTINGS)
        if not self._label_lead:
            self.label, self._label_lead = label, 1


def _centre(box: Box) -> tuple[float, float]:
    return box[0] + box[2] / 2, box[1] + box[3] / 2
