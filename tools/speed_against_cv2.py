"""Prints, as JSON, the CPU milliseconds a frame of cv2 and of each instruction set. Boxes must be equal.

check_builds.py runs it under Wine and on Linux. It needs no data; benchmark_stock.py is the full benchmark.
"""

from __future__ import annotations

import json
import time
from functools import partial

import cv2
import numpy as np
from matplotlib.cbook import get_sample_data
from timing import frame_of, geometric_mean, set_threads

import cv_premap
from cv_premap import kernels

CASCADES = ("frontalface_default", "frontalface_alt2", "eye")
ROUNDS = 3
SAMPLE_SECONDS = 0.25  # Windows counts CPU time in steps of about 16 ms


def seconds_a_call(call: partial[object]) -> float:
    start, calls = time.process_time(), 0
    while (spent := time.process_time() - start) < SAMPLE_SECONDS:
        call()
        calls += 1
    return spent / calls


def milliseconds(path: str, frame: np.ndarray) -> np.ndarray:
    calls = [partial(cv2.CascadeClassifier(path).detectMultiScale, frame)]
    expected = calls[0]()
    for isa in kernels.available():
        kernels.use(isa)
        calls.append(partial(cv_premap.CascadeClassifier(path).detectMultiScale, frame))
        if not np.array_equal(calls[-1](), expected):
            raise SystemExit(f"{path} gave other boxes than cv2 with {isa}")
    return 1000 * np.min([[seconds_a_call(call) for call in calls] for _ in range(ROUNDS)], axis=0)


def main() -> None:
    set_threads(1)
    frame = frame_of(cv2.imread(str(get_sample_data("grace_hopper.jpg", asfileobj=False))), (640, 480))
    times = np.array([milliseconds(cv_premap.model_path(name), frame) for name in CASCADES])
    print(json.dumps(dict(zip(["cv2", *kernels.available()], map(geometric_mean, times.T), strict=True))))


if __name__ == "__main__":
    main()
