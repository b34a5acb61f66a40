"""cv2.CascadeClassifier's interface: arguments, return types, errors, and the faults that we drop."""

import copy
import gzip
import math
import os
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest
from stock_samples import accept_everything, cut_down, model_arrays, needs_stock, portrait, stock

import cv_premap
from cv_premap import CascadeClassifier, CascadeWarning

pytestmark = needs_stock

NAME = "haarcascade_frontalface_alt2.xml"
OLD_NAME = "haarcascade_license_plate_rus_16stages.xml"


@pytest.fixture(scope="module")
def faces():
    return CascadeClassifier(NAME)


@pytest.fixture(scope="module")
def photo():
    return cv2.resize(portrait(), (205, 240))


def code_of(call, *args, **keywords):
    with pytest.raises(cv2.error) as caught:
        call(*args, **keywords)
    return caught.value.code


def test_return_types(faces, photo):
    boxes = faces.detectMultiScale(photo)
    assert (boxes.shape, boxes.dtype, boxes.flags.writeable, boxes.flags.c_contiguous) == ((1, 4), "i4", 1, 1)
    assert [part.dtype for part in faces.detectMultiScale2(photo)] == ["i4", "i4"]
    same, levels, weights = faces.detectMultiScale3(photo)  # cv2 raises here
    assert (same.tolist(), levels.tolist(), levels.dtype, weights.dtype) == (boxes.tolist(), [20], "i4", "f8")
    assert [type(side) for side in faces.getOriginalWindowSize()] == [int, int]
    assert (faces.getOriginalWindowSize(), faces.getFeatureType(), faces.empty()) == ((20, 20), 0, False)
    assert CascadeClassifier(OLD_NAME).isOldFormatCascade() is False
    assert CascadeClassifier(accept_everything((5, 5))).getFeatureType() == 1


@pytest.mark.parametrize("shape", [None, (0, 0), (0, 50, 3), (500,), (19, 300), (300, 19, 3), (60, 60)])
def test_nothing_found_is_an_empty_tuple(faces, shape):
    image = None if shape is None else np.zeros(shape, np.uint8)
    assert faces.detectMultiScale(image) == ()
    assert faces.detectMultiScale2(image) == ((), ())
    assert faces.detectMultiScale3(image, outputRejectLevels=True) == ((), (), ())
    assert faces.detect(image).boxes.shape == (0, 4)


def test_every_spelling_of_a_call(faces, photo):
    expected = faces.detectMultiScale(photo, 1.25, 2, 0, (30, 30)).tolist()
    grey = cv2.cvtColor(photo, cv2.COLOR_BGR2GRAY)
    frozen = grey.copy()
    frozen.flags.writeable = False
    mat = getattr(cv2, "Mat", np.asarray)(photo)  # Debian's cv2 has none
    for image in (grey, grey[..., None], frozen, cv2.UMat(photo), mat, np.asfortranarray(photo)):
        assert faces.detectMultiScale(image, 1.25, 2, 0, (30, 30)).tolist() == expected
    for size in ([30, 30], np.array([30, 30]), (30.0, np.float32(30))):
        keywords = {"scaleFactor": np.float32(1.25), "minNeighbors": np.int64(2), "maxSize": None}
        found = faces.detectMultiScale(
            image=photo, flags=cv_premap.CASCADE_SCALE_IMAGE, minSize=size, **keywords
        )
        assert found.tolist() == expected
    assert faces.detectMultiScale(photo, *[None] * 5).tolist() == faces.detectMultiScale(photo).tolist()


@pytest.mark.parametrize(
    ("keywords", "code"),
    [
        ({"image": np.zeros((50, 50), np.float32)}, -215),
        ({"image": np.zeros((50, 50), bool)}, -215),
        ({"image": np.zeros((1, 50, 50, 3), np.uint8)}, -215),
        ({"image": np.zeros((50, 50, 2), np.uint8)}, -15),
        ({"image": np.broadcast_to(np.uint8(0), (40_000, 40_000))}, -211),
        ({"image": "photo.jpg"}, -5),
        ({"image": [[0]]}, -5),
        ({"scale": 1.2}, -5),
        ({"scaleFactor": 1}, -215),
        ({"scaleFactor": math.nan}, -215),
        ({"scaleFactor": "1.1"}, -5),
        ({"minNeighbors": 3.0}, -5),
        ({"minNeighbors": True}, -5),
        ({"flags": (30, 30)}, -5),
        ({"minSize": 30}, -5),
        ({"minSize": "30"}, -5),
        ({"minSize": (30.5, 30)}, -5),
        ({"maxSize": (1, 2, 3)}, -5),
    ],
)
def test_bad_arguments_give_cv2s_errors(faces, photo, keywords, code):
    assert code_of(faces.detectMultiScale, **{"image": photo, **keywords}) == code


def test_other_errors(faces):
    assert code_of(faces.detectMultiScale) == -5
    assert code_of(CascadeClassifier, 7) == -5
    assert code_of(CascadeClassifier().load, "") == -27
    with pytest.raises(TypeError):
        cv_premap.groupRectangles([[0.5, 0, 1, 1]], 1)
    assert cv_premap.groupRectangles([], 1) == ((), ())


def test_scale_factors_at_both_extremes(faces, photo):
    with pytest.raises(cv2.error, match=r"scaleFactor=1\.0000001 makes .* scales"):
        faces.detectMultiScale(photo, 1.0000001)
    assert faces.detectMultiScale(photo, math.inf) == ()


def test_a_failed_load_warns_and_the_error_repeats_why(tmp_path, photo):
    (tmp_path / "face.xml").write_text("\n<!DOCTYPE html>\n<html><body>haarcascade</body></html>")
    classifier = CascadeClassifier(NAME)
    with pytest.warns(CascadeWarning, match=r"face\.xml: this is a saved web page") as caught:
        assert classifier.load(tmp_path / "face.xml") is False
    assert caught[0].filename == __file__
    assert classifier.empty() and classifier
    with pytest.raises(cv2.error, match=r"!empty\(\).*face\.xml: this is a saved web page"):
        classifier.detectMultiScale(photo)
    for getter in (
        classifier.getFeatureType,
        classifier.getOriginalWindowSize,
        classifier.isOldFormatCascade,
    ):
        assert code_of(getter) == -215
    with pytest.warns(CascadeWarning, match="no such file"):
        assert CascadeClassifier(tmp_path / "absent.xml").empty()
    with pytest.warns(CascadeWarning):
        assert classifier.read(None) is False


def test_every_source(tmp_path):
    path = tmp_path / "каскад 顔.xml"
    path.write_bytes(b"\xef\xbb\xbf\n\n" + Path(cv_premap.model_path(OLD_NAME)).read_bytes())
    content = path.read_bytes()
    for source in (path, str(path), os.fsencode(path), content, bytearray(content), gzip.compress(content)):
        assert model_arrays(CascadeClassifier(source).model) == model_arrays(stock(OLD_NAME))
    storage = cv2.FileStorage(cv_premap.model_path("smile"), cv2.FILE_STORAGE_READ)
    classifier = CascadeClassifier()
    assert classifier.read(storage.getFirstTopLevelNode()) is True
    assert model_arrays(classifier.model) == model_arrays(stock("smile"))


def test_convert(tmp_path):
    target = tmp_path / "new.yml"
    assert cv_premap.CascadeClassifier_convert(cv_premap.model_path(OLD_NAME), target) is True
    assert "internalNodes" in (converted := target.read_text())
    assert model_arrays(CascadeClassifier(target).model) == model_arrays(stock(OLD_NAME))
    for arguments in ((tmp_path / "absent.xml", target), (target, tmp_path / "absent" / "new.xml")):
        with pytest.warns(CascadeWarning, match="absent"):
            assert CascadeClassifier.convert(*arguments) is False
    assert target.read_text() == converted


class Counting(CascadeClassifier):
    def __init__(self, name):
        super().__init__(name)
        self.calls = 0

    def detectMultiScale(self, *args, **keywords):
        self.calls += 1
        return super().detectMultiScale(*args, **keywords)


def test_subclasses_copies_and_pickles(photo):
    classifier = Counting(NAME)
    expected = classifier.detectMultiScale(photo).tolist()
    for twin in (pickle.loads(pickle.dumps(classifier)), copy.copy(classifier), copy.deepcopy(classifier)):
        assert (twin.detectMultiScale(photo).tolist(), twin.calls) == (expected, 2)
    assert pickle.loads(pickle.dumps(CascadeClassifier())).empty()


def test_errors_cross_process_borders():
    with pytest.raises(cv2.error) as caught:
        CascadeClassifier().detectMultiScale(None)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (str(error), error.code) == (str(caught.value), -215)


def test_one_classifier_serves_many_threads(photo):
    classifier = CascadeClassifier(cut_down(stock(NAME), 6))
    images = [photo[index:, 2 * index :] for index in range(24)]
    cv_premap.setNumThreads(3)
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(lambda image: classifier.detectMultiScale(image, 1.1, 0).tolist(), images))
    cv_premap.setNumThreads(1)
    assert found == [classifier.detectMultiScale(image, 1.1, 0).tolist() for image in images]


def test_one_stage_reports_no_flat_windows():
    classifier = CascadeClassifier(cut_down(stock(NAME), 1))
    flat = np.zeros((40, 40), np.uint8)
    assert classifier.detectMultiScale3(flat, minNeighbors=0, outputRejectLevels=True) == ((), (), ())


def test_no_stages_accept_every_window(isa):
    classifier = CascadeClassifier(cut_down(stock(NAME), 0))
    assert len(classifier.detectMultiScale(np.zeros((22, 100), np.uint8), 2, 0)) == 2 * 41


def test_detect_ranks_the_usual_boxes_by_support(photo):
    classifier = CascadeClassifier(cut_down(stock(NAME), 8))
    found, everything = classifier.detect(photo), classifier.detect(photo, min_score=-math.inf)
    boxes, counts = classifier.detectMultiScale2(photo)
    assert 1 < len(boxes) < len(everything.boxes)
    as_rows = [
        np.column_stack(pair).astype(int).tolist() for pair in ((found.boxes, found.scores), (boxes, counts))
    ]
    assert sorted(as_rows[0]) == sorted(as_rows[1])
    assert (np.diff(everything.scores) <= 0).all()
    assert everything.boxes[: len(boxes)].tolist() == found.boxes.tolist()
    assert classifier.detect(photo, -math.inf, min_size=(60, 60)).boxes[:, 2:].min() >= 59
    assert len(classifier.detect(photo, -math.inf, max_size=(10, 10)).boxes) == 0


def test_a_50_megapixel_photo(faces, photo):
    image = np.zeros((5800, 8700), np.uint8)
    image[-240:, -205:] = cv2.cvtColor(photo, cv2.COLOR_BGR2GRAY)
    tracemalloc.start()
    ((x, y, w, h),) = faces.detectMultiScale(image, 1.2, minSize=(60, 60))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    expected = faces.detectMultiScale(photo)[0]
    assert np.abs([x - 8495, y - 5560, w, h] - expected).max() < 10
    assert peak < 10 << 20
