"""Objects cut out of their pictures, with their surroundings, and kept small."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import cv2
import numpy as np

from cv_premap.arrays import Floats, Image, Size
from cv_premap.datasets.pictures import ImageCache, Picture
from cv_premap.datasets.spill import Spilled, SpillFile, loaded, mirrored
from cv_premap.engine import threads
from cv_premap.engine.grid import WindowGrid, size_of

_SURROUNDINGS = 0.75  # of a window's reach, either side of its centre: room for any jitter
_MOST_DETAIL = 1.4  # patch pixels to a window's pixel


@dataclass(frozen=True, eq=False)
class Instance:
    """One labelled object."""

    picture: Picture
    box: Floats
    truncated: bool = False
    label: int = 0


@dataclass(frozen=True, eq=False, slots=True)
class Patch:
    name: str
    content: Image | Spilled
    centre: Floats  # the object's, in `pixels`
    size: Floats
    truncated: bool
    label: int = 0

    @property
    def pixels(self) -> Image:
        """They may come from a file, so many patches' pixels should not be held at once."""
        return loaded(self.content)

    def mirrored(self) -> Patch:
        centre = np.array([self.content.shape[1] - self.centre[0], self.centre[1]])
        return replace(self, content=mirrored(self.content), centre=centre)


def with_mirrors(patches: Sequence[Patch]) -> list[Patch]:
    """Each patch, followed by its mirror image."""
    return [either for patch in patches for either in (patch, patch.mirrored())]


def scale_of(size: Floats, object_size: tuple[float, float]) -> float:
    """The scale at which a box best fits the object. The longer side is the surer, so it counts more."""
    return float(np.prod((size / object_size) ** (np.array(object_size) / sum(object_size))))


def cut_patches(
    instances: Sequence[Instance],
    images: ImageCache,
    grid: WindowGrid,
    stretch: bool,
    spill: SpillFile | None = None,
) -> list[Patch]:
    """Leaves out what cannot be read. `stretch` gives each box the object's shape, as OpenCV does.

    With a `spill` file, the pixels are kept there.
    """

    def cut_from_picture(group: list[Instance]) -> list[Patch]:
        image = images.read(group[0].picture, keep=False)
        if image is None:
            return []
        patches = (
            _cut(image, instance, grid, stretch) for instance in group if _overlaps(image, instance.box)
        )
        return [replace(patch, content=spill.add(patch.pixels)) if spill else patch for patch in patches]

    groups = [list(group) for _, group in groupby(instances, lambda instance: instance.picture)]
    return [patch for patches in threads.parallel_map(cut_from_picture, groups) for patch in patches]


def _overlaps(image: Image, box: Floats) -> bool:
    x, y, width, height = box.tolist()
    return bool(-width < x < image.shape[1] and -height < y < image.shape[0])


def _cut(image: Image, instance: Instance, grid: WindowGrid, stretch: bool) -> Patch:
    size, object_size = instance.box[2:], grid.object_sizes[0]
    centre = instance.box[:2] + size / 2
    if tuple(size) == object_size == size_of(image):
        return Patch(instance.picture.name, image, centre, size, instance.truncated, instance.label)
    scale = size / object_size if stretch else np.full(2, scale_of(size, object_size))
    half = np.maximum(scale * grid.reaches[0] * (0.5 if stretch else _SURROUNDINGS), size / 2)
    start = np.clip(np.floor(centre - half + 1e-6), 0, np.subtract(size_of(image), 1)).astype(int)
    stop = np.clip(np.ceil(centre + half - 1e-6), start + 1, size_of(image)).astype(int)
    pixels = image[start[1] : stop[1], start[0] : stop[0]]
    shrink = np.maximum(scale if stretch else scale / _MOST_DETAIL, 1)
    pixels = _resized(pixels, shrink)
    factor = np.divide(size_of(pixels), stop - start)
    return Patch(
        instance.picture.name,
        pixels,
        (centre - start) * factor,
        size * factor,
        instance.truncated,
        instance.label,
    )


def _resized(pixels: Image, shrink: Floats) -> Image:
    size: Size = (
        math.ceil(pixels.shape[1] / shrink[0] - 0.5) or 1,
        math.ceil(pixels.shape[0] / shrink[1] - 0.5) or 1,
    )
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
