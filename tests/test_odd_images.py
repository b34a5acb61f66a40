"""Seeded property tests: any shape and layout of pixels gives what a plain copy of them gives."""

import functools
import math
from contextlib import suppress

import numpy as np
import premap_twin as twin
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from refiner_twin import two_step_model
from stock_samples import random_cascade

from cv_premap import CascadeClassifier, InputError, Tracker, draw, setNumThreads

seeded = settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
MODELS = {
    "premapped-hog": lambda: twin.random_model(1, grids=[(2, 2), (6, 9)], count=26),
    "premapped-grey": lambda: twin.random_model(2, "CSM", "GREY", [(3, 5)], count=6),
    "premapped-cov": lambda: twin.random_model(3, "MIM", "GREY", [(4, 3)], count=5, feature_type="COV"),
    "two-steps": lambda: two_step_model(1, grids=[(2, 2), (6, 9)], count=6),
    "two-steps-grey": lambda: two_step_model(2, ["a"], 0, False, channels="GREY", grids=[(3, 5)], count=6),
    "haar": lambda: random_cascade(np.random.default_rng(1), "HAAR", (9, 12), depth=2),
    "lbp": lambda: random_cascade(np.random.default_rng(2), "LBP", (7, 3)),
    "hog": lambda: random_cascade(np.random.default_rng(3), "HOG", (16, 8)),
}
PICTURE = np.dstack([twin.texture(0, 300, 300), twin.texture(1, 300, 300)[..., 0]])


def at_the_end_of_memory(image):
    """At an odd address, and with nothing after it, which a sanitizer then watches."""
    placed = np.empty(image.size + 1, np.uint8)[1:].reshape(image.shape)
    placed[...] = image
    return placed


LAYOUTS = (
    lambda image: image,
    lambda image: image[::-1],
    lambda image: image[:, ::-1],
    lambda image: image[..., ::-1],
    lambda image: image.swapaxes(0, 1),
    lambda image: image.repeat(2, axis=0)[::2],
    lambda image: image.repeat(3, axis=1)[:, ::3],
    lambda image: np.broadcast_to(image[:1], image.shape),
    lambda image: np.broadcast_to(image[:, :1], image.shape),
    np.asfortranarray,
    at_the_end_of_memory,
)
sides = st.integers(0, 70) | st.sampled_from([1, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 129, 257])


@st.composite
def images(draw):
    channels = draw(st.sampled_from([0, slice(1), slice(3), slice(4)]))
    image = PICTURE[: draw(sides), : draw(sides), channels]
    for layout in draw(st.lists(st.sampled_from(LAYOUTS), min_size=1, max_size=2)):
        image = layout(image)
    return image


@functools.cache
def model_named(name):
    return MODELS[name]()


def assert_sound(found, image):
    corners, sizes = found.boxes[:, :2], found.boxes[:, 2:]
    assert (corners >= 0).all() and (sizes > 0).all() and (corners + sizes <= image.shape[1::-1]).all()
    for values in (found.scores, found.points, found.angles):
        assert values is None or np.isfinite(values).all()


@pytest.mark.parametrize("name", MODELS)
def test_shape_strides_and_threads_change_nothing(isa, name):
    classifier, found_any = CascadeClassifier(model_named(name)), []

    @settings(seeded, max_examples=50)
    @given(images(), st.sampled_from([None, None, (5, 7), (40, 3)]))
    def check(image, min_size):
        plain = np.array(image, order="C")
        setNumThreads(1)
        expected = classifier.detect(plain, -math.inf, min_size)
        setNumThreads(3)
        found = classifier.detect(image, -math.inf, min_size)
        np.testing.assert_equal(vars(found), vars(expected))
        np.testing.assert_array_equal(image, plain)
        assert_sound(found, image)
        found_any.append(len(found.boxes) > 0)

    check()
    assert sum(found_any) >= 5


numbers = st.integers(-2, 70) | st.sampled_from([0, 1, 0.3, 1e-9, 2**31 - 1, 1e300, math.inf, math.nan])
limits = st.none() | st.tuples(numbers, numbers)
regions = st.none() | st.tuples(st.integers(-5, 64), st.integers(-5, 64), numbers, numbers)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_odd_arguments_are_refused_or_give_sound_results():
    classifier, found_any = CascadeClassifier(model_named("two-steps")), []

    @settings(seeded, max_examples=150)
    @given(images(), numbers | st.just(-math.inf), limits, limits, regions, numbers)
    def check(image, min_score, min_size, max_size, region, factor):
        with suppress(InputError):
            found = classifier.detect(image, min_score, min_size, max_size, region)
            assert_sound(found, image)
            found_any.append(len(found) > 0 and draw(image, found).any())
        with suppress(InputError):
            tracker = Tracker(classifier, min_score, min_size, max_size, region)
            for frame in (image, np.roll(image, 2, axis=1), image[::-1]):
                assert_sound(tracker.update(frame), image)
        with suppress(InputError):
            boxes = classifier.detectMultiScale(image, 1 + factor, 0, 0, min_size, max_size)
            assert np.min(boxes, initial=0) >= 0

    check()
    assert sum(found_any) >= 5
