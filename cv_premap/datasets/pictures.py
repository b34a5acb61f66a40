"""The images that training reads, from files or arrays, decoded on demand and cached within a budget."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from cv_premap.arrays import Array, Floats, Image, Size
from cv_premap.datasets.annotations import AnnotatedImage, Annotations, Wanted, read_annotations
from cv_premap.datasets.annotations.classes import choose_classes
from cv_premap.datasets.images import image_size, is_image_name
from cv_premap.datasets.lists import ListedImage, files_under
from cv_premap.datasets.loading import Loader
from cv_premap.datasets.spill import Spilled, SpillFile, free_disk_bytes, loaded
from cv_premap.datasets.vec import read_vec
from cv_premap.engine.reduction import shrunk
from cv_premap.errors import InputError
from cv_premap.wording import counted

Source = str | os.PathLike[str] | Iterable[Any]

_MOST_SPILLED = 16 << 30  # bytes of decoded images on disk, if that is under half of its free space


@dataclass(frozen=True, eq=False)
class Picture:
    name: str
    content: ListedImage | Image | Spilled
    boxes: Floats = field(default_factory=lambda: np.empty((0, 4)))
    ignored: Array = field(default_factory=lambda: np.empty(0, bool))  # neither object nor background
    truncated: Array = field(default_factory=lambda: np.empty(0, bool))
    labels: Array = field(default_factory=lambda: np.empty(0, np.int32))  # indexes into `Labelled.names`
    points: Floats | None = None  # (n, k, 2) key points, NaN where unlabelled
    reduced_size: Size | None = None  # what a large photo is read at; boxes and points are then in its pixels

    def __post_init__(self) -> None:
        if not len(self.labels):
            object.__setattr__(self, "labels", np.zeros(len(self.boxes), np.int32))

    def size(self) -> Size:
        """Raises InputError if the file cannot be read."""
        if self.reduced_size:
            return self.reduced_size
        if isinstance(self.content, ListedImage):
            return image_size(self.content.path)
        return self.content.shape[1], self.content.shape[0]

    def resized(self, own_size: Size, size: Size) -> Picture:
        """This picture as a smaller copy of it would be."""
        if size == own_size:
            return self
        scale = np.divide(size, own_size)
        points = None if self.points is None else self.points * scale
        return replace(self, boxes=self.boxes * np.tile(scale, 2), points=points, reduced_size=size)


@dataclass(frozen=True)
class Labelled:
    """The positives as given."""

    pictures: list[Picture]
    are_crops: bool  # each picture is one window, with no background to speak of
    problems: list[str]
    names: tuple[str, ...]  # the classes, if they are known
    vec_window: Size | None = None  # the size of a .vec file's crops
    summary: str = ""  # one line on what was read from files
    notes: Sequence[str] = ()

    @property
    def label(self) -> str | None:
        """The class name, if there is just one."""
        return self.names[0] if len(self.names) == 1 else None


class ImageCache:
    """Reads pictures for any number of threads. What is cached never changes a result.

    Decoded images fill `budget` bytes of memory first, and then a temporary file.
    """

    def __init__(self, grey: bool, budget: int, problems: Iterable[str] = ()) -> None:
        self.loader = Loader(grey, problems)
        self._cache: dict[Picture, Image | Spilled] = {}
        self._room = budget
        self._spill = SpillFile()
        self._disk_room = min(free_disk_bytes() // 2, _MOST_SPILLED)
        self._lock = threading.Lock()

    def read(self, picture: Picture, keep: bool = True) -> Image | None:
        """None if the file cannot be read. The loader notes that, and any box outside the image.

        A reduced photo is kept whatever `keep` says, because it is small and was slow to decode.
        """
        if (known := self._cache.get(picture)) is not None:
            return loaded(known)
        image = self._decode(picture)
        is_worth_keeping = picture.reduced_size or (keep and isinstance(picture.content, ListedImage))
        if image is not None and is_worth_keeping:
            self._keep(picture, image)
        return image

    def _decode(self, picture: Picture) -> Image | None:
        content, size = picture.content, picture.reduced_size
        if isinstance(content, AnnotatedImage):
            image, _ = self.loader.annotated(content, size) or (None, None)
            return image
        if isinstance(content, ListedImage):
            return self.loader.pixels(content, size)
        image = shrunk(loaded(content), picture.size())
        return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if self.loader.grey and image.ndim == 3 else image

    def _keep(self, picture: Picture, image: Image) -> None:
        with self._lock:
            if image.nbytes <= self._room:
                self._cache[picture] = image
                self._room -= image.nbytes
            elif image.nbytes <= self._disk_room:
                try:
                    self._cache[picture] = self._spill.add(image)
                    self._disk_room -= image.nbytes
                except InputError:  # the disk has filled, so the rest are decoded each time
                    self._disk_room = 0


def mostly_colour(pictures: Sequence[Picture], images: ImageCache) -> bool:
    """Whether most of these pictures have colour, judging by some thirty of them."""
    tried = [images.read(picture, keep=False) for picture in pictures[:: len(pictures) // 30 + 1]]
    coloured = [
        image.ndim == 3 and np.ptp(image[::4, ::4], axis=2).mean() > 1 for image in tried if image is not None
    ]
    return 2 * sum(coloured) > len(coloured)


def read_positives(source: Source | Annotations, label: Wanted, window: Size | None) -> Labelled:
    """From a .vec file, annotations, or a sequence of crops, (image, boxes) or (image, boxes, names)."""
    if isinstance(source, str | os.PathLike):
        if _holds_vec(Path(source)):
            problems: list[str] = []
            crops = read_vec(source, window, problems)
            name = Path(source).name
            pictures = [_whole(f"{name} #{index}", crop) for index, crop in enumerate(crops)]
            size = crops.shape[2], crops.shape[1]
            summary = f"Read {source}: {counted(len(crops), 'sample')} of {size[0]}x{size[1]}"
            return Labelled(pictures, True, problems, _given_name(label), size, summary)
        source = read_annotations(source, label)
    if isinstance(source, Annotations):
        pictures = [
            Picture(
                entry.path.name,
                entry,
                entry.boxes,
                entry.ignored,
                entry.truncated,
                entry.labels,
                entry.points,
            )
            for entry in source.images
        ]
        names = source.names or _given_name(label)
        return Labelled(
            pictures, source.are_crops, source.problems, names, None, source.summary(), source.notes
        )
    items = list(source)
    pictures = [_positive(f"positive {index}", item) for index, item in enumerate(items)]
    if any(isinstance(item, tuple) and len(item) == 3 for item in items):
        return _with_classes(pictures, items, label)
    return Labelled(pictures, not any(isinstance(item, tuple) for item in items), [], _given_name(label))


def _given_name(label: Wanted) -> tuple[str, ...]:
    """Positives that have no class names take the one given."""
    names = () if label is None else (label,) if isinstance(label, str) else tuple(label)
    if len(names) > 1:
        raise InputError("these positives have no class names, so they cannot be of several classes")
    return names


def _with_classes(pictures: Sequence[Picture], items: Sequence[Any], label: Wanted) -> Labelled:
    given = []
    for picture, item in zip(pictures, items, strict=True):
        classes = item[2] if isinstance(item, tuple) and len(item) == 3 else ()
        given.append([classes] * len(picture.boxes) if isinstance(classes, str) else list(map(str, classes)))
        if len(given[-1]) != len(picture.boxes):
            raise InputError(f"{picture.name} needs a class name for each of its {len(picture.boxes)} boxes")
    names, index = choose_classes(
        (name for classes in given for name in classes), label, "the list of positives"
    )
    chosen = []
    for picture, classes in zip(pictures, given, strict=True):
        labels = np.array([index.get(name, -1) for name in classes], np.int32)
        keep = labels >= 0
        flags = picture.ignored[keep], picture.truncated[keep]
        chosen.append(Picture(picture.name, picture.content, picture.boxes[keep], *flags, labels[keep]))
    return Labelled(chosen, False, [], names)


def _holds_vec(path: Path) -> bool:
    if path.is_dir():
        names = files_under(path)
        return any(name.lower().endswith(".vec") for name in names) and not any(map(is_image_name, names))
    if path.suffix.lower() == ".vec":
        return True
    if not path.is_file():
        return False
    # Tutorials give .vec files any name. Their header ends in zeros, as no text does.
    with path.open("rb") as file:
        return file.read(13)[7:] == bytes(6)


def named_content(name: str, item: Any) -> tuple[str, ListedImage | Image]:
    """The name and content of a path, or of an array, which takes `name`."""
    if isinstance(item, str | os.PathLike):
        return Path(item).name, ListedImage(Path(item), Path(item).parent, None)
    image = np.asarray(item)
    if (
        image.dtype != np.uint8
        or image.shape[2:] not in ((), (1,), (3,), (4,))
        or image.ndim < 2
        or not image.size
    ):
        raise InputError(
            f"{name} must be a uint8 image, grey or BGR, not {image.dtype} of shape {image.shape}"
        )
    return name, image if image.ndim == 2 else image[..., 0] if image.shape[2] == 1 else image[..., :3]


def _positive(name: str, item: Any) -> Picture:
    if not isinstance(item, tuple):
        return _whole(*named_content(name, item))
    if len(item) not in (2, 3):
        raise InputError(f"{name} must be an image, (image, boxes) or (image, boxes, class names)")
    image, given = item[:2]
    boxes = np.array(given, np.float64)
    if boxes.size and (boxes.shape[-1] != 4 or not (np.isfinite(boxes).all() and (boxes[..., 2:] > 0).all())):
        raise InputError(f"the boxes of {name} must be rows of x, y, width and height, each with some area")
    plain = np.zeros(boxes.size // 4, bool)
    return Picture(*named_content(name, image), boxes.reshape(-1, 4), plain, plain)


def _whole(name: str, content: ListedImage | Image) -> Picture:
    plain = np.zeros(1, bool)
    return Picture(name, content, np.array([[0.0, 0.0, *Picture(name, content).size()]]), plain, plain)
