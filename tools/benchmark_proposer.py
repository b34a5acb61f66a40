"""The proposer's recall against its time, with and without pre-mapping, on a split of a labelled set."""

from __future__ import annotations

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits
from timing import FRAME_SIZES, describe_machine, frame_of, print_row, set_threads, side_by_side

from cv_premap.datasets.annotations import AnnotatedImage, Annotations, read_annotations
from cv_premap.datasets.images import read_image
from cv_premap.datasets.pictures import read_positives
from cv_premap.detections import Detections
from cv_premap.engine.grid import size_of
from cv_premap.engine.sizes import SizeLimits
from cv_premap.evaluation.matching import overlaps
from cv_premap.families.premapped.detector import PremappedDetector
from cv_premap.families.premapped.training.proposer import recipe, train_proposer
from cv_premap.families.premapped.training.run import memory_shares
from cv_premap.training.log import TrainingLog
from cv_premap.training.options import TrainingOptions
from cv_premap.training.steps import Request, RunSteps

TIMED_FRAMES = 10


def train(labelled: Annotations, **settings: object) -> tuple[TrainingOptions, PremappedDetector]:
    options = TrainingOptions.from_given(feature_type="HOG", hold_back=0, **settings)
    request = Request(labelled, None, read_positives(labelled, None, None), options, None, TrainingLog())
    options, model, _ = train_proposer(RunSteps(request, memory_shares(options), grey=False), options, None)
    return options, model.detector()


def propose(detector: PremappedDetector, image: np.ndarray) -> Detections:
    plan = detector.plan(size_of(image), detector.model.scale_step, SizeLimits())
    return detector.propose(detector.grid.pyramid(image, plan.layers), plan)


def recall(detector: PremappedDetector, photos: list[AnnotatedImage], least_side: int) -> tuple[float, float]:
    """The share of the objects that have a proposal, and the proposals for each 640x480 pixels."""
    found, proposals, pixels = [], 0, 0
    for photo in photos:
        image = read_image(photo.path)
        boxes = propose(detector, image).boxes
        objects = photo.boxes[~photo.ignored & (photo.boxes[:, 2:].max(axis=1) >= least_side)]
        found.extend((overlaps(boxes, objects) >= recipe.USEFUL_IOU).any(axis=0))
        proposals, pixels = proposals + len(boxes), pixels + image.shape[0] * image.shape[1]
    return float(np.mean(found)), float(proposals * np.prod(FRAME_SIZES[0]) / pixels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annotations", type=Path, help="a training set; a quarter of it is used to measure")
    parser.add_argument("--class", dest="label", help="the classes to read")
    parser.add_argument("--photos", type=int, help="use only this many")
    parser.add_argument("--least-side", type=int, default=0, help="count only objects with a side this long")
    parser.add_argument("--mappings", nargs="+", default=["MIM", "NONE"])
    parser.add_argument("--rates", nargs="+", type=float, default=[None], help="values of -maxFalseAlarmRate")
    arguments = parser.parse_args()
    set_threads(1)
    threadpool_limits(1)
    labelled = read_annotations(arguments.annotations, arguments.label)
    order = np.random.default_rng(0).permutation(len(labelled.images))[: arguments.photos]
    measured, training = ([labelled.images[i] for i in part] for part in np.split(order, [len(order) // 4]))
    rows, detectors = [], []
    for mapping in arguments.mappings:
        for rate in arguments.rates:
            start = time.process_time()
            options, detector = train(
                replace(labelled, images=training), pre_map=mapping, max_false_alarm_rate=rate
            )
            seconds = time.process_time() - start
            share, count = recall(detector, measured, arguments.least_side)
            rows.append([mapping, options.max_false_alarm_rate, seconds, f"{share:.1%}", count])
            detectors.append(detector)
    frames = [frame_of(read_image(photo.path), FRAME_SIZES[0]) for photo in measured[:TIMED_FRAMES]]
    times = side_by_side(*(lambda d=d: [propose(d, frame) for frame in frames] for d in detectors), rounds=9)
    print(describe_machine())
    print_row(["Mapping", "Rate", "Training, s", "Recall", "Boxes a frame", "ms at 640x480"], header=True)
    for row, seconds in zip(rows, times, strict=True):
        print_row([*row, 1000 * seconds / len(frames)])


if __name__ == "__main__":
    main()
