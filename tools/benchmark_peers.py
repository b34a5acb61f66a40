"""The bundled models beside small neural networks, on the same images in one run: accuracy and CPU time."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import peer_accuracy as accuracy
from networks import FaceDetectorYN, FastestDet, YoloFastest, YuNet
from peer_accuracy import Row, Sets
from peer_speed import PHOTOS, Ours, crowded_photos, plot, speed, typical_photos
from peer_trials import Detector, Trial
from peers import HogPeople
from timing import FRAME_SIZES, describe_machine, print_row, set_threads

from cv_premap import kernels
from cv_premap.cli.search_options import positive
from cv_premap.datasets.annotations import Annotations, read_annotations
from cv_premap.datasets.images import read_image
from cv_premap.datasets.lists import read_image_list


class Task(NamedTuple):
    peers: Callable[[Path], dict[str, Detector]]  # the first is the yardstick of speed
    parts: dict[str, Callable[[Trial, Sets], Iterator[Row]]]  # the first gives the plotted figure
    typical: Callable[[Sets], Annotations]
    crowded: Callable[[Sets], Annotations]
    least_share: float  # of a photo's width, from which an object's height counts towards a crowd


TASKS = {
    "face": Task(
        lambda weights: {
            "YuNet": YuNet(weights / "yunet_s_dynamic.onnx"),
            "YuNet, half size": YuNet(weights / "yunet_s_dynamic.onnx", 0.5),
            "cv2.FaceDetectorYN": FaceDetectorYN(weights / "yunet_s_640_640.onnx"),
        },
        {
            "wider": accuracy.wider,
            "levels": accuracy.wider_levels,
            "colours": accuracy.colours(accuracy.wider),
            "points": accuracy.points,
            "tilt": accuracy.tilt,
            "cmu": accuracy.cmu,
        },
        lambda sets: sets.wider,
        lambda sets: sets.wider,
        0.05,
    ),
    "person": Task(
        lambda weights: {
            "FastestDet": FastestDet(weights / "FastestDet.onnx", coco_class=0),
            "Yolo-Fastest body": YoloFastest(weights / "yolo-fastest-1.1_body.bin"),
            "cv2.HOGDescriptor": HogPeople(),
        },
        {
            "validation": accuracy.validation,
            "colours": accuracy.colours(accuracy.validation),
            "inria": accuracy.inria,
            "poses": accuracy.poses,
        },
        lambda sets: sets.validation,
        lambda sets: read_annotations(sets.large / "people/crowdhuman.json"),
        0.25,
    ),
    "car": Task(
        lambda weights: {"FastestDet": FastestDet(weights / "FastestDet.onnx", coco_class=2)},
        {"voc": accuracy.voc, "colours": accuracy.colours(accuracy.voc)},
        lambda sets: sets.cars,
        lambda sets: sets.cars,
        0.06,
    ),
}
SPEED_PARTS = dict(zip(("speed", "speed-1080p"), FRAME_SIZES, strict=True))
PARTS = [*dict.fromkeys(part for task in TASKS.values() for part in task.parts), *SPEED_PARTS]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="the folder with faces/, inria/, people-validation/ and voc-cars/")
    add("large", type=Path, help="the folder with wider/, people/ and the networks' weights in peers/")
    add("--models", nargs="+", default=list(TASKS), metavar="NAME[=FILE]", help="such as face car=new.xml")
    add("--parts", nargs="+", choices=PARTS, default=PARTS)
    add("--peers", nargs="*", metavar="NAME", help="only these peers, or none (default: all)")
    add("--photos", type=positive, metavar="N", help="at most this many of each set, evenly spaced")
    add(
        "--min-size",
        type=positive,
        nargs=2,
        metavar=("W", "H"),
        help="the smallest object that our models seek",
    )
    add("--keep", type=Path, metavar="DIR", help="for the peers' detections (default: LARGE/peers/found)")
    add("--plot", type=Path, metavar="FILE", help="draw accuracy against time")
    args = parser.parse_args()
    args.models = [model.partition("=")[::2] for model in args.models]
    for name, _ in args.models:
        if name not in TASKS:
            parser.error(f"the models are {', '.join(TASKS)}, not {name}")
        if args.plot and not {"speed", main_part := next(iter(TASKS[name].parts))} <= set(args.parts):
            parser.error(f"--plot needs the parts speed and {main_part}")
    return args


def measure(name: str, model: str, args: argparse.Namespace) -> Iterator[Row]:
    """Prints the model's table, and yields each row."""
    task, sets = TASKS[name], Sets(args.data, args.large)
    every_peer = task.peers(args.large / "peers")
    peers = {key: peer for key, peer in every_peer.items() if args.peers is None or key in args.peers}
    detectors = {name: Ours(model, args.min_size), **peers}
    trial = Trial(detectors, peers, args.keep or args.large / "peers/found", args.photos)

    def rows() -> Iterator[Row]:
        for part, figures in task.parts.items():
            if part in args.parts:
                yield from figures(trial, sets)
        if sizes := [size for part, size in SPEED_PARTS.items() if part in args.parts]:
            scenery = read_image_list(args.data / "inria/test-bg.txt")
            photos = {
                "typical": typical_photos(task.typical(sets)),
                "empty": [read_image(entry.path) for entry in scenery[:: len(scenery) // PHOTOS][:PHOTOS]],
                "crowded": crowded_photos(task.crowded(sets), task.least_share),
            }
            yield from speed(detectors, photos, next(iter(every_peer)), sizes)

    print_row(["", f"`{model}`", *peers], header=True)
    for row in rows():
        cells = (row.figures.get(key) for key in detectors)
        print_row([row.title, *("" if cell is None else format(cell, row.style) for cell in cells)])
        yield row


def main() -> None:
    args = parse_arguments()
    set_threads(1)
    print(f"{describe_machine()}; kernels for {', '.join(kernels.available())}")
    tables = {name: list(measure(name, model or name, args)) for name, model in args.models}
    if args.plot:
        plot(args.plot, tables)


if __name__ == "__main__":
    main()
