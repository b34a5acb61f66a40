"""Large made-up sets of street scenes. Each is written to its folder once, and found there afterwards."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from cv_premap.arrays import Floats, Image, Size
from cv_premap.datasets.images import write_image
from cv_premap.datasets.street import make_scene

_TILE = (64, 112)  # a figure with its surroundings, in a crowd
_TILES = 10  # on each side of a crowd's picture


def photos(folder: Path, count: int, size: Size) -> Path:
    """The same scenes at any size, with a camera's grain. Returns their info.dat."""
    rng = np.random.default_rng(0)
    grain = np.random.default_rng(1).integers(10, size=(*size[::-1], 3), dtype=np.uint8)
    return _written(
        folder,
        (
            (cv2.add(cv2.resize(image, size), grain), boxes * np.tile(np.divide(size, image.shape[1::-1]), 2))
            for image, boxes in (make_scene(rng) for _ in range(count))
        ),
    )


def crowds(folder: Path, count: int) -> Path:
    """Pictures of a hundred figures each, with `count` in all. Returns their info.dat."""
    rng = np.random.default_rng(0)
    tiles = [_tile(image, box) for image, boxes in (make_scene(rng) for _ in range(200)) for box in boxes]
    boxes = np.array([(x * _TILE[0] + 16, y * _TILE[1] + 16, 32, 80) for y, x in np.ndindex(_TILES, _TILES)])
    choices = rng.integers(len(tiles), size=(count // _TILES**2, _TILES, _TILES))
    return _written(
        folder,
        (
            (np.vstack([np.hstack([tiles[index] for index in row]) for row in rows]), boxes)
            for rows in choices
        ),
    )


def _tile(image: Image, box: Floats) -> Image:
    scale = 80 / box[3]
    shift = np.divide(_TILE, 2) - scale * (box[:2] + box[2:] / 2)
    return cv2.warpAffine(image, np.c_[scale * np.eye(2), shift], _TILE, borderMode=cv2.BORDER_REFLECT)


def _written(folder: Path, scenes: Iterable[tuple[Image, Floats]]) -> Path:
    info = folder / "info.dat"
    if not info.exists():
        folder.mkdir(parents=True, exist_ok=True)
        lines = []
        for index, (image, boxes) in enumerate(scenes):
            write_image(folder / f"{index}.jpg", image)
            lines.append(f"{index}.jpg {len(boxes)} {' '.join(f'{value:.0f}' for value in boxes.flat)}\n")
        info.write_text("".join(lines))
    return info
