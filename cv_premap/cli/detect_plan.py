"""What `detect` will read, and where it will draw each input."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cv_premap.datasets.images import is_image_name
from cv_premap.datasets.lists import files_under, read_image_list
from cv_premap.errors import InputError
from cv_premap.video.sources import CODECS, VIDEO_SUFFIXES

_DRAWN_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")
_STREAM = re.compile(r"^\w{2,}:|%\d*d| ! ")  # a URL, a numbered sequence of pictures, or a GStreamer pipeline


@dataclass(frozen=True)
class Job:
    source: str | int
    is_video: bool
    name: Path  # under a --draw folder
    drawn: Path | None = None


def plan(inputs: Sequence[str], draw: str | None) -> list[Job]:
    """A job for each picture and video, in the order given."""
    jobs = [job for text in inputs for job in _expand(text)]
    if draw is None:
        return jobs
    target = Path(draw)
    names_a_file = is_image_name(target) or draw.lower().endswith(VIDEO_SUFFIXES)
    if target.is_dir() or draw.endswith(("/", os.sep)) or not names_a_file:
        if target.exists() and not target.is_dir():
            raise InputError("--draw needs a picture's name, a video's name or a folder", target)
        return _drawn_in_folder(jobs, target)
    if len(jobs) > 1:
        raise InputError(f"there are {len(jobs)} inputs, so --draw must name a folder", target)
    if target.suffix.lower() not in _suffixes_for(jobs[0]):
        kind = "video" if jobs[0].is_video else "picture"
        raise InputError(
            f"a drawn {kind}'s name must end in one of {' '.join(_suffixes_for(jobs[0]))}", target
        )
    return [replace(jobs[0], drawn=target)]


def files_read(inputs: Sequence[str], jobs: Sequence[Job]) -> Iterator[str]:
    """Every file that may be read, for keeping outputs off them."""
    yield from inputs
    for job in jobs:
        if isinstance(job.source, str):
            path = re.sub(r"^file:(//)?", "", job.source)
            yield from (job.source, path)
            if job.is_video and "%" in path:
                yield from glob.iglob(re.sub(r"%\d*d", "[0-9]*", glob.escape(path)))


def _expand(text: str) -> list[Job]:
    if os.path.isdir(text):
        paths = [
            path for path in files_under(text) if is_image_name(path) or path.lower().endswith(VIDEO_SUFFIXES)
        ]
        if not paths:
            raise InputError("holds no pictures or videos", text)
        return [replace(_file_job(path), name=Path(os.path.relpath(path, text))) for path in paths]
    if os.path.exists(text):
        if text.lower().endswith((".txt", ".lst")):
            return [_file_job(os.fspath(entry.path)) for entry in read_image_list(text)]
        return [_file_job(text)]
    if text.isdecimal() and len(text) < 6:
        return [Job(int(text), True, Path(f"camera{text}"))]
    if _STREAM.search(text):
        return [Job(text, True, Path("stream"))]
    if matches := sorted(glob.glob(text)):  # Windows shells leave *.jpg to the program
        return [job for match in matches if os.path.exists(match) for job in _expand(match)]
    raise InputError("no such file or folder", text)


def _file_job(path: str) -> Job:
    """A file of unknown kind goes to cv2.VideoCapture, and so does a GIF that moves."""
    is_video = not is_image_name(path) or (path.lower().endswith(".gif") and _is_animated(path))
    return Job(path, is_video, Path(os.path.basename(path)))


def _is_animated(path: str) -> bool:
    from PIL.GifImagePlugin import GifImageFile

    try:
        with GifImageFile(path) as picture:
            return picture.is_animated
    except Exception:  # reading it as a picture will say what is wrong
        return False


def _suffixes_for(job: Job) -> Sequence[str]:
    return tuple(CODECS) if job.is_video else _DRAWN_SUFFIXES


def _drawn_in_folder(jobs: Sequence[Job], folder: Path) -> list[Job]:
    """Each input keeps its name if it can, and gets a number if another has that name."""
    taken: set[str] = set()
    last_number: dict[str, int] = {}
    placed = []
    for job in jobs:
        name = job.name
        if name.suffix.lower() not in _suffixes_for(job):
            name = name.with_name(name.name + (".mp4" if job.is_video else ".png"))
        key, unique = str(name).casefold(), name
        while str(unique).casefold() in taken:
            last_number[key] = last_number.get(key, 1) + 1
            unique = name.with_stem(f"{name.stem}-{last_number[key]}")
        taken.add(str(unique).casefold())
        placed.append(replace(job, drawn=folder / unique))
    return placed
