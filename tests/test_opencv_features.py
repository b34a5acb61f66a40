"""The pools and the training kernels, against plain enumeration and pixel sums."""

import itertools

import numpy as np
import pytest

from cv_premap.families.opencv.training.cuts import best_cut, goes_left
from cv_premap.families.opencv.training.pool import LBP_SHAPES, Pool, haar_shapes
from cv_premap.families.opencv.training.samples import Samples, haar_norms

WINDOW = (11, 9)


def listed_haar_pool(width, height):
    """Every feature of -mode ALL as (tilted, [(x, y, w, h, weight)]), in OpenCV's order."""
    for x, y, a, b in itertools.product(
        range(width), range(height), range(1, width + 1), range(1, height + 1)
    ):
        for tilted, w, h, *parts in [
            (False, 2 * a, b, (x + a, y, a, b, 2)),
            (False, a, 2 * b, (x, y + b, a, b, 2)),
            (False, 3 * a, b, (x + a, y, a, b, 2)),
            (False, a, 3 * b, (x, y + b, a, b, 2)),
            (False, 4 * a, b, (x + a, y, 2 * a, b, 2)),
            (False, a, 4 * b, (x, y + b, a, 2 * b, 2)),
            (False, 2 * a, 2 * b, (x, y, a, b, 2), (x + a, y + b, a, b, 2)),
            (False, 3 * a, 3 * b, (x + a, y + b, a, b, 9)),
            (True, 2 * a, b, (x, y, a, b, 2)),
            (True, a, 2 * b, (x, y, a, b, 2)),
            (True, 3 * a, b, (x + a, y + a, a, b, 3)),
            (True, a, 3 * b, (x - b, y + b, a, b, 3)),
            (True, 4 * a, b, (x + a, y + a, 2 * a, b, 2)),
            (True, a, 4 * b, (x - b, y + b, a, 2 * b, 2)),
        ]:
            if x + w <= width and y + h + tilted * w <= height and x >= tilted * h:
                yield tilted, [(x, y, w, h, -1), *parts]


def rect_mask(x, y, w, h, tilted):
    t, u = np.mgrid[: WINDOW[1], : WINDOW[0]]
    if not tilted:
        return (x <= u) & (u < x + w) & (y <= t) & (t < y + h)

    def cone(cx, cy):
        return ((t < cy) & (abs(u - cx + 1) <= cy - t - 1)).astype(int)

    return cone(x, y) - cone(x - h, y + h) - cone(x + w, y + w) + cone(x + w - h, y + w + h)


def all_placements(pool, step=1):
    return np.array([pool.placement(index) for index in range(0, len(pool), step)])


@pytest.fixture(scope="module")
def windows():
    return np.random.default_rng(0).integers(0, 256, (300, WINDOW[1], WINDOW[0]), np.uint8)


def test_pool_sizes():
    sizes = [len(Pool((24, 24), haar_shapes(mode))) for mode in ("BASIC", "CORE", "ALL")]
    assert [*sizes, len(Pool((24, 24), LBP_SHAPES))] == [162336, 210400, 261600, 8464]
    assert round(len(Pool((80, 40), haar_shapes("ALL"))) / 1e5) == 78


def test_the_pool_is_numbered_in_opencvs_order():
    pool = Pool(WINDOW, haar_shapes("ALL"))
    placements = all_placements(pool)
    found = [
        (
            bool(tilted),
            [(*rect, weight) for rect, weight in zip(rects.tolist(), weights, strict=True) if weight],
        )
        for rects, weights, tilted in zip(*pool.rectangles(placements), strict=True)
    ]
    assert found == list(listed_haar_pool(*WINDOW))
    assert [pool.index(row) for row in placements[::7]] == list(range(0, len(pool), 7))


@pytest.mark.parametrize("window", [(3, 3), (3, 40), (100, 100)])
@pytest.mark.parametrize("shapes", [haar_shapes("ALL"), LBP_SHAPES])
def test_drawn_and_varied_placements_are_in_the_pool(window, shapes):
    pool, rng = Pool(window, shapes), np.random.default_rng(1)
    drawn = pool.draw(rng, 30)
    for row in pool.distinct(np.concatenate([drawn, pool.vary(rng, drawn, 30)])):
        assert pool.placement(pool.index(row)).tolist() == row.tolist()


def test_haar_values(isa, windows):
    pool = Pool(WINDOW, haar_shapes("ALL"))
    placements = all_placements(pool, step=11)
    masks = [
        sum(weight * rect_mask(*rect, tilted) for rect, weight in zip(rects, weights, strict=True))
        for rects, weights, tilted in zip(*pool.rectangles(placements), strict=True)
    ]
    inner = windows[:, 1:-1, 1:-1].reshape(len(windows), -1)
    norms = haar_norms(windows)
    np.testing.assert_allclose(norms, 1 / (inner.std(axis=1) * inner.shape[1]), rtol=1e-6)
    chosen = np.arange(len(windows))[::-2]
    expected = np.einsum("fij,nij->fn", masks, windows[chosen]).astype(np.float32) * norms[chosen]
    np.testing.assert_array_equal(Samples(pool, windows, norms, chosen).responses(placements), expected)


def test_flat_windows_have_no_norm():
    stripes = np.zeros((3, 10, 10), np.uint8)
    stripes[:, ::2] = np.array([0, 19, 21])[:, None, None]  # deviations of 0, 9.5 and 10.5
    assert (haar_norms(stripes) > 0).tolist() == [False, False, True]


def test_lbp_codes(isa, windows):
    pool = Pool(WINDOW, LBP_SHAPES)
    placements = all_placements(pool)
    coarse = windows // 64  # so that cells often tie
    bits = np.array([[128, 64, 32], [1, 0, 16], [2, 4, 8]])
    expected = []
    for x, y, w, h, _ in placements:
        cells = coarse[:, y : y + 3 * h, x : x + 3 * w].reshape(-1, 3, h, 3, w).sum(axis=(2, 4))
        expected.append(((cells >= cells[:, 1:2, 1:2]) * bits).sum(axis=(1, 2)))
    found = Samples(pool, coarse, None, np.arange(len(windows))).responses(placements)
    np.testing.assert_array_equal(found, expected)


def plain_gain(is_left, weights, targets, discrete):
    sides = [(weights[side].sum(), (weights * targets)[side].sum()) for side in (is_left, ~is_left)]
    if discrete:
        return abs(sides[0][1] - sides[1][1])
    return sum(pull**2 / weight for weight, pull in sides) - (weights @ targets) ** 2 / weights.sum()


@pytest.mark.parametrize("discrete", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_the_best_cut_is_the_best_of_all(dtype, discrete):
    rng = np.random.default_rng(2)
    levels = np.array([0, 31, 32, 100, 200, 255])
    responses = rng.choice(levels, 80).astype(dtype)
    weights, targets = rng.random(80), rng.choice([-1.0, 1.0], 80)
    if dtype is np.float32:
        sides = [responses < level for level in levels[1:]]
    else:
        sides = [np.isin(responses, some) for n in range(1, 6) for some in itertools.combinations(levels, n)]
    best = max(plain_gain(side, weights, targets, discrete) for side in sides)
    cut = best_cut(responses, weights, targets, discrete)
    assert cut.gain == pytest.approx(best)
    assert plain_gain(goes_left(responses, cut.split), weights, targets, discrete) == pytest.approx(best)


def plain_haar_estimate(values, weights, targets, discrete):
    low, high = values[:128].min(), values[:128].max()
    bins = np.clip((values - low) * (np.float32(64) / (high - low)), 0, 63).astype(int)
    return max(plain_gain(bins < level, weights, targets, discrete) for level in np.unique(bins)[1:])


def plain_lbp_estimate(codes, weights, targets, discrete):
    def mean(side):
        return np.average(targets[side], weights=weights[side])

    means = (np.bincount(codes, weights * targets) / np.maximum(np.bincount(codes, weights), 1e-30))[codes]
    is_left = means < (0 if discrete else weights @ targets)
    if not discrete:
        is_left = means < (mean(is_left) + mean(~is_left)) / 2
    return plain_gain(is_left, weights, targets, discrete)


@pytest.mark.parametrize("discrete", [False, True])
@pytest.mark.parametrize("is_haar", [False, True])
def test_estimated_gains(isa, windows, is_haar, discrete):
    pool = Pool(WINDOW, haar_shapes("ALL") if is_haar else LBP_SHAPES)
    rng = np.random.default_rng(3)
    samples = Samples(pool, windows, haar_norms(windows) if is_haar else None, np.arange(len(windows)))
    weights = rng.dirichlet(np.ones(len(windows)))
    targets = np.where(windows[:, :4].mean(axis=(1, 2)) > windows[:, 4:].mean(axis=(1, 2)), 1.0, -1.0)
    placements = pool.draw(rng, 40)
    twin = plain_haar_estimate if is_haar else plain_lbp_estimate
    expected = [twin(row, weights, targets, discrete) for row in samples.responses(placements)]
    found = samples.gains(placements, samples.masses(weights, targets), discrete) / 2**30
    np.testing.assert_allclose(found, expected, atol=1e-5)
