"""Scanning only the windows that are at certain places and of certain sizes."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cv_premap.arrays import Array, Floats
from cv_premap.engine.grid import WindowGrid
from cv_premap.engine.scan import HIT, scan

if TYPE_CHECKING:
    from cv_premap.kernels.scan import Pyramid, Scanner

# The windows that find an object lie up to this share of its width and height off its centre.
_SLACK = 0.25
# Around a known box, the centre is sought this much further off, and the size within this factor.
_MOVE, _GROWTH = 0.1, 1.35


class Places(NamedTuple):
    """Where objects are sought. An object's side is the root of its area."""

    centres: Floats  # (n, 4): the left, top, right and bottom of where an object's centre may be
    sides: Floats  # (n, 2): the least and the most

    @classmethod
    def around(cls, boxes: Floats, move: float = _MOVE) -> Places:
        """For objects that have moved by up to this share of their size."""
        corners, sizes = boxes[:, :2], boxes[:, 2:]
        centres = np.hstack([corners + sizes * (0.5 - move), corners + sizes * (0.5 + move)])
        return cls(centres, np.sqrt(sizes[:, :1] * sizes[:, 1:]) * (1 / _GROWTH, _GROWTH))


def scan_places(pyramid: Pyramid, scanner: Scanner, grid: WindowGrid, layers: Array, places: Places) -> Array:
    """Those of `scan`'s HIT records that are at the places. The new pyramid is made only where it is read."""
    pyramid.make_on_demand()
    scales = np.ldexp(np.array([layers["ratio_x"], layers["ratio_y"]]), layers["level"]).T
    objects, reach = np.array(grid.object_sizes), np.max(grid.reaches, axis=0)
    sides = np.sqrt(objects[:, :1] * objects[:, 1:]) * scales[:, 0]
    fits = (sides.max(axis=0) >= places.sides[:, :1]) & (sides.min(axis=0) <= places.sides[:, 1:])
    place, layer = fits.nonzero()
    if not len(place):
        return np.empty(0, HIT)

    parts, centres, scales = layers.take(layer), places.centres[place], scales[layer]
    origins, whole = np.array([parts["left"], parts["top"]]).T, np.array([parts["width"], parts["height"]]).T
    steps, room = parts["step"][:, None], reach / 2 + _SLACK * objects.max(axis=0)
    # Parts start on the whole layer's lattice, and hold at least one window.
    starts = np.maximum(np.minimum(centres[:, :2] / scales - origins - room, whole - reach), 0)
    starts = np.minimum(np.ceil(starts / steps), np.maximum(whole - reach, 0) // steps) * steps
    ends = np.minimum(np.maximum(centres[:, 2:] / scales - origins + room, starts + reach), whole)
    parts["left"], parts["top"] = (origins + starts).T
    parts["width"], parts["height"] = (ends - starts).T

    hits = scan(pyramid, scanner, parts)
    across, down = starts[hits["layer"]].astype(np.int32).T
    hits["x"] += across
    hits["y"] += down
    hits["layer"] = layer[hits["layer"]]
    if len(places.sides) == 1:
        return hits
    # Places may overlap, and a window must count only once.
    keys = np.array([hits[field] for field in ("view", "x", "y", "layer")])
    order = np.lexsort(keys)
    return hits.take(order[np.diff(keys[:, order], prepend=-1).any(axis=0)])
