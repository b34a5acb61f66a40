"""Everything that is settled about a refiner before it is trained."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cv_premap.arrays import Floats, Size
from cv_premap.datasets.rotation import random_angles, turned_sizes
from cv_premap.refiner.outputs import Heads
from cv_premap.refiner.training import recipe
from cv_premap.refiner.wiring import LayerShape, multiplications
from cv_premap.training.options import TrainingOptions


@dataclass(frozen=True)
class Design:
    crop: Size
    span: tuple[float, float]
    hidden: tuple[LayerShape, ...]
    heads: Heads
    smallest: tuple[float, float]  # the object that the scan seeks, in a photo's pixels
    mirror: bool
    rotation: float  # degrees either way
    steps: int
    grey_share: float
    checks_mirrored: bool

    @property
    def box_pixels(self) -> Floats:
        """The width and height of the box within a crop."""
        return np.divide(self.crop, self.span)

    @property
    def multiplications(self) -> int:
        return multiplications(self.crop, self.hidden)


def choose_design(
    sizes: Floats,
    photos: int,
    heads: Heads,
    smallest: tuple[float, float],
    options: TrainingOptions,
) -> Design:
    """For objects of these `sizes` (n, 2), which are spread over so many photos."""
    mirror, rotation = bool(options.mirror), options.rotation
    sizes = turned_sizes(sizes, random_angles(rotation, len(sizes), np.random.default_rng(0)))
    root = float(np.sqrt(np.median(sizes[:, 0] / sizes[:, 1])))
    span = 1 + 2 * recipe.MARGIN / root, 1 + 2 * recipe.MARGIN * root
    is_detailed = (
        heads.class_count > 1
        and np.median(sizes.min(axis=1)) >= recipe.DETAILED_OBJECT_SIDE
        and len(sizes) <= recipe.DETAILED_OBJECTS_PER_PHOTO * photos
    )
    short_side = recipe.DETAILED_SHORT_SIDE if is_detailed else recipe.SHORT_SIDE
    crop = _crop_of_shape(root * root * span[0] / span[1], short_side)
    hidden = recipe.LARGE_CROP_LAYERS if crop[0] * crop[1] >= recipe.LARGE_CROP else recipe.HIDDEN_LAYERS
    steps = options.refine_steps or _steps_for(len(sizes), multiplications(crop, hidden))
    checks_mirrored = mirror and len(sizes) <= recipe.MIRRORED_OBJECTS_PER_PHOTO * photos
    return Design(
        crop, span, hidden, heads, smallest, mirror, rotation, steps, options.grey_share, checks_mirrored
    )


def _crop_of_shape(aspect: float, short_side: int) -> Size:
    """Sides are multiples of 8, which the three strides halve evenly. Rounding down spares time."""
    long_side = min(int(short_side * max(aspect, 1 / aspect) / 8) * 8, recipe.LONGEST_SIDE)
    return (long_side, short_side) if aspect > 1 else (short_side, long_side)


def _steps_for(objects: int, crop_multiplications: int) -> int:
    usual = min(recipe.USUAL_MULTIPLICATIONS / crop_multiplications, recipe.MOST_CROPS_PER_OBJECT * objects)
    large = min(recipe.LARGE_CROPS_PER_OBJECT * objects, recipe.MOST_CROPS)
    return int(max(recipe.LEAST_CROPS, usual, large)) // recipe.BATCH
