"""Single windows, ungrouped, for per-window figures."""

from __future__ import annotations

import numpy as np

from cv_premap.arrays import Floats, Image
from cv_premap.engine.grid import size_of
from cv_premap.engine.scan import scan
from cv_premap.families.protocol import Detector


def scan_windows(detector: Detector, image: Image, scale_step: float) -> tuple[Floats, int]:
    """The scores of the windows that pass, and how many windows there are."""
    grid, size = detector.model.grid, size_of(image)
    layers = grid.layers(size, grid.scales(size, grid.first_scale, scale_step))
    if not len(layers):
        return np.empty(0), 0
    hits = scan(grid.pyramid(image, layers), detector.scanner, layers)
    counts = [grid.window_counts(layers, view) for view in range(len(grid.reaches))]
    return hits["score"].copy(), sum(int(across @ down) for across, down in counts)


def score_boxes(detector: Detector, image: Image, boxes: Floats) -> Floats:
    """The score of the window on each box, by its centre and height, or -inf where it is rejected."""
    grid = detector.model.grid
    scores = np.full(len(boxes), -np.inf)
    for view, (_, height) in enumerate(grid.object_sizes if len(boxes) else ()):
        centres = boxes[:, :2] + boxes[:, 2:] / 2
        layers = grid.windows_at(size_of(image), centres, boxes[:, 3] / height, view)
        hits = scan(grid.pyramid(image, layers), detector.scanner, layers)
        hits = hits[hits["view"] == view]
        np.maximum.at(scores, hits["layer"], hits["score"])
    return scores
