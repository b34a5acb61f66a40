"""Timing helpers that the benchmarks share."""

from __future__ import annotations

import argparse
import platform
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import cv2
import numpy as np

FRAME_SIZES = ((640, 480), (1920, 1080))
_SHORTEST_SAMPLE = 0.02  # seconds; quicker calls are timed in batches


def side_by_side(
    *calls: Callable[[], object], rounds: int = 3, clock: Callable[[], float] = time.process_time
) -> list[float]:
    """The best seconds for each call. They take turns, so that a busy machine slows them alike.

    The default clock is CPU time, which suits one thread; pass time.perf_counter for several.
    """
    batches = [max(1, round(_SHORTEST_SAMPLE / max(_seconds(call, 1, clock), 1e-6))) for call in calls]
    samples = [
        [_seconds(call, batch, clock) for call, batch in zip(calls, batches, strict=True)]
        for _ in range(rounds)
    ]
    return [min(times) for times in zip(*samples, strict=True)]


def _seconds(call: Callable[[], object], repeats: int, clock: Callable[[], float]) -> float:
    start = clock()
    for _ in range(repeats):
        call()
    return (clock() - start) / repeats


def geometric_mean(values: Iterable[float]) -> float:
    return statistics.geometric_mean(values)


def set_threads(count: int) -> None:
    """Give cv2 and cv_premap the same number of threads."""
    import cv_premap

    cv2.setNumThreads(count)
    cv_premap.setNumThreads(count)


def frame_of(photo: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The photo scaled to cover a frame of this (width, height), and cropped to it."""
    scale = max(size[0] / photo.shape[1], size[1] / photo.shape[0])
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    scaled_size = max(size[0], round(photo.shape[1] * scale)), max(size[1], round(photo.shape[0] * scale))
    scaled = cv2.resize(photo, scaled_size, interpolation=method)
    left, top = (scaled_size[0] - size[0]) // 2, (scaled_size[1] - size[1]) // 2
    return np.ascontiguousarray(scaled[top : top + size[1], left : left + size[0]])


def varied_photos(folder: Path, count: int) -> list[np.ndarray]:
    """Colour photos from a folder, evenly spaced from smooth to busy (the 10th to 90th percentile)."""
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg", ".png"))
    photos = [cv2.imread(str(path)) for path in paths[:: max(1, len(paths) // 40)]]
    photos = sorted((photo for photo in photos if photo is not None), key=_busyness)
    if not photos:
        raise SystemExit(f"{folder} holds no photos")
    return [photos[round(place * (len(photos) - 1))] for place in np.linspace(0.1, 0.9, count)]


def _busyness(photo: np.ndarray) -> float:
    return float(np.abs(cv2.Laplacian(frame_of(photo, FRAME_SIZES[0]), cv2.CV_16S)).mean())


def add_photo_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photos", type=Path, help="a folder of ordinary photos")
    parser.add_argument("--count", type=int, default=3, help="how many to use, from smooth to busy")
    parser.add_argument("--rounds", type=int, default=3, help="timings of each call; the best counts")


def describe_machine() -> str:
    """One line to quote beside a figure."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    cpu = next((line.split(":")[1].strip() for line in lines if "model name" in line), platform.machine())
    return f"{cpu}, Python {platform.python_version()}, OpenCV {cv2.__version__}"


def print_row(cells: Sequence[object], *, header: bool = False) -> None:
    """A row of a Markdown table, printed at once because benchmarks are slow."""
    texts = [
        f"{cell:,.{1 if cell >= 10 else 2}f}" if isinstance(cell, float) else str(cell) for cell in cells
    ]
    print(("\n" if header else "") + "| " + " | ".join(texts) + " |", flush=True)
    if header:
        print("|" + "---|" * len(cells))
