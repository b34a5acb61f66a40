"""The person model beside cv2.HOGDescriptor: speed, the calls in existing scripts, and training."""

from __future__ import annotations

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from peer_trials import CHANGES
from peers import hog_call, score
from timing import (
    FRAME_SIZES,
    describe_machine,
    frame_of,
    geometric_mean,
    print_row,
    set_threads,
    side_by_side,
    varied_photos,
)
from training_runs import TRAINCASCADE, inria_flags, measure

import cv_premap
from cv_premap.datasets.lists import read_image_list


def speed(args: argparse.Namespace, people: cv_premap.CascadeClassifier) -> None:
    photos = varied_photos(args.data / "people-validation", 4) + varied_photos(
        args.data / "inria/test/scenes", 4
    )
    print_row(
        ["Frame", "HOGDescriptor ms", "Ours ms", "Ratio", "Worst photo", "Two threads against one"],
        header=True,
    )
    for size in FRAME_SIZES:
        rows = []
        for frame in (frame_of(photo, size) for photo in photos):
            set_threads(1)
            theirs, ours = side_by_side(partial(hog_call, frame), partial(people.detect, frame), rounds=2)

            def with_threads(count: int, frame: np.ndarray = frame) -> None:
                cv_premap.setNumThreads(count)
                people.detect(frame)

            one, two = side_by_side(
                partial(with_threads, 1), partial(with_threads, 2), rounds=5, clock=time.perf_counter
            )
            rows.append((1e3 * theirs, 1e3 * ours, theirs / ours, one / two))
        means = [geometric_mean(column) for column in zip(*rows, strict=True)]
        print_row([f"{size[0]}x{size[1]}", *means[:3], min(row[2] for row in rows), means[3]])


def scripts(args: argparse.Namespace, people: cv_premap.CascadeClassifier) -> None:
    print_row(["detectMultiScale on INRIA test", "Recall", "False positives an image"], header=True)
    for name, arguments in [("plain", ()), ("grey", ()), ("equalised", (1.3, 5)), ("grey", (1.1, 10))]:

        def find(
            image: np.ndarray, name: str = name, arguments: tuple = arguments
        ) -> tuple[np.ndarray, np.ndarray]:
            boxes = np.reshape(people.detectMultiScale(CHANGES[name](image), *arguments), (-1, 4))
            return boxes, np.zeros(len(boxes))

        report = score(find, args.data / "inria/test-scenes.info")
        print_row(
            [f"{name}, {arguments or 'defaults'}", f"{report.recall:.1%}", report.false_positives_per_image]
        )
    video, counts = cv2.VideoCapture(str(args.data / "video/vtest.avi")), []
    while (frame := video.read()[1]) is not None:
        counts.append(len(people.detectMultiScale(frame, minSize=(20, 50))))
        for _ in range(9):
            video.grab()
    print(f"\nvtest.avi with minSize=(20, 50): {np.mean(counts):.1f} boxes a frame, {min(counts)} at least")


def training(args: argparse.Namespace, _: cv_premap.CascadeClassifier) -> None:
    set_threads(1)
    backgrounds = read_image_list(args.data / "inria/train-bg.txt")
    one_pass = 0.0
    for entry in backgrounds:
        image = cv2.imread(str(entry.path))
        start = time.process_time()
        hog_call(image)
        one_pass += time.process_time() - start
    with tempfile.TemporaryDirectory() as folder:
        command = [*TRAINCASCADE, "-data", folder, *inria_flags(args.data), "-featureType", args.feature_type]
        cost = measure([*command, "-preMap", "MIM"], Path(folder, "log"))
        trained = cv_premap.CascadeClassifier(Path(folder, "cascade.xml"))
    miss = cv_premap.evaluate(trained, args.data / "inria/test-scenes.info").log_average_miss
    print_row(["Training", "CPU s", "HOGDescriptor passes", "Peak MiB", "Log-average miss"], header=True)
    print_row(
        [args.feature_type, cost.cpu_seconds, cost.cpu_seconds / one_pass, cost.peak_mib, f"{miss:.1%}"]
    )
    speed(args, trained)


PARTS = {part.__name__: part for part in (speed, scripts, training)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with inria/, people-validation/ and video/")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--model", default="person")
    parser.add_argument("--feature-type", default="HOG", choices=["HOG", "COV"], help="for training")
    args = parser.parse_args()
    print(describe_machine())
    for name in args.only:
        PARTS[name](args, cv_premap.CascadeClassifier(args.model))


if __name__ == "__main__":
    main()
