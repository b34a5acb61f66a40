"""The worst misses and false alarms of an evaluation, as small annotated pictures."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import NamedTuple, cast

import cv2
import numpy as np

from cv_premap.arrays import Floats, Image
from cv_premap.datasets.images import read_image
from cv_premap.drawing.boxes import as_bgr, draw_box
from cv_premap.engine.threads import threaded_map
from cv_premap.errors import InputError
from cv_premap.evaluation.matching import FALSE, overlaps, reshaped
from cv_premap.evaluation.scenes import Scene
from cv_premap.wording import legible

TRUE_COLOUR, FOUND_COLOUR = (255, 200, 60), (40, 150, 255)  # BGR: blue and orange suit colour-blind eyes too

_TILE = 224  # pixels
_CONTEXT = 1.7  # a tile's side over the box's longer one
_NEAR = 0.1  # the IoU from which a box has to do with another
_MOST_OF_ONE_PICTURE = 4  # while other pictures have mistakes to show


class Mistake(NamedTuple):
    picture: Image  # BGR
    source: str  # the name of the picture that it is cut from
    caption: str
    score: float  # -inf for an object that is never found


class _Case(NamedTuple):
    scene: Scene
    is_miss: bool
    box: Floats
    score: float


def _read_file(scene: Scene) -> tuple[str, Image]:
    if scene.truth.path is None:
        raise InputError("mistakes can be shown only for annotations that name their pictures")
    return scene.truth.path.name, read_image(scene.truth.path)


def worst_mistakes(
    scenes: Sequence[Scene],
    thresholds: tuple[float, float],
    iou: float = 0.5,
    most: int = 60,
    read: Callable[[Scene], tuple[str, Image]] = _read_file,
) -> tuple[list[Mistake], list[Mistake]]:
    """The misses, from the lowest score up, and the false alarms, from the highest down.

    They are mistakes somewhere in the range `thresholds`. `read` gives the name and pixels of a picture.
    """
    lowest, highest = thresholds
    misses, alarms = [], []
    scenes_of = defaultdict(list)
    for scene in scenes:
        scenes_of[scene.picture].append(scene)
        true, found = scene.true_scores, scene.found
        missed = ~scene.truth.ignored & ((scene.takers < 0) | (true < highest))
        misses += [_Case(scene, True, scene.truth.boxes[i], true[i]) for i in np.flatnonzero(missed)]
        false = np.flatnonzero((scene.outcomes == FALSE) & (found.scores >= lowest))[:most]
        alarms += [_Case(scene, False, found.boxes[i], found.scores[i]) for i in false]
    # Of objects that are never found, the largest are the least excusable.
    misses = _varied(sorted(misses, key=lambda case: (case.score, -case.box[2:].prod())), most)
    alarms = _varied(sorted(alarms, key=lambda case: -case.score), most)
    cases = [*misses, *alarms]

    def show(picture: int) -> dict[int, Mistake]:
        source, image = read(scenes_of[picture][0])
        return {
            place: _mistake(case, scenes_of[picture], source, image, iou)
            for place, case in enumerate(cases)
            if case.scene.picture == picture
        }

    with closing(threaded_map(show, {case.scene.picture for case in cases})) as parts:
        shown = {place: mistake for part in parts for place, mistake in part.items()}
    ordered = [shown[place] for place in range(len(cases))]
    return ordered[: len(misses)], ordered[len(misses) :]


def _varied(cases: list[_Case], most: int) -> list[_Case]:
    """The first cases, in order, without letting one crowded picture fill the gallery."""
    seen: Counter[int] = Counter()
    surplus = []
    for case in cases:
        seen[case.scene.picture] += 1
        surplus.append(seen[case.scene.picture] > _MOST_OF_ONE_PICTURE)
    return [cases[index] for index in sorted(np.argsort(surplus, kind="stable")[:most])]


def _mistake(case: _Case, scenes: Sequence[Scene], source: str, image: Image, iou: float) -> Mistake:
    """`scenes` are those of all classes in the case's picture."""
    sides = [(scene.name, scene.found.boxes if case.is_miss else scene.truth.boxes) for scene in scenes]
    names = [name for name, boxes in sides for _ in boxes]
    others = np.concatenate([boxes for _, boxes in sides])
    overlap = overlaps(reshaped(case.box[None], case.scene.aspect), reshaped(others, case.scene.aspect))[0]
    nearest = int(overlap.argmax()) if overlap.max(initial=0) >= _NEAR else None

    if case.is_miss and np.isfinite(case.score):
        reason = "under the threshold"
    elif nearest is None:
        reason = "no box near it" if case.is_miss else "no label here"
    elif overlap[nearest] < iou:
        reason = f"the nearest {'box' if case.is_miss else 'label'} has IoU {overlap[nearest]:.2f}"
    elif names[nearest] != case.scene.name:
        reason = f"{'taken for' if case.is_miss else 'labelled'} {names[nearest]}"
    else:
        reason = "its box went to a neighbour" if case.is_miss else "a second box on one object"

    colours = (TRUE_COLOUR, FOUND_COLOUR) if case.is_miss else (FOUND_COLOUR, TRUE_COLOUR)
    tile, place = _tile(image, case.box)
    if nearest is not None:
        draw_box(tile, place(others[nearest]), colours[1], 3)
    draw_box(tile, place(case.box), colours[0], 4)
    score = f" {case.score:.3g}" if np.isfinite(case.score) else ""
    return Mistake(tile, legible(source), legible(f"{case.scene.name}{score}: {reason}"), float(case.score))


def _tile(image: Image, box: Floats) -> tuple[Image, Callable[[Floats], list[int]]]:
    """The box's surroundings on a square, and the function that moves a box of the image onto it."""
    side = max(_CONTEXT * box[2:].max(), 32)
    corner = box[:2] + (box[2:] - side) / 2
    size = np.array(image.shape[1::-1])
    start = np.clip(corner, 0, size - 1).astype(int)
    end = np.clip(corner + side, start + 1, size).astype(int)
    part = as_bgr(image[start[1] : end[1], start[0] : end[0]])
    zoom = _TILE / max(part.shape[:2])
    width, height = (max(1, round(length * zoom)) for length in end - start)
    left, top = (_TILE - width) // 2, (_TILE - height) // 2
    tile = np.full((_TILE, _TILE, 3), 40, np.uint8)
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    tile[top : top + height, left : left + width] = cv2.resize(part, (width, height), interpolation=method)

    def place(box: Floats) -> list[int]:
        moved = (box - (*start, 0, 0)) * zoom + (left, top, 0, 0)
        return cast("list[int]", np.rint(moved).astype(int).tolist())

    return tile, place
