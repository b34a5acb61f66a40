"""Cascades and images for comparing with cv2: stock, cut down, accept-everything and random."""

import functools
from pathlib import Path

import cv2
import numpy as np
import pytest

from cv_premap.families.files import load_cascade
from cv_premap.families.model_paths import stock_folders
from cv_premap.families.opencv.model import (
    HaarFeatures,
    HogFeatures,
    LbpFeatures,
    OpenCvCascade,
    Stage,
    Trees,
)

STOCK_FILES = sorted(
    {path.name: path.absolute() for folder in stock_folders()[::-1] for path in folder.glob("*.xml")}.values()
)

needs_stock = pytest.mark.skipif(not STOCK_FILES, reason="this OpenCV has no stock cascades")
needs_cv2_detector = pytest.mark.skipif(
    not hasattr(cv2, "CascadeClassifier"), reason="this OpenCV has no CascadeClassifier"
)


@functools.cache
def stock(name):
    return load_cascade(name)


def cut_down(model, stages):
    return OpenCvCascade.from_stages(model.window, model.features, model.stages[:stages])


def accept_everything(window):
    stump = Trees([1], [[0, -1]], [0], np.zeros((1, 8)), [1, 1])
    return OpenCvCascade.from_stages(window, LbpFeatures([[0, 0, 1, 1]]), [Stage(0, stump)])


@functools.cache
def portrait():
    """A real photo that matplotlib ships: 512x600, BGR, one face."""
    import matplotlib

    return cv2.imread(str(Path(matplotlib.get_data_path(), "sample_data", "grace_hopper.jpg")))


def random_image(rng, least, most):
    """Part of the portrait at a random size, as grey, BGR or BGRA, with random strides."""
    width, height = rng.integers(least, most, 2)
    left, top, right, bottom = rng.integers(1, 140, 4)
    image = cv2.resize(portrait()[top:-bottom, left:-right], (int(width), int(height)))
    if rng.random() < 0.3:  # saturated pixels make the largest sums
        image = cv2.convertScaleAbs(image, alpha=4)
    codes = (cv2.COLOR_BGR2GRAY, cv2.COLOR_BGR2RGB, cv2.COLOR_BGR2BGRA)
    image = cv2.cvtColor(image, codes[rng.integers(3)])
    return (image, image[:, ::-1], np.asfortranarray(image), image[::-1, 1:])[rng.integers(4)]


def random_arguments(rng):
    arguments = {
        "scaleFactor": rng.choice([1.04, 1.1, 1.1, 1.3, 2.0, 2.5]),
        "minNeighbors": int(rng.integers(-1, 4)),
    }
    for name, most in (("minSize", 70), ("maxSize", 150)):
        if rng.random() < 0.4:
            arguments[name] = tuple(rng.integers(-3, most, 2).tolist())
    return arguments


def random_cascade(rng, feature_type, window, depth=1, *, whole_weights=False, stages=4):
    """Random trees of up to `depth` nodes, whose stages pass a good share of windows."""
    features = _random_features(rng, feature_type, window, whole_weights)
    made = []
    for _ in range(stages):
        trees = Trees.joined([_random_tree(rng, feature_type, depth) for _ in range(rng.integers(1, 12))])
        # A threshold on, or next to, a sum that windows really reach.
        reached = trees.leaves[trees.first_nodes + np.arange(len(trees))].sum(dtype=np.float64)
        made.append(Stage(np.float32(min(reached, 0.5) + 1e-5), trees))
    return OpenCvCascade.from_stages(window, features, made)


_POOL = 40


def _random_tree(rng, feature_type, depth):
    children = [[0, 0]]
    for node in range(1, rng.integers(1, depth + 1)):
        free = np.argwhere(np.array(children) == 0)
        parent, side = free[rng.integers(len(free))]
        children[parent][side] = node
        children.append([0, 0])
    children, nodes = np.array(children), len(children)
    children[children == 0] = -np.arange(nodes + 1)
    splits = {
        "LBP": rng.integers(-(2**31), 2**31, (nodes, 8)),
        "HAAR": rng.normal(0, 0.03, nodes) * (rng.random(nodes) < 0.9),
        "HOG": rng.uniform(0, 0.05, nodes),
    }[feature_type]
    return Trees([nodes], children, rng.integers(0, _POOL, nodes), splits, rng.uniform(-1, 1, nodes + 1))


def _random_features(rng, feature_type, window, whole_weights):
    if feature_type == "LBP":
        return LbpFeatures([_random_cell(rng, window, 3) for _ in range(_POOL)])
    if feature_type == "HOG":
        return HogFeatures([_random_cell(rng, window, 2) for _ in range(_POOL)], rng.integers(0, 36, _POOL))
    tilted = rng.random(_POOL) < rng.choice([0, 0.4])
    rects = np.array([[_random_rect(rng, window, flag) for _ in range(3)] for flag in tilted])
    areas = rects[..., 2] * rects[..., 3]
    weights = np.column_stack([-np.ones(_POOL), rng.uniform(0.3, 1, _POOL), rng.random(_POOL) < 0.4])
    weights[:, 1:] *= (areas[:, 0] / (weights * areas)[:, 1:].sum(axis=1))[:, None]  # roughly balanced
    if whole_weights:
        weights = weights.round().clip(-9, 9)
    rects[weights[:, 2] == 0, 2] = 0
    return HaarFeatures(rects, weights, tilted)


def _random_cell(rng, window, cells):
    size = rng.integers(1, np.array(window) // cells + 1)
    return [*rng.integers(0, window - cells * size + 1), *size]


def _random_rect(rng, window, tilted):
    if not tilted:
        return _random_cell(rng, window, 1)
    w = rng.integers(1, min(window))
    h = rng.integers(1, min(window) - w + 1)
    return [rng.integers(h, window[0] - w + 1), rng.integers(0, window[1] - w - h + 1), w, h]


def model_arrays(model):
    """Everything in a model, as lists that compare with ==."""
    parts = (vars(model.features), vars(model.trees), {"a": model.stage_sizes, "b": model.stage_thresholds})
    return [model.window, *(array.tolist() for part in parts for array in part.values())]
