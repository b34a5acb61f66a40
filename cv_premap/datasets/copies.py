"""Finding pictures that are copies of one another: video frames, or flipped, warped and recoloured ones."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from cv_premap.arrays import Array, Image
from cv_premap.engine.grid import size_of

# The least correlation of two copies' aligned detail. Different objects of a kind agree more than different
# photos do, and photos of one flat thing, such as a road sign, agree most of all.
PHOTO_LIKENESS = 0.75
OBJECT_LIKENESS = 0.88
FLAT_OBJECT_LIKENESS = 0.95

_SIDE = 32  # of a thumbnail, whatever the picture's shape
_COARSE_SIDE = 8  # a warp hardly shows at this size, so it serves to find candidates
_CANDIDATES = 3  # are tried for each picture; further copies are reached through those
_LEAST_COARSE = 0.6  # correlation, below which no alignment is tried
_BORDER = 4  # is not compared, because a warp brings other things into it
_INNER = np.s_[_BORDER:-_BORDER, _BORDER:-_BORDER]
_ALIGNMENT = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 2e-3)


def thumbnail(image: Image) -> Image:
    # Averaging is slow unless the factor is whole, so most pixels of a large picture are skipped.
    larger = cv2.resize(image, (4 * _SIDE, 4 * _SIDE)) if min(image.shape[:2]) > 4 * _SIDE else image
    small = cv2.resize(larger, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(small, cv2.COLOR_BGR2GRAY) if small.ndim == 3 else small


class CopyFinder:
    """Compares one thumbnail with all the others, coarsely, and then aligns it with the most similar."""

    def __init__(self, thumbnails: Sequence[Image], likeness: float) -> None:
        self._thumbnails = thumbnails
        self._least = likeness
        self._coarse = _coarse(thumbnails)

    def copies(self, index: int, among: Array) -> Iterator[int]:
        """Some of the copies of this picture among those that the mask picks."""
        poses = _poses(self._thumbnails[index])
        likeness = _coarse(poses) @ self._coarse.T
        best = likeness.max(axis=0) * among
        best[index] = 0
        likely = np.flatnonzero(best >= _LEAST_COARSE)
        for other in likely[np.argsort(-best[likely], kind="stable")[:_CANDIDATES]].tolist():
            if _alike(poses[likeness[:, other].argmax()], self._thumbnails[other], self._least):
                yield other


def _poses(image: Image) -> list[Image]:
    """Every quarter turn of the picture and of its mirror image."""
    return [np.ascontiguousarray(np.rot90(side, turns)) for side in (image, image.T) for turns in range(4)]


def _coarse(images: Sequence[Image]) -> Array:
    size = _COARSE_SIDE, _COARSE_SIDE
    small = [cv2.resize(image[_INNER], size, interpolation=cv2.INTER_AREA).ravel() for image in images]
    return _unit(np.array(small, np.float32))


def _unit(rows: Array) -> Array:
    """Dot products of these are correlations."""
    rows = rows - rows.mean(axis=-1, keepdims=True)
    return np.asarray(rows / (np.linalg.norm(rows, axis=-1, keepdims=True) + 1e-3))


def _detail(image: Image) -> Array:
    fine, broad = (cv2.GaussianBlur(image.astype(np.float32), (0, 0), sigma) for sigma in (0.7, 2))
    return _unit((fine - broad).ravel())


def _alike(one: Image, other: Image, least: float) -> bool:
    """Whether their detail correlates by `least`, as they are or after the best affine warp."""
    inner = one[_INNER]
    detail = _detail(inner)
    if detail @ _detail(other[_INNER]) >= least:
        return True
    start = np.array([[1, 0, _BORDER], [0, 1, _BORDER]], np.float32)
    try:
        _, warp = cv2.findTransformECC(
            inner, other, start, cv2.MOTION_AFFINE, _ALIGNMENT, np.ones_like(other), 3
        )
    except cv2.error:  # which is how it says that the two have too little in common
        return False
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    aligned = cv2.warpAffine(other, warp, size_of(inner), None, flags, cv2.BORDER_REPLICATE)
    return bool(detail @ _detail(aligned) >= least)
