"""A trained pre-mapped model's default threshold, and the scale of its scores."""

import math

import numpy as np
import pytest

import cv_premap
from cv_premap.datasets.street import make_scene
from cv_premap.evaluation import score_detections
from cv_premap.families.premapped.training import one_step, recipe
from cv_premap.families.premapped.training.calibration import calibrated, score_exceeded


@pytest.fixture(scope="module")
def scenes():
    rng = np.random.default_rng(0)
    return [make_scene(rng) for _ in range(60)]


@pytest.fixture(scope="module")
def trained(scenes):
    """The finished model, and the scores of fresh positives before and after calibration."""
    scores = []

    def spy(model, trainer, copies, rng):
        result = calibrated(model, trainer, copies, rng)
        samples = trainer.collect_positives(np.random.default_rng(1))[0]
        scores.extend(trainer.family.score(each.views[0].stages, samples) for each in (model, result))
        return result

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(one_step, "calibrated", spy)
        quick = {"num_stages": 15, "num_neg": 400, "augment": 6, "num_features": 20, "max_weak_count": 12}
        return cv_premap.train(scenes[:40], feature_type="HOG", refine=False, **quick), *scores


def test_the_median_positive_scores_ten_and_few_score_under_the_threshold(trained):
    model, _, scores = trained
    assert model.min_score == 0
    assert np.median(scores) == pytest.approx(recipe.TYPICAL_SCORE, abs=1.5)
    assert np.mean(scores < 0) < recipe.MOST_POSITIVES_LOST + 0.04


def test_calibration_only_shifts_and_stretches_scores(trained):
    _, before, after = trained
    kept = np.isfinite(after)
    gain, offset = np.polyfit(before[kept], after[kept], 1)
    assert kept.mean() > 0.99 and gain > 0
    np.testing.assert_allclose(after[kept], gain * before[kept] + offset, atol=1e-3)


def test_the_default_threshold_keeps_the_objects_and_drops_the_false_alarms(trained, scenes):
    classifier = cv_premap.CascadeClassifier(trained[0])
    found = [classifier.detect(image) for image, _ in scenes[40:]]
    report = score_detections([(f.boxes, f.scores) for f in found], [boxes for _, boxes in scenes[40:]])
    assert report.recall > 0.85 and report.false_positives_per_image < 0.3
    everything = sum(len(classifier.detect(image, -np.inf).boxes) for image, _ in scenes[40:])
    assert everything > sum(len(f.boxes) for f in found)


@pytest.mark.parametrize("times", [0.1, 5, 200])
def test_the_tail_is_extrapolated_beyond_the_scores_seen(times):
    scores = -np.log((np.arange(5000) + 0.5) / 5000)
    assert score_exceeded(scores, times) == pytest.approx(math.log(5000 / times), abs=0.15)


def test_no_threshold_is_needed_if_every_negative_may_pass():
    assert score_exceeded(np.arange(5.0), 5) == -math.inf
