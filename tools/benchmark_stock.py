"""OpenCV's own cascades: cv_premap beside cv2.CascadeClassifier. Every timed call must give equal boxes."""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from types import ModuleType

import cv2
import numpy as np
from timing import (
    FRAME_SIZES,
    add_photo_arguments,
    describe_machine,
    frame_of,
    geometric_mean,
    print_row,
    set_threads,
    side_by_side,
    varied_photos,
)

import cv_premap
from cv_premap import kernels
from cv_premap.families.files import forget_loaded
from cv_premap.families.model_paths import stock_folders

HAAR_NAMES = ("frontalface_default", "frontalface_alt", "frontalface_alt2", "fullbody", "eye")
PARTS = ("frames", "threads", "calls", "loading", "grouping")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_photo_arguments(parser)
    parser.add_argument(
        "--lbp", default="lbpcascade_frontalface.xml", help="that stock file; no wheel has it"
    )
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument(
        "--no-1080p", action="store_true", help="leave out the large frames, which take longest"
    )
    args = parser.parse_args()
    paths = [cv_premap.model_path(name) for name in (*HAAR_NAMES, args.lbp)]
    photos = varied_photos(args.photos, args.count)
    print(f"{describe_machine()}, {kernels.active()}")
    parts = {
        "frames": lambda: time_frames(paths, photos, 1, args.rounds, not args.no_1080p),
        "threads": lambda: time_frames(paths, photos, 2, args.rounds, not args.no_1080p),
        "calls": lambda: time_calls(photos, args.rounds),
        "loading": lambda: time_loading(Path(paths[-1]), photos[len(photos) // 2], args.rounds),
        "grouping": lambda: time_grouping(args.rounds),
    }
    for part in args.parts:
        set_threads(1)
        parts[part]()


def time_detection(
    path: str,
    images: Sequence[np.ndarray],
    rounds: int,
    clock: Callable[[], float] = time.process_time,
    **arguments: object,
) -> list[float]:
    """Milliseconds an image for cv2 and for cv_premap."""
    found = {}

    def run(name: str, classifier: cv_premap.CascadeClassifier) -> None:
        found[name] = [classifier.detectMultiScale(image, **arguments) for image in images]

    theirs, ours = cv2.CascadeClassifier(path), cv_premap.CascadeClassifier(path)
    seconds = side_by_side(
        partial(run, "cv2", theirs), partial(run, "ours", ours), rounds=rounds, clock=clock
    )
    for expected, boxes in zip(found["cv2"], found["ours"], strict=True):
        # On several threads, cv2's order is a race.
        if sorted(map(tuple, expected)) != sorted(map(tuple, boxes)):
            raise SystemExit(f"{path} gave other boxes than cv2")
    return [1000 * part / len(images) for part in seconds]


def frames_of(photo: np.ndarray, with_large: bool) -> dict[str, np.ndarray]:
    """Enlarging a small photo smooths it, so the large frame is also made of mirrored copies."""
    (width, height), (large_width, large_height) = FRAME_SIZES
    small = frame_of(photo, (width, height))
    if not with_large:
        return {f"{width}x{height}": small}
    return {
        f"{width}x{height}": small,
        f"{large_height}p scaled": frame_of(photo, (large_width, large_height)),
        f"{large_height}p tiled": np.pad(
            small, ((0, large_height - height), (0, large_width - width), (0, 0)), "symmetric"
        ),
    }


def time_frames(
    paths: Sequence[str], photos: Sequence[np.ndarray], threads: int, rounds: int, with_large: bool
) -> None:
    set_threads(threads)
    clock = time.process_time if threads == 1 else time.perf_counter
    frames = [frames_of(photo, with_large) for photo in photos]
    titles = [title for kind in frames[0] for title in (f"{kind}: cv2 ms", "Ours ms", "Speed-up")]
    print_row([f"Defaults, {threads} thread{'s' * (threads > 1)}", *titles, "Least speed-up"], header=True)
    every = []
    for path in paths:
        cells, ratios = [], []
        for kind in frames[0]:
            times = np.array([time_detection(path, [frame[kind]], rounds, clock) for frame in frames])
            theirs, ours = map(geometric_mean, times.T)
            cells += [theirs, ours, theirs / ours]
            ratios += list(times[:, 0] / times[:, 1])
        print_row([Path(path).stem, *cells, min(ratios)])
        every += ratios
    print(f"\nGeometric mean: {geometric_mean(every):.1f} times as fast")


def calls_on(photo: np.ndarray) -> list[tuple[str, str, list[np.ndarray], tuple[object, ...]]]:
    """Each call's title, cascade and images, and its scaleFactor, minNeighbors and minSize."""
    grey = cv2.cvtColor(frame_of(photo, (640, 480)), cv2.COLOR_BGR2GRAY)
    frame_4k = frame_of(photo, (3840, 2160))
    grey_4k = cv2.cvtColor(frame_4k, cv2.COLOR_BGR2GRAY)
    # More sizes than any cache holds.
    changing = [grey[: 115 + index, : 235 - index] for index in range(70)]
    return [
        ("640x480, scaleFactor 1.3, minNeighbors 5", "frontalface_default", [grey], (1.3, 5, (0, 0))),
        ("4K colour, minSize 300", "frontalface_default", [frame_4k], (1.1, 3, (300, 300))),
        ("4K colour, minSize 1000", "frontalface_default", [frame_4k], (1.1, 3, (1000, 1000))),
        ("4K grey, minSize 1000", "frontalface_default", [grey_4k], (1.1, 3, (1000, 1000))),
        ("Eyes in a 100x100 slice", "eye", [grey[200:300, 250:350]], (1.1, 3, (0, 0))),
        ("Eyes in a 30x30 slice", "eye", [grey[200:230, 250:280]], (1.1, 3, (0, 0))),
        ("A new size at every call, about 200x150", "frontalface_default", changing, (1.1, 3, (0, 0))),
    ]


def time_calls(photos: Sequence[np.ndarray], rounds: int) -> None:
    print_row(["Call", "cv2 ms", "Ours ms", "Speed-up", "Least", "Greatest"], header=True)
    for calls in zip(*map(calls_on, photos), strict=True):
        times = []
        for _, name, images, values in calls:
            arguments = dict(zip(("scaleFactor", "minNeighbors", "minSize"), values, strict=True))
            times.append(time_detection(cv_premap.model_path(name), images, rounds, **arguments))
        theirs, ours = map(geometric_mean, zip(*times, strict=True))
        ratios = [slow / quick for slow, quick in times]
        print_row([calls[0][0], theirs, ours, theirs / ours, min(ratios), max(ratios)])


def time_loading(lbp: Path, photo: np.ndarray, rounds: int) -> None:
    paths = {path.name: path for folder in stock_folders()[::-1] for path in folder.glob("*.xml")}
    paths |= {path.name: path for path in lbp.parent.glob("lbpcascade_*.xml")}
    print_row(["Loading", "cv2 ms", "Ours ms", "Ours / cv2", "Again, microseconds"], header=True)
    for name, path in sorted(paths.items()):
        loads = cv2.CascadeClassifier, load_afresh, cv_premap.CascadeClassifier
        theirs, ours, again = side_by_side(*(partial(load, str(path)) for load in loads), rounds=rounds + 2)
        print_row([name, 1000 * theirs, 1000 * ours, ours / theirs, 1e6 * again])
    print_row(["Loading again for every photo, and detecting", "cv2 ms", "Ours ms", "Speed-up"], header=True)
    for size in ((320, 240), (640, 480)):
        arguments = cv_premap.model_path("frontalface_default"), frame_of(photo, size)
        calls = (partial(load_and_detect, module, *arguments) for module in (cv2, cv_premap))
        theirs, ours = side_by_side(*calls, rounds=rounds)
        print_row([f"{size[0]}x{size[1]}", 1000 * theirs, 1000 * ours, theirs / ours])


def load_afresh(path: str) -> None:
    forget_loaded()
    cv_premap.CascadeClassifier(path)


def load_and_detect(module: ModuleType, path: str, image: np.ndarray) -> None:
    module.CascadeClassifier(path).detectMultiScale(image)


def time_grouping(rounds: int) -> None:
    rng = np.random.default_rng(0)
    print_row(["groupRectangles over 1920x1080", "cv2 ms", "Ours ms"], header=True)
    for count in (100, 10_000, 200_000):
        for title, sizes in (
            ("one size", np.full((count, 2), 24)),
            ("square, 24 to 300", rng.integers(24, 300, (count, 1)).repeat(2, axis=1)),
            ("any shape, 10 to 300", rng.integers(10, 300, (count, 2))),
        ):
            boxes = np.hstack([rng.integers(0, (1920, 1080) - sizes), sizes]).astype(np.int32)
            modules = (cv2, cv_premap) if count <= 10_000 else (cv_premap,)  # cv2 compares every pair
            times = side_by_side(
                *(partial(module.groupRectangles, boxes, 3) for module in modules), rounds=rounds
            )
            print_row([f"{count:,} boxes, {title}", *["-", *(1000 * part for part in times)][-2:]])


if __name__ == "__main__":
    main()
