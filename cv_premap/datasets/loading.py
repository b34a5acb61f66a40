"""Loading the images of a data set, with an account of what could not be used."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from cv_premap.arrays import Image, Size
from cv_premap.datasets.annotations.records import AnnotatedImage, unreadable
from cv_premap.datasets.images import image_size, read_image
from cv_premap.datasets.lists import ListedImage
from cv_premap.datasets.problems import summarise
from cv_premap.engine.reduction import shrunk
from cv_premap.errors import InputError

__all__ = ["Loader", "summarise"]


class Loader:
    """Reads listed images. Threads may share one, and an image read twice is reported once."""

    def __init__(self, grey: bool = False, problems: Iterable[str] = ()) -> None:
        """`problems` are those already known, such as `Annotations.problems`."""
        self.grey = grey
        self._problems = dict.fromkeys(problems)

    @property
    def problems(self) -> list[str]:
        """One message, starting with file and line, for each unreadable image and each bad box."""
        return list(self._problems)

    def pixels(self, entry: ListedImage, size: Size | None = None) -> Image | None:
        """The image, reduced to `size` if there is one, or None if it cannot be read."""
        try:
            if size is None:
                return read_image(entry.path, self.grey)
            times = image_size(entry.path)[0] / size[0]
            halved = read_image(entry.path, self.grey, max(n for n in (1, 2, 4, 8) if n == 1 or n <= times))
            return shrunk(halved, size)
        except InputError as error:
            self._problems[unreadable(entry, error)] = None
            return None

    def annotated(
        self, entry: AnnotatedImage, size: Size | None = None
    ) -> tuple[Image, AnnotatedImage] | None:
        """The image and its entry less any boxes wholly outside it, or None if it cannot be read."""
        image = self.pixels(entry, size)
        if image is None:
            return None
        width, height = image_size(entry.path) if size else image.shape[1::-1]
        corners, sizes = entry.boxes[:, :2], entry.boxes[:, 2:]
        inside = np.asarray(((corners < (width, height)) & (corners + sizes > 0)).all(axis=1))
        if inside.all():
            return image, entry
        for index in np.flatnonzero(~inside).tolist():
            self._problems[entry.box_problem(index, f"is wholly outside the {width}x{height} image")] = None
        return image, entry.select(inside)
