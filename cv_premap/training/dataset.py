"""The pictures of one training run, with a few held back for the closing check."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace

import numpy as np

from cv_premap.datasets.annotations import Annotations
from cv_premap.datasets.loading import summarise
from cv_premap.datasets.pictures import (
    ImageCache,
    Labelled,
    Picture,
    Source,
    read_backgrounds,
    read_positives,
)
from cv_premap.errors import InputError
from cv_premap.training.memory import shares_of
from cv_premap.training.options import TrainingOptions
from cv_premap.training.patches import Instance

_MOST_HELD_BACK = 100  # pictures of each kind


@dataclass(frozen=True)
class Split:
    instances: list[Instance]
    scenes: list[Picture]  # that negatives come from


@dataclass(frozen=True)
class DataSet:
    names: tuple[str, str]  # of the positives and the backgrounds, for the log
    labelled: Labelled
    library: ImageCache
    training: Split
    held_back: Split

    @classmethod
    def read(
        cls,
        positives: Source | Annotations,
        backgrounds: Source | None,
        label: str | None,
        options: TrainingOptions,
    ) -> DataSet:
        window = (options.width, options.height) if options.width and options.height else None
        labelled = read_positives(positives, label, window)
        if backgrounds is None and labelled.are_crops:
            raise InputError("-bg is missing: crops hold no background, so give a list or folder of images")
        pictures = labelled.pictures
        if labelled.are_crops and options.object_size and (whole := window or labelled.sample_size):
            pictures = _with_inner_boxes(pictures, np.divide(options.object_size, whole))
        scenery, unreadable = ([], []) if backgrounds is None else read_backgrounds(backgrounds)
        if unreadable and not scenery:
            raise InputError(f"no background can be read; {summarise(unreadable)}", _name_of(backgrounds))
        rng = np.random.default_rng(0)
        splits = []
        for objects, plain in zip(
            _hold_back(pictures, options.hold_back, rng),
            _hold_back(scenery, options.hold_back, rng),
            strict=True,
        ):
            instances = [
                Instance(picture, picture.boxes[index], bool(picture.truncated[index]))
                for picture in objects
                for index in np.flatnonzero(~picture.ignored)
            ]
            mined = objects if backgrounds is None or options.mine_positives else []
            splits.append(Split(instances, plain + mined))
        grey = options.feature_type != "HOG" or options.channels == "GREY"
        library = ImageCache(grey, shares_of(options).cache, labelled.problems + unreadable)
        return cls((_name_of(positives), _name_of(backgrounds)), labelled, library, *splits)

    def problems(self) -> str:
        """The unreadable images and bad boxes met so far; empty if there are none."""
        return summarise(sorted(self.library.loader.problems))


def _with_inner_boxes(crops: list[Picture], share: np.ndarray) -> list[Picture]:
    """Crops are whole windows, of which the object takes this share."""
    inner = np.concatenate([(1 - share) / 2, share])
    return [replace(crop, boxes=np.tile(crop.boxes[:, 2:], 2) * inner) for crop in crops]


def _hold_back(
    pictures: list[Picture], share: float, rng: np.random.Generator
) -> tuple[list[Picture], list[Picture]]:
    held = set(rng.permutation(len(pictures))[: min(int(share * len(pictures)), _MOST_HELD_BACK)].tolist())
    return (
        [picture for index, picture in enumerate(pictures) if index not in held],
        [picture for index, picture in enumerate(pictures) if index in held],
    )


def _name_of(source: object) -> str:
    return (
        ""
        if source is None
        else os.fspath(source)
        if isinstance(source, str | os.PathLike)
        else "(in memory)"
    )
