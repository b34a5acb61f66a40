"""Pairing one image's detections with its true boxes."""

from __future__ import annotations

import numpy as np

from cv_premap.arrays import Array, Floats
from cv_premap.boxes import shared_areas

HIT, FALSE, IGNORED = 1, 0, -1


def reshaped(boxes: Floats, aspect: float | None) -> Floats:
    """The boxes with their widths set to `aspect` times their heights, about their centres."""
    if aspect is None:
        return boxes
    result = boxes.copy()
    result[:, 2] = aspect * boxes[:, 3]
    result[:, 0] += (boxes[:, 2] - result[:, 2]) / 2
    return result


def overlaps(found: Floats, truth: Floats, crowds: Array | None = None) -> Floats:
    """Intersection over union, as (found, truth). For a crowd it is the share of the found box inside."""
    shared = shared_areas(found[:, :2], found[:, :2] + found[:, 2:], truth)
    own = (found[:, 2] * found[:, 3])[:, None]
    whole = own + truth[:, 2] * truth[:, 3] - shared
    if crowds is not None:
        whole = np.where(crowds, own, whole)
    return np.asarray(shared / np.maximum(whole, 1e-12))


def match_greedily(overlap: Floats, ignored: Array, levels: Floats) -> tuple[Array, Array]:
    """Each detection, best first, takes the unmatched object that it overlaps most, as Dollar and COCO do.

    For each level of overlap, this gives the detections' outcomes, (levels, found), and the detection
    that took each true box or -1, (levels, truth).
    """
    excused = overlap[:, ignored].max(axis=1, initial=0) >= levels[:, None]
    outcomes = np.where(excused, IGNORED, FALSE)
    takers = np.full((len(levels), len(ignored)), -1)
    overlap = overlap * ~ignored
    for index in np.flatnonzero(overlap.max(axis=1, initial=0) >= levels.min()):
        free = overlap[index] * (takers < 0)
        (close,) = (free.max(axis=1) >= levels).nonzero()
        outcomes[close, index] = HIT
        takers[close, free[close].argmax(axis=1)] = index
    return outcomes, takers


def match_voc(overlap: Floats, ignored: Array, least: float) -> Array:
    """Each detection, best first, goes to the box that it overlaps most, and is false if that is taken."""
    outcomes = np.full(len(overlap), FALSE)
    if overlap.size:
        close = np.flatnonzero(overlap.max(axis=1) >= least)
        best = overlap[close].argmax(axis=1)
        outcomes[close[np.unique(best, return_index=True)[1]]] = HIT
        outcomes[close[ignored[best]]] = IGNORED
    return outcomes
