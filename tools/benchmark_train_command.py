"""Trains on public sets with `cv-premap train` and no tuning flag, and measures the cost and the result."""

from __future__ import annotations

import argparse
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from networks import FastestDet
from peer_accuracy import LEAST_FACE, at_least
from timing import describe_machine, geometric_mean, print_row, set_threads, side_by_side
from training_runs import measure

import cv_premap
from cv_premap.datasets.annotations import Annotations, read_annotations
from cv_premap.datasets.images import image_size, read_image
from cv_premap.datasets.lists import read_image_list
from cv_premap.evaluation.matching import overlaps

TRAIN = [sys.executable, "-m", "cv_premap.cli.main", "train"]
PLATE_TURN = 30  # degrees


class Trial(NamedTuple):
    training: Path
    test: Path
    label: str | None = None
    flags: tuple[object, ...] = ()


def trials(data: Path, large: Path, work: Path) -> dict[str, Trial]:
    aerial = Trial(large / "aerial/train", large / "aerial/test", "0")
    return {
        "bccd": Trial(*(data / f"bccd/ImageSets/Main/{part}.txt" for part in ("trainval", "test"))),
        "cards": Trial(large / "cards/train", large / "cards/test"),
        "signs": Trial(large / "signs/train.json", large / "signs/test.json"),
        "aerial": aerial,
        "aerial-turned": aerial._replace(flags=("--rotation", 180)),
        "plates": Trial(work / "upright/plates.info", work / "turned/plates.info", flags=("--rotation", 45)),
        "wider": Trial(large / "wider/train.json", large / "wider/val.json"),
    }


def write_plates(info: Path, backgrounds: Path, count: int, degrees: float) -> None:
    """Made-up number plates on photos. Those in pictures with odd numbers are turned the other way."""
    info.parent.mkdir(parents=True, exist_ok=True)
    rng, lines = np.random.default_rng(count), []
    for index, entry in enumerate(read_image_list(backgrounds)[:count]):
        photo = cv2.resize(read_image(entry.path), (400, 300), interpolation=cv2.INTER_AREA)
        plate = np.full((60, 240, 3), rng.integers(170, 255, 3), np.uint8)
        cv2.putText(
            plate, "".join(rng.choice(list("ABCEHKMPTX0123456789"), 6)), (14, 46), 0, 1.6, (20,) * 3, 4
        )
        cv2.rectangle(plate, (2, 2), (237, 57), (20,) * 3, 3)
        placing = cv2.getRotationMatrix2D(
            (120, 30), degrees if index % 2 else -degrees, rng.uniform(0.3, 0.7)
        )
        placing[:, 2] += rng.uniform((90, 70), (310, 230)) - (120, 30)
        cv2.warpAffine(
            cv2.GaussianBlur(plate, (3, 3), 0), placing, (400, 300), photo, borderMode=cv2.BORDER_TRANSPARENT
        )
        corners = np.array([(0, 0, 1), (240, 0, 1), (0, 60, 1), (240, 60, 1)]) @ placing.T
        cv2.imwrite(str(info.parent / f"{index}.jpg"), photo)
        lines.append(
            f"{index}.jpg 1 " + " ".join(f"{v:.0f}" for v in (*corners.min(axis=0), *np.ptp(corners, axis=0)))
        )
    info.write_text("\n".join(lines))


def found_for_each(model: cv_premap.CascadeClassifier, truth: Annotations):
    """Each object's photo and index, and its detection at the default threshold, if it has one."""
    for entry in truth.images:
        found = model.detect(read_image(entry.path))
        close = overlaps(found.boxes.astype(float), entry.boxes) >= 0.5
        for index, label in enumerate(entry.labels):
            is_named = len(found.names) == 1 or np.array(found.names)[found.labels] == truth.names[label]
            yield entry, index, found[close[:, index] & is_named][:1]


def white_cells(model: cv_premap.CascadeClassifier, truth: Annotations) -> str:
    found = {True: [], False: []}
    for entry, index, match in found_for_each(model, truth):
        if truth.names[entry.labels[index]] == "WBC":
            box = entry.boxes[index]
            found[bool(min(*box[:2], *(image_size(entry.path) - box[:2] - box[2:])) <= 2)].append(len(match))
    at_edge, inside = (f"{sum(found[is_cut])} of {len(found[is_cut])}" for is_cut in (True, False))
    return f"White cells found: {at_edge} at the edge, and {inside} inside"


def turned_plates(model: cv_premap.CascadeClassifier, truth: Annotations) -> str:
    errors = [
        abs(match.angles[0] - (-PLATE_TURN if int(entry.path.stem) % 2 else PLATE_TURN))
        for entry, _, match in found_for_each(model, truth)
        if len(match)
    ]
    return (
        f"Turned plates found: {len(errors)} of {len(truth.images)}, off by {np.median(errors):.1f} degrees"
    )


def frame_times(
    model: cv_premap.CascadeClassifier, truth: Annotations, peer: FastestDet
) -> tuple[float, float]:
    """Milliseconds for a photo resized to 640x480, and how many of those the peer's bare pass takes."""
    set_threads(1)
    frames = [
        cv2.resize(read_image(entry.path), (640, 480)) for entry in truth.images[:: len(truth.images) // 12]
    ]
    times = [side_by_side(lambda frame=frame: model.detect(frame), peer.bare_pass(frame)) for frame in frames]
    return 1000 * geometric_mean(ours for ours, _ in times), geometric_mean(
        theirs / ours for ours, theirs in times
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with bccd/ and inria/")
    parser.add_argument("large", type=Path, help="the folder with cards/, signs/, aerial/, wider/ and peers/")
    parser.add_argument(
        "work", type=Path, help="a folder for the runs; one that is finished is only measured"
    )
    parser.add_argument("--sets", nargs="+", choices=trials(Path(), Path(), Path()))
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    known, remarks = trials(args.data, args.large, args.work), []
    peer = FastestDet(args.large / "peers/FastestDet.onnx", 0)
    print(describe_machine())
    columns = (
        "CPU s",
        "Wall s",
        "Peak MiB",
        "AP",
        "AP 0.5 to 0.95",
        "Recall",
        "False a photo",
        "ms",
        "Times FastestDet",
    )
    print_row(["Set", *columns], header=True)
    for name in args.sets or known:
        trial, folder, costs = known[name], args.work / f"{name}-{args.threads}", ["", "", ""]
        if name == "plates":
            write_plates(trial.training, args.data / "inria/train-bg.txt", 300, 0)
            write_plates(trial.test, args.data / "inria/test-bg.txt", 200, PLATE_TURN)
        if not (folder / "report.html").exists():
            folder.mkdir(parents=True, exist_ok=True)
            flags = [
                *trial.flags,
                *(("--class", trial.label) if trial.label else ()),
                "--threads",
                args.threads,
            ]
            start = time.perf_counter()
            cost = measure(
                [*TRAIN, trial.training, "--out", folder, *flags], args.work / f"{folder.name}.log"
            )
            costs = [round(value) for value in (cost.cpu_seconds, time.perf_counter() - start, cost.peak_mib)]
        model, truth = (
            cv_premap.CascadeClassifier(folder / "cascade.xml"),
            read_annotations(trial.test, trial.label),
        )
        if name == "wider":
            truth = at_least(replace(truth, images=truth.images[::10]), LEAST_FACE)
        report = cv_premap.evaluate(model, truth)
        rates = report.average_precision, report.average_precision_coco, report.recall
        times = frame_times(model, truth, peer)
        print_row(
            [name, *costs, *(f"{rate:.3f}" for rate in rates), report.false_positives_per_image, *times]
        )
        if remark := {"bccd": white_cells, "plates": turned_plates}.get(name):
            remarks.append(remark(model, truth))
    print("", *remarks, sep="\n")


if __name__ == "__main__":
    main()
