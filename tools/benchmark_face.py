"""The face model beside OpenCV's stock cascades: framing, and speed for the same smallest face."""

from __future__ import annotations

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from peers import stock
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

import cv_premap
from cv_premap.datasets.annotations import read_annotations
from cv_premap.datasets.images import read_image
from cv_premap.evaluation.matching import overlaps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with faces/ and people-validation/")
    parser.add_argument("--model", default="face")
    args = parser.parse_args()
    faces, test = cv_premap.CascadeClassifier(args.model), args.data / "faces/test.info"
    print(describe_machine())

    set_threads(1)
    default, gaps = stock("frontalface_default"), []
    for entry in read_annotations(test).images[::2]:
        image = read_image(entry.path, grey=True)
        ours, theirs = (
            np.reshape(one.detectMultiScale(image), (-1, 4)).astype(float) for one in (faces, default)
        )
        for own, other in ((ours[i], theirs[j]) for i, j in np.argwhere(overlaps(ours, theirs) > 0.3)):
            shift = own[:2] + own[2:] / 2 - other[:2] - other[2:] / 2
            gaps.append([own[2] / other[2], *shift / other[2], own[2] == own[3]])
    size, across, down, _ = np.median(gaps, axis=0)
    print(f"\nAgainst frontalface_default on {len(gaps)} faces: {size:.3f} times the size, ", end="")
    print(f"{across:+.3f} across, {down:+.3f} down (medians); {np.mean(gaps, axis=0)[3]:.0%} square")

    alt2 = stock("frontalface_alt2")
    photos = varied_photos(args.data / "people-validation", 3) + varied_photos(args.data / "faces/test", 3)
    print_row(["Smallest face", *(f"Times frontalface_alt2 at {w}x{h}" for w, h in FRAME_SIZES)], header=True)
    for side in (24, faces.getOriginalWindowSize()[0], 60):
        ratios = []
        for size in FRAME_SIZES:
            calls = [
                [
                    partial(one.detectMultiScale, frame_of(photo, size), minSize=(side, side))
                    for one in (alt2, faces)
                ]
                for photo in photos
            ]
            ratios.append(geometric_mean(np.divide(*side_by_side(*pair, rounds=1)) for pair in calls))
        print_row([side, *ratios])


if __name__ == "__main__":
    main()
