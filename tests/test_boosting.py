import numpy as np
import pytest

from cv_premap.families.thresholds import pass_mark
from cv_premap.training.boosting import Booster, Verdict

LABELS = np.repeat([1.0, -1.0], [60, 40])


def logit(p):
    return np.log(p / (1 - p))


@pytest.mark.parametrize("kind", ["DAB", "RAB", "LB", "GAB"])
def test_rounds_follow_the_textbook_updates(kind):
    rng = np.random.default_rng(0)
    booster = Booster(kind, 60, 40)
    weights, sums, targets = np.full(100, 0.01), np.zeros(100), LABELS * (2 if kind == "LB" else 1)
    for _ in range(4):
        side = (LABELS + rng.normal(0, 1.5, 100) > 0).astype(int)
        total = np.bincount(side, weights)
        share = np.bincount(side, weights * (LABELS > 0)) / total
        votes = np.sign(share - 0.5)
        wrong = votes[side] != LABELS
        mean = np.bincount(side, weights * targets) / total
        leaves = {"DAB": -votes * logit(weights[wrong].sum()), "RAB": logit(share) / 2}.get(kind, mean)
        np.testing.assert_allclose(booster.leaf_values(*booster.masses(side, 2)), leaves, rtol=1e-5)

        booster.add(leaves[side])
        sums += leaves[side]
        if kind == "LB":
            p = 1 / (1 + np.exp(-sums))
            weights = p * (1 - p)
            targets = np.where(LABELS > 0, np.minimum(1 / p, 10), -np.minimum(1 / (1 - p), 10))
        else:
            weights = weights * np.exp(wrong * abs(leaves[0]) if kind == "DAB" else -LABELS * leaves[side])
        weights /= weights.sum()
        np.testing.assert_allclose(booster.weights, weights)


def test_trimming_drops_the_lightest():
    booster = Booster("GAB", 4, 1, start=-np.log([0.01, 0.03, 0.06, 0.4, 2]))
    assert booster.active(0.95).tolist() == [3, 4]
    assert booster.active(0.98).tolist() == [2, 3, 4]
    assert len(booster.active(0)) == len(booster.active(1)) == len(Booster("GAB", 3, 2).active(0.5)) == 5


@pytest.mark.parametrize("scale", [1, 12345.678])
@pytest.mark.parametrize(("rate", "kept"), [(0.995, 1990), (float(np.float32(0.995)), 1990), (1, 2000)])
def test_the_threshold_keeps_the_hit_rate(rate, kept, scale):
    sums = scale * np.concatenate([np.arange(2000) / 7, [-1, 1000]])
    verdict = Booster("GAB", 2000, 2, start=sums).verdict(rate)
    assert (verdict.hit_rate, verdict.false_alarm_rate) == (kept / 2000, 0.5)
    assert np.sum(sums[:2000] >= pass_mark(verdict.threshold)) == kept


def test_shrinkage_smoothing_and_balance():
    booster = Booster("RAB", 3, 1, shrinkage=0.5, balanced=True)
    assert booster.weights[3] == pytest.approx(0.5)
    values = booster.leaf_values(np.array([0.3, 0.0]), np.array([0.0, 0.0]), smoothing=0.1)
    np.testing.assert_allclose(values, [0.25 * np.log(4), 0], rtol=1e-6)


def test_versions_share_their_weight_and_stay_out_of_the_verdict():
    booster = Booster("GAB", 2, 1, versions=2)
    np.testing.assert_allclose(booster.weights, np.array([1, 1, 1, 1, 2]) / 6)
    booster.add(np.array([3, 4, -9, -9, 0]))
    assert booster.verdict(1) == Verdict(3, 1, 0)
