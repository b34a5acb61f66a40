"""The random changes that training makes to positives and to scenes."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from cv_premap.datasets.patches import Patch
from cv_premap.datasets.pictures import ImageCache, Picture
from cv_premap.families.opencv.training.family import OpenCvFamily
from cv_premap.training.options import TrainingOptions
from cv_premap.training.positives import Positives
from cv_premap.training.recipe import AUGMENTATION
from cv_premap.training.scenes import Scene


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def family():
    return OpenCvFamily(TrainingOptions.from_given(feature_type="LBP", width=24, height=24))


def test_restyling_gives_the_recipes_shares_of_grey_and_swapped_images(rng):
    red = np.full((4, 4, 3), (10, 60, 220), np.uint8)
    results = [AUGMENTATION.restyle(red, rng) for _ in range(2000)]
    swapped = [image.ndim == 3 and image[0, 0, 0] > image[0, 0, 2] for image in results]
    assert np.mean([image.ndim == 2 for image in results]) == pytest.approx(AUGMENTATION.grey_share, abs=0.03)
    assert np.mean(swapped) == pytest.approx(AUGMENTATION.swapped_share, abs=0.03)
    assert (red == (10, 60, 220)).all()


def test_restyling_changes_tones_but_never_their_order(rng):
    ramp = np.arange(256, dtype=np.uint8)[None]
    results = np.concatenate([AUGMENTATION.restyle(ramp, rng) for _ in range(300)]).astype(int)
    assert (np.diff(results) >= 0).all()
    assert 0.35 < (results != ramp).any(axis=1).mean() < 0.55
    assert results[:, 128].min() < 50 and results[:, 128].max() > 135


def test_refocusing_both_blurs_and_sharpens_and_keeps_brightness(rng):
    image = rng.integers(100, 156, (40, 40), np.uint8)
    results = np.array([AUGMENTATION.refocus(image, rng) for _ in range(100)])
    contrast = results.std(axis=(1, 2)) / image.std()
    assert contrast.min() < 0.5 and contrast.max() > 1.6
    np.testing.assert_allclose(results.mean(axis=(1, 2)), image.mean(), atol=0.5)


def test_splicing_fades_each_top_into_the_bottom_before_it(rng):
    windows = np.repeat(np.uint8([0, 100, 200]), 48 * 8).reshape(3, 48, 8)
    spliced = replace(AUGMENTATION, spliced_share=1).splice(windows, rng)
    assert spliced[:, 0, 0].tolist() == [0, 100, 200] and spliced[:, -1, 0].tolist() == [200, 0, 100]
    assert np.unique(spliced[1]).tolist() == [0, 20, 40, 60, 80, 100]
    assert replace(AUGMENTATION, spliced_share=0).splice(windows, rng) is windows


def test_jitter_uses_every_patch_equally_and_records_where_it_put_the_object(rng, family):
    pixels = cv2.circle(np.zeros((49, 49), np.uint8), (24, 24), 4, 255, -1)
    patch = Patch("dot", pixels, np.array([24.5, 24.5]), np.array([24.0, 24.0]), False)
    drawn = Positives([patch] * 4, family).jittered(200, rng, spread=3)
    assert np.bincount(drawn.patches).tolist() == [50] * 4
    dots = drawn.samples > drawn.samples.max(axis=(1, 2), keepdims=True) / 2
    centres = np.array([np.argwhere(dot).mean(axis=0)[::-1] for dot in dots]) - 11.5
    assert np.ptp(centres, axis=0).min() > 2
    np.testing.assert_allclose(centres, 24 * drawn.adjustments[:, :2], atol=0.5)


def test_a_scenes_boxes_follow_it_when_it_is_mirrored(rng, family):
    image, plain = np.zeros((60, 100), np.uint8), np.zeros(1, bool)
    image[10:30, 5:35] = 255
    scene = Scene(Picture("scene", image, np.array([[5.0, 10, 30, 20]]), plain, plain))
    visits = [scene.visit(ImageCache(True, 0), family.model([]).grid, rng) for _ in range(30)]
    for visit in visits:
        assert list(cv2.boundingRect(np.uint8(visit.image > visit.image.min()))) == visit.boxes[0].tolist()
    assert {visit.boxes[0, 0] for visit in visits} == {5, 65}
