"""Choosing the pictures to hold back from training, by their content and not by their place in a list."""

from __future__ import annotations

import functools
import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from cv_premap.arrays import Array, Image, Size
from cv_premap.datasets.copies import OBJECT_LIKENESS, PHOTO_LIKENESS, CopyFinder, thumbnail
from cv_premap.datasets.digests import content_digests
from cv_premap.datasets.pictures import ImageCache, Picture
from cv_premap.engine import threads
from cv_premap.engine.grid import size_of

_CROP_SHARE = 0.5  # of a picture, which its one box covers if the picture is only a crop
_SEARCHES = 600  # for copies, which bounds the time spent on a set that is all copies
# A large group of copies, or many classes, may bring the held-back pictures up to this share and number.
_LARGEST_SHARE = 0.25
_MOST_PICTURES = 400
# Roboflow names the augmented copies of photo.jpg photo_jpg.rf.<digest>.jpg, however much it changed them.
_AUGMENTED_NAME = re.compile(r"(.+)\.rf\.[0-9a-f]{32}\.\w+")


class Division(NamedTuple):
    training: list[Picture]
    held_back: list[Picture]
    shares_copies: bool = False  # the pictures are so alike that copies had to go on both sides


def is_crop(picture: Picture, size: Size) -> bool:
    """Whether the picture, which has this size, shows one object and little else."""
    return len(picture.boxes) == 1 and math.prod(picture.boxes[0, 2:].tolist()) >= _CROP_SHARE * math.prod(
        size
    )


def hold_back(pictures: Sequence[Picture], images: ImageCache, share: float, most: int) -> Division:
    """About `share` of the pictures, up to `most`, with copies kept together and each class on both sides."""

    def look(picture: Picture) -> tuple[Image, bool] | None:
        image = images.read(picture)
        return None if image is None else (thumbnail(image), is_crop(picture, size_of(image)))

    wanted = min(int(share * len(pictures)), most)
    looks = dict(zip(pictures, threads.parallel_map(look, pictures), strict=True)) if wanted else {}
    seen = {picture: result for picture, result in looks.items() if result}
    if not (wanted := min(wanted, int(share * len(seen)))):
        return Division(list(pictures), [])
    # The order of digests is as good as random, and it survives sorting, renaming and adding pictures.
    digests = dict(zip(seen, content_digests(list(seen)), strict=True))
    ordered = sorted(seen, key=lambda picture: (digests[picture], picture.boxes.tobytes()))
    thumbnails, crops = zip(*(seen[picture] for picture in ordered), strict=True)
    likeness = OBJECT_LIKENESS if 2 * sum(crops) > len(crops) else PHOTO_LIKENESS
    chooser = _Chooser(ordered, CopyFinder(thumbnails, likeness), wanted)
    shares_copies = chooser.choose()
    held = {ordered[index] for index in np.flatnonzero(chooser.held)}
    return Division(
        [picture for picture in pictures if picture not in held],
        [picture for picture in pictures if picture in held],
        shares_copies,
    )


class _Chooser:
    """Goes through the pictures in order, and holds each back together with all of its copies."""

    def __init__(self, pictures: Sequence[Picture], finder: CopyFinder, wanted: int) -> None:
        self.held = np.zeros(len(pictures), bool)
        self._finder = finder
        self._wanted = wanted
        self._room = max(2 * wanted, min(int(_LARGEST_SHARE * len(pictures)), _MOST_PICTURES))
        self._searches_left = 0
        self._labels = [set(picture.labels[~picture.ignored].tolist()) for picture in pictures]
        showing: dict[int, list[int]] = defaultdict(list)
        originals: dict[str, list[int]] = defaultdict(list)
        self._namesakes: list[list[int]] = []
        for index, picture in enumerate(pictures):
            for label in self._labels[index]:
                showing[label].append(index)
            match = _AUGMENTED_NAME.fullmatch(picture.name)
            self._namesakes.append(originals[match[1]] if match else [])
            self._namesakes[-1].append(index)
        # The pictures of each class, the rarest class first.
        rarest = sorted(showing, key=lambda label: (len(showing[label]), showing[label][0]))
        self._showing = {label: np.array(showing[label]) for label in rarest}

    def choose(self) -> bool:
        """Fills in `held` with small groups, or else large ones. Returns whether copies had to be parted."""
        for most in (2 * self._wanted, self._room):
            self._searches_left = _SEARCHES
            self._fill(functools.partial(self._group, most=most, in_large=np.zeros_like(self.held)))
            if 2 * self.held.sum() > self._wanted:
                return False
        self._fill(lambda index: [index])
        return True

    def _fill(self, group_of: Callable[[int], list[int]]) -> None:
        """One group for each class, and then any groups until there are enough."""
        for showing in self._showing.values():
            for index in showing[:_SEARCHES].tolist():
                if self.held[showing].any():
                    break
                self._hold(group_of(index))
        for index in range(min(len(self.held), _SEARCHES)):
            if self.held.sum() < self._wanted and not self.held[index]:
                self._hold(group_of(index))

    def _hold(self, group: list[int]) -> None:
        """Unless there is no room, or training would be left with under half of some class's pictures."""
        held = self.held.copy()
        held[group] = True
        classes = [self._showing[label] for label in set().union(*(self._labels[index] for index in group))]
        if held.sum() <= self._room and all(2 * held[showing].sum() <= len(showing) for showing in classes):
            self.held = held

    def _group(self, first: int, most: int, in_large: Array) -> list[int]:
        """The picture, its copies and theirs. If there are over `most`, it marks them and returns none."""
        group, outside = [first], ~self.held
        outside[first] = False
        for index in group:  # which grows meanwhile
            if len(group) > most or in_large[group].any() or not self._searches_left:
                in_large[group] = True
                return []
            self._searches_left -= 1
            for other in (*self._namesakes[index], *self._finder.copies(index, outside)):
                if outside[other]:
                    outside[other] = False
                    group.append(other)
        return group
