"""Made-up videos of a real face on a textured wall."""

import functools

import cv2
import numpy as np
from matplotlib import cbook

SIZE = 480, 240
CARD = 96  # the side of a portrait, whose face is about half as wide


@functools.cache
def portrait():
    photo = cv2.imread(str(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)))
    return cv2.resize(photo[10:430, 55:475], (CARD, CARD), interpolation=cv2.INTER_AREA)


@functools.cache
def wall(seed=0, size=SIZE):
    blotches = np.random.default_rng(seed).integers(60, 190, (size[1] // 60, size[0] // 60, 3), np.uint8)
    return cv2.resize(blotches, size, interpolation=cv2.INTER_CUBIC)


def scene(*corners, seed=0, size=SIZE):
    frame = wall(seed, size).copy()
    for x, y in corners:
        frame[y : y + CARD, x : x + CARD] = portrait()
    return frame


def ids_at(found, corner):
    """Of the boxes that are centred on the portrait with this corner."""
    centres = found.boxes[:, :2] + found.boxes[:, 2:] / 2
    return found.ids[(np.abs(centres - corner - CARD / 2) < CARD / 6).all(axis=1)].tolist()
