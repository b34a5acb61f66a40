"""Telling a resized copy of a labelled picture from a crop or a stranger that has the same name."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress

import cv2

from cv_premap.datasets.annotations.assembly import differ_in_scale_alone
from cv_premap.datasets.annotations.records import Sheet
from cv_premap.datasets.images import image_size, read_image
from cv_premap.errors import InputError

_PAIRS_TRIED = 4
_THUMBNAIL = (16, 16)
_MOST_DIFFERENCE = 8  # grey levels on average, which resizing and compression stay well under


def are_copies(pairs: Sequence[tuple[str, str]]) -> bool:
    """Whether the two files of each pair show one picture, judging by a few."""
    try:
        return all(_is_copy(*pair) for pair in pairs[:: len(pairs) // _PAIRS_TRIED + 1])
    except (InputError, OSError):
        return False


def move_to_copy(sheet: Sheet, copy: str) -> None:
    """The boxes are in the pixels of the picture that was labelled, so its size is kept for scaling them."""
    if sheet.size is None:
        with suppress(InputError):
            sheet.size = image_size(sheet.picture)
    sheet.picture = copy


def _is_copy(one: str, other: str) -> bool:
    if os.path.samefile(one, other):
        return True
    if not differ_in_scale_alone(image_size(one), image_size(other)):
        return False
    first, second = (
        cv2.resize(read_image(path, grey=True), _THUMBNAIL, interpolation=cv2.INTER_AREA)
        for path in (one, other)
    )
    # All blank pictures look alike.
    return bool(first.std() > 1 and cv2.absdiff(first, second).mean() <= _MOST_DIFFERENCE)
