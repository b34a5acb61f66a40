"""What tells one run's positives from another's, wherever the files lie and in whatever order."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cv_premap.arrays import Array
from cv_premap.datasets.annotations.classes import class_key
from cv_premap.datasets.digests import combined, content_digests
from cv_premap.datasets.pictures import Labelled, Picture
from cv_premap.datasets.splits import DataSet


@dataclass(frozen=True)
class Fingerprint:
    classes: str
    positives: str

    @classmethod
    def of(cls, labelled: Labelled) -> Fingerprint:
        """Pictures without objects are only backgrounds, so they do not count."""
        names = [class_key(name).encode(errors="surrogatepass") for name in labelled.names]
        pictures = [picture for picture in labelled.pictures if not picture.ignored.all()]
        objects = []
        for picture, content in zip(pictures, content_digests(pictures), strict=True):
            # The shape of a .vec file's samples is not in the file, so their boxes do not count.
            places = np.empty((1, 0)) if labelled.vec_window else _places(picture)
            for index in np.flatnonzero(~picture.ignored):
                name = names[picture.labels[index]] if names else b""
                objects.append(content + places[index].tobytes() + name)
        return cls(combined(names), combined(objects))


def _places(picture: Picture) -> Array:
    """Each object's box and key points in whole pixels, which survive a change of format."""
    places = picture.boxes
    if picture.points is not None:
        places = np.hstack([places, np.nan_to_num(picture.points, nan=-1).reshape(len(places), -1)])
    return np.asarray(np.rint(places + 0.01), "<i8")  # halves must not depend on the last decimal


def held_back_digest(dataset: DataSet) -> str:
    return combined(content_digests(dataset.held_back.pictures))
