"""Throughput and memory of `cv-premap detect` on a video, against decoding and detection alone."""

from __future__ import annotations

import argparse
import itertools
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import psutil
from timing import describe_machine, print_row, set_threads

import cv_premap
from cv_premap.cli.main import main as command
from cv_premap.video.sinks import VideoWriter
from cv_premap.video.sources import VideoReader


def frames_of(video: Path, count: int) -> Iterator[cv2.typing.MatLike]:
    return (frame.image for frame in itertools.islice(VideoReader(str(video)), count))


def throughput(args: argparse.Namespace, scratch: Path) -> None:
    classifier = cv_premap.CascadeClassifier(args.model)
    count = sum(1 for _ in frames_of(args.video, args.frames))
    words = ["detect", args.model, str(args.video), "-q", f"--max-frames={count}", f"-o{scratch}/out.jsonl"]
    if args.min_size:
        words.append("--min-size={}x{}".format(*args.min_size))

    def alone() -> None:
        for frame in frames_of(args.video, count):
            classifier.detect(frame, min_size=args.min_size)

    runs = {
        "decoding and detection alone": alone,
        "the command, to JSON Lines": lambda: command(words),
        "the command, also drawing an .mp4": lambda: command([*words, f"--draw={scratch}/out.mp4"]),
    }
    print_row(["Run", "Threads", "Frames a second", "Share of alone", "CPU ms a frame"], header=True)
    for threads in args.threads:
        set_threads(threads)
        times = {name: [] for name in runs}
        for _, (name, run) in itertools.product(range(args.rounds), runs.items()):
            wall, cpu = time.perf_counter(), time.process_time()
            run()
            times[name].append((time.perf_counter() - wall, time.process_time() - cpu))
        reference = min(next(iter(times.values())))[0]
        for name, samples in times.items():
            wall, cpu = map(min, zip(*samples, strict=True))
            print_row([name, threads, count / wall, f"{reference / wall:.0%}", 1000 * cpu / count])


def memory(args: argparse.Namespace, scratch: Path) -> None:
    """The resident size of the command, drawing and writing, as it goes through a long video."""
    small = [cv2.resize(frame, (320, 240)) for frame in frames_of(args.video, 100)]
    writer = VideoWriter(scratch / "long.mp4", 25)
    for frame in itertools.islice(itertools.cycle(small), args.long):
        writer.write(frame)
    writer.close()
    words = ["detect", args.model, f"{scratch}/long.mp4", "-q", "--format=jsonl", f"--draw={scratch}/out.mp4"]
    marks = {args.long * percent // 100 for percent in (5, 25, 50, 75, 95)}
    print_row(["Frames done", "Resident MB"], header=True)
    with psutil.Popen(
        [sys.executable, "-m", "cv_premap.cli.main", *words], stdout=subprocess.PIPE
    ) as process:
        for done, _ in enumerate(process.stdout, 1):
            if done in marks:
                print_row([done, process.memory_info().rss / 1e6])
    if process.returncode or done != args.long:
        raise SystemExit("the command failed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    parser.add_argument("--model", default="person")
    parser.add_argument("--min-size", type=int, nargs=2, metavar=("W", "H"))
    parser.add_argument("--frames", type=int, default=400, help="frames to time")
    parser.add_argument("--threads", type=int, nargs="*", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--long", type=int, default=10_000, help="frames for the memory run; 0 skips it")
    args = parser.parse_args()
    print(describe_machine())
    with tempfile.TemporaryDirectory() as scratch:
        throughput(args, Path(scratch))
        if args.long:
            memory(args, Path(scratch))


if __name__ == "__main__":
    main()
