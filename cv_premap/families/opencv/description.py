"""The facts and feature shapes of one of OpenCV's cascades."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cv_premap.families.description import Role, Section, Shape, cell_grid, rectangle, size_text
from cv_premap.families.opencv.model import HaarFeatures, LbpFeatures, OpenCvCascade


def sections(model: OpenCvCascade) -> list[Section]:
    largest = model.trees.sizes.max(initial=1)
    weak = "stumps" if largest == 1 else f"trees of up to {largest} nodes"
    tilted = model.features.tilted.sum() if isinstance(model.features, HaarFeatures) else 0
    facts = {
        "Kind": f"OpenCV {model.feature_type} cascade of {weak}",
        "Window": size_text(model.window),
        "Smallest object": f"{size_text(model.window)}; enlarge the image to find smaller ones",
        "Features": f"{len(model.features.rects):,}" + (f", {tilted:,} tilted" if tilted else ""),
    }
    return [
        Section(facts, list(zip(model.stage_sizes.tolist(), model.stage_thresholds.tolist(), strict=True)))
    ]


def feature_shapes(model: OpenCvCascade) -> Iterator[tuple[int, list[Shape]]]:
    """An LBP feature marks its centre, and a HOG feature marks the cell that it reads."""
    features = model.features
    stages = np.arange(model.stage_count).repeat(model.stage_sizes).repeat(model.trees.sizes)
    for stage, index in zip(stages.tolist(), model.trees.features.tolist(), strict=True):
        if isinstance(features, HaarFeatures):
            shapes = [
                rectangle(x, y, w, h, Role.ADDED if weight > 0 else Role.SUBTRACTED, features.tilted[index])
                for (x, y, w, h), weight in zip(features.rects[index], features.weights[index], strict=True)
                if weight
            ]
        elif isinstance(features, LbpFeatures):
            shapes = cell_grid(features.rects[index], 3, marked=4)
        else:
            shapes = cell_grid(features.rects[index], 2, marked=features.components[index] // 9)
        yield stage, shapes
