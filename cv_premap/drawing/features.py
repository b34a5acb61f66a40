"""A picture of the features that a cascade uses."""

from __future__ import annotations

import cv2
import numpy as np

from cv_premap.arrays import Array, Image, Size
from cv_premap.families.description import Role, Shape
from cv_premap.families.protocol import Cascade

_TILE = 132  # pixels on the window's longer side
_COLUMNS = 8
_MARGIN, _CAPTION = 6, 18
_DARK = (20, 20, 20)
_COLOURS = {Role.ADDED: (255, 255, 255), Role.SUBTRACTED: _DARK, Role.MARKED: (40, 140, 255)}  # BGR


def feature_picture(model: Cascade, background: Image | None = None, count: int = 23) -> Image:
    """A BGR sheet: a map of where all the features lie, then the first `count` of them, one a tile.

    `background` is a grey or BGR picture of the window, such as the mean positive. Haar rectangles are
    white where added and black where subtracted; orange marks an LBP centre or the cell that HOG reads.
    """
    zoom = _TILE / max(model.window)
    size = max(round(model.window[0] * zoom), 1), max(round(model.window[1] * zoom), 1)
    ground = cv2.resize(np.full((1, 1), 128, np.uint8) if background is None else background, size)
    if ground.ndim == 2:
        ground = cv2.cvtColor(ground, cv2.COLOR_GRAY2BGR)
    features = list(model.feature_shapes())
    tiles = [_captioned(_coverage([shapes for _, shapes in features], size, zoom), "all")]
    tiles += [
        _captioned(_drawn(shapes, ground, zoom), f"stage {stage}") for stage, shapes in features[:count]
    ]
    columns = min(_COLUMNS, len(tiles))
    tiles += [np.full_like(tiles[0], 255)] * (-len(tiles) % columns)
    return np.vstack([np.hstack(tiles[start : start + columns]) for start in range(0, len(tiles), columns)])


def _outline(shape: Shape, zoom: float) -> Array:
    return np.asarray(np.rint(shape.corners * zoom), np.int32)


def _drawn(shapes: list[Shape], ground: Array, zoom: float) -> Array:
    painted = ground.copy()
    for shape in shapes:
        cv2.fillConvexPoly(painted, _outline(shape, zoom), _COLOURS[shape.role])
    tile = cv2.addWeighted(painted, 0.65, ground, 0.35, 0)
    return cv2.polylines(tile, [_outline(shape, zoom) for shape in shapes], True, _DARK)


def _coverage(features: list[list[Shape]], size: Size, zoom: float) -> Array:
    """Brighter where more features lie, each spread over its area."""
    total = np.zeros(size[::-1], np.float32)
    for shapes in features:
        covered = np.zeros(size[::-1], np.uint8)
        for shape in shapes:
            cv2.fillConvexPoly(covered, _outline(shape, zoom), (1,))
        total += covered * np.float32(1 / max(cv2.countNonZero(covered), 1))
    levels: Array = (255 * total / max(total.max(), 1e-9)).astype(np.uint8)
    return cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO)


def _captioned(tile: Array, caption: str) -> Array:
    right = _MARGIN + max(0, _TILE // 2 - tile.shape[1])  # room for the caption under a narrow window
    framed = np.pad(tile, ((_MARGIN, _CAPTION), (_MARGIN, right), (0, 0)), constant_values=255)
    place = _MARGIN, len(framed) - 5
    return cv2.putText(framed, caption, place, cv2.FONT_HERSHEY_SIMPLEX, 0.42, _DARK, 1, cv2.LINE_AA)
