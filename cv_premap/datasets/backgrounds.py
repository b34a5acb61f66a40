"""Backgrounds from any mixture of folders, lists, videos, image files and arrays."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from cv_premap.arrays import Image
from cv_premap.datasets.annotations.records import unreadable
from cv_premap.datasets.images import image_size, is_image_name
from cv_premap.datasets.lists import ListedImage, read_image_list
from cv_premap.datasets.pictures import Picture, Source, named_content
from cv_premap.datasets.spill import SpillFile
from cv_premap.engine.grid import size_of
from cv_premap.engine.reduction import Reduction, shrunk
from cv_premap.errors import InputError
from cv_premap.video.frames import VideoFrame
from cv_premap.video.sources import VIDEO_SUFFIXES, VideoReader

_FRAMES = 200  # looked at in all videos together, so that an hour costs no more than a minute
_LEAST_FRAMES = 3  # looked at in each video, however many there are
# A frame is new if some cell of this grid has changed by this many grey levels, which noise does not do.
_THUMBNAIL = (48, 36)
_LEAST_CHANGE = 16


def read_backgrounds(source: Source, reduction: Reduction) -> tuple[list[Picture], list[str]]:
    """The pictures, with some frames of each video, and a message for each file that cannot be used.

    Every header is read now, because mining may meet a file late or never.
    """
    problems: list[str] = []
    if isinstance(source, str | os.PathLike):
        listed = _listed(source)
    else:
        listed = [picture for index, item in enumerate(source) for picture in _named(index, item, problems)]
    videos = sum(
        isinstance(picture.content, ListedImage) and _is_video(picture.content.path) for picture in listed
    )
    pictures, spill = [], SpillFile()
    for picture in listed:
        entry = picture.content
        if isinstance(entry, ListedImage) and _is_video(entry.path):
            for frame in _distinct_frames(entry, max(_FRAMES // videos, _LEAST_FRAMES), problems):
                pixels = shrunk(frame.image, reduction.size_for(size_of(frame.image)))
                pictures.append(Picture(f"{picture.name}, frame {frame.number}", spill.add(pixels)))
            continue
        try:
            size = picture.size()
        except InputError as error:
            assert isinstance(entry, ListedImage)
            problems.append(unreadable(entry, error))
        else:
            pictures.append(picture.resized(size, reduction.size_for(size)))
    return pictures, problems


def _is_video(name: str | os.PathLike[str]) -> bool:
    return os.fspath(name).lower().endswith(VIDEO_SUFFIXES)


def _listed(source: str | os.PathLike[str]) -> list[Picture]:
    entries = read_image_list(source, lambda name: is_image_name(name) or _is_video(name))
    return [Picture(entry.path.name, entry) for entry in entries]


def _named(index: int, item: Any, problems: list[str]) -> list[Picture]:
    """What one item of a sequence stands for. A mistyped source is an error, but a stray file is not."""
    if not isinstance(item, str | os.PathLike) or _is_image_file(item):
        return [Picture(*named_content(f"background {index}", item))]
    try:
        return _listed(item)
    except InputError as error:
        if not Path(item).is_file():
            raise
        problems.append(str(error))
        return []


def _is_image_file(path: str | os.PathLike[str]) -> bool:
    if is_image_name(path):
        return not Path(path).is_dir()
    with suppress(InputError):
        return not _is_video(path) and bool(image_size(path))
    return False


def _distinct_frames(video: ListedImage, count: int, problems: list[str]) -> Iterator[VideoFrame]:
    """Of `count` frames spread over the video, those that differ from all before them."""
    seen = np.empty((0, *_THUMBNAIL[::-1]), np.int16)
    try:
        if not video.path.is_file():
            raise InputError("No such file or directory", video.path)
        with closing(VideoReader(os.fspath(video.path))) as reader:
            for frame in reader.spread(count):
                thumbnail = _thumbnail(frame.image)
                if (np.abs(seen - thumbnail).max(axis=(1, 2)) >= _LEAST_CHANGE).all():
                    seen = np.concatenate([seen, thumbnail[None]])
                    yield frame
    except InputError as error:
        problems.append(unreadable(video, error))


def _thumbnail(image: Image) -> Image:
    return shrunk(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), _THUMBNAIL)
