"""Training stays within the budget that the two buffer sizes set."""

import numpy as np
import pytest

import cv_premap
from cv_premap.datasets.backgrounds import read_backgrounds
from cv_premap.datasets.images import write_image
from cv_premap.datasets.pictures import ImageCache
from cv_premap.datasets.street import make_scene
from cv_premap.engine.reduction import Reduction
from cv_premap.families.opencv.training import run as opencv_run
from cv_premap.families.premapped.training import run as premapped_run
from cv_premap.families.premapped.training.family import PremappedFamily
from cv_premap.training.log import TrainingLog
from cv_premap.training.options import TrainingOptions

QUICK = {
    "feature_type": "HOG",
    "refine": False,
    "num_stages": 1,
    "num_neg": 400,
    "augment": 6,
    "max_weak_count": 2,
}


@pytest.fixture(scope="module")
def scenes():
    rng = np.random.default_rng(0)
    return [make_scene(rng) for _ in range(20)]


@pytest.mark.parametrize(
    ("run", "feature_type"), [(opencv_run, "HAAR"), (premapped_run, "HOG"), (premapped_run, "COV")]
)
def test_the_shares_fit_in_the_budget(run, feature_type):
    options = TrainingOptions.from_given(feature_type=feature_type)
    shares = run.memory_shares(options)
    assert 0.8 < (shares.cache + shares.patches + 3 * shares.samples) / options.memory_budget <= 1


def test_large_haar_windows_take_the_caches_room():
    small, large, huge = (
        opencv_run.memory_shares(TrainingOptions.from_given(width=side, height=side))
        for side in (24, 200, 1000)
    )
    assert small.cache - large.cache == 3 * 3000 * (200**2 - 24**2) and huge.cache == 0


def test_the_cache_keeps_only_what_fits_and_reads_the_rest_again(tmp_path):
    for level in range(5):
        write_image(tmp_path / f"{level}.png", np.full((10, 10), level, np.uint8))
    pictures, cache = read_backgrounds(tmp_path, Reduction())[0], ImageCache(grey=True, budget=250)
    first, second = ([cache.read(picture) for picture in pictures] for _ in range(2))
    assert [a is b for a, b in zip(first, second, strict=True)] == [True, True, False, False, False]
    np.testing.assert_array_equal(first, second)


def test_a_small_budget_limits_the_samples_and_says_so(scenes, monkeypatch):
    sizes, train_stage = [], PremappedFamily.train_stage

    def measuring(self, earlier, positives, negatives, *others):
        sizes.extend([positives.nbytes, negatives.nbytes])
        return train_stage(self, earlier, positives, negatives, *others)

    monkeypatch.setattr(PremappedFamily, "train_stage", measuring)
    monkeypatch.setattr(TrainingOptions, "memory_budget", 6 << 20)
    log = TrainingLog()
    cv_premap.train(scenes, log=log, **QUICK)
    share = premapped_run.memory_shares(TrainingOptions.from_given(**QUICK)).samples
    assert len(sizes) == 2 and 0.9 * share < max(sizes) <= share
    assert any("budget allows" in note for note in log.notes)


def test_a_budget_that_holds_the_samples_changes_nothing(scenes, tmp_path):
    for size in (0, 4096):
        sizes = {"precalc_val_buf_size": size, "precalc_idx_buf_size": size}
        cv_premap.train(scenes, data=tmp_path / str(size), **QUICK | sizes)
    assert (tmp_path / "0/cascade.xml").read_bytes() == (tmp_path / "4096/cascade.xml").read_bytes()
