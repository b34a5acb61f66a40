"""The window, its cells and the first scale, from the flags and the boxes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from cv_premap.arrays import Floats, Size
from cv_premap.datasets.patches import Instance, scale_of
from cv_premap.errors import InputError
from cv_premap.families.premapped.model import CELL, MARGIN, NO_WEAKS, PremappedCascade, View
from cv_premap.families.premapped.training import recipe
from cv_premap.training.options import TrainingOptions


def choose_object_size(instances: Sequence[Instance]) -> Size:
    """The smallest object to detect by default: of the boxes' usual shape, and no larger than need be."""
    sizes = np.array([instance.box[2:] for instance in instances])
    aspect = float(np.median(sizes[:, 0] / sizes[:, 1]))
    shape = np.array([max(aspect, 1), max(1 / aspect, 1)])
    small = recipe.SMALLER_THAN_SEEN * math.sqrt(np.quantile(sizes.prod(axis=1), 0.1) / shape.prod())
    short_side = min(small, recipe.SHORT_SIDE, math.sqrt(recipe.LARGEST_AREA / shape.prod()))
    return _whole(np.maximum(short_side * shape, 3))


def usual_shape(object_size: Size, instances: Sequence[Instance]) -> Size:
    """An object of the same area, in the usual shape of these boxes."""
    aspect = float(np.median([instance.box[2] / instance.box[3] for instance in instances]))
    return _whole(np.maximum(np.sqrt(math.prod(object_size) * np.array([aspect, 1 / aspect])), 3))


def empty_model(
    options: TrainingOptions,
    instances: Sequence[Instance],
    channels: str,
    first_scale: float | None = None,
    framing: recipe.Framing = recipe.FRAMING,
) -> PremappedCascade:
    """A model with no stages, whose window never reads beyond what most of the pictures show."""
    window = (options.width, options.height) if options.width and options.height else None
    nominal = np.array(options.object_size or window or choose_object_size(instances), np.float64)
    zoom = 1 / first_scale if first_scale else _zoom(nominal)
    size = nominal * zoom
    wanted = np.array(window) * zoom if window else size + 2 * framing.context
    margins = _margins(instances, size) if framing.keeps_inside else np.inf
    shown = size + 2 * (margins - MARGIN - recipe.JITTER_ROOM)
    cells = np.maximum(np.floor(np.minimum(wanted, shown) / CELL + 0.25), 2)
    window = window or _whole(np.maximum(cells * CELL / zoom, nominal))
    padding = _whole(np.maximum((cells * CELL - size) / 2 + MARGIN + framing.overhang * size, 0))
    view = View(window, _whole(cells), (float(size[0]), float(size[1])), NO_WEAKS, np.empty(0), NO_WEAKS)
    return PremappedCascade(
        options.feature_type, channels, options.pre_map, (view,), first_scale or 1 / zoom, padding
    )


def _zoom(size: Floats) -> float:
    fitting = math.sqrt(recipe.LARGEST_AREA / size.prod())
    return float(min(max(1.0, min(recipe.SHORT_SIDE / size.min(), fitting)), math.sqrt(2) * fitting))


def _margins(instances: Sequence[Instance], object_size: Floats) -> Floats:
    """How far, in a layer's pixels, most pictures go on beyond their object's sides and ends.

    Beyond that, a window would see repeated border in positives and real content in negatives, and learn it.
    """
    margins = []
    for instance in instances[:: max(1, len(instances) // recipe.MEASURED_OBJECTS)]:
        with suppress(InputError):
            centre = instance.box[:2] + instance.box[2:] / 2
            room = np.minimum(centre, instance.picture.size() - centre)
            margins.append(room / scale_of(instance.box[2:], tuple(object_size)) - object_size / 2)
    return (
        np.asarray(np.maximum(np.quantile(margins, recipe.MARGIN_QUANTILE, axis=0), -0.1 * object_size))
        if margins
        else np.zeros(2)
    )


def _whole(values: Floats) -> Size:
    return round(float(values[0])), round(float(values[1]))
