"""Telling a set of crops from a set of photos, when its pictures come with boxes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from cv_premap.arrays import Size
from cv_premap.datasets.holding import is_crop
from cv_premap.datasets.patches import Instance
from cv_premap.datasets.pictures import Picture
from cv_premap.datasets.splits import DataSet
from cv_premap.errors import InputError
from cv_premap.families.premapped.training import recipe


def are_framed_alike(instances: Sequence[Instance]) -> bool:
    """Whether the pictures are crops with a margin: each has one object, alike in place and height."""
    shares = []
    for instance, size in _some_with_sizes(instances):
        if len(instance.picture.boxes) > 1:
            return False
        box = instance.box
        shares.append([*(box[:2] + box[2:] / 2) / size, box[3] / size[1]])
    return bool(shares) and bool(np.std(shares, axis=0).max() < recipe.CROP_SPREAD)


def backdrops(dataset: DataSet) -> list[Picture]:
    """The backgrounds, if most positives are bare crops, which the refiner needs to see in surroundings."""
    are_bare = [is_crop(each.picture, size) for each, size in _some_with_sizes(dataset.training.instances)]
    if dataset.labelled.are_crops or 2 * sum(are_bare) > len(are_bare):
        return [scene for scene in dataset.training.scenes if not len(scene.boxes)]
    return []


def _some_with_sizes(instances: Sequence[Instance]) -> Iterator[tuple[Instance, Size]]:
    """Each with the size of its picture, if that can be read."""
    for instance in instances[:: len(instances) // recipe.MEASURED_OBJECTS + 1]:
        with suppress(InputError):
            yield instance, instance.picture.size()
