"""Past each limit comes a clear refusal, and within them results are right. Both under a memory cap."""

import dataclasses
import gzip
import math
import struct
import sys
import zlib
from pathlib import Path

import cv2
import numpy as np
import premap_twin as twin
import pytest
from refiner_twin import random_refiner, two_step_model
from stock_samples import accept_everything, needs_stock, portrait

from cv_premap import CascadeClassifier, InputError, Tracker, setNumThreads
from cv_premap.datasets.images import read_image
from cv_premap.engine import scan, suppression
from cv_premap.families.files import load_cascade, save_cascade
from cv_premap.families.premapped.model import NEVER
from cv_premap.refiner.outputs import Heads

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")

FRAME = twin.texture(0, 480, 640)


@pytest.fixture
def cap():
    """Sets how many more megabytes the process may take, until the test ends."""
    import resource

    def allow(megabytes):
        status = Path("/proc/self/status").read_text()
        used = int(status.partition("VmData:")[2].split()[0]) << 10
        resource.setrlimit(resource.RLIMIT_DATA, (used + (megabytes << 20), before[1]))

    before = resource.getrlimit(resource.RLIMIT_DATA)
    setNumThreads(2)
    yield allow
    resource.setrlimit(resource.RLIMIT_DATA, before)


def lenient(grids=((6, 9),), count=4, feature_type="HOG", rejects_last=False, **settings):
    """A pre-mapped model that accepts every window, or rejects every one at the last moment."""
    model, views = twin.random_model(0, "MIM", "GREY", grids, count, feature_type), []
    for view in model.views:
        weaks = view.weaks.copy()
        weaks["floor"] = NEVER
        weaks["floor"][-1] = -NEVER if rejects_last else NEVER
        views.append(dataclasses.replace(view, weaks=weaks))
    return CascadeClassifier(dataclasses.replace(model, views=tuple(views), **settings))


def test_a_gzip_bomb(cap, tmp_path):
    (tmp_path / "bomb.xml.gz").write_bytes(gzip.compress(b" " * (1 << 22)) * 1000)
    cap(200)
    with pytest.raises(InputError, match=r"bomb.xml.gz: holds more than 64 MB"):
        load_cascade(tmp_path / "bomb.xml.gz")


@pytest.mark.parametrize(
    ("model", "old", "new", "problem"),
    [
        (accept_everything((24, 24)), "<width>24", "<width>1000000", "1,?024"),
        (twin.random_model(0), "<cells>6 9", "<cells>60000 90000", "from 2 to 256"),
        (twin.random_model(0), "<padding>6 8", "<padding>6 80000", "from 0 to 1024"),
        (twin.random_model(0), "<firstScale>1.0", "<firstScale>0.0001", "firstScale must be"),
        (twin.random_model(0), "<scaleStep>1.09", "<scaleStep>1.00000009", "scaleStep must be"),
        (two_step_model(0), "<crop>8 12", "<crop>8000 12000", "from 8 to 256"),
        (two_step_model(0), "<crop>8 12", "<crop>256 256", "the crop's pixels"),
        (two_step_model(0), "<pointCount>2", "<pointCount>2000000000", "from 0 to 256"),
        (two_step_model(0), "<shape>36 16", "<shape>2000000000 2000000000", "its count needs"),
        (two_step_model(0), "<proposalDensity>500", "<proposalDensity>50000000", "proposalDensity must be"),
    ],
)
def test_a_setting_out_of_range(cap, tmp_path, model, old, new, problem):
    save_cascade(model, tmp_path / "model.xml")
    cap(50)
    with pytest.raises(InputError, match=problem):
        load_cascade((tmp_path / "model.xml").read_text().replace(old, new).encode())


def test_an_image_file_of_too_many_pixels(cap, tmp_path):
    data = bytearray(cv2.imencode(".png", FRAME)[1])
    data[16:24] = struct.pack(">II", 60_000, 60_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "vast.png").write_bytes(data)
    cap(50)
    with pytest.raises(InputError, match=r"vast.png: .* 175 megapixels"):
        read_image(tmp_path / "vast.png")


@pytest.mark.parametrize("model", [accept_everything((24, 24)), twin.random_model(0), two_step_model(0)])
def test_too_many_pixels_or_scales(cap, model):
    classifier = CascadeClassifier(model)
    cap(50)
    for shape in [(100_000, 100_000, 3), (200, 3_000_000)]:
        with pytest.raises(cv2.error, match="limit"):
            classifier.detect(np.broadcast_to(np.uint8(0), shape))
    with pytest.raises(cv2.error, match="scales"):
        classifier.detectMultiScale(FRAME, scaleFactor=1.0000001)


@pytest.mark.parametrize(
    "settings",
    [
        {"first_scale": 1 / 16, "scale_step": 1.01, "grids": [(6, 9)] * 5},
        {"padding": (1024, 1024), "scale_step": 1.01, "grids": [(2, 2)] * 32},
    ],
)
def test_too_many_windows(cap, settings):
    classifier = lenient(**settings)
    cap(50)
    with pytest.raises(cv2.error, match="windows, and the limit is"):
        classifier.detect(FRAME)


def test_too_many_windows_pass(cap):
    cases = [(lenient(first_scale=1 / 16), 1.1), (CascadeClassifier(accept_everything((24, 24))), 1.004)]
    cap(800)
    for classifier, scale_factor in cases:
        with pytest.raises(cv2.error, match="windows pass the cascade"):
            classifier.detectMultiScale(FRAME, scale_factor)


def test_too_much_memory_for_a_row_of_windows(cap):
    classifier = lenient([(256, 256)], feature_type="COV", scale_step=4, first_scale=1 / 16)
    cap(50)
    with pytest.raises(cv2.error, match="needs over 1024 MB"):
        classifier.detect(np.zeros((1024, 20_000), np.uint8), max_size=(70, 70))


@pytest.mark.parametrize(
    ("classes", "crop", "hidden"),
    [(1, (64, 64), [(128, 2), (128, 1), (16, 2)]), (2000, (8, 8), [(16, 2)])],
    ids=["multiplications", "outputs"],
)
def test_too_many_boxes_for_the_refiner(cap, classes, crop, hidden):
    refiner = random_refiner(np.random.default_rng(0), crop, Heads(classes), hidden)
    settings = {"proposal_density": 1e5, "proposal_overlap": 1, "scale_step": 2**0.5}
    classifier = lenient(refiner=refiner, names=tuple(map(str, range(classes))), **settings)
    cap(200)
    with pytest.raises(cv2.error, match="boxes are proposed, and the limit"):
        classifier.detect(FRAME)


def test_too_many_objects_to_track():
    with pytest.raises(cv2.error, match="the limit for tracking"):
        Tracker(lenient(overlap=1), -math.inf).update(FRAME[:200, :200])


# These two limits take seconds to reach, so they are lowered.


def test_too_much_work(monkeypatch):
    classifier = lenient(count=200, rejects_last=True)
    assert len(classifier.detect(FRAME[:99, :99], -math.inf).boxes) == 0
    monkeypatch.setattr(scan, "MAX_WORK", 1_000_000)
    assert len(classifier.detect(FRAME[:99, :99], -math.inf).boxes) == 0
    with pytest.raises(cv2.error, match="rejects windows so late"):
        classifier.detect(FRAME)


def test_too_many_boxes_to_merge(monkeypatch):
    monkeypatch.setattr(suppression, "MAX_COMPARISONS", 50_000_000)
    assert len(lenient().detect(FRAME, -math.inf).boxes) > 10
    with pytest.raises(cv2.error, match="comparisons"):
        lenient(overlap=1).detect(FRAME, -math.inf)


def walker():
    """A drawn figure that the person model takes for one."""
    tile = np.full((260, 200, 3), 190, np.uint8)
    cv2.circle(tile, (100, 62), 12, (70, 90, 130), -1)
    cv2.rectangle(tile, (82, 80), (118, 140), (90, 40, 30), -1)
    for side in (-1, 1):
        cv2.line(tile, (100 + 20 * side, 84), (100 + 26 * side, 136), (90, 40, 30), 8)
        cv2.line(tile, (100 + 9 * side, 140), (100 + 16 * side, 208), (30, 30, 30), 13)
    return cv2.GaussianBlur(tile, (0, 0), 1)


@pytest.mark.parametrize(
    ("name", "make_tile"), [("person", walker), pytest.param("frontalface_alt2", portrait, marks=needs_stock)]
)
def test_a_50_megapixel_photo(cap, name, make_tile):
    classifier, tile = CascadeClassifier(name), make_tile()
    box = classifier.detect(tile).boxes[0]
    photo = np.full((6144, 8192, 3), 190, np.uint8)
    height, width = tile.shape[:2]
    corners = [(0, 0), (8192 - width, 0), (4001, 2999), (0, 6144 - height), (8192 - width, 6144 - height)]
    for x, y in corners:
        photo[y : y + height, x : x + width] = tile
    cap(400)
    found = classifier.detect(photo).boxes
    for corner in corners:
        assert np.abs(found - box - (*corner, 0, 0)).max(axis=1).min() < 0.15 * box[3]
    assert len(found) <= 2 * len(corners)
