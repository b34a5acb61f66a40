"""The accuracy figures of benchmark_peers.py. Each part yields rows with a figure for each detector."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from peer_trials import TILT, Trial, tilting

from cv_premap import Detections
from cv_premap.datasets.annotations import AnnotatedImage, Annotations, read_annotations
from cv_premap.datasets.images import image_size
from cv_premap.datasets.rotation import turned_sizes
from cv_premap.evaluation import Report, score_detections
from cv_premap.evaluation.matching import HIT

HELD_BACK = slice(None, None, 10)  # of a training set's photos, which no bundled model may learn from
LEAST_FACE, LEAST_FACE_WITH_POINTS = 24, 48  # pixels on the shorter side
LEAST_BOX = 16  # smaller detections are not aimed at the faces that count, so they cost nothing
WIDER_THRESHOLDS = 1000
LEAST_PERSON, WIDE_PERSON = 100, 0.6  # pixels of height, and width over height


class Row(NamedTuple):
    title: str
    figures: dict[str, float | None]
    style: str = ".3f"


@dataclass
class Sets:
    data: Path
    large: Path

    @cached_property
    def wider(self) -> Annotations:
        return read_annotations(self.large / "wider/val.json")

    @cached_property
    def validation(self) -> Annotations:
        return read_annotations(self.data / "people-validation/scenes.info")

    @cached_property
    def cars(self) -> Annotations:
        return read_annotations(self.data / "voc-cars/test", "car")

    def held_back(self, name: str) -> Annotations:
        whole = read_annotations(self.large / name)
        return replace(whole, images=whole.images[HELD_BACK])


def only(truth: Annotations, counts: Callable[[AnnotatedImage], np.ndarray]) -> Annotations:
    """The other boxes are like VOC's difficult ones: a detection on one is neither right nor wrong."""
    images = [replace(entry, ignored=entry.ignored | ~counts(entry)) for entry in truth.images]
    return replace(truth, images=images, ignored_are_crowds=False)


def at_least(truth: Annotations, side: int) -> Annotations:
    return only(truth, lambda entry: entry.boxes[:, 2:].min(axis=1) >= side)


def reports(
    trial: Trial, title: str, truth: Annotations, change: str = "plain", **settings
) -> dict[str, Report]:
    truth = trial.subset(truth)
    return {
        name: score_detections(found, truth, threshold=trial.detectors[name].threshold, **settings)
        for name, found in trial.run(title, truth, change).items()
    }


def row(title: str, scored: dict[str, Report], figure: str, style: str = ".3f") -> Row:
    photos = next(iter(scored.values())).images
    return Row(
        f"{title} ({photos:,} photos)", {name: getattr(each, figure) for name, each in scored.items()}, style
    )


def wider(trial: Trial, sets: Sets, change: str = "plain") -> Iterator[Row]:
    truth = trial.subset(at_least(sets.wider, LEAST_FACE))
    scored = {
        name: score_detections([each[each.boxes[:, 2:].min(axis=1) >= LEAST_BOX] for each in found], truth)
        for name, found in trial.run("wider", truth, change).items()
    }
    yield row(f"WIDER AP, faces of {LEAST_FACE} pixels or more", scored, "average_precision")


def wider_levels(trial: Trial, sets: Sets) -> Iterator[Row]:
    """WIDER's own protocol counts a box's last row and column, and tries 1,000 evenly spaced thresholds."""
    objects = json.loads((sets.large / "wider/val.json").read_text())
    names = {image["id"]: Path(image["file_name"]).name for image in objects["images"]}
    levels = {(names[item["image_id"]], *item["bbox"]): item["levels"] for item in objects["annotations"]}
    truth, grown = trial.subset(sets.wider), (0, 0, 1, 1)

    def by_protocol(found: list[Detections]) -> list[tuple[np.ndarray, np.ndarray]]:
        scores = np.concatenate([each.scores for each in found])
        step = (np.ptp(scores) or 1) / WIDER_THRESHOLDS
        return [(each.boxes + grown, (each.scores - scores.min()) // step) for each in found]

    found = {name: by_protocol(each) for name, each in trial.run("wider", truth).items()}
    for level in ("easy", "medium", "hard"):

        def counts(entry: AnnotatedImage, level: str = level) -> np.ndarray:
            return np.array([level in levels[(entry.path.name, *box)] for box in entry.boxes.tolist()], bool)

        images = [replace(entry, boxes=entry.boxes + grown) for entry in only(truth, counts).images]
        scored = {name: score_detections(each, images) for name, each in found.items()}
        yield row(f"WIDER {level}", scored, "average_precision")


def points(trial: Trial, sets: Sets) -> Iterator[Row]:
    scored = reports(
        trial, "wider-train", at_least(sets.held_back("wider/train.json"), LEAST_FACE_WITH_POINTS)
    )
    yield row(
        f"Key-point error, faces of {LEAST_FACE_WITH_POINTS} pixels or more", scored, "point_error", ".1%"
    )


def tilt(trial: Trial, sets: Sets) -> Iterator[Row]:
    """Of a detector's hits at its own threshold, the share that it finds again in the tilted photo."""
    truth = at_least(sets.wider, LEAST_FACE)
    tilted, scored = trial.run("wider", trial.subset(truth), "tilted"), {}
    for name, upright in reports(trial, "wider", truth).items():
        expected = []
        for scene in upright.scenes:
            boxes = scene.found.boxes[(scene.outcomes == HIT) & (scene.found.scores >= upright.threshold)]
            matrix, _ = tilting(image_size(scene.truth.path))
            centres = (boxes[:, :2] + boxes[:, 2:] / 2) @ matrix[:, :2].T + matrix[:, 2]
            sizes = turned_sizes(boxes[:, 2:], np.full(len(boxes), np.radians(TILT)))
            expected.append(np.hstack([centres - sizes / 2, sizes]))
        scored[name] = score_detections(tilted[name], expected, threshold=upright.threshold)
    yield row(f"Detections that survive a tilt of {TILT} degrees", scored, "recall", ".1%")


def cmu(trial: Trial, sets: Sets) -> Iterator[Row]:
    scored = reports(trial, "cmu", read_annotations(sets.data / "faces/test.info"), iou=0.3)
    yield row("CMU+MIT AP at IoU 0.3", scored, "average_precision")


def inria(trial: Trial, sets: Sets) -> Iterator[Row]:
    scored = reports(trial, "inria", read_annotations(sets.data / "inria/test-scenes.info"))
    yield row("INRIA log-average miss", scored, "log_average_miss", ".1%")
    yield row("INRIA AP at IoU 0.75", scored, "average_precision_75")


def validation(trial: Trial, sets: Sets, change: str = "plain") -> Iterator[Row]:
    scored = reports(trial, "validation", sets.validation, change)
    yield row("Validation log-average miss", scored, "log_average_miss", ".1%")
    yield row("Validation AP at IoU 0.75", scored, "average_precision_75")


def poses(trial: Trial, sets: Sets) -> Iterator[Row]:
    """VOC does not label poses. A wide box counts as waist-up if the photo cuts it, or else as seated."""
    truth = sets.held_back("people/voc.json")
    for pose in ("standing", "seated", "waist-up"):

        def counts(entry: AnnotatedImage, pose: str = pose) -> np.ndarray:
            _, top, width, height = entry.boxes.T
            is_wide, is_cut = width >= WIDE_PERSON * height, top + height >= 0.98 * image_size(entry.path)[1]
            return (
                (height >= LEAST_PERSON)
                & (is_wide == (pose != "standing"))
                & (is_cut == (pose == "waist-up"))
            )

        posed = only(truth, counts)
        if all(entry.ignored.all() for entry in trial.subset(posed).images):
            continue
        scored = reports(trial, "voc-people", posed, aspect=None)
        title = f"Found at 0.1 false boxes a photo, of {next(iter(scored.values())).objects} {pose} people"
        yield Row(title, {name: 1 - each.miss_curve.miss_at(0.1) for name, each in scored.items()}, ".1%")


def voc(trial: Trial, sets: Sets, change: str = "plain") -> Iterator[Row]:
    yield row(
        "VOC 2007 eleven-point AP", reports(trial, "cars", sets.cars, change), "average_precision_voc07"
    )


def colours(part: Callable[..., Iterator[Row]]) -> Callable[[Trial, Sets], Iterator[Row]]:
    """The first figure of another part, on frames as other scripts pass them."""

    def rows(trial: Trial, sets: Sets) -> Iterator[Row]:
        for change in ("grey", "equalised", "RGB"):
            first = next(part(trial, sets, change))
            yield first._replace(title=f"{first.title}, {change}")

    return rows
