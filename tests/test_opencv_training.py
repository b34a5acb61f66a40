"""Stages of Haar and LBP trees: what they learn, and that stock OpenCV agrees about them."""

import cv2
import numpy as np
import pytest
from stock_samples import needs_cv2_detector

from cv_premap.engine import threads
from cv_premap.errors import InputError
from cv_premap.families.files import save_cascade
from cv_premap.families.opencv.training.family import OpenCvFamily
from cv_premap.training.options import TrainingOptions

WIDTH, HEIGHT = 14, 12


def windows(seed, count, contrast):
    """Noise, over a faint ring of this contrast."""
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    ring = abs(np.hypot(x - 6, y - 5) - 3.5) < 1.2
    noise = np.random.default_rng(seed).normal(120, 30, (count, HEIGHT, WIDTH))
    return np.clip(noise + contrast * ring, 0, 255).astype(np.uint8)


def make_family(**settings):
    return OpenCvFamily(TrainingOptions.from_given(width=WIDTH, height=HEIGHT, **settings))


def train_stage(family, seed=0, count=300):
    rows = []
    positives, negatives = windows(seed, count, 40), windows(seed + 1, count, 0)
    rng = np.random.default_rng(seed)
    return family.train_stage([], positives, negatives, rng, lambda *row: rows.append(row)), rows


def share_passing(family, stage, samples):
    return np.isfinite(family.score([stage], samples)).mean()


@pytest.mark.parametrize("depth", [1, 3])
@pytest.mark.parametrize("boost_type", ["DAB", "RAB", "LB", "GAB"])
@pytest.mark.parametrize("feature_type", ["HAAR", "LBP"])
def test_a_stage_meets_its_goals_and_generalises(feature_type, boost_type, depth):
    family = make_family(
        feature_type=feature_type, boost_type=boost_type, max_depth=depth, max_false_alarm_rate=0.1
    )
    stage, rows = train_stage(family, count=1000)
    count, hit_rate, false_alarm_rate = rows[-1]
    assert count == len(stage.trees) and hit_rate >= 0.995 and false_alarm_rate <= 0.1
    assert all(row[2] > 0.1 for row in rows[:-1])
    assert (stage.trees.sizes.max() > 1) == (depth > 1) and stage.trees.sizes.max() < 2**depth
    assert share_passing(family, stage, windows(0, 1000, 40)) == hit_rate
    assert share_passing(family, stage, windows(1, 1000, 0)) == false_alarm_rate
    assert share_passing(family, stage, windows(2, 300, 40)) > 0.7
    assert share_passing(family, stage, windows(3, 300, 0)) < 0.3


@pytest.mark.parametrize(
    "settings", [{"mode": "ALL"}, {"mode": "ALL", "max_depth": 2}, {"feature_type": "LBP"}]
)
@needs_cv2_detector
def test_scores_are_stock_opencvs(tmp_path, settings):
    family = make_family(max_false_alarm_rate=0.2, **settings)
    stages = [train_stage(family, seed)[0] for seed in (0, 2)]
    save_cascade(family.model(stages), tmp_path / "cascade.xml")
    stock = cv2.CascadeClassifier(str(tmp_path / "cascade.xml"))
    samples = np.concatenate([windows(5, 150, 15), windows(6, 50, 40) // 3])  # the last are nearly flat
    expected = []
    for window in samples:
        sums = stock.detectMultiScale3(window, 2, 0, outputRejectLevels=True)[2]
        expected.append(np.ravel(sums)[0] if len(sums) else -np.inf)
    assert 20 < np.isfinite(expected).sum() < 180
    np.testing.assert_array_equal(family.score(stages, samples), expected)


@pytest.mark.parametrize("feature_type", ["HAAR", "LBP"])
def test_threads_and_checkpoints_change_nothing(isa, feature_type):
    family = make_family(feature_type=feature_type, max_false_alarm_rate=0.05)
    trees = []
    for count in (1, 3):
        threads.setNumThreads(count)
        trees.append(family.stage_to_tree(train_stage(family)[0]))
    assert trees[0] == trees[1] == family.stage_to_tree(family.stage_from_tree(trees[0]))


@pytest.mark.parametrize("feature_type", ["HAAR", "LBP"])
def test_identical_samples_give_no_stage(feature_type):
    same, rng = windows(0, 40, 0), np.random.default_rng(0)
    assert make_family(feature_type=feature_type).train_stage([], same, same, rng, print) is None


def test_a_stage_from_a_larger_pool_is_refused():
    tree = make_family().stage_to_tree(train_stage(make_family())[0])
    tree["weakClassifiers"][0]["internalNodes"][2] = make_family().pool_size
    with pytest.raises(InputError, match="not among the pool"):
        make_family().stage_from_tree(tree)


def test_a_window_too_large_to_number_is_refused():
    with pytest.raises(InputError, match="smaller -w and -h"):
        OpenCvFamily(TrainingOptions.from_given(width=640, height=480))
