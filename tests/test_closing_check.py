"""The check at the end of training says what the detector really does, and how far that can be trusted."""

import re

import cv2
import numpy as np
import pytest
from ring_scenes import backgrounds, scenes

import cv_premap
from cv_premap.datasets.vec import write_vec
from cv_premap.evaluation import score_detections
from cv_premap.families.opencv.training import run as opencv_run
from cv_premap.families.premapped.training import calibration
from cv_premap.families.premapped.training import run as premapped_run
from cv_premap.training import check
from cv_premap.training.findings import findings
from cv_premap.training.log import TrainingLog
from cv_premap.training.record import ClassCount, HeldBack
from cv_premap.wording import plain

LBP = {"feature_type": "LBP", "num_neg": 200, "num_features": 40, "num_stages": 4}
HOG = {
    "feature_type": "HOG",
    "refine": False,
    "num_neg": 200,
    "augment": 2,
    "max_weak_count": 4,
    "num_stages": 3,
}


def said(positives, scenery, **settings):
    """Why training stopped and what the check found, as one text."""
    log, lines = TrainingLog(), []
    log.checked, log.stop = lines.extend, lines.append
    cv_premap.train(positives, scenery, log=log, **LBP | settings)
    return "\n".join(lines)


def crops(labelled, side=24):
    return [
        cv2.resize(image[y : y + h, x : x + w], (side, side), interpolation=cv2.INTER_AREA)
        for image, ((x, y, w, h),) in labelled
    ]


@pytest.mark.parametrize(
    ("run", "settings"),
    [(opencv_run, LBP | {"num_stages": 12, "augment": 8}), (premapped_run, HOG)],
    ids=["LBP", "HOG"],
)
def test_its_counts_are_those_of_detect_on_the_held_back_photos(monkeypatch, run, settings):
    seen = {}

    def spy(model, views, dataset, **limits):
        seen.update(classifier=cv_premap.CascadeClassifier(model), photos=dataset.held_back.scenes)
        return check.check_model(model, views, dataset, **limits)

    monkeypatch.setattr(run, "check_model", spy)
    text = said(scenes(80), None, hold_back=0.25, **settings)
    photos = seen["photos"]
    found = [seen["classifier"].detect(photo.content) for photo in photos]
    curve = score_detections(found, [photo.boxes for photo in photos], aspect=None).miss_curve
    assert len(photos) == 20 and curve.hits[-1] > 10
    assert f"It finds {curve.hits[-1]} of 20 positives that it never saw" in text
    assert re.search(rf"It raises {curve.false_positives[-1]} false alarms? on 20 pictures", text)


def test_a_window_whose_boxes_cannot_fit_finds_nothing():
    assert "It finds 0 of 10" in said(scenes(50, aspect=5), None, hold_back=0.2, width=24, height=24)


def test_crops_are_searched_too_and_are_called_crops():
    text = said(crops(scenes(100)), backgrounds(20), hold_back=0.2)
    found, objects = map(int, re.search(r"It finds (\d+) of (\d+)", text).groups())
    assert objects > 10 and found > 0.8 * objects and "are crops" in text


def test_samples_of_a_vec_file_are_not_called_unseen(tmp_path):
    write_vec(tmp_path / "rings.vec", crops(scenes(60)))
    text = said(tmp_path / "rings.vec", backgrounds(5))
    assert "never saw" not in text and "warping" in text


def test_one_picture_pasted_into_many_photos_is_not_called_unseen():
    rng, logo = np.random.default_rng(0), cv2.resize(backgrounds(1, height=16, width=16)[0], (60, 60))
    labelled = []
    for image, ((x, y, w, h),) in scenes(60):
        warp = cv2.getRotationMatrix2D((30, 30), rng.uniform(-15, 15), rng.uniform(1.2, 1.3))
        image[y : y + h, x : x + w] = cv2.resize(cv2.warpAffine(logo, warp, (60, 60)), (w, h))
        labelled.append((image, [[x, y, w, h]]))
    text = said(labelled, None, num_stages=1)
    assert "never saw" not in text and "warped copies" in text


def test_window_sized_backgrounds_measure_no_false_alarms():
    text = said(crops(scenes(40)), backgrounds(300, height=26, width=26), num_stages=1)
    assert "too small to measure false alarms" in text and "It raises" not in text


def test_running_out_of_negatives_is_told_from_reaching_the_rate():
    positives = crops(scenes(40))
    assert "have run out" in said(positives, backgrounds(1, height=28, width=66), num_neg=5000, num_stages=3)
    assert re.search(
        r"rate is reached: (1 in|none of) [\d,]+ ", said(positives, backgrounds(20), num_stages=3)
    )


@pytest.mark.parametrize(
    ("number", "text"), [(0, "0"), (0.000012, "0.000012"), (1.26, "1.3"), (203.4, "203"), (12345.0, "12,345")]
)
def test_numbers_are_plain(number, text):
    assert plain(number) == text


def test_misses_that_are_too_small_to_be_sought_are_told_apart():
    photos = [(image, [*boxes, [1, 1, 6, 6]]) for image, boxes in scenes(40)]
    text = said(photos, backgrounds(10), width=24, height=24, hold_back=0.25)
    assert "of 20 positives" in text and "10 of those missed are far smaller" in text


def test_of_many_classes_the_worst_are_listed():
    classes = [ClassCount(f"kind{index}", 50, index, 100) for index in range(40)]
    text = "\n".join(findings(HeldBack(classes, 20, 10**7, False, False, False, False), False))
    assert "kind0: 0 of 50 found, 100 false alarms" in text and "kind39" not in text
    assert "(200 a picture)" in text and text.count("\n") < 12


@pytest.mark.parametrize("views", [1, 2])
def test_held_back_photos_set_the_threshold_of_a_cascade_alone(monkeypatch, views):
    def balance(model):
        test = scenes(20, 7) + scenes(20, 8, aspect=1.2)
        found = [cv_premap.CascadeClassifier(model).detect(image) for image, _ in test]
        curve = score_detections(found, [boxes for _, boxes in test]).miss_curve
        return 2 * curve.hits[-1] / (curve.hits[-1] + curve.false_positives[-1] + curve.objects)

    # The rule for crops is made to put the threshold above every score, which only the photos can mend.
    rule = calibration._threshold_and_typical_score
    monkeypatch.setattr(calibration, "_threshold_and_typical_score", lambda *a: np.add(rule(*a), 100))
    photos = scenes(28) + scenes(32, 1, aspect=1.2)
    model = cv_premap.train(photos, hold_back=0.2, views=views, **HOG)
    assert model.min_score == 0 and balance(model) > 0.8
    assert balance(cv_premap.train(crops(photos), backgrounds(20), hold_back=0.2, **HOG)) == 0
