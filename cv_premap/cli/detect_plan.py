"""What `detect` will read, and where it will draw each input."""

from __future__ import annotations

import enum
import glob
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cv_premap.datasets.images import PAGED_SUFFIXES, is_heif, is_image_name, page_count
from cv_premap.datasets.lists import files_under, read_image_list
from cv_premap.errors import InputError
from cv_premap.video.names import is_pipeline, source_name
from cv_premap.video.sinks import CODECS, page_path
from cv_premap.video.sources import VIDEO_SUFFIXES, numbered_files

_DRAWN_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")
_NOT_MEDIA = (".txt", ".xml", ".json", ".jsonl", ".csv", ".yaml", ".yml", ".info", ".lst", ".md", ".xmp")
_PROTOCOL = re.compile(r"\w{2,}:")  # one of FFmpeg's, such as pipe:
_LISTED_URL = re.compile(r"\b(rt[sm]ps?|https?|udp|tcp|srt):[/\\]", re.IGNORECASE)
_NAMES_SHOWN = 5


class Kind(enum.Enum):
    PICTURE = enum.auto()
    PAGES = enum.auto()  # a picture file that holds several
    VIDEO = enum.auto()
    SEQUENCE = enum.auto()  # numbered pictures
    LIVE = enum.auto()


@dataclass(frozen=True)
class Job:
    source: str | int
    kind: Kind
    title: str  # for messages and results, so it holds no secret
    name: Path  # under a --draw folder
    pages: int = 1
    drawn: Path | None = None

    @property
    def is_video(self) -> bool:
        return self.kind is not Kind.PICTURE

    @property
    def files_drawn(self) -> list[Path]:
        if self.drawn is None:
            return []
        is_video = self.drawn.suffix.lower() in CODECS
        return [page_path(self.drawn, page) for page in range(1 if is_video else self.pages)]


def plan(inputs: Sequence[str], draw: str | None, note: Callable[[str], object]) -> list[Job]:
    """A job for each picture and video, in the order given. `note` is told what a folder holds besides."""
    jobs = _with_streams_told_apart([job for text in inputs for job in _expand(text, note)])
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
        if job.kind is Kind.SEQUENCE:
            yield from numbered_files(job.title).values()
        elif isinstance(job.source, str):
            yield job.source


def some_of(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")


def _expand(text: str, note: Callable[[str], object]) -> list[Job]:
    if os.path.isdir(text):
        return _folder_jobs(text, note)
    if text.startswith(("/dev/video", "/dev/v4l/")):
        return [Job(text, Kind.LIVE, text, Path(os.path.basename(text)))]
    if os.path.exists(text):
        return _list_jobs(text) if text.lower().endswith((".txt", ".lst")) else [_file_job(text)]
    if text.isdecimal() and len(text) < 6:
        return [Job(int(text), Kind.LIVE, source_name(int(text)), Path(f"camera{text}"))]
    if text.startswith("file:"):
        return _expand(text.removeprefix("file:").removeprefix("//"), note)
    if "://" in text or " ! " in text or is_pipeline(text):
        return [Job(text.strip(), Kind.LIVE, source_name(text.strip()), Path("stream"))]
    if numbered_files(text):
        return [Job(text, Kind.SEQUENCE, text, Path("stream"))]
    if _PROTOCOL.match(text):
        return [Job(text, Kind.VIDEO, source_name(text), Path("stream"))]
    if matches := sorted(glob.glob(text)):  # Windows shells leave *.jpg to the program
        return [job for match in matches if os.path.exists(match) for job in _expand(match, note)]
    raise InputError("no such file or folder", source_name(text))


def _folder_jobs(folder: str, note: Callable[[str], object]) -> list[Job]:
    jobs, others = [], []
    for path in files_under(folder):
        name = os.path.relpath(path, folder)
        if is_image_name(path) or path.lower().endswith(VIDEO_SUFFIXES):
            jobs.append(replace(_file_job(path), name=Path(name)))
        elif not path.lower().endswith(_NOT_MEDIA):
            others.append(name)
    if others:
        note(f"{folder}: passed over, as not named like a picture or video: {some_of(others)}")
    if not jobs:
        raise InputError("holds no pictures or videos", folder)
    return jobs


def _list_jobs(path: str) -> list[Job]:
    entries = read_image_list(path)
    for entry in entries:
        if _LISTED_URL.search(os.fspath(entry.path)):
            raise InputError("a list holds only files; give a stream on the command line", path, entry.line)
    return [_file_job(os.fspath(entry.path)) for entry in entries]


def _file_job(path: str) -> Job:
    """A file of unknown kind goes to cv2.VideoCapture, and so does a GIF that moves."""
    job = Job(path, Kind.PICTURE, path, Path(os.path.basename(path)))
    try:
        if is_image_name(path):
            pages = page_count(path) if path.lower().endswith(PAGED_SUFFIXES) else 1
        elif os.path.isfile(path) and _holds_heif(path):
            pages = page_count(path)
        else:
            return replace(job, kind=Kind.VIDEO)
    except (InputError, OSError):  # reading it will say what is wrong
        return job
    if pages == 1:
        return job
    return replace(job, kind=Kind.VIDEO if path.lower().endswith(".gif") else Kind.PAGES, pages=pages)


def _holds_heif(path: str) -> bool:
    with open(path, "rb") as file:
        return is_heif(file.read(12))


def _with_streams_told_apart(jobs: list[Job]) -> list[Job]:
    """Two streams may differ only in what their names leave out."""
    seen: Counter[str] = Counter()
    for index, job in enumerate(jobs):
        if job.kind is Kind.LIVE:
            seen[job.title] += 1
            if seen[job.title] > 1:
                jobs[index] = replace(job, title=f"{job.title}#{seen[job.title]}")
    return jobs


def _suffixes_for(job: Job) -> Sequence[str]:
    if job.kind is Kind.PICTURE:
        return _DRAWN_SUFFIXES
    return (*CODECS, *_DRAWN_SUFFIXES) if job.kind is Kind.PAGES else tuple(CODECS)


def _drawn_in_folder(jobs: Sequence[Job], folder: Path) -> list[Job]:
    """Each input keeps its name if it can, and gets a number if another has that name."""
    taken: set[str] = set()
    last_number: dict[str, int] = {}
    placed = []
    for job in jobs:
        name = job.name
        if name.suffix.lower() not in _suffixes_for(job):
            name = name.with_name(name.name + (".png" if job.kind in (Kind.PICTURE, Kind.PAGES) else ".mp4"))
        key, unique = str(name).casefold(), name
        while str(unique).casefold() in taken:
            last_number[key] = last_number.get(key, 1) + 1
            unique = name.with_stem(f"{name.stem}-{last_number[key]}")
        taken.add(str(unique).casefold())
        placed.append(replace(job, drawn=folder / unique))
    return placed
