"""A labelled photo as one visit sees it: perhaps mirrored, turned, trimmed and in another light."""

from __future__ import annotations

from dataclasses import dataclass, replace

import cv2
import numpy as np

from cv_premap.arrays import Array, Floats, Image
from cv_premap.boxes import centred, clipped
from cv_premap.datasets.rotation import turned_sizes
from cv_premap.engine.grid import size_of
from cv_premap.refiner.training import recipe


@dataclass(frozen=True)
class Photo:
    image: Image
    boxes: Floats  # (n, 4)
    upright_sizes: Floats  # (n, 2): the boxes' sizes before any turn
    ignored: Array
    labels: Array
    points: Floats  # (n, k, 2), NaN where unknown
    angle: float = 0.0
    is_mirrored: bool = False

    def mirrored(self) -> Photo:
        mirror = np.array([[-1.0, 0, self.image.shape[1]], [0, 1, 0]])
        return replace(self._mapped(cv2.flip(self.image, 1), mirror, self.boxes[:, 2:]), is_mirrored=True)

    def turned(self, angle: float) -> Photo:
        """About its middle. The corners that this leaves empty repeat the edge."""
        if not angle:
            return self
        cosine, sine = np.cos(angle), np.sin(angle)
        turn, size = np.array([[cosine, -sine], [sine, cosine]]), np.array(size_of(self.image))
        width, height = (
            np.maximum(np.rint(turned_sizes(size[None], np.array([angle]))[0]), 1).astype(int).tolist()
        )
        shift = np.array([width, height]) / 2 - turn @ size / 2
        # OpenCV counts from the middle of the first pixel, and boxes from its corner.
        warp = np.column_stack([turn, shift + turn @ (0.5, 0.5) - 0.5])
        image = cv2.warpAffine(self.image, warp, (width, height), borderMode=cv2.BORDER_REPLICATE)
        sizes = turned_sizes(self.boxes[:, 2:], np.full(len(self.boxes), angle))
        return replace(self._mapped(image, np.column_stack([turn, shift]), sizes), angle=angle)

    def trimmed(self, shares: Floats) -> Photo:
        """Without these shares of its left, top, right and bottom."""
        height, width = self.image.shape[:2]
        left, top, right, bottom = (shares * (width, height, width, height)).astype(int).tolist()
        shift = np.array([[1.0, 0, -left], [0, 1, -top]])
        return self._mapped(self.image[top : height - bottom, left : width - right], shift, self.boxes[:, 2:])

    def as_seen(self, least_area: float) -> Photo:
        """With boxes cut to the picture, and those that are too small or mostly outside it ignored."""
        boxes = clipped(self.boxes, np.array([0, 0, *size_of(self.image)]))
        areas, whole = boxes[:, 2:].prod(axis=1), self.boxes[:, 2:].prod(axis=1)
        unfair = (areas < recipe.LEAST_VISIBLE * whole) | (areas < recipe.LEAST_SIZE**2 * least_area)
        return replace(self, boxes=boxes, ignored=self.ignored | unfair)

    def _mapped(self, image: Image, mapping: Floats, sizes: Floats) -> Photo:
        linear, shift = mapping[:, :2].T, mapping[:, 2]
        centres = (self.boxes[:, :2] + self.boxes[:, 2:] / 2) @ linear + shift
        return replace(self, image=image, boxes=centred(centres, sizes), points=self.points @ linear + shift)
