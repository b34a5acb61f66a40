"""The examples in docs/moving-from-cv2.md, run as they are written."""

import re
from pathlib import Path

import cv2
import numpy as np
import pytest
from stock_samples import needs_stock, portrait

import cv_premap

PAGE = Path(__file__).parent.parent / "docs" / "moving-from-cv2.md"
FACES, SCORES, OLD_PEOPLE, NEW_PEOPLE, MARGINS = re.findall(
    r"(?s)```python\n(.*?)```", PAGE.read_text("utf-8")
)


def run(code, frame):
    names = {"cv2": cv2, "cv_premap": cv_premap, "np": np, "frame": frame}
    exec(code, names)
    return names


def overlaps(box, boxes):
    sides = np.minimum(box[:2] + box[2:], boxes[:, :2] + boxes[:, 2:]) - np.maximum(box[:2], boxes[:, :2])
    both = sides.clip(0).prod(axis=1)
    return both / (box[2:].prod() + boxes[:, 2:].prod(axis=1) - both)


@needs_stock
def test_faces():
    names = run(FACES + SCORES, portrait())
    assert overlaps(names["boxes"][0], names["found"].boxes)[0] > 0.7


def test_the_people_recipe_on_an_empty_frame():
    names = run(NEW_PEOPLE + MARGINS, np.zeros((240, 320, 3), np.uint8))
    assert (names["boxes"].shape, names["weights"].shape, names["windows"].shape) == ((0, 4), (0,), (0, 4))


@pytest.mark.skipif(not hasattr(cv2, "HOGDescriptor"), reason="this OpenCV has no HOGDescriptor")
def test_the_people_recipe_finds_whom_hog_descriptor_is_sure_of(shared):
    lines = (shared / "data/inria/test-scenes.info").read_text().splitlines()[::15]
    best = []
    for line in lines:
        frame = cv2.imread(str(shared / "data/inria" / line.split()[0]))
        old, new = run(OLD_PEOPLE, frame), run(NEW_PEOPLE + MARGINS, frame)
        sure = [box for box, weight in zip(old["boxes"], old["weights"], strict=True) if weight > 1.5]
        best += [overlaps(box, new["windows"]).max(initial=0) for box in sure]
    assert len(best) > 10
    assert np.mean(np.array(best) > 0.5) > 0.85
