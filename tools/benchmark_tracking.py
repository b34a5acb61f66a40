"""The accuracy and cost of `Tracker` beside ByteTrack, the cost of a still frame, and what `--blur` hides.

Scores come from motmetrics. The peers need `pip install onnxruntime rich` and
`pip install --no-deps trackers`, which would otherwise bring a second OpenCV.
"""

from __future__ import annotations

import argparse
import hashlib
import itertools
import pickle
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import tracking_trials as trials
from networks import FastestDet
from peer_accuracy import LEAST_FACE
from timing import describe_machine, frame_of, print_row, set_threads
from tracking_trials import Clip, Run

import cv_premap
from cv_premap.datasets.annotations import read_annotations
from cv_premap.datasets.images import read_image
from cv_premap.video import hiding

PARTS = "clips", "harder", "still", "blur"
HIDDEN_SHARE = 0.9  # of a face's box, from which it counts as hidden
NEAR = 0.5  # of a face's width and height, on each side of its box
LENIENCE = 4  # ByteTrack also gets our boxes that score this far under the threshold, as Tracker does
TIMED_STEP = 16  # detection is timed on one frame in so many, in turn with the tracker


def read_clips(args: argparse.Namespace) -> list[Clip]:
    video = args.data / "video"
    clips = [
        trials.read_clip("vtest", 10, video / "vtest.avi", video / "vtest-truth.txt", args.keep, (20, 50))
    ]
    for folder in (args.large / "tracks" / name for name in ("TUD-Stadtmitte", "TUD-Campus")):
        clips.append(
            trials.read_clip(folder.name, 25, folder / "img1/%06d.jpg", folder / "gt/gt.txt", args.keep)
        )
    return clips


def harder(vtest: Clip, stadtmitte: Clip) -> list[Clip]:
    changes = trials.panned, trials.shaken, trials.relit, trials.cut_up
    return [
        *(change(vtest) for change in changes),
        trials.thinned(vtest, 2),
        trials.panned(stadtmitte),
        trials.thinned(stadtmitte, 5),
    ]


def kept_run(args: argparse.Namespace, key: str, clip: Clip, find: Callable) -> Run:
    path = args.keep / f"{clip.name} {key}.pickle"
    if not path.exists():
        path.write_bytes(pickle.dumps(trials.timed(find, clip.frames())))
    return pickle.loads(path.read_bytes())


def compare(args: argparse.Namespace, clip: Clip) -> None:
    classifier = cv_premap.CascadeClassifier(args.person)
    tracker, numbers, detecting = cv_premap.Tracker(classifier, min_size=clip.min_size), itertools.count(), []

    def frames():
        for frame in clip.frames():
            yield frame
            if next(numbers) % TIMED_STEP == 0:
                detecting.extend(
                    trials.timed(
                        lambda image: classifier.detect(image, min_size=clip.min_size), [frame]
                    ).seconds
                )

    def report(name: str, found: list[cv_premap.Detections], seconds: np.ndarray) -> None:
        mota, idf1, *errors = trials.score(found, clip.truth).values()
        costs = (
            1000 * seconds.mean(),
            f"{seconds.mean() / np.mean(detecting):.0%}",
            1000 * np.quantile(seconds, 0.99),
        )
        print_row([clip.name, name, f"{mota:.3f}", f"{idf1:.3f}", *map(int, errors), *costs])

    report("Tracker", *trials.timed(tracker.update, frames()))
    if "every-frame" in args.peers:
        threshold = classifier.model.min_score
        digest = hashlib.sha256(Path(cv_premap.model_path(args.person)).read_bytes()).hexdigest()[:12]
        run = kept_run(
            args, digest, clip, lambda frame: classifier.detect(frame, threshold - LENIENCE, clip.min_size)
        )
        chances = (
            each.replace(scores=0.5 + 0.5 * np.tanh((each.scores - threshold) / 10)) for each in run.found
        )
        report("`detect`, ByteTrack", trials.byte_tracked(chances, clip.rate, 0.5), np.array(detecting))
    if "FastestDet" in args.peers:
        network = FastestDet(args.large / "peers/FastestDet.onnx", coco_class=0)
        run = kept_run(args, "FastestDet", clip, lambda frame: network.detect(frame, 0.4))
        report(
            "FastestDet, ByteTrack", trials.byte_tracked(run.found, clip.rate, network.threshold), run.seconds
        )


def still(args: argparse.Namespace, photo: np.ndarray) -> None:
    """Each frame is written just before it is tracked, as a decoder's is."""
    scene, rng = frame_of(photo, (1920, 1080)), np.random.default_rng(0)
    print_row(["Noise, grey levels", "People", "Mean ms", "99th percentile"], header=True)
    for deviation in (2, 5, 10):
        noise = rng.normal(0, deviation, (1080 + 200, 1920, 1)).round().astype(np.int16).repeat(3, axis=2)
        frames = (cv2.add(scene, noise[top : top + 1080], dtype=cv2.CV_8U) for top in rng.permutation(200))
        run = trials.timed(cv_premap.Tracker(args.person).update, frames)
        print_row(
            [
                deviation,
                len(run.found[-1]),
                1000 * run.seconds[1:].mean(),
                1000 * np.quantile(run.seconds[1:], 0.99),
            ]
        )


def painted(shape: tuple[int, ...], boxes: np.ndarray, margin: float) -> np.ndarray:
    mask = np.zeros(shape[:2], bool)
    for left, top, right, bottom in hiding.grown_corners(boxes, margin):
        mask[top:bottom, left:right] = True
    return mask


def blur(args: argparse.Namespace) -> None:
    classifier = cv_premap.CascadeClassifier(cv_premap.CascadeClassifier(args.face).model.thorough())
    settings = hiding.lenient_search(classifier.model, None, None)
    entries = read_annotations(args.large / "wider/val.json").images[:: args.step]
    shares, spoilt, elsewhere = [], 0, 0
    for entry in entries:
        image = read_image(entry.path)
        hidden = painted(image.shape, classifier.detect(image, *settings).boxes, hiding.MARGIN)
        faces = entry.boxes[~entry.ignored & (entry.boxes[:, 2:].min(axis=1) >= LEAST_FACE)]
        shares += [
            hidden[top:bottom, left:right].mean()
            for left, top, right, bottom in hiding.grown_corners(faces, 0)
        ]
        far = ~painted(image.shape, entry.boxes, NEAR)
        spoilt, elsewhere = spoilt + np.count_nonzero(hidden & far), elsewhere + np.count_nonzero(far)
    print_row(["Photos", "Faces", "Hidden", "Pixels hidden that are not near a face"], header=True)
    print_row(
        [
            len(entries),
            len(shares),
            f"{np.mean(np.array(shares) >= HIDDEN_SHARE):.1%}",
            f"{spoilt / elsewhere:.1%}",
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="the folder with video/")
    add("large", type=Path, help="the folder with tracks/, wider/ and the networks' weights in peers/")
    add("--person", default="person", metavar="MODEL")
    add("--face", default="face", metavar="MODEL")
    add("--parts", nargs="+", choices=PARTS, default=PARTS)
    add("--peers", nargs="*", choices=("every-frame", "FastestDet"), default=("every-frame", "FastestDet"))
    add("--step", type=int, default=1, help="blur one in so many of WIDER's photos")
    add("--keep", type=Path, metavar="DIR", help="for frames and detections (default: LARGE/tracks/kept)")
    args = parser.parse_args()
    args.keep = args.keep or args.large / "tracks/kept"
    args.keep.mkdir(parents=True, exist_ok=True)
    set_threads(1)
    print(describe_machine())
    clips = read_clips(args)
    if chosen := clips * ("clips" in args.parts) + harder(*clips[:2]) * ("harder" in args.parts):
        costs = "ms a frame", "Share of `detect`", "99th percentile"
        print_row(["Video", "Method", "MOTA", "IDF1", "Misses", "False", "Switches", *costs], header=True)
        for clip in chosen:
            compare(args, clip)
    if "still" in args.parts:
        still(args, next(iter(clips[0].frames())))
    if "blur" in args.parts:
        blur(args)


if __name__ == "__main__":
    main()
