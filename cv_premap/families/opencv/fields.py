"""Fields that both of OpenCV's cascade formats have. Numbers are parsed a column at a time, for speed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from cv_premap.arrays import Array, Floats
from cv_premap.errors import InputError
from cv_premap.families.opencv.model import HAAR_RECTS, HaarFeatures


def children(parents: Iterable[Element], key: str) -> list[Element]:
    """The child of this name in each parent."""
    found = [parent.find(key) for parent in parents]
    if None in found:
        raise InputError(
            f"<{key}> is missing" + (f" from entry {found.index(None)}" if len(found) > 1 else "")
        )
    return found  # type: ignore[return-value]


def child(parent: Element, key: str) -> Element:
    """The child of this name."""
    return children([parent], key)[0]


def members(sequences: Sequence[Element]) -> tuple[list[Element], Array]:
    """The members of all these sequences, and how many each has."""
    return list(chain.from_iterable(sequences)), np.array(list(map(len, sequences)), np.int64)


def runs(elements: Sequence[Element], what: str) -> tuple[Floats, Array]:
    """The numbers in these elements, end to end, and how many each has."""
    # A NaN closes each element's run.
    text = " nan ".join([element.text or "" for element in elements] + [""])
    try:
        values = np.loadtxt([text.replace("\n", " ")], comments=None, ndmin=1) if elements else np.empty(0)
    except ValueError:
        raise InputError(f"<{what}> holds something that is not a finite number") from None
    closes = np.isnan(values)
    ends = closes.nonzero()[0]
    if len(ends) != len(elements):
        raise InputError(f"<{what}> holds something that is not a finite number")
    counts = ends.copy()
    counts[1:] -= ends[:-1] + 1
    return values[~closes], counts


def rows(elements: Sequence[Element], what: str, length: int) -> Floats:
    """The numbers of elements that must hold `length` each, one element a row."""
    values, counts = runs(elements, what)
    if (counts != length).any():
        wrong = counts[counts != length][0]
        raise InputError(f"<{what}> holds {wrong} numbers where it needs {length}")
    return values.reshape(-1, length)


def column(parents: Iterable[Element], key: str) -> Floats:
    """The one number in each parent's child of this name."""
    return rows(children(parents, key), key, 1)[:, 0]


def window_from(sides: Floats) -> tuple[int, int]:
    """A width and a height."""
    width, height = sides.tolist()
    if not (width.is_integer() and height.is_integer()):
        raise InputError(f"the window is {width:g}x{height:g}; its sides must be whole numbers")
    return int(width), int(height)


def read_haar_features(features: Sequence[Element]) -> HaarFeatures:
    """Features that each hold <rects> and perhaps <tilted>."""
    rects, counts = members(children(features, "rects"))
    wrong = (counts < 1) | (counts > HAAR_RECTS)
    if wrong.any():
        raise InputError(f"feature {wrong.argmax()} has {counts[wrong][0]} rectangles; 1 to 3 are allowed")
    table = np.zeros((len(features), HAAR_RECTS, 5))
    table[np.arange(HAAR_RECTS) < counts[:, None]] = rows(rects, "rects", 5)
    flags = [feature.findtext("tilted", "0").strip() for feature in features]
    if not set(flags) <= {"0", "1"}:
        raise InputError("<tilted> must be 0 or 1")
    return HaarFeatures(table[..., :4], table[..., 4], np.array([flag == "1" for flag in flags], bool))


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
