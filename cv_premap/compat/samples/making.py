"""Samples cut from annotated pictures, and samples and scenes made from one object."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import cast

import cv2
import numpy as np

from cv_premap.arrays import Floats, Image, Size
from cv_premap.compat.samples.distortion import Cutout
from cv_premap.datasets.annotations import AnnotatedImage
from cv_premap.datasets.lists import ListedImage
from cv_premap.datasets.loading import Loader, summarise
from cv_premap.errors import InputError

_WINDOWS_A_BACKGROUND = 10  # at the least, since decoding costs more than all the rest
_MOST_BACKGROUNDS = 200  # only a sample's margin shows its background, so more would add little
_LARGEST_SHARE = 0.7


def annotated_samples(images: Sequence[AnnotatedImage], size: Size, loader: Loader) -> Iterator[Image]:
    """Each box that is not marked to be ignored, resized."""
    for entry in images:
        if not entry.ignored.all() and (loaded := loader.annotated(entry)):
            image, checked = loaded
            for box in checked.boxes[~checked.ignored]:
                yield cut(image, box, size)


def cut(image: Image, box: Floats, size: Size) -> Image:
    """A box of the image, resized. Where it overhangs, the image's edge is repeated."""
    x, y, width, height = box.tolist()
    columns, left, right = _span(x, width, image.shape[1], size[0])
    rows, top, bottom = _span(y, height, image.shape[0], size[1])
    shrinks = round(width) >= size[0] and round(height) >= size[1]
    inside = cv2.resize(
        image[rows, columns],
        (size[0] - left - right, size[1] - top - bottom),
        interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR_EXACT,
    )
    return cast("Image", cv2.copyMakeBorder(inside, top, bottom, left, right, cv2.BORDER_REPLICATE))


def _span(start: float, length: float, limit: int, wanted: int) -> tuple[slice, int, int]:
    """On one axis: the part of a box in the image, and the sample's pixels that lie before and after it."""
    first = round(start)
    end = max(round(start + length), first + 1)
    inner_first = min(max(first, 0), limit - 1)
    inner_end = max(min(end, limit), inner_first + 1)
    scale = wanted / (end - first)
    before = min(max(round((inner_first - first) * scale), 0), wanted - 1)
    after = min(max(round((end - inner_end) * scale), 0), wanted - 1 - before)
    return slice(inner_first, inner_end), before, after


def background_windows(
    backgrounds: Sequence[ListedImage], size: Size, count: int, loader: Loader, rng: np.random.Generator
) -> Iterator[Image]:
    """`count` windows at random places and scales, spread over the backgrounds."""
    each = max(_WINDOWS_A_BACKGROUND, count // min(len(backgrounds), _MOST_BACKGROUNDS))
    made = 0
    while made < count:
        for image in _shuffled(backgrounds, size, loader, rng):
            height, width = image.shape
            most = min(width / size[0], height / size[1])
            for zoom, across, down in rng.random((min(each, count - made), 3)).tolist():
                side, tall = (round(length * most**zoom) for length in size)
                x, y = int(across * (width - side + 1)), int(down * (height - tall + 1))
                yield cast("Image", cv2.resize(image[y : y + tall, x : x + side], size))
                made += 1
            if made == count:
                return


def scenes(
    cutout: Cutout,
    backgrounds: Sequence[ListedImage],
    size: Size,
    count: int,
    max_scale: float | None,
    loader: Loader,
    rng: np.random.Generator,
) -> Iterator[tuple[Image, tuple[int, int, int, int]]]:
    """Up to `count` different backgrounds, each holding one view of the object, with its box."""
    for image in itertools.islice(_shuffled(backgrounds, size, loader, rng), count):
        height, width = image.shape
        fits = min(width / size[0], height / size[1])
        scale = rng.uniform(1, max(1, min(fits, max_scale or _LARGEST_SHARE * fits)))
        side, tall = int(size[0] * scale), int(size[1] * scale)
        x, y = (int(rng.uniform(0.1, 0.8) * free) for free in (width - side, height - tall))
        place = image[y : y + tall, x : x + side]
        place[:] = cutout.lay_over(place, whole=True)
        yield image, (x, y, side, tall)


def _shuffled(
    backgrounds: Sequence[ListedImage], size: Size, loader: Loader, rng: np.random.Generator
) -> Iterator[Image]:
    """Each background that can be read and can hold a sample, once."""
    usable = False
    for index in rng.permutation(len(backgrounds)):
        image = loader.pixels(backgrounds[index])
        if image is not None and image.shape[1] >= size[0] and image.shape[0] >= size[1]:
            usable = True
            yield image
    if not usable:
        problem = (
            f"no background can be read and is at least {size[0]}x{size[1]}\n{summarise(loader.problems)}"
        )
        raise InputError(problem.rstrip(), backgrounds[0].origin)
