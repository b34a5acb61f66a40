"""Fields that both of OpenCV's cascade formats have. Numbers are parsed a column at a time, for speed."""

from __future__ import annotations

from typing import Any

import numpy as np

from cv_premap.arrays import Array, Floats
from cv_premap.errors import InputError
from cv_premap.families.opencv.model import HAAR_RECTS, HaarFeatures
from cv_premap.kernels.nodes import Nodes


def children(parents: Nodes, key: str) -> Nodes:
    """The child of this name in each parent."""
    found = parents.find(key)
    if absent := found.absent():
        raise InputError(f"<{key}> is missing" + (f" from entry {absent[0]}" if len(found) > 1 else ""))
    return found


def members(parents: Nodes, key: str) -> tuple[Nodes, Array]:
    """The members of each parent's sequence of this name, and how many each has."""
    return children(parents, key).members()


def runs(entries: Nodes, what: str) -> tuple[Floats, Array]:
    """The numbers in these entries, end to end, and how many each has."""
    try:
        return entries.numbers()
    except ValueError:
        raise InputError(f"<{what}> holds something that is not a finite number") from None


def rows(entries: Nodes, what: str, length: int) -> Floats:
    """The numbers of entries that must hold `length` each, one entry a row."""
    values, counts = runs(entries, what)
    if np.count_nonzero(wrong := counts != length):
        raise InputError(f"<{what}> holds {counts[wrong][0]} numbers where it needs {length}")
    return values.reshape(-1, length)


def column(parents: Nodes, key: str) -> Floats:
    """The one number in each parent's child of this name."""
    return rows(children(parents, key), key, 1)[:, 0]


def optional_column(parents: Nodes, key: str) -> tuple[Floats, Array]:
    """Like `column`, with 0 for the parents that have no such number, and whether each has one."""
    given, counts = runs(parents.find(key), key)
    if counts.max(initial=0) > 1:
        raise InputError(f"<{key}> holds {counts.max()} numbers where it needs 1")
    values, present = np.zeros(len(counts)), counts > 0
    values[present] = given
    return values, present


def window_from(width: float, height: float) -> tuple[int, int]:
    if not (width.is_integer() and height.is_integer()):
        raise InputError(f"the window is {width:g}x{height:g}; its sides must be whole numbers")
    return int(width), int(height)


def read_haar_features(features: Nodes) -> HaarFeatures:
    """Features that each hold <rects> and perhaps <tilted>."""
    rects, counts = members(features, "rects")
    wrong = (counts < 1) | (counts > HAAR_RECTS)
    if wrong.any():
        raise InputError(f"feature {wrong.argmax()} has {counts[wrong][0]} rectangles; 1 to 3 are allowed")
    table = np.zeros((len(features), HAAR_RECTS, 5))
    table[np.arange(HAAR_RECTS) < counts[:, None]] = rows(rects, "rects", 5)
    flags, _ = optional_column(features, "tilted")
    if (flags != (tilted := flags == 1)).any():
        raise InputError("<tilted> must be 0 or 1")
    return HaarFeatures(table[..., :4], table[..., 4], tilted)


def haar_feature_trees(features: HaarFeatures) -> list[dict[str, Any]]:
    """Each feature as a file holds it."""
    return [
        {
            # OpenCV's readers expect two rectangles at least.
            "rects": [[*rects[i], weights[i]] for i in range(HAAR_RECTS if weights[2] else 2)],
            "tilted": tilted,
        }
        for rects, weights, tilted in zip(
            features.rects.tolist(), features.weights, features.tilted, strict=True
        )
    ]
