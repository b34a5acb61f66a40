"""Hard negatives: where they come from, and that they are what the detector saw."""

import numpy as np
import premap_twin as twin

from cv_premap.datasets.pictures import ImageCache, Picture
from cv_premap.families.opencv.training.family import OpenCvFamily
from cv_premap.families.premapped.training.family import PremappedFamily
from cv_premap.training.mining import Miner
from cv_premap.training.options import TrainingOptions
from cv_premap.training.scenes import Scene


def mine(pictures, wanted):
    """With a cascade that passes every 12x12 window."""
    family = OpenCvFamily(TrainingOptions.from_given(feature_type="LBP", width=12, height=12))
    model = family.model([])
    miner = Miner(
        list(map(Scene, pictures)), ImageCache(True, 0), model.grid, family.describe, augmented=False
    )
    return np.concatenate(miner.mine(model.detector(), wanted, np.random.default_rng(0)).samples)


def test_scarce_negatives_are_all_taken_and_none_twice():
    images = np.random.default_rng(1).integers(0, 256, (3, 30, 41), np.uint8)
    samples = mine([Picture("noise", image) for image in images], 10_000)
    grid = OpenCvFamily(TrainingOptions.from_given(width=12, height=12)).model([]).grid
    across, down = grid.window_counts(grid.layers((41, 30), grid.scales((41, 30), 1, 1.1)))
    assert len(samples) == len(np.unique(samples, axis=0)) == 3 * across @ down


def test_plentiful_negatives_come_evenly_from_all_backgrounds_and_from_many_scales():
    ramp = np.tile(np.arange(200, dtype=np.uint8), (150, 1))
    pictures = [Picture("flat", np.full_like(ramp, level)) for level in range(40)]
    counts = np.bincount(mine(pictures, 800)[:, 0, 0], minlength=40)
    assert np.count_nonzero(counts) >= 28
    assert counts.max() <= 45
    # On a ramp, the rise across a window gives its scale away.
    samples = mine([Picture("ramp", ramp)], 800).astype(int)
    scales = (samples[:, 0, -1] - samples[:, 0, 0]) / 11
    assert np.histogram(scales, [0.9, 1.4, 2, 2.8, 20])[0].min() > 40


def test_windows_on_labelled_objects_are_not_negatives():
    image = np.zeros((60, 60), np.uint8)
    image[20:36, 20:36] = 255
    plain = np.zeros(1, bool)
    cover = mine([Picture("scene", image, np.array([[20.0, 20, 16, 16]]), plain, plain)], 5000).mean(
        axis=(1, 2)
    )
    assert 0.2 < cover.max() / 255 < 0.7


def test_mined_samples_score_as_they_did_in_the_scan(isa):
    model = twin.random_model(2)
    family = PremappedFamily(TrainingOptions.from_given(feature_type="HOG"), model)
    scenes = [Scene(Picture("texture", twin.texture(seed, 170, 230))) for seed in range(12)]
    miner = Miner(scenes, ImageCache(False, 0), model.grid, family.describe, augmented=True)
    mined = miner.mine(model.detector(), 300, np.random.default_rng(0))
    assert mined.count >= 300
    scores = family.score(model.views[0].stages, np.concatenate(mined.samples))
    np.testing.assert_array_equal(scores, np.concatenate(mined.scores))
