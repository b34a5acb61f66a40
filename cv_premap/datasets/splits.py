"""The pictures of one training run, with a few held back for the closing check."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace

import numpy as np

from cv_premap.arrays import Size
from cv_premap.datasets.annotations import Annotations
from cv_premap.datasets.backgrounds import read_backgrounds
from cv_premap.datasets.holding import hold_back
from cv_premap.datasets.large_photos import background_reduction, reduce_positives
from cv_premap.datasets.loading import summarise
from cv_premap.datasets.patches import Instance
from cv_premap.datasets.pictures import (
    ImageCache,
    Labelled,
    Picture,
    Source,
    mostly_colour,
)
from cv_premap.engine.reduction import Reduction
from cv_premap.errors import InputError

_MOST_NAMED = 4  # sources, in the log


@dataclass(frozen=True)
class Split:
    instances: list[Instance]
    scenes: list[Picture]  # that negatives come from

    @property
    def pictures(self) -> list[Picture]:
        """Each picture that has objects or gives negatives, once."""
        return list(dict.fromkeys([*(instance.picture for instance in self.instances), *self.scenes]))


@dataclass(frozen=True)
class DataSet:
    source_names: tuple[str, str]  # of the positives and the backgrounds, for the log
    labelled: Labelled
    images: ImageCache
    training: Split
    held_back: Split
    reduction: Reduction | None  # of the labelled scenes, if they are large photos
    shares_copies: bool  # some held-back pictures are near copies of training pictures

    @classmethod
    def read(
        cls,
        positives: Source | Annotations,
        backgrounds: Source | None,
        labelled: Labelled,
        *,
        window: Size | None,
        object_size: Size | None,
        reduce_by: float | None,
        held_share: float,
        most_held: int,
        mine_positives: bool,
        grey: bool | None,
        cache_bytes: int,
    ) -> DataSet:
        """Holds back `held_share` of the pictures of each kind, up to `most_held`, the same ones each time.

        If the positives are crops of a whole `window`, the object is the `object_size` in their middle.
        Negatives come from the positives' pictures if there are no backgrounds, or with `mine_positives`.
        If `grey` is None, images are read as grey unless both positives and backgrounds have colour.
        Large photos are reduced, by `reduce_by` or as their boxes allow, and then pass for small copies.
        """
        if backgrounds is None and labelled.are_crops:
            raise InputError(
                "crops hold no background, so give a folder or list of pictures with --backgrounds or -bg"
            )
        pictures, reduction = reduce_positives(labelled.pictures, object_size or window, reduce_by)
        if reduction and not labelled.are_crops:
            reduce_by = reduction.factor
        labelled = replace(labelled, pictures=pictures)
        if labelled.are_crops and object_size and (whole := window or labelled.vec_window):
            pictures = _with_inner_boxes(pictures, np.divide(object_size, whole))
        scenery, unreadable = read_backgrounds(
            [] if backgrounds is None else backgrounds,
            background_reduction([] if labelled.are_crops else pictures, reduce_by),
        )
        if unreadable and not scenery:
            raise InputError(f"no background can be read; {summarise(unreadable)}", _name_of(backgrounds))
        problems = labelled.problems + unreadable
        images = ImageCache(bool(grey), cache_bytes, problems)
        # Colour on one side alone would give the objects away.
        if grey is None and not all(mostly_colour(side, images) for side in (pictures, scenery) if side):
            images = ImageCache(True, cache_bytes, problems)
        # Backgrounds are read again and again, so they get their place in the cache first.
        others, shown = (hold_back(side, images, held_share, most_held) for side in (scenery, pictures))
        splits = []
        for objects, plain in [(shown.training, others.training), (shown.held_back, others.held_back)]:
            instances = [
                Instance(
                    picture, picture.boxes[index], bool(picture.truncated[index]), int(picture.labels[index])
                )
                for picture in objects
                for index in np.flatnonzero(~picture.ignored)
            ]
            mined = objects if backgrounds is None or (mine_positives and not labelled.are_crops) else []
            splits.append(Split(instances, plain + mined))
        return cls(
            (_name_of(positives), _name_of(backgrounds)),
            labelled,
            images,
            splits[0],
            splits[1],
            None if labelled.are_crops else reduction,
            shown.shares_copies or others.shares_copies,
        )

    def problems(self) -> str:
        """The unreadable images and bad boxes met so far; empty if there are none."""
        return summarise(sorted(self.images.loader.problems))


def _with_inner_boxes(crops: list[Picture], share: np.ndarray) -> list[Picture]:
    """Crops are whole windows, of which the object takes this share."""
    inner = np.concatenate([(1 - share) / 2, share])
    return [replace(crop, boxes=np.tile(crop.boxes[:, 2:], 2) * inner) for crop in crops]


def _name_of(source: object) -> str:
    sources = source if isinstance(source, list | tuple) else [] if source is None else [source]
    paths = [os.fspath(item) for item in sources if isinstance(item, str | os.PathLike)]
    if len(paths) < len(sources):
        return "(in memory)"
    return ", ".join(paths[:_MOST_NAMED]) + (", ..." if len(paths) > _MOST_NAMED else "")
