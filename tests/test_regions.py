from concurrent.futures import ThreadPoolExecutor

import numpy as np
import premap_twin as twin
import pytest
from blob_scenes import blob_scene, save_blob_model

import cv_premap
from cv_premap.datasets.images import write_image
from cv_premap.engine.regions import detect_in_region

SCENE = np.tile(blob_scene(5), (2, 2, 1))


@pytest.fixture
def blobs(tmp_path):
    return cv_premap.CascadeClassifier(save_blob_model(tmp_path / "blob.xml"))


@pytest.mark.parametrize(
    "region", [(160, 96, 160, 96), np.array([160, 96, 999, 999]), [160.5, 96.2, 159.4, 95.7]]
)
def test_only_the_region_is_searched(blobs, region):
    expected = blobs.detect(blob_scene(5)).boxes + np.array([160, 96, 0, 0])
    found = blobs.detect(SCENE, region=region)
    assert found.boxes.tolist() == expected.tolist() != [] and found.boxes.dtype == np.int32


def test_a_premapped_model_gives_what_the_cut_out_gives():
    model = cv_premap.CascadeClassifier(twin.random_model(2, "CSM", "GREY", [(3, 5)], count=6))
    image = twin.texture(0, 200, 200)
    expected = model.detect(image[30:150, :90].copy(), -np.inf).boxes + np.array([0, 30, 0, 0])
    assert model.detect(image, -np.inf, region=(-10, 30, 100, 120)).boxes.tolist() == expected.tolist() != []


def test_points_move_with_their_boxes():
    found = cv_premap.Detections([[1, 2, 3, 4]], [1.0], points=[[[1.5, 2.0]]], angles=[30.0])
    moved = detect_in_region(lambda _: found, SCENE, (10, 20, 50, 50))
    assert moved.boxes.tolist() == [[11, 22, 3, 4]] and moved.points.tolist() == [[[11.5, 22.0]]]
    assert moved.angles.tolist() == [30.0]


@pytest.mark.parametrize(
    "region", [(0, 0, 0, 9), (0, 0, 9), "1234", (0, 0, 1, 1.0), (0, 0, np.nan, 9), (400, 0, 9, 9), 7]
)
def test_a_region_that_makes_no_sense_is_refused(blobs, region):
    with pytest.raises(cv_premap.InputError, match="region"):
        blobs.detect(SCENE, region=region)


def test_a_batch_names_the_file_that_cannot_be_searched_and_goes_on(blobs, tmp_path):
    write_image(tmp_path / "small.png", blob_scene(0))
    region, errors = (160, 96, 160, 96), []
    with ThreadPoolExecutor(2) as executor:
        options = {"region": region, "executor": executor, "on_unreadable": errors.append}
        first, second = cv_premap.detect_many(blobs, [tmp_path / "small.png", SCENE], **options)
    assert len(first) == 0 and "small.png: the region" in str(errors[0])
    assert second.boxes.tolist() == blobs.detect(SCENE, region=region).boxes.tolist()
