"""Equal boxes, order, counts and weights. Whole cascades hide rounding faults, so most here are not whole."""

import dataclasses
import platform

import cv2
import numpy as np
import pytest
from stock_samples import (
    STOCK_FILES,
    accept_everything,
    cut_down,
    needs_cv2_detector,
    needs_stock,
    portrait,
    random_arguments,
    random_cascade,
    random_image,
    stock,
)

import cv_premap
from cv_premap.families.files import load_cascade, save_cascade
from cv_premap.families.opencv.model import HaarFeatures, OpenCvCascade, Stage, Trees

pytestmark = needs_cv2_detector


@pytest.fixture(autouse=True)
def cv2_in_order():
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    yield
    cv2.setNumThreads(before)


@pytest.fixture
def both(tmp_path):
    """Our classifier and cv2's for a model."""

    def make(model):
        save_cascade(model, tmp_path / "model.xml")
        return cv_premap.CascadeClassifier(model), cv2.CascadeClassifier(str(tmp_path / "model.xml"))

    return make


def assert_equal(ours, theirs, image, **arguments):
    """Returns the number of boxes."""
    calls = [("detectMultiScale2", {})]
    if ours.model.stage_count > 1 or ours.getFeatureType() == 1:  # else cv2 reports flat windows too
        calls.append(("detectMultiScale3", {"outputRejectLevels": True}))
    for name, extra in calls:
        found, expected = (getattr(c, name)(image, **arguments, **extra) for c in (ours, theirs))
        for got, wanted in zip(found, expected, strict=True):
            np.testing.assert_array_equal(got, np.asarray(wanted).reshape(np.shape(got)), str(arguments))
            assert np.asarray(got).dtype == np.asarray(wanted).dtype
    return len(found[0])


@needs_stock
@pytest.mark.parametrize("path", STOCK_FILES, ids=lambda path: path.stem)
def test_stock_cascades_whole_and_cut_down(isa, both, path):
    rng = np.random.default_rng(list(path.name.encode()))
    pair = cv_premap.CascadeClassifier(stock(path)), cv2.CascadeClassifier(str(path))
    assert_equal(*pair, cv2.resize(portrait(), (128, 150)), minNeighbors=0)
    assert_equal(*pair, random_image(rng, 60, 160), **random_arguments(rng))
    boxes = 0
    for stages in (2, 5, 9):
        pair = both(cut_down(stock(path), stages))
        boxes += assert_equal(*pair, random_image(rng, 70, 130), minNeighbors=0)
        assert_equal(*pair, random_image(rng, 20, 130), **random_arguments(rng))
    assert boxes > 0


@needs_stock
@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize(("name", "size"), [("frontalface_alt2", (1300, 420)), ("fullbody", (300, 1500))])
def test_many_bands_and_tiles(both, threads, name, size):
    cv_premap.setNumThreads(threads)
    image = cv2.resize(np.tile(portrait(), (2, 2, 1)), size)
    assert assert_equal(*both(cut_down(stock(name), 5)), image, scaleFactor=1.5, minNeighbors=0) > 500


def test_a_large_minimum_size_reads_the_right_rows(both):
    rng = np.random.default_rng(6)
    pair = both(random_cascade(rng, "LBP", (12, 12), stages=1))
    for least in (40, 100, 250):
        image = rng.integers(0, 256, (700, 500, 3), dtype=np.uint8)
        assert assert_equal(*pair, image, minNeighbors=0, minSize=(least, least)) > 20


def test_users_cascades_on_real_photos(isa, shared, both):
    rng = np.random.default_rng(0)
    photos = sorted((shared / "data/people-validation/images").iterdir())
    paths = [path for path in sorted((shared / "files/cascades").iterdir()) if "hog" not in path.name]
    boxes = 0
    for path in [*paths, *STOCK_FILES]:
        image = cv2.imread(str(rng.choice(photos)))[: rng.integers(150, 300), : rng.integers(150, 300)]
        pair = cv_premap.CascadeClassifier(path), cv2.CascadeClassifier(str(path))
        assert_equal(*pair, image, **random_arguments(rng))
        boxes += assert_equal(*both(cut_down(load_cascade(path), 4)), image, scaleFactor=1.4, minNeighbors=0)
    assert boxes > 1000


def test_scales_and_roundings(both):
    rng = np.random.default_rng(1)
    boxes = 0
    for _ in range(150):
        image = np.zeros(rng.integers(3, 130, 2), np.uint8)
        arguments = random_arguments(rng) | {"minNeighbors": 0}
        boxes += assert_equal(*both(accept_everything(rng.integers(3, 40, 2))), image, **arguments)
    assert boxes > 100_000


@pytest.mark.parametrize("least", [(50_000, 50_000), (46_400, 20), (-46_400, 2**31 - 1)])
def test_the_nearest_scale_wraps_as_in_cv2(both, least):
    image = np.zeros((90, 120), np.uint8)
    assert assert_equal(*both(accept_everything((20, 20))), image, minNeighbors=0, minSize=least) > 0


@pytest.mark.parametrize("depth", [1, 2, 6])
@pytest.mark.parametrize(("kind", "whole_weights"), [("HAAR", True), ("HAAR", False), ("LBP", True)])
def test_random_cascades(isa, both, kind, whole_weights, depth):
    if not whole_weights and platform.machine() not in ("x86_64", "AMD64"):
        pytest.skip("cv2 rounds fractional weights differently on this CPU")
    rng = np.random.default_rng([depth, whole_weights])
    boxes = 0
    for _ in range(10):
        window = tuple(rng.integers(3, rng.choice([12, 30, 70]), 2))
        model = random_cascade(
            rng, kind, window, depth, whole_weights=whole_weights, stages=rng.integers(1, 7)
        )
        arguments = random_arguments(rng) | {"minNeighbors": 0}
        boxes += assert_equal(*both(model), random_image(rng, 70, 130), **arguments)
    assert boxes > 100


@pytest.mark.parametrize("kind", ["HAAR", "LBP"])
def test_windows_whose_sums_of_squares_wrap(isa, both, kind):
    rng = np.random.default_rng(2)
    image = 255 - cv2.resize(portrait(), (330, 320)) // 2
    image[:, 200:] = 255
    models = [random_cascade(rng, kind, (side, 290), stages=2) for side in (150, 280, 300, 310)]
    assert sum(assert_equal(*both(model), image, minNeighbors=0) for model in models) > 0


@pytest.mark.parametrize("tilted", [False, True])
@pytest.mark.parametrize("length", [16, 17, 32, 33])
def test_features_at_the_limit_of_16_bits(isa, both, tilted, length):
    half = 4 if tilted else 8  # 128 pixels fit with a sign and 256 without; 136 and 264 do not
    rects = [[[34, 0, 2 * half, length], [34, 0, half, length], [0] * 4]]
    stage = Stage(0, Trees([1], [[0, -1]], [0], [0.05], [-1, 1]))
    model = OpenCvCascade.from_stages((52, 42), HaarFeatures(rects, [[-1, 2, 0]], [tilted]), [stage, stage])
    y, x = np.indices((90, 170))
    stripes = np.uint8(255) * ((x + y * tilted) // 21 % 2 == 0)
    assert assert_equal(*both(model), stripes, minNeighbors=0) > 100


@needs_stock
def test_node_thresholds_one_step_either_side_of_a_value(isa, both):
    rng = np.random.default_rng(3)
    model = cut_down(stock("frontalface_default"), 1)
    for node in range(len(model.trees)):
        window = rng.integers(0, 256, (24, 24), dtype=np.uint8)
        inner = window[1:-1, 1:-1].astype(np.int64)
        scale = np.float32(1 / np.sqrt(inner.size * (inner**2).sum() - inner.sum() ** 2))
        sums = [window[y : y + h, x : x + w].sum() for x, y, w, h in model.features.rects[node]]
        value = np.float32(model.features.weights[node] @ sums) * scale
        for threshold, boxes in ((value, 0), (np.nextafter(value, np.float32(np.inf)), 1)):
            stage = Stage(0, Trees([1], [[0, -1]], [node], [threshold], [1, -1]))
            pair = both(OpenCvCascade.from_stages(model.window, model.features, [stage]))
            assert assert_equal(*pair, window, minNeighbors=0) == boxes


@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize("place", [0, 1])
def test_screening_keeps_windows_whose_values_lie_on_thresholds(isa, both, depth, place):
    """Every node's threshold is within a step of the window's value, and the stage's is the window's sum."""
    rng, boxes = np.random.default_rng([depth, place]), 0
    for _ in range(25):
        model = random_cascade(rng, "HAAR", (30, 26), depth, whole_weights=True, stages=1)
        if model.features.tilted.any():
            continue
        window = (rng.integers(0, contrast := rng.choice([37, 60, 255]), (26, 30)) + 255 - contrast).astype(
            "u1"
        )
        inner = window[1:-1, 1:-1].astype(np.int64)
        scale = np.float32(1 / np.sqrt(inner.size * (inner**2).sum() - inner.sum() ** 2))
        sums = [
            [window[y : y + h, x : x + w].sum() for x, y, w, h in rects] for rects in model.features.rects
        ]
        values = (np.float32((model.features.weights * sums).sum(axis=1)) * scale)[model.trees.features]
        splits = np.where(rng.random(len(values)) < 0.5, values, np.nextafter(values, np.float32(np.inf)))
        trees = dataclasses.replace(model.trees, splits=splits)

        def cascade(threshold, trees=trees, model=model):
            stages = [Stage(-99, trees), Stage(-99, trees)]
            stages[place] = Stage(threshold, trees)
            return both(OpenCvCascade.from_stages(model.window, model.features, stages))

        _, _, scores = cascade(-99)[1].detectMultiScale3(window, minNeighbors=0, outputRejectLevels=True)
        for score in np.ravel(scores):
            assert assert_equal(*cascade(score), window, minNeighbors=0) == 1
            assert assert_equal(*cascade(score + 1e-4), window, minNeighbors=0) == 0
            boxes += 1
    assert boxes > 5


@pytest.mark.parametrize("brightness", [15, 240])
def test_windows_at_the_limit_of_flatness(isa, both, brightness):
    rng = np.random.default_rng(5)
    model = random_cascade(rng, "HAAR", (24, 24), whole_weights=True, stages=3)
    y, x = np.indices((150, 260))
    # A deviation of exactly 10, which a few pixels raise or lower by the least step.
    image = brightness + 10 * (-1) ** (x + y) + rng.choice([-1, 0, 1], x.shape, p=[0.002, 0.996, 0.002])
    model = dataclasses.replace(model, stage_thresholds=np.full(3, -99))
    found = assert_equal(*both(model), image.astype(np.uint8), minNeighbors=0, maxSize=(24, 24))
    assert 1000 < found < 6000


def test_stage_sums_too_close_for_fixed_point(isa, both):
    rng = np.random.default_rng(4)
    model = random_cascade(rng, "LBP", (12, 12), stages=5)
    leaves = model.trees.leaves.copy()
    leaves[::7] = rng.choice([-1e9, 1e9], len(leaves[::7]))  # these take up the whole fixed-point range
    model = dataclasses.replace(model, trees=dataclasses.replace(model.trees, leaves=leaves))
    assert assert_equal(*both(model), random_image(rng, 200, 230), minNeighbors=0) > 100


@pytest.mark.parametrize("kind", ["HAAR", "LBP"])
@pytest.mark.parametrize("depth", [1, 3])
def test_a_window_that_reaches_a_nan_leaf_passes_the_stage(isa, both, kind, depth):
    rng, boxes = np.random.default_rng(depth), 0
    for share in (0.03, 0.1, 0.5):
        model = random_cascade(rng, kind, (20, 24), depth)
        leaves = np.where(rng.random(len(model.trees.leaves)) < share, np.nan, model.trees.leaves)
        ours, theirs = both(dataclasses.replace(model, trees=dataclasses.replace(model.trees, leaves=leaves)))
        image = portrait()[::9, ::9]
        boxes += sum(assert_equal(ours, theirs, image, minNeighbors=count) for count in (0, 2))
        assert np.isfinite(ours.detect(image).scores).all()
    assert boxes > 100


def test_grouping(isa):
    rng = np.random.default_rng(5)
    groups = 0
    for _ in range(400):
        count, span, size = rng.integers(1, 400), rng.integers(5, 300), rng.integers(1, 100)
        boxes = np.hstack(
            [rng.integers(-5, span, (count, 2)), rng.integers(size // 3 - 1, size + 1, (count, 2))]
        )
        arguments = boxes.tolist(), int(rng.integers(-1, 5)), rng.choice([0, 0.05, 0.2, 0.2, 0.5, 1.5, -0.2])
        found, expected = cv_premap.groupRectangles(*arguments), cv2.groupRectangles(*arguments)
        for got, wanted in zip(found, expected, strict=True):
            np.testing.assert_array_equal(got, wanted)
        groups += len(found[0]) * (arguments[1] > 0)
    assert groups > 300
