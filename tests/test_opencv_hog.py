"""OpenCV 2.4's HOG cascades, which cv2 no longer loads, against a plain NumPy twin."""

import math

import cv2
import numpy as np
import pytest
from stock_samples import portrait, random_cascade

import cv_premap


def histograms(layer, unit):
    """Integrals of the gradient in each of nine bins, and in all."""
    padded = np.pad(layer.astype(np.float32), 1, mode="edge")
    dx, dy = padded[1:-1, 2:] - padded[1:-1, :-2], padded[2:, 1:-1] - padded[:-2, 1:-1]
    lengths = np.sqrt(dx * dx + dy * dy, dtype=float).astype(np.float32)  # exact on 32-bit Arm too
    strengths = (lengths * np.float32(unit) + np.float32(0.5)).astype(np.int64)
    bins = np.floor(np.degrees(np.arctan2(dy, dx, dtype=np.float64)) / 20 - 0.5 + 1e-9) % 9
    planes = np.array([*(strengths * (bins == index) for index in range(9)), strengths])
    return np.pad(planes.cumsum(axis=1).cumsum(axis=2), ((0, 0), (1, 0), (1, 0)))


def feature_values(model, layer):
    """(features, rows, columns) for the windows that OpenCV 2.4 visits."""
    unit = 2.0 ** math.floor(math.log2(2**31 / (361 * math.prod(model.window))))
    integrals = histograms(layer, unit)
    top, left = np.ogrid[: layer.shape[0] - model.window[1] : 4, : layer.shape[1] - model.window[0] : 4]

    def total(plane, x, y, w, h):
        at, x, y = integrals[plane], left + x, top + y
        return (at[y, x] - at[y, x + w] - at[y + h, x] + at[y + h, x + w]).astype(np.float32)

    values = []
    for (x, y, w, h), component in zip(model.features.rects, model.features.components, strict=True):
        cell = total(component % 9, x + w * (component // 9 % 2), y + h * (component // 18), w, h)
        values.append(cell / (total(9, x, y, 2 * w, 2 * h) + np.float32(0.001 * unit)))
    return np.array(values)


def stage_sum(stage, values):
    trees, total = stage.trees, 0.0
    for index, first in enumerate(trees.first_nodes):
        child = 0
        while True:
            node = first + child
            child = trees.children[node, int(values[trees.features[node]] >= trees.splits[node])]
            if child <= 0:
                break
        total += float(trees.leaves[first + index - child])
    return np.float64(total)


def twin(model, grey, scale_factor):
    boxes, factor, stages = [], 1.0, model.stages
    while True:
        size = round(grey.shape[1] / factor), round(grey.shape[0] / factor)
        if size[0] <= model.window[0] or size[1] <= model.window[1]:
            return boxes
        values = feature_values(model, cv2.resize(grey, size, interpolation=cv2.INTER_LINEAR_EXACT))
        for row in range(values.shape[1]):
            column = 0
            while column < values.shape[2]:
                window = values[:, row, column]
                passed = [stage_sum(s, window) >= np.float32(s.threshold) - np.float32(1e-5) for s in stages]
                if all(passed):
                    x, y, w, h = (round(length * factor) for length in (4 * column, 4 * row, *model.window))
                    boxes.append([x, y, min(w, grey.shape[1] - x), min(h, grey.shape[0] - y)])
                column += 1 if passed[0] else 2
        factor *= scale_factor


@pytest.mark.parametrize(
    ("window", "size", "depth"), [((24, 48), (90, 130), 1), ((13, 9), (420, 41), 3), ((6, 2), (30, 300), 2)]
)
def test_equal_to_the_twin(isa, window, size, depth):
    model = random_cascade(np.random.default_rng(depth), "HOG", window, depth, stages=2)
    grey = cv2.resize(cv2.cvtColor(portrait(), cv2.COLOR_BGR2GRAY), size)
    expected = twin(model, grey, 1.3)
    assert len(expected) > 20
    assert cv_premap.CascadeClassifier(model).detectMultiScale(grey, 1.3, 0).tolist() == expected


def test_bands_change_nothing():
    classifier = cv_premap.CascadeClassifier(
        random_cascade(np.random.default_rng(1), "HOG", (24, 48), stages=2)
    )
    found = []
    for threads in (1, 16):
        cv_premap.setNumThreads(threads)
        found.append(classifier.detectMultiScale(portrait(), 1.5, 0).tolist())
    assert found[0] == found[1]


def test_opencvs_pedestrian_cascade_finds_people(shared):
    classifier = cv_premap.CascadeClassifier(shared / "files/cascades/hogcascade_pedestrians.xml")
    lines = (shared / "data/inria/test-crops.info").read_text().splitlines()[::20]
    crops = [cv2.imread(str(shared / "data/inria" / line.split()[0])) for line in lines]
    height, width, _ = crops[0].shape
    names = (shared / "data/inria/test-bg.txt").read_text().split()[::16]
    others = [cv2.imread(str(shared / "data/inria" / name))[:height, :width] for name in names]
    hit_rate, false_rate = (
        np.mean([len(classifier.detectMultiScale(image, 1.05, 0)) > 0 for image in images])
        for images in (crops, others)
    )
    assert hit_rate > 0.9
    assert false_rate < 0.1
