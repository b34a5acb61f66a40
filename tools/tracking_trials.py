"""Videos with true tracks, harder versions of them, and the trackers that benchmark_tracking.py compares."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import cv2
import motmetrics
import numpy as np

from cv_premap import Detections
from cv_premap.boxes import clipped
from cv_premap.evaluation.matching import overlaps
from cv_premap.video.sources import SequenceReader, VideoReader

MATCH_IOU = 0.5


@dataclass
class Clip:
    name: str
    rate: float
    frames: Callable[[], Iterable[np.ndarray]]
    truth: list[np.ndarray]  # for each frame, rows of id, x, y, width and height
    min_size: tuple[int, int] | None = None


class Run(NamedTuple):
    found: list[Detections]
    seconds: np.ndarray  # CPU time for each frame


def read_clip(name: str, rate: float, source: Path, truth: Path, keep: Path, min_size=None) -> Clip:
    """The decoded frames are kept in a file, which later runs map."""
    kept = keep / f"{name}.npy"
    if not kept.exists():
        reader = SequenceReader(str(source), print) if "%" in source.name else VideoReader(str(source))
        np.save(kept, np.array([frame.image for frame in reader]))
    frames, rows = np.load(kept, mmap_mode="r"), np.loadtxt(truth, delimiter=",")
    # MOTChallenge counts frames and pixels from 1.
    boxes = [rows[rows[:, 0] == number + 1, 1:6] - (0, 1, 1, 0, 0) for number in range(len(frames))]
    return Clip(name, rate, lambda: map(np.array, frames), boxes, min_size)


def thinned(clip: Clip, step: int) -> Clip:
    def frames() -> Iterator[np.ndarray]:
        return (frame for number, frame in enumerate(clip.frames()) if number % step == 0)

    name = f"{clip.name}, {clip.rate / step:g} a second"
    return replace(clip, name=name, rate=clip.rate / step, frames=frames, truth=clip.truth[::step])


def filmed(clip: Clip, title: str, view: Callable[[int], tuple[float, float, float]]) -> Clip:
    """`view` gives each frame's zoom, and its pan and tilt from -1 to 1 of the room that the zoom leaves."""
    size = np.array(next(iter(clip.frames())).shape[1::-1])
    moves = []
    for zoom, *aim in map(view, range(len(clip.truth))):
        moves.append(np.column_stack([zoom * np.eye(2), (1 - zoom) * size * (1 + np.array(aim)) / 2]))
    truth = []
    for rows, move in zip(clip.truth, moves, strict=True):
        boxes = rows[:, 1:] * move[0, 0] + (*move[:, 2], 0, 0)
        inside = clipped(boxes, np.array([0, 0, *size]))
        is_in_view = inside[:, 2:].prod(axis=1) >= 0.5 * boxes[:, 2:].prod(axis=1)
        truth.append(np.column_stack([rows[:, 0], inside])[is_in_view])

    def frames() -> Iterator[np.ndarray]:
        return map(lambda frame, move: cv2.warpAffine(frame, move, size.tolist()), clip.frames(), moves)

    return replace(clip, name=f"{clip.name}, {title}", frames=frames, truth=truth)


def panned(clip: Clip) -> Clip:
    def view(number: int) -> tuple[float, float, float]:
        seconds = number / clip.rate
        return 1.3 + 0.15 * np.sin(0.5 * seconds), np.sin(0.9 * seconds), 0.5 * np.sin(0.4 * seconds)

    return filmed(clip, "pan and zoom", view)


def shaken(clip: Clip) -> Clip:
    aims = np.random.default_rng(0).uniform(-0.3, 0.3, (len(clip.truth), 2))
    return filmed(clip, "shaken", lambda number: (1.1, *aims[number]))


def relit(clip: Clip) -> Clip:
    """The light halves or doubles every 50 frames."""

    def frames() -> Iterator[np.ndarray]:
        return (frame >> (number // 50 % 2) for number, frame in enumerate(clip.frames()))

    return replace(clip, name=f"{clip.name}, changes of light", frames=frames)


def cut_up(clip: Clip) -> Clip:
    """Every other shot of 50 frames is mirrored, and everyone is new in each."""
    width = next(iter(clip.frames())).shape[1]
    truth = [rows + np.array([1000 * (number // 50), 0, 0, 0, 0]) for number, rows in enumerate(clip.truth)]
    for number, rows in enumerate(truth):
        if number // 50 % 2:
            rows[:, 1] = width - rows[:, 1] - rows[:, 3]

    def frames() -> Iterator[np.ndarray]:
        return (cv2.flip(frame, 1) if n // 50 % 2 else frame for n, frame in enumerate(clip.frames()))

    return replace(clip, name=f"{clip.name}, cuts", frames=frames, truth=truth)


def timed(find: Callable[[np.ndarray], Detections], frames: Iterable[np.ndarray]) -> Run:
    found, seconds = [], []
    for frame in frames:
        start = time.process_time()
        found.append(find(frame))
        seconds.append(time.process_time() - start)
    return Run(found, np.array(seconds))


def byte_tracked(found: Iterable[Detections], rate: float, threshold: float) -> list[Detections]:
    """Scores are from 0 to 1. Those under `threshold` only continue tracks."""
    from trackers import ByteTrackTracker

    tracker = ByteTrackTracker(
        frame_rate=rate, track_activation_threshold=threshold, high_conf_det_threshold=threshold
    )
    linked = []
    for each in found:
        result = tracker.update(each.to_supervision())
        result = result[result.tracker_id >= 0] if len(result) else result
        boxes = np.hstack([result.xyxy[:, :2], result.xyxy[:, 2:] - result.xyxy[:, :2]])
        linked.append(Detections(boxes, np.ones(len(boxes)), ids=result.tracker_id if len(boxes) else []))
    return linked


def score(found: Iterable[Detections], truth: Iterable[np.ndarray]) -> dict[str, float]:
    events = motmetrics.MOTAccumulator(auto_id=True)
    for each, rows in zip(found, truth, strict=True):
        ious = overlaps(rows[:, 1:], each.boxes.astype(float))
        events.update(rows[:, 0].astype(int), each.ids, np.where(ious >= MATCH_IOU, 1 - ious, np.nan))
    names = ["mota", "idf1", "num_misses", "num_false_positives", "num_switches"]
    return motmetrics.metrics.create().compute(events, metrics=names, return_dataframe=False)
