"""Each bundled model is as accurate as docs/benchmarks.md says.

Detection is the same on every CPU, so the tolerances need only cover rounding and other JPEG decoders.
"""

import os

import pytest

import cv_premap


def test_person_on_inria(shared):
    report = cv_premap.evaluate("person", shared / "data/inria/test-scenes.info")
    assert report.log_average_miss == pytest.approx(0.122, abs=0.005)
    assert report.recall == pytest.approx(0.905, abs=0.01)
    assert report.false_positives_per_image == pytest.approx(0.13, abs=0.02)


def test_person_on_the_validation_photos(shared):
    report = cv_premap.evaluate("person", shared / "data/people-validation/scenes.info")
    assert report.log_average_miss == pytest.approx(0.191, abs=0.005)


def test_face_on_cmu_and_mit(shared):
    report = cv_premap.evaluate("face", shared / "data/faces/test.info", iou=0.3)
    assert report.average_precision == pytest.approx(0.944, abs=0.005)


def test_car_on_voc(shared):
    report = cv_premap.evaluate("car", shared / "data/voc-cars/test", label="car")
    assert report.average_precision_voc07 == pytest.approx(0.740, abs=0.005)


def test_each_model_names_its_class_and_all_three_are_small():
    names = "face", "person", "car"
    assert [cv_premap.CascadeClassifier(name).model.names for name in names] == [(name,) for name in names]
    assert sum(os.path.getsize(cv_premap.model_path(name)) for name in names) < 6e6
