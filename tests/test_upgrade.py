"""`cv-premap run --upgrade` and install(upgrade=True)."""

import shutil
import sys

import cv2
import numpy as np
import pytest
from stock_samples import needs_stock, portrait, random_cascade
from test_run_and_inspect import python

import cv_premap
from cv_premap.compat.hog import HOGDescriptor
from cv_premap.compat.patching import UpgradedClassifier
from cv_premap.datasets.annotations import read_annotations
from cv_premap.evaluation.matching import overlaps

needs_hog = pytest.mark.skipif(not hasattr(cv2, "HOGDescriptor"), reason="this OpenCV has no HOGDescriptor")

# What OpenCV 5's plain wheel lacks, on a machine with no other stock cascades.
PLAIN_WHEEL = """
import os, sys, warnings
import cv2
import numpy as np
for name in [name for name in vars(cv2) if name.lower().startswith(("cascade", "hogdescriptor"))]:
    delattr(cv2, name)
cv2.data.haarcascades = os.getcwd()
import cv_premap
from cv_premap.compat import patching
patching.stock_folders = cv_premap.families.model_paths.stock_folders = list
cv_premap.install(upgrade=sys.argv[1] == "upgrade")
"""
SCRIPTS = {
    "checks first": """
path = os.path.join(cv2.data.haarcascades, "haarcascade_frontalface_default.xml")
if not os.path.isfile(path):
    sys.exit(1)
assert cv2.CascadeClassifier(path).model.names == ("face",)
""",
    "bare name": """
assert cv2.CascadeClassifier("haarcascade_fullbody.xml").model.names == ("person",)
""",
    "HOG": """
hog = cv2.HOGDescriptor()
hog.setSVMDetector(cv2.HOGDescriptor_getDefaultPeopleDetector())
assert hog.detectMultiScale(np.zeros((200, 200), np.uint8), winStride=(4, 4), scale=1.05) == ((), ())
""",
}


@pytest.mark.parametrize("script", SCRIPTS)
def test_the_plain_wheel_works_with_the_flag_and_names_it_without(tmp_path, script):
    upgraded, plain = (
        python("-c", PLAIN_WHEEL + SCRIPTS[script], word, folder=tmp_path) for word in ("upgrade", "")
    )
    assert (upgraded.returncode, upgraded.stderr) == (0, "")
    assert plain.returncode == 1 and plain.stderr.count("--upgrade") == 1


@needs_stock
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *((f"frontalface_{kind}", "face") for kind in ("default", "alt", "alt2", "alt_tree")),
        ("fullbody", "person"),
        ("eye", "object"),
        ("frontalcatface", "object"),
    ],
)
def test_a_stock_cascade_is_known_under_any_name(tmp_path, name, expected):
    copy = shutil.copy(cv_premap.model_path(name), tmp_path / "copy.xml")
    assert UpgradedClassifier(copy).model.names == (expected,)


@pytest.mark.parametrize(
    "name", ["lbpcascade_frontalface", "lbpcascade_frontalface_improved", "frontalface_alt2_old_format"]
)
def test_lbp_and_old_stock_cascades_are_known(shared, tmp_path, name):
    copy = shutil.copy(shared / f"files/cascades/{name}.xml", tmp_path / "copy.xml")
    assert UpgradedClassifier(copy).model.names == ("face",)


def test_a_users_own_cascade_is_kept_whatever_its_name(tmp_path):
    path = tmp_path / "haarcascade_frontalface_default.xml"
    cv_premap.CascadeClassifier(random_cascade(np.random.default_rng(0), "HAAR", (24, 24))).save(path)
    assert UpgradedClassifier(path).model.feature_type == "HAAR"
    with pytest.warns(cv_premap.CascadeWarning, match="no such file"):
        assert UpgradedClassifier(tmp_path / "mine.xml").empty()


def test_a_missing_stock_file_is_upgraded_by_its_name():
    boxes = UpgradedClassifier(r"C:\opencv\haarcascade_frontalface_alt.xml").detectMultiScale(portrait())
    assert len(boxes) and np.array_equal(
        boxes, cv_premap.CascadeClassifier("face").detectMultiScale(portrait())
    )


@needs_stock
@needs_hog
def test_only_the_flag_upgrades_and_it_reaches_children(tmp_path):
    ask = "import cv2; print(*cv2.CascadeClassifier('fullbody').model.names, cv2.HOGDescriptor.__module__)"
    (tmp_path / "job.py").write_text(
        f"import subprocess\nsubprocess.run([{sys.executable!r}, '-c', {ask!r}])"
    )
    for flags, expected in ((["--upgrade"], "person cv_premap.compat.hog\n"), ([], "object cv2\n")):
        result = python("-m", "cv_premap.cli.main", "run", *flags, "job.py", folder=tmp_path)
        assert (result.stdout, result.stderr) == (expected, "")


@needs_hog
def test_other_uses_of_hog_are_opencvs():
    image = cv2.resize(portrait(), (96, 144))
    results = []
    for kind in (HOGDescriptor, cv2.HOGDescriptor):
        hog = kind((48, 96), (16, 16), (8, 8), (8, 8), 9)
        hog.setSVMDetector(kind.getDaimlerPeopleDetector())
        results.append(
            [hog.winSize, hog.compute(image), *hog.detect(image, -9), *hog.detectMultiScale(image, -9)]
        )
    np.testing.assert_equal(*results)


@needs_hog
def test_people_have_hogs_padding_types_and_weights(shared):
    ours, theirs = HOGDescriptor(), cv2.HOGDescriptor()
    for hog in (ours, theirs):
        hog.setSVMDetector(cv2.HOGDescriptor_getDefaultPeopleDetector())
    ratios = []
    for entry in read_annotations(shared / "data/inria/test-scenes.info").images[::20]:
        image = cv2.imread(str(entry.path))
        (boxes, weights), (windows, sure) = (
            ours.detectMultiScale(image),
            theirs.detectMultiScale(image, padding=(8, 8)),
        )
        if len(boxes) and len(windows):
            assert (boxes.dtype, weights.dtype, weights.ndim) == (windows.dtype, sure.dtype, sure.ndim)
            assert weights.min() >= 0.5 and boxes.min() >= 0
            assert np.all(np.array(ours.detectMultiScale(image, hitThreshold=1)[1]) >= 1)
            pairs = np.argwhere(overlaps(boxes.astype(float), windows.astype(float)) > 0.5)
            ratios += [[*boxes[i, 2:] / windows[j, 2:], weights[i] / sure[j]] for i, j in pairs]
    width, height, weight = np.median(ratios, axis=0)
    assert len(ratios) > 10 and (width, height) == pytest.approx((1, 1), abs=0.1) and 0.5 < weight < 2


def test_hogs_single_scale_detect_gives_window_corners(shared):
    hog = HOGDescriptor()
    hog.setSVMDetector(HOGDescriptor.getDefaultPeopleDetector())
    crop = read_annotations(shared / "data/inria/train.info").images[0]
    corners, weights = hog.detect(cv2.imread(str(crop.path)))
    assert corners[0] == pytest.approx((16, 16), abs=8) and weights[0] > 0.5
