"""Seeded property tests: any shape and layout of pixels gives what a plain copy of them gives."""

import functools
import math

import numpy as np
import premap_twin as twin
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from stock_samples import random_cascade

from cv_premap import CascadeClassifier, setNumThreads

MODELS = {
    "premapped-hog": lambda: twin.random_model(1, grids=[(2, 2), (6, 9)], count=26),
    "premapped-grey": lambda: twin.random_model(2, "CSM", "GREY", [(3, 5)], count=6),
    "premapped-cov": lambda: twin.random_model(3, "MIM", "GREY", [(4, 3)], count=5, feature_type="COV"),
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


@pytest.mark.parametrize("name", MODELS)
def test_shape_strides_and_threads_change_nothing(isa, name):
    classifier, found_any = CascadeClassifier(model_named(name)), []

    @settings(max_examples=50, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
    @given(images(), st.sampled_from([None, None, (5, 7), (40, 3)]))
    def check(image, min_size):
        plain = np.array(image, order="C")
        setNumThreads(1)
        expected = classifier.detect(plain, -math.inf, min_size)
        setNumThreads(3)
        found = classifier.detect(image, -math.inf, min_size)
        np.testing.assert_array_equal(found.boxes, expected.boxes)
        np.testing.assert_array_equal(found.scores, expected.scores)
        np.testing.assert_array_equal(image, plain)
        corners, sizes = found.boxes[:, :2], found.boxes[:, 2:]
        assert (corners >= 0).all() and (sizes > 0).all() and (corners + sizes <= image.shape[1::-1]).all()
        found_any.append(len(found.boxes) > 0)

    check()
    assert sum(found_any) >= 5
