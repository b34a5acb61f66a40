"""What tells one run's positives from another's, wherever the files lie and in whatever order."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cv_premap.datasets.annotations.classes import class_key
from cv_premap.datasets.digests import combined, content_digests
from cv_premap.datasets.pictures import Labelled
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
            # The shape of a .vec file's samples is not in the file. Whole pixels survive a change of format.
            places = np.empty((1, 0)) if labelled.vec_window else np.rint(picture.boxes + 0.01)
            for index in np.flatnonzero(~picture.ignored):
                name = names[picture.labels[index]] if names else b""
                objects.append(content + places[index].astype("<i8").tobytes() + name)
        return cls(combined(names), combined(objects))


def held_back_digest(dataset: DataSet) -> str:
    return combined(content_digests(dataset.held_back.pictures))
