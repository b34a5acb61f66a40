"""Each bundled model is as accurate as docs/benchmarks.md says.

Detection is the same on every CPU, so the tolerances need only cover rounding and other JPEG decoders.
"""

from dataclasses import replace

import pytest

import cv_premap
from cv_premap.datasets.annotations import read_annotations


def test_person_on_inria(shared):
    report = cv_premap.evaluate("person", shared / "data/inria/test-scenes.info")
    assert report.log_average_miss == pytest.approx(0.118, abs=0.005)
    assert report.recall == pytest.approx(0.901, abs=0.01)
    assert report.false_positives_per_image == pytest.approx(0.17, abs=0.02)


def test_face_on_cmu_and_mit(shared):
    report = cv_premap.evaluate("face", shared / "data/faces/test.info", iou=0.3)
    assert report.average_precision == pytest.approx(0.958, abs=0.005)


def test_car_on_every_third_voc_photo(shared):
    cars = read_annotations(shared / "data/voc-cars/test", "car")
    report = cv_premap.evaluate("car", replace(cars, images=cars.images[::3]))
    assert report.images == 241
    assert report.average_precision_voc07 == pytest.approx(0.624, abs=0.005)
