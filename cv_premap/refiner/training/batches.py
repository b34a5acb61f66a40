"""Drawing examples for batches, each with a fresh jitter and style, and the outputs that are right for it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cv_premap.arrays import Array, Floats
from cv_premap.boxes import centred, clipped, paired_ious
from cv_premap.datasets.rotation import turned_sizes
from cv_premap.kernels.refiner_records import STYLE
from cv_premap.refiner.outputs import PLACE_UNIT, angle_targets
from cv_premap.refiner.training import recipe
from cv_premap.refiner.training.design import Design
from cv_premap.refiner.training.examples import BACKGROUND, TRUE_BOX
from cv_premap.refiner.training.loss import UNIT_BOX, Targets

_MOST_DEVIATIONS = 2.2  # jitter stops here, within the room that an example has


class Draw(NamedTuple):
    """Every field has a row for each crop."""

    examples: Array  # indices into the records
    frames: Array
    styles: Array
    targets: Targets
    is_upturned: Array


def draw(
    records: Array,
    count: int,
    design: Design,
    rng: np.random.Generator,
    upturned_share: float = 0,
    lean: float = recipe.LEAN,
) -> Draw:
    chosen = _choose(records, count, rng)
    drawn = records[chosen]
    frames, kinds = drawn["frame"].copy(), drawn["kind"]
    _cut_off(frames["bounds"], drawn["truth"], rng)
    truths, boxes = (_within(drawn[name].astype(np.float64), frames["bounds"]) for name in ("truth", "box"))
    noise = np.clip(rng.standard_normal((count, 6)), -_MOST_DEVIATIONS, _MOST_DEVIATIONS)
    growth = np.take(recipe.JITTER_SIZES, kinds)[:, None] * (
        noise[:, :1] + recipe.JITTER_ASPECT * noise[:, 1:3]
    )
    shifts = np.take(recipe.JITTER_SHIFTS, kinds)[:, None] * noise[:, 3:5]
    centres, sizes = boxes[:, :2] + boxes[:, 2:] * (0.5 + shifts), boxes[:, 2:] * np.exp(growth)
    is_upturned = rng.random(count) < upturned_share
    leans = lean * noise[:, 5] + np.pi * is_upturned
    flips = np.where(design.mirror & (rng.random(count) < 0.5), -1.0, 1.0)
    # The rows of `axes` are the crop's own directions across and down, as the source has them.
    cosines, sines = np.cos(leans), np.sin(leans)
    axes = np.array([[cosines * flips, -sines], [sines * flips, cosines]]).transpose(2, 0, 1)
    steps = sizes / design.box_pixels
    frames["centre"], frames["stretch"] = centres, np.sqrt(steps[:, 0] / steps[:, 1])
    frames["across"], frames["down"] = axes[:, 0] * steps[:, :1], axes[:, 1] * steps[:, 1:]

    def relative(places: Floats) -> Floats:
        return np.asarray((places - centres[:, None]) @ axes.transpose(0, 2, 1) / sizes[:, None])

    angles = flips * drawn["angle"] + leans
    upright = drawn["upright_size"].astype(np.float64)
    true_sizes = truths[:, 2:] * turned_sizes(upright, angles) / turned_sizes(upright, drawn["angle"]) / sizes
    true_centres = relative((truths[:, :2] + truths[:, 2:] / 2)[:, None])[:, 0]
    true_boxes, is_object = centred(true_centres, true_sizes), kinds != BACKGROUND
    ious = paired_ious(true_boxes, UNIT_BOX) * is_object
    heads = design.heads
    values, weights = np.zeros((2, count, heads.size), np.float32)
    values[:, 1:3], values[:, 3:5] = true_centres / PLACE_UNIT, np.log(true_sizes) / PLACE_UNIT
    weights[:, 1:5] = recipe.BOX_WEIGHT * np.interp(ious, (0.1, recipe.DETAIL_IOUS[1]), (0, 1))[:, None]
    detail = np.interp(ious, recipe.DETAIL_IOUS, (0, 1))[:, None]
    if heads.class_count > 1:
        values[:, heads.classes] = recipe.LABEL_SMOOTHING / heads.class_count
        values[np.arange(count), heads.classes.start + drawn["label"]] += 1 - recipe.LABEL_SMOOTHING
        weights[:, heads.classes] = recipe.CLASS_WEIGHT * detail
    if heads.has_angles:
        values[:, heads.angles], weights[:, heads.angles] = (
            angle_targets(angles),
            recipe.ANGLE_WEIGHT * detail,
        )
    if heads.point_count:
        points = relative(drawn["points"]).reshape(count, -1) / PLACE_UNIT
        values[:, heads.points] = np.nan_to_num(points)
        weights[:, heads.points] = recipe.POINTS_WEIGHT / points.shape[1] * detail * np.isfinite(points)
    targets = Targets(
        values, weights, true_boxes, is_object, (drawn["is_mirrored"] ^ (flips < 0)) | is_upturned
    )
    return Draw(chosen, frames, _styles(count, design, rng), targets, is_upturned)


def _choose(records: Array, count: int, rng: np.random.Generator) -> Array:
    """Each kind gets its share. Within a kind, hard examples and those of rare classes come more often."""
    kinds, labels = records["kind"], records["label"]
    class_sizes = np.bincount(labels[kinds == TRUE_BOX], minlength=labels.max() + 1) + 1.0
    rarity = np.where(kinds == BACKGROUND, 1, (class_sizes ** (recipe.CLASS_POWER - 1))[labels])
    weights = (records["error"] + np.take((4, 4, 1), kinds) * recipe.EASY_WEIGHT) * rarity
    totals = np.maximum(np.bincount(kinds, weights, len(recipe.KIND_SHARES)), 1e-9)
    shares = (weights * (recipe.KIND_SHARES / totals)[kinds]).cumsum()
    return rng.permutation(
        shares.searchsorted((np.arange(count) + rng.random()) * (shares[-1] / (count + 1)))
    )


def _cut_off(bounds: Array, truths: Array, rng: np.random.Generator) -> None:
    """Moves one of some crops' `bounds` up to or into the box."""
    cut = np.flatnonzero(rng.random(len(truths)) < recipe.CUT_SHARE)
    sides, depths = rng.integers(4, size=len(cut)), rng.uniform(-0.2, recipe.MOST_CUT, len(cut))
    axes, is_far = sides % 2, sides >= 2
    edges = truths[cut, axes] + truths[cut, axes + 2] * np.where(is_far, 1 - depths, depths)
    bounds[cut, sides] = np.where(
        is_far, np.minimum(bounds[cut, sides], edges), np.maximum(bounds[cut, sides], edges)
    )


def _within(boxes: Floats, bounds: Array) -> Floats:
    """Labels and proposals both end at the picture's edge. Some of each box is always left."""
    inside = clipped(boxes, bounds)
    inside[:, 2:] = np.maximum(inside[:, 2:], boxes[:, 2:] / 4)
    return inside


def _styles(count: int, design: Design, rng: np.random.Generator) -> Array:
    styles, crop = np.zeros(count, STYLE), np.array(design.crop)
    contrast, bend, saturation, hue = rng.standard_normal((4, count))
    styles["contrast"], styles["bend"] = np.exp(recipe.CONTRAST * contrast), recipe.BEND * bend
    styles["light"] = rng.normal(0, recipe.LIGHT, (count, 2)) / crop
    cosines, sines = np.cos(recipe.HUE * hue), np.sin(recipe.HUE * hue)
    styles["colours"] = (np.exp(recipe.SATURATION * saturation) * [cosines, -sines, sines, cosines]).T
    styles["cast"] = rng.normal(0, recipe.CAST, (count, 2))
    styles["noise"] = rng.exponential(recipe.NOISE, count)
    centres = rng.uniform(-0.5, 0.5, (count, 2)) * crop
    halves = rng.uniform(0.3, 1, (count, 2)) * recipe.MOST_HIDDEN * crop
    halves *= rng.random((count, 1)) < recipe.HIDDEN_SHARE
    styles["hidden"], styles["paint"] = (
        np.hstack([centres - halves, centres + halves]),
        rng.uniform(-80, 110, count),
    )
    styles["seed"] = rng.integers(1 << 31, size=count)
    return styles
