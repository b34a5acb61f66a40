import dataclasses

import numpy as np
import premap_twin as twin
import pytest

from cv_premap import kernels
from cv_premap.engine import threads
from cv_premap.engine.grid import size_of
from cv_premap.engine.pyramid import cut_layers
from cv_premap.engine.scan import scan
from cv_premap.families.premapped.detector import compile_cascade
from cv_premap.families.premapped.model import MAPPINGS, mirror_view


def all_windows(model, image, scale):
    """One layer, and each of its windows as a sample."""
    grid = model.grid
    layers = grid.layers(size_of(image), np.array([scale]))
    pyramid = grid.pyramid(image, layers)
    pixels = cut_layers(pyramid, layers)[0]
    width, height = grid.reaches[0]
    crops = np.lib.stride_tricks.sliding_window_view(pixels, (height, width), (1, 2))[:, ::4, ::4]
    across = crops.shape[2]
    crops = np.ascontiguousarray(crops.transpose(1, 2, 0, 3, 4)).reshape(-1, len(pixels), height, width)
    cascade = compile_cascade(model)
    samples = np.empty((len(crops), cascade.sample_size), np.uint8)
    cascade.integrate(crops, samples)
    return pyramid, layers, crops, samples, across


def describe(model, samples, blocks):
    descriptors = np.empty((len(blocks), len(samples), 64), np.int16)
    chosen = np.arange(len(samples), dtype=np.int32)
    compile_cascade(model).describe(samples, chosen, np.ascontiguousarray(blocks), descriptors)
    return descriptors


@pytest.mark.parametrize("grey", [False, True])
def test_cells_match_interpolated_histograms(isa, grey):
    model, image = twin.random_model(0, grids=[(19, 7)]), twin.texture(0, 50, 100)
    image[20:35, 30:60] = 255 * (np.indices((15, 30)).sum(axis=0) // 5 % 2)[..., None]
    _, _, crops, samples, _ = all_windows(model, image[..., 0] if grey else image, 1.0)
    for crop, sample in zip(crops[::7], samples[::7], strict=True):
        np.testing.assert_allclose(
            twin.cells_in(sample, (19, 7)), twin.cell_channels(crop), rtol=0.025, atol=2.5
        )


def test_plain_hog_holds_orientations_alone(isa):
    _, _, _, samples, _ = all_windows(twin.random_model(0, channels="HOG"), twin.texture(1, 50, 50), 1.0)
    cells = twin.cells_in(samples[0], (6, 9))
    assert cells[..., :9].any()
    assert not cells[..., 9:].any()


def test_blocks_are_l2_normalised(isa):
    model = twin.random_model(2, grids=[(16, 18)])
    _, _, _, samples, _ = all_windows(model, twin.texture(2, 75, 73), 1.0)
    blocks = np.vstack([model.views[0].weaks["block"], [[0, 0, 8, 8], [3, 3, 1, 1]]]).astype(np.int32)
    expected = [[twin.descriptor(twin.cells_in(s, (16, 18)), block) for s in samples] for block in blocks]
    np.testing.assert_allclose(describe(model, samples, blocks), expected, rtol=0.002, atol=1.5)


@pytest.mark.parametrize(("pre_map", "shift"), [("MIM", 0), ("NONE", 2.66)])
def test_covariance_descriptors_match_the_exact_logarithm(isa, pre_map, shift):
    model, image = twin.random_model(2, pre_map, grids=[(11, 9)], feature_type="COV"), twin.texture(2, 48, 90)
    image[:, :44] = 77
    image[30:, 70:] = 255
    _, _, crops, samples, _ = all_windows(model, image, 1.0)
    blocks = model.views[0].weaks["block"][:12]
    features = [twin.pixel_features(crop[0]) for crop in crops]
    expected = [[twin.covariance_descriptor(pixels, block, shift) for pixels in features] for block in blocks]
    errors = np.abs(describe(model, samples, blocks) - np.array(expected))
    # A unit of the logarithm is 384 on the diagonal and 768 off it.
    assert errors.max() < 0.08 * 768
    assert errors.mean() < 0.01 * 768


@pytest.mark.parametrize("feature_type", ["HOG", "COV"])
def test_a_mirrored_view_sees_the_mirror_image(feature_type):
    model = twin.random_model(5, feature_type=feature_type)
    mirrored = mirror_view(model.views[0], feature_type)
    _, _, crops, samples, _ = all_windows(model, twin.texture(5, 60, 60), 1.0)
    flipped = np.empty_like(samples)
    compile_cascade(model).integrate(np.ascontiguousarray(crops[..., ::-1]), flipped)

    def places(weaks, windows):
        described = describe(model, windows, weaks["block"])
        return np.array([twin.place("MIM", *pair) for pair in zip(weaks, described, strict=True)])

    expected = places(model.views[0].weaks, samples)
    assert np.abs(places(mirrored.weaks, flipped) - expected).mean() < 0.05 * expected.std(axis=1).mean()


@pytest.mark.parametrize("pre_map", MAPPINGS)
@pytest.mark.parametrize(("feature_type", "scale"), [("HOG", 0.7), ("HOG", 2.3), ("COV", 1.1)])
def test_scan_and_samples_score_as_the_equations_do(isa, pre_map, feature_type, scale):
    model = twin.random_model(3, pre_map, feature_type=feature_type)
    view = model.views[0]
    pyramid, layers, _, samples, across = all_windows(model, twin.texture(3, 211, 263), scale)
    expected = twin.score(pre_map, view.weaks, describe(model, samples, view.weaks["block"]))
    passed = np.flatnonzero(np.isfinite(expected))
    assert 0 < len(passed) < len(expected) / 2

    scores = np.full(len(samples), -np.inf)
    compile_cascade(model).score(samples, scores)
    np.testing.assert_array_equal(scores, expected)

    boxed = describe(model, samples, view.regressors["block"])[:, passed]
    shifts = [twin.place("NONE", weak, values) for weak, values in zip(view.regressors, boxed, strict=True)]
    for count in (1, 3):
        threads.setNumThreads(count)
        hits = scan(pyramid, compile_cascade(model), layers)
        np.testing.assert_array_equal(hits["y"] // 4 * across + hits["x"] // 4, passed)
        np.testing.assert_array_equal(hits["score"], expected[passed])
        np.testing.assert_array_equal(hits["adjust"].T, shifts)


@pytest.mark.parametrize("pre_map", MAPPINGS)
@pytest.mark.parametrize("size", [(301, 150), (60, 2200), (1500, 41)])
def test_views_that_share_block_shapes_score_as_their_samples_do(isa, pre_map, size):
    model, rng = twin.random_model(4, pre_map, grids=[(6, 9), (7, 5), (6, 14)]), np.random.default_rng(0)
    views = []
    for view in model.views:
        weaks = view.weaks.copy()
        shapes = np.resize([[2, 2], [1, 1], [3, 1]], (30, 2))
        weaks["block"][:30] = np.hstack([rng.integers(0, view.cells - 2 * shapes + 1), shapes])
        views.append(dataclasses.replace(view, weaks=weaks))
    image, expected = twin.texture(4, *size), []
    for view in views:
        alone = dataclasses.replace(model, views=(view,))
        pyramid, layers, _, samples, _ = all_windows(alone, image, 1.0)
        scores = np.full(len(samples), -np.inf)
        compile_cascade(alone).score(samples, scores)
        expected.append(scores[np.isfinite(scores)])
    assert sum(map(len, expected)) > 100

    for count in (1, 3):
        threads.setNumThreads(count)
        hits = scan(pyramid, compile_cascade(dataclasses.replace(model, views=tuple(views))), layers)
        for index, scores in enumerate(expected):
            np.testing.assert_array_equal(hits["score"][hits["view"] == index], scores)


def fitting_problem(count):
    rng = np.random.default_rng(4)
    targets = rng.choice([-1, 1], count).astype(np.float32)
    values = (
        rng.gamma(2, 200, (count, 64))
        + rng.gamma(2, 100, (count, 1))
        + 40 * targets[:, None] * rng.random(64)
    )
    values[:, 15] = 512
    weights = rng.random(count).astype(np.float32)
    return np.clip(values, 0, 4096).astype(np.int16), weights / weights.sum(), targets


def fit(values, weights, targets, candidates, pre_map, by_coordinate=False):
    found, dots = np.empty((2, 64), np.int16), np.empty(len(values) + 15, np.int32)
    mapping = MAPPINGS.index(pre_map)
    loss = kernels.weak_fit.fit(
        values, weights, targets, candidates, mapping, 0.3, by_coordinate, found, dots
    )
    return loss, *found, dots[: len(values)]


@pytest.mark.parametrize("pre_map", MAPPINGS)
def test_hyperplane_is_the_ridge_least_squares_solution(isa, pre_map):
    values, weights, targets = fitting_problem(701)
    loss, reference, coefficients, dots = fit(values, weights, targets, values[:1], pre_map)
    mapped = twin.premap(pre_map, values, reference)
    means = weights @ mapped
    centred = mapped - means
    covariance = centred.T * weights @ centred
    covariance += np.diag(0.3 * np.diag(covariance) + 4 + 2e-4 * means**2)
    expected = np.linalg.solve(covariance, centred.T @ (weights * targets))
    expected *= 8191 / np.abs(expected).max()
    # What each dimension adds to the projection: a coefficient means little where the values hardly vary.
    spreads = centred.std(axis=0)
    np.testing.assert_allclose(
        coefficients * spreads, expected * spreads, atol=0.003 * (expected * spreads).max()
    )
    np.testing.assert_array_equal(dots, mapped @ coefficients)

    spread = np.sqrt(weights @ (dots - weights @ dots) ** 2)
    bins = np.clip((dots - weights @ dots) / spread * 2 + 6, 0, 11).astype(int)
    masses = [np.bincount(bins, weights * (targets == side), 12) for side in (-1, 1)]
    assert loss == pytest.approx(2 * np.sqrt(masses[0] * masses[1]).sum(), abs=2e-3)


def test_the_reference_of_least_loss_wins(isa):
    values, weights, targets = fitting_problem(300)
    losses = [fit(values, weights, targets, values[i : i + 1], "MIM")[0] for i in range(6)]
    loss, reference, _, _ = fit(values, weights, targets, values[:6], "MIM")
    assert loss == min(losses)
    np.testing.assert_array_equal(reference, values[np.argmin(losses)])


def test_a_refined_reference_takes_the_most_telling_value_of_each_coordinate(isa):
    values, weights, targets = fitting_problem(300)
    _, reference, _, _ = fit(values, weights, targets, values[:6], "MIM", by_coordinate=True)

    def merit(candidate):
        mapped = twin.premap("MIM", values, candidate)
        pull = (weights * (targets - weights @ targets)) @ mapped
        return pull**2 / (1.0002 * weights @ mapped**2 - (weights @ mapped) ** 2 + 4)

    np.testing.assert_allclose(
        merit(reference), np.max([merit(c) for c in values[:6]], axis=0), rtol=0.01, atol=1e-9
    )
