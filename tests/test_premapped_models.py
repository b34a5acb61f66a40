"""Pre-mapped models through the classifier: files, sharing, and the meaning of each argument."""

import math
import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import FrozenInstanceError, replace

import cv2
import matplotlib.cbook
import numpy as np
import premap_twin as twin
import pytest

import cv_premap
from cv_premap import kernels
from cv_premap.families.files import load_cascade, save_cascade

EVERYTHING = -math.inf


def same(first, second):
    return np.array_equal(first.boxes, second.boxes) and np.array_equal(first.scores, second.scores)


@pytest.fixture(scope="module")
def image():
    return twin.texture(7, 150, 190)


@pytest.fixture
def classifier():
    return cv_premap.CascadeClassifier(twin.random_model(1, grids=[(6, 9), (10, 5)]))


@pytest.fixture(scope="module")
def portrait():
    """A photograph that Matplotlib ships."""
    return cv2.imread(str(matplotlib.cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)))


@pytest.mark.parametrize("name", ["model.xml", "model.yml", "model.json.gz"])
def test_saving_and_loading_changes_no_score(classifier, image, tmp_path, name):
    classifier.save(tmp_path / name)
    loaded = cv_premap.CascadeClassifier(tmp_path / name)
    for ours, theirs in zip(classifier.model.views, loaded.model.views, strict=True):
        assert ours.weaks.tobytes() == theirs.weaks.tobytes()
    found = classifier.detect(image, EVERYTHING)
    assert len(found) > 3
    assert same(found, loaded.detect(image, EVERYTHING))


def test_opencv_reads_the_file_but_refuses_the_cascade(classifier, tmp_path):
    classifier.save(tmp_path / "model.xml")
    storage = cv2.FileStorage(str(tmp_path / "model.xml"), cv2.FILE_STORAGE_READ)
    node = storage.getFirstTopLevelNode()
    assert node.getNode("formatVersion").real() == 2
    assert node.getNode("views").at(0).getNode("stages").at(0).getNode("count").real() == 3
    if hasattr(cv2, "CascadeClassifier"):
        assert not cv2.CascadeClassifier().load(str(tmp_path / "model.xml"))


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        ("<formatVersion>2", "<formatVersion>3", "upgrade"),
        ("<views>", "<refiner>1</refiner><views>", "refiner"),
        (r"<cells>\d+", "<cells>2", "outside"),
        ("<count>3", "<count>2000000000", "bytes"),
        (r'(<references>\s*<_>"?)\w', r"\1*", "base64"),
        ("<window>", "<mirrorOf>0</mirrorOf><window>", "earlier view"),
        ("<name>object", "<name>007", "quotes"),
        ("<preMap>MIM", "<preMap>RBF", "preMap"),
    ],
)
def test_a_damaged_model_is_named(classifier, tmp_path, pattern, replacement, message):
    path = tmp_path / "model.xml"
    save_cascade(classifier.model, path)
    path.write_text(re.sub(pattern, replacement, path.read_text(), count=1))
    with pytest.raises(cv_premap.InputError, match=message) as caught:
        load_cascade(path)
    assert str(path) in str(caught.value)


def test_a_model_is_immutable_picklable_and_shareable(classifier, image):
    with pytest.raises(FrozenInstanceError):
        classifier.model.min_score = 1
    copy = pickle.loads(pickle.dumps(classifier))
    with pytest.raises(ValueError, match="read-only"):
        copy.model.views[0].weaks["floor"] = 0
    expected = classifier.detect(image, EVERYTHING)
    with ThreadPoolExecutor(4) as pool:
        assert all(
            same(expected, found) for found in pool.map(lambda _: copy.detect(image, EVERYTHING), range(12))
        )


@pytest.mark.parametrize("feature_type", ["HOG", "COV"])
def test_detections_do_not_depend_on_instruction_set_or_threads(isa, feature_type):
    model, picture = twin.random_model(1, "CSM", feature_type=feature_type), twin.texture(8, 400, 130)
    cv_premap.setNumThreads(5)
    found = cv_premap.CascadeClassifier(model).detect(picture, EVERYTHING)
    kernels.use(kernels.available()[0])
    cv_premap.setNumThreads(1)
    assert len(found) > 3
    assert same(found, cv_premap.CascadeClassifier(model).detect(picture, EVERYTHING))


def test_grey_equals_the_same_picture_in_three_or_four_channels(classifier, image):
    grey = image[..., 1]
    expected = classifier.detect(grey, EVERYTHING)
    for code in (cv2.COLOR_GRAY2BGR, cv2.COLOR_GRAY2BGRA):
        assert same(expected, classifier.detect(cv2.cvtColor(grey, code), EVERYTHING))


def test_an_image_smaller_than_the_window_gives_a_lone_cascade_no_boxes():
    classifier = cv_premap.CascadeClassifier(twin.random_model(1, grids=[(6, 9)]))
    width, height = classifier.getOriginalWindowSize()
    for shape in (height - 1, 300, 3), (300, width - 1), (1, 1), (0, 0):
        image = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
        assert classifier.detectMultiScale(image) == ()
        assert classifier.detect(image, EVERYTHING).boxes.shape == (0, 4)


@pytest.mark.parametrize("shape", [(115, 300, 3), (300, 51), (1, 1), (0, 0)])
def test_nobody_is_found_in_an_image_too_small_for_a_person(shape):
    image = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    assert cv_premap.CascadeClassifier("person").detectMultiScale(image) == ()


def test_a_large_minimum_size_in_a_large_photo_finds_the_same_face(portrait):
    faces, large = cv_premap.CascadeClassifier("face"), cv2.resize(portrait, (2563, 3001))
    wanted, found = faces.detect(portrait), faces.detect(large, min_size=(500, 500))
    np.testing.assert_allclose(found.boxes / 5, wanted.boxes, atol=10)
    np.testing.assert_allclose(found.points / 5, wanted.points, atol=10)
    assert not len(faces.detect(large, min_size=(10**6, 10**6)))


def test_all_calls_agree_by_default_and_a_threshold_only_cuts_the_list(classifier, image):
    found = classifier.detect(image)
    boxes, support = classifier.detectMultiScale2(image)
    _, _, scores = classifier.detectMultiScale3(image)
    np.testing.assert_array_equal(boxes, found.boxes)
    np.testing.assert_array_equal(scores, found.scores)
    assert support.min() >= 1
    assert (np.diff(scores) <= 0).all()
    strict = classifier.detect(image, min_score=scores[2])
    np.testing.assert_array_equal(strict.boxes, boxes[:3])


def test_more_neighbours_is_stricter(classifier, image):
    counts = [len(classifier.detectMultiScale(image, 1.1, neighbours)) for neighbours in (0, 3, 15, 60)]
    assert counts[0] > counts[1] > counts[2] > counts[3] == 0


def test_size_limits_mean_the_object(image):
    classifier = cv_premap.CascadeClassifier(replace(twin.random_model(2), padding=(0, 0)))
    assert classifier.detect(image, EVERYTHING).boxes[:, 3].min() >= 30
    heights = classifier.detect(image, EVERYTHING, min_size=(10, 15), max_size=(16, 24)).boxes[:, 3]
    assert 15 <= heights.min() <= heights.max() <= 24
    assert classifier.detect(image, EVERYTHING, min_size=(40, 40)).boxes[:, 2].min() >= 40


def test_a_scale_factor_next_to_one_is_refused(classifier, image):
    with pytest.raises(cv2.error, match="scales"):
        classifier.detectMultiScale(image, 1.0000001)


def test_the_face_model_frames_a_portrait(portrait):
    ((x, y, width, height),) = cv_premap.CascadeClassifier("face").detectMultiScale(portrait)
    assert width == height
    # The stock frontalface_default cascade draws 222x222 at (155, 105).
    assert (x + width / 2, y + height / 2, width) == pytest.approx((266, 216, 222), abs=24)


@pytest.mark.parametrize("side", [36, 48, 96])
def test_the_face_model_finds_a_face_that_fills_the_image(portrait, side):
    faces = cv_premap.CascadeClassifier("face")
    ((x, y, width, height),) = faces.detectMultiScale(portrait)
    crop = cv2.resize(portrait[y : y + height, x : x + width], (side, side), interpolation=cv2.INTER_AREA)
    ((_, _, found_side, _),) = faces.detectMultiScale(cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY))
    assert found_side > 0.75 * side
