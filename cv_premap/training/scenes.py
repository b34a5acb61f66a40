"""The images that negatives come from, and which of their windows count as negative."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np

from cv_premap.arrays import Array, Floats, Image
from cv_premap.boxes import shared_areas
from cv_premap.datasets.augmentation import Augmentation
from cv_premap.datasets.patches import Patch, scale_of
from cv_premap.datasets.pictures import ImageCache, Picture
from cv_premap.engine.grid import WindowGrid, size_of
from cv_premap.training import recipe


@dataclass(frozen=True)
class AugmentedScene:
    """A scene as it appears in one visit."""

    image: Image
    scales: Floats
    boxes: Floats


@dataclass(frozen=True, eq=False)
class Scene:
    picture: Picture
    object_scale: float | None = None  # set for a patch, of which only enlarged parts of the object count
    augmentation: Augmentation = recipe.AUGMENTATION
    least_area: float = 0  # a smaller object is not sought, but a window close around it is no negative

    @classmethod
    def of_parts(cls, patch: Patch, grid: WindowGrid) -> Scene:
        """Without these, a detector's surest false alarms are legs, wheels and the like."""
        box, plain = np.concatenate([patch.centre - patch.size / 2, patch.size])[None], np.zeros(1, bool)
        picture = Picture(f"part of {patch.name}", patch.content, box, plain, plain)
        return cls(picture, scale_of(patch.size, grid.object_sizes[0]))

    def visit(
        self, images: ImageCache, grid: WindowGrid, rng: np.random.Generator | None
    ) -> AugmentedScene | None:
        """What to scan, freshly augmented if there is an `rng`. None if it cannot be read."""
        image, boxes = images.read(self.picture), self.picture.boxes
        if image is None:
            return None
        if rng is None:
            return AugmentedScene(
                image, grid.scales(size_of(image), grid.first_scale, recipe.SCALE_STEP), boxes
            )
        first, last = grid.first_scale * recipe.FIRST_SCALE_SHARE, math.inf
        if self.object_scale:
            last, first = self.object_scale / np.array(recipe.PART_ENLARGEMENT)
        elif not len(boxes):
            image = _turned(image, rng)
            if (np.array(size_of(image)) < 2 * first * np.array(grid.reaches[0])).any():
                image, first = _mirror_tiled(image, grid, rng), first / 2
        if rng.random() < 0.5:
            image, boxes = cv2.flip(image, 1), boxes.copy()
            boxes[:, 0] = image.shape[1] - boxes[:, 0] - boxes[:, 2]
        scales = grid.scales(
            size_of(image),
            first * recipe.AUGMENTED_SCALE_STEP ** rng.random(),
            recipe.AUGMENTED_SCALE_STEP,
            last,
        )
        return AugmentedScene(self.augmentation.restyle(image, rng), scales, boxes)

    def negative(self, boxes: Floats, centres: Floats, sizes: Floats) -> Array:
        """Which of these windows' objects are none of `boxes`."""
        shared = shared_areas(centres - sizes / 2, centres + sizes / 2, boxes)
        own, theirs = sizes.prod(axis=1)[:, None], boxes[:, 2:].prod(axis=1)
        if self.object_scale:
            return np.asarray(shared[:, 0] > 0.5 * own[:, 0])
        # The true extent of these is not known, so a window keeps well clear of them.
        vague = self.picture.ignored | self.picture.truncated
        vague = vague | ((theirs < self.least_area) & (own < recipe.CLOSE_AREA * theirs))
        whole = np.where(vague, np.minimum(own, 2 * theirs), own + theirs - shared)
        return np.asarray((shared < recipe.MOST_OVERLAP * whole).all(axis=1))


def _turned(image: Image, rng: np.random.Generator) -> Image:
    """Sometimes on its side or upside down, which makes new negatives of old backgrounds."""
    turn = rng.random()
    if turn >= recipe.TURNED_SHARE:
        return image
    return cv2.flip(image, 0) if turn < recipe.TURNED_SHARE / 2 else cv2.transpose(image)


def _mirror_tiled(image: Image, grid: WindowGrid, rng: np.random.Generator) -> Image:
    """A background too small to scan, continued by reflection, which leaves no seam to learn."""
    extra = np.ceil(grid.first_scale * np.array(grid.reaches[0])).astype(int)
    left, top = rng.integers(extra + 1).tolist()
    return cv2.copyMakeBorder(image, top, int(extra[1] - top), left, int(extra[0] - left), cv2.BORDER_REFLECT)
