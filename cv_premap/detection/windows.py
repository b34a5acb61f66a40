"""Single windows, ungrouped, for per-window figures."""

from __future__ import annotations

import numpy as np

from cv_premap.arrays import Floats, Image
from cv_premap.detection.detector import Detector
from cv_premap.detection.layout import layout_of, size_of
from cv_premap.detection.scan import scan


def scan_windows(detector: Detector, image: Image, scale_step: float) -> tuple[Floats, int]:
    """The scores of the windows that pass, and how many windows there are."""
    layout, size = layout_of(detector.model), size_of(image)
    layers = layout.layers(size, layout.scales(size, layout.first_scale, scale_step))
    if not len(layers):
        return np.empty(0), 0
    hits = scan(layout.pyramid(image, layers), detector.scanner, layers)
    counts = [layout.window_counts(layers, view) for view in range(len(layout.reaches))]
    return hits["score"].copy(), sum(int(across @ down) for across, down in counts)


def score_boxes(detector: Detector, image: Image, boxes: Floats) -> Floats:
    """The score of the window on each box, by its centre and height, or -inf where it is rejected."""
    layout = layout_of(detector.model)
    scores = np.full(len(boxes), -np.inf)
    for view, (_, height) in enumerate(layout.object_sizes if len(boxes) else ()):
        centres = boxes[:, :2] + boxes[:, 2:] / 2
        layers = layout.windows_at(size_of(image), centres, boxes[:, 3] / height, view)
        hits = scan(layout.pyramid(image, layers), detector.scanner, layers)
        hits = hits[hits["view"] == view]
        np.maximum.at(scores, hits["layer"], hits["score"])
    return scores
