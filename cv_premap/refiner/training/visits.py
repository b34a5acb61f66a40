"""A visit to one photo: the cascade proposes boxes on it, and the most instructive become examples."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cv_premap.arrays import Array, Floats, Image
from cv_premap.boxes import centred, shared_areas
from cv_premap.datasets.pictures import ImageCache, Picture
from cv_premap.datasets.rotation import random_angles
from cv_premap.detections import Detections
from cv_premap.engine.grid import size_of
from cv_premap.evaluation.matching import overlaps
from cv_premap.refiner.runner import RefinerRunner
from cv_premap.refiner.training import recipe
from cv_premap.refiner.training.backdrops import surrounded
from cv_premap.refiner.training.design import Design
from cv_premap.refiner.training.examples import BACKGROUND, NEAR, TRUE_BOX, Examples, Picks, cut_examples
from cv_premap.refiner.training.loss import probabilities
from cv_premap.refiner.training.photos import Photo

if TYPE_CHECKING:
    from cv_premap.kernels.scan import Pyramid

# An image's pyramid and proposals, when the scan starts at this multiple of its usual first scale.
Proposer = Callable[[Image, float], tuple["Pyramid", Detections]]


class Source(NamedTuple):
    picture: Picture
    has_background: bool  # whether what has no box in it is surely no object


@dataclass(frozen=True)
class Visitor:
    design: Design
    propose: Proposer
    images: ImageCache
    backdrops: Sequence[Picture] = ()  # backgrounds to set the objects in, if those are bare crops

    def visit(
        self, source: Source, runner: RefinerRunner | None, rng: np.random.Generator
    ) -> Examples | None:
        """`runner` is the network so far, which says what is hard. None if the photo cannot be read."""
        photo = self.read(source.picture, rng)
        if photo is None:
            return None
        photo = self._varied(photo, rng)
        pyramid, proposals = self.propose(
            photo.image, 2 ** rng.uniform(-recipe.SCALE_JITTER, recipe.SCALE_JITTER)
        )
        proposed = np.vstack([proposals.boxes, self._random_boxes(photo, rng)])
        beliefs = np.full(len(proposed), 0.5)
        if runner:
            found = runner.look(pyramid, Detections(proposed, beliefs))
            again = found[found.scores >= runner.refiner.least_sureness]
            proposed = np.vstack([proposed, again.boxes])
            beliefs = probabilities(np.concatenate([found.scores, again.scores]))
        picks = _picks(photo, proposed, beliefs, source.has_background, rng)
        return cut_examples(pyramid, photo, picks, self.design, rng)

    def read(self, picture: Picture, rng: np.random.Generator) -> Photo | None:
        image = self.images.read(picture)
        if image is None:
            return None
        count, points = len(picture.boxes), picture.points
        if points is None or not self.design.heads.point_count:
            points = np.full((count, self.design.heads.point_count, 2), np.nan)
        photo = Photo(image, picture.boxes, picture.boxes[:, 2:], picture.ignored, picture.labels, points)
        is_small = min(np.divide(size_of(image), self.design.smallest)) < recipe.LEAST_BACKGROUND
        if not (self.backdrops and (count or is_small)):
            return photo
        background = self.images.read(self.backdrops[int(rng.integers(len(self.backdrops)))])
        return photo if background is None else surrounded(photo, background, rng)

    def _varied(self, photo: Photo, rng: np.random.Generator) -> Photo:
        design = self.design
        if design.mirror and rng.random() < 0.5:
            photo = photo.mirrored()
        photo = photo.turned(float(random_angles(design.rotation, 1, rng)[0]))
        if rng.random() < recipe.TRIMMED_SHARE:
            photo = photo.trimmed(rng.uniform(0, recipe.MOST_TRIMMED, 4))
        # Colour may be all that tells two classes apart.
        swapped_share = recipe.SWAPPED_PER_GREY * design.grey_share * (design.heads.class_count == 1)
        styles = replace(recipe.PHOTO_STYLES, grey_share=design.grey_share, swapped_share=swapped_share)
        return replace(photo, image=styles.restyle(photo.image, rng)).as_seen(float(np.prod(design.smallest)))

    def _random_boxes(self, photo: Photo, rng: np.random.Generator) -> Floats:
        """Of the objects' shape, from the smallest size to the largest that fits."""
        size, smallest = np.array(size_of(photo.image)), np.array(self.design.smallest)
        scales = max((size / smallest).min(), 1) ** rng.random((recipe.RANDOM_PER_VISIT, 1))
        return centred(rng.random((len(scales), 2)) * size, smallest * scales)


def _picks(
    photo: Photo, boxes: Floats, beliefs: Floats, has_background: bool, rng: np.random.Generator
) -> Picks:
    """Every object's true box, some boxes near objects, and some background that the network believes in."""
    real = np.flatnonzero(~photo.ignored)
    ious = np.hstack([overlaps(boxes, photo.boxes[real]), np.zeros((len(boxes), 1))])
    objects, best = np.append(real, 0)[ious.argmax(axis=1)], ious.max(axis=1)
    vague = _overlap_vague(boxes, photo.boxes[photo.ignored])
    # Where objects may have gone unlabelled, only parts of those that are labelled are surely none.
    certain = has_background | (
        overlaps(boxes, photo.boxes[real], np.array(True)).max(axis=1, initial=0) > 0.5
    )
    is_near = (best >= recipe.NEAR_IOU) & (
        best >= overlaps(boxes, photo.boxes[photo.ignored]).max(axis=1, initial=0)
    )
    errors = np.where(is_near, np.abs(beliefs - (best > 0.45)), beliefs)
    near = _some(is_near, np.ones(len(boxes)), recipe.NEAR_PER_OBJECT * len(real), rng)
    background = _some(
        (best < recipe.NEAR_IOU) & ~vague & certain, errors + 0.01, recipe.BACKGROUNDS_PER_VISIT, rng
    )
    chosen = np.concatenate([near, background])
    return Picks(
        np.vstack([photo.boxes[real], boxes[chosen]]),
        np.repeat([TRUE_BOX, NEAR, BACKGROUND], [len(real), len(near), len(background)]),
        np.concatenate([real, objects[chosen]]),
        np.concatenate([np.full(len(real), 0.3), errors[chosen]]),
    )


def _overlap_vague(boxes: Floats, vague: Floats) -> Array:
    shared = shared_areas(boxes[:, :2], boxes[:, :2] + boxes[:, 2:], vague)
    own, theirs = boxes[:, 2:].prod(axis=1)[:, None], vague[:, 2:].prod(axis=1)
    # A box around a far smaller object is not that object.
    return np.asarray(
        ((shared > recipe.IGNORED_SHARE * np.minimum(own, 2 * theirs)) & (8 * theirs > own)).any(axis=1)
    )


def _some(allowed: Array, weights: Floats, count: int, rng: np.random.Generator) -> Array:
    """Up to `count` of the allowed indices, drawn by weight without replacement."""
    indices = np.flatnonzero(allowed)
    return indices[np.argsort(rng.exponential(size=len(indices)) / weights[indices])[:count]]
