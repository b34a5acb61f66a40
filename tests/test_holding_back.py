"""Which pictures are held back from training."""

import cv2
import numpy as np
import pytest

from cv_premap.datasets.holding import hold_back
from cv_premap.datasets.pictures import ImageCache, Picture


def texture(seed, height=96, width=128):
    rng = np.random.default_rng(seed)
    waves = sum(cv2.resize(rng.normal(size=(height // n, width // n)), (width, height)) for n in (8, 24))
    return np.clip(128 + 40 * waves, 0, 255).astype(np.uint8)


def photo(name, image, labels=(0,)):
    flags = np.zeros(len(labels), bool)
    boxes = np.tile([10.0, 10, 20, 20], (len(labels), 1))
    return Picture(name, image, boxes, flags, flags, np.array(labels, np.int32))


def divide(pictures, share=0.1):
    return hold_back(pictures, ImageCache(True, 0), share, 100)


def names(pictures):
    return {picture.name for picture in pictures}


def augmented(image, rng):
    warp = cv2.getRotationMatrix2D((64, 48), rng.uniform(-8, 8), rng.uniform(1, 1.15))
    changed = cv2.convertScaleAbs(cv2.warpAffine(image, warp, (128, 96)), alpha=rng.uniform(0.6, 1.1))
    return np.ascontiguousarray(np.rot90(changed[:, :: rng.choice([1, -1])], rng.integers(4)))


def test_the_choice_depends_on_neither_order_nor_names():
    images = [texture(seed) for seed in range(60)]
    forwards = divide([photo(f"a{index}", image) for index, image in enumerate(images)])
    backwards = divide([photo(f"b{index}", image) for index, image in enumerate(images[::-1])])
    assert len(forwards.held_back) == 6 and len(forwards.training) == 54 and not forwards.shares_copies
    assert {id(each.content) for each in forwards.held_back} == {
        id(each.content) for each in backwards.held_back
    }


@pytest.mark.parametrize("kind", ["augmented", "clips", "long videos"])
def test_copies_stay_on_one_side(kind):
    rng = np.random.default_rng(0)
    if kind == "augmented":
        groups = [[texture(seed), *(augmented(texture(seed), rng) for _ in range(3))] for seed in range(40)]
    else:
        count, length = (20, 8) if kind == "clips" else (5, 60)
        pans = [texture(seed, width=320) for seed in range(count)]
        groups = [[pan[:, 3 * frame : 3 * frame + 128] for frame in range(length)] for pan in pans]
    division = divide(
        [photo(str(index), image) for index, group in enumerate(groups) for image in group], 0.05
    )
    assert division.held_back and not division.shares_copies
    assert not names(division.held_back) & names(division.training)


def test_roboflow_copies_are_known_by_name_too():
    pictures = [photo(f"{seed // 3}_jpg.rf.{seed:032x}.jpg", texture(seed)) for seed in range(90)]
    training, held_back, _ = divide(pictures)
    assert held_back and not {p.name[:6] for p in training} & {p.name[:6] for p in held_back}


def test_one_video_is_divided_and_said_to_be():
    pan = texture(0, width=320)
    division = divide([photo(str(frame), pan[:, frame : frame + 128]) for frame in range(80)])
    assert len(division.held_back) == 8 and division.shares_copies


def test_every_class_is_on_both_sides_unless_it_has_one_picture():
    labels = [(0,)] * 70 + [(0, 1), (1,), (2,), (2,), (2,), (3, 0), (4,), (4,), (5,), (5,)]
    training, held_back, _ = divide([photo("", texture(seed), own) for seed, own in enumerate(labels)], 0.05)
    assert {label for picture in training for label in picture.labels} == {0, 1, 2, 3, 4, 5}
    assert {label for picture in held_back for label in picture.labels} == {0, 1, 2, 4, 5}
