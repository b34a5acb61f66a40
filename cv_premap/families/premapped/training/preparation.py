"""Before a pre-mapped cascade is trained: the settings that the data decides, and the objects to use."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from cv_premap.arrays import Floats
from cv_premap.datasets.patches import Instance, Patch, cut_patches, with_mirrors
from cv_premap.errors import InputError
from cv_premap.families.premapped.model import PremappedCascade
from cv_premap.families.premapped.training import recipe
from cv_premap.families.premapped.training.family import PremappedFamily
from cv_premap.families.premapped.training.geometry import empty_model, usual_shape
from cv_premap.families.premapped.training.views import face_both_ways, facing_direction, well_shown
from cv_premap.training.options import TrainingOptions
from cv_premap.training.positives import Positives
from cv_premap.training.steps import RunSteps

# Makes a model with no stages from the options, the objects, the channels and perhaps the first scale.
Geometry = Callable[[TrainingOptions, Sequence[Instance], str, float | None], PremappedCascade]


def settle(
    steps: RunSteps, options: TrainingOptions, geometry: Geometry = empty_model
) -> tuple[TrainingOptions, PremappedCascade]:
    """The options with all that the flags leave open taken from the data, and a model with no stages."""
    dataset, instances = steps.dataset, steps.dataset.training.instances
    steps.require_enough(len(instances))
    if window := dataset.labelled.vec_window:
        options = options.with_defaults(width=window[0], height=window[1])
    if (options.width is None) != (options.height is None):
        raise InputError("give both -w and -h, or neither to have the window fit the boxes")
    channels = "GREY" if dataset.images.loader.grey else options.channels or "COLOUR"
    options = _with_geometry(options, geometry(options, instances, channels, None))
    # From the settings as a checkpoint keeps them, so that a resumed run has the same cells.
    empty = geometry(options, instances, channels, None)
    if dataset.reduction:
        options = replace(options, reduction=dataset.reduction.factor)
        empty = replace(empty, reduction=dataset.reduction)
    if "mirror" not in options.given:
        family = PremappedFamily(options, empty)
        some = instances[:: len(instances) // recipe.COMPARED_OBJECTS + 1]
        patches = cut_patches(some, dataset.images, empty.grid, family.stretches_boxes)
        steps.require_enough(len(patches))
        mirrored = [patch.mirrored() for patch in patches]
        mirror = face_both_ways(_appearances(patches, family), _appearances(mirrored, family))
        options = replace(options, mirror=mirror)
    return options, empty


def settle_view(
    options: TrainingOptions,
    overall: PremappedCascade,
    group: Sequence[Instance],
    geometry: Geometry = empty_model,
) -> tuple[TrainingOptions, PremappedCascade]:
    """The same for one of several views, whose window takes the shape of its own objects."""
    object_size = usual_shape(options.object_size or overall.window, group)
    options = replace(options, width=None, height=None, object_size=object_size)
    empty = geometry(options, group, overall.channels, overall.first_scale)
    return _with_geometry(options, empty), replace(empty, reduction=overall.reduction)


def large_enough(steps: RunSteps, empty: PremappedCascade) -> list[Instance]:
    """The training objects without those far smaller than the window, unless most of them are."""
    instances = steps.dataset.training.instances
    least = recipe.LEAST_AREA_SHARE * math.prod(empty.views[0].object_size) * empty.first_scale**2
    large = [instance for instance in instances if instance.box[2:].prod() >= least]
    if not len(instances) / 2 <= len(large) < len(instances):
        return instances
    steps.log.note(f"objects far smaller than the window are set aside: {len(instances) - len(large)} in all")
    return large


def view_patches(
    steps: RunSteps, instances: Sequence[Instance], family: PremappedFamily, *, mirror: bool, one_way: bool
) -> list[Patch]:
    """Without objects that are badly cut or hidden. They are turned to face one way, or else mirrored."""
    patches = steps.patches(instances, family, recipe.PATCH_BYTES_PER_PIXEL)
    if one_way:
        patches = _facing_one_way(patches, family)
    truncated = np.array([patch.truncated for patch in patches])
    if truncated.any():
        kept = np.empty_like(truncated)
        for part in _parts(len(patches)):
            kept[part] = well_shown(_appearances(patches[part], family), truncated[part])
        steps.log.objects_set_aside(int(np.count_nonzero(~kept)))
        patches = list(compress(patches, kept))
    steps.require_enough(len(patches))
    return with_mirrors(patches) if mirror and not one_way else patches


def _parts(count: int) -> list[slice]:
    """Interleaved parts of a set, each few enough to be compared in memory."""
    parts = math.ceil(count / recipe.MOST_COMPARED)
    return [slice(start, None, parts) for start in range(parts)]


def _facing_one_way(patches: list[Patch], family: PremappedFamily) -> list[Patch]:
    turned = np.empty(len(patches), bool)
    direction = None
    for part in _parts(len(patches)):
        mirrored = [patch.mirrored() for patch in patches[part]]
        differences = _appearances(patches[part], family) - _appearances(mirrored, family)
        direction = facing_direction(differences) if direction is None else direction
        turned[part] = differences @ direction < 0
    return [patch.mirrored() if turn else patch for patch, turn in zip(patches, turned, strict=True)]


def _appearances(patches: list[Patch], family: PremappedFamily) -> Floats:
    return family.appearances(Positives(patches, family).plain.samples)


def _with_geometry(options: TrainingOptions, empty: PremappedCascade) -> TrainingOptions:
    """With all that was left to the data, so that a resumed run has the same."""
    across, down = (round(side * empty.first_scale) for side in empty.views[0].object_size)
    width, height = empty.window
    return replace(options, width=width, height=height, object_size=(across, down), channels=empty.channels)
