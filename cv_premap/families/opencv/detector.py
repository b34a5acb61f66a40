"""Detection with one of OpenCV's cascades."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import numpy as np

from cv_premap import kernels
from cv_premap.arrays import Floats, Image, Ints, Size
from cv_premap.detections import Detections
from cv_premap.engine.places import Places, scan_places
from cv_premap.engine.pyramid import LAYER, Colours, make_pyramid
from cv_premap.engine.scan import scan
from cv_premap.engine.sizes import SizeLimits
from cv_premap.families.opencv.grouping import OPENCV_EPS, group_boxes
from cv_premap.families.opencv.model import OpenCvCascade
from cv_premap.forks import first_use
from cv_premap.kernels.scales import Scales, clip

if TYPE_CHECKING:
    from cv_premap.kernels.scan import Scanner

_WINDOWS_A_SCAN = 4096  # a scan copies its image, so this bounds the memory
_GREY = Colours.GREY  # an enum's member is slow to look up
_NOTHING = np.empty((0, 4), np.int32), np.empty(0, np.int32), np.empty(0)
_cached_scales = functools.lru_cache(maxsize=64)(Scales)


class OpenCvDetector:
    """Holds no scratch memory, so any number of threads may share it."""

    def __init__(self, model: OpenCvCascade) -> None:
        self.model = model
        self._is_hog = model.feature_type == "HOG"
        self._scanner: Scanner | None = None

    def __reduce__(self) -> tuple[type[OpenCvDetector], tuple[OpenCvCascade]]:
        return OpenCvDetector, (self.model,)

    @property
    def scanner(self) -> Scanner:
        """The model in the form that the scan driver runs."""
        # functools.cached_property would hold a lock that a forked child inherits.
        if self._scanner is None:
            with first_use:
                from cv_premap.families.opencv.plan import make_plan

                self._scanner = self._scanner or kernels.opencv_scan.Scanner(make_plan(self.model))
        return self._scanner

    def multi_scale(
        self, image: Image, scale_factor: float, min_neighbors: int, min_size: Size, max_size: Size
    ) -> tuple[Ints, Ints, Floats]:
        """cv2's boxes, with the windows in each and their best sum in the last stage."""
        windows = self._windows(image, scale_factor, min_size, max_size, True)
        return _NOTHING if windows is None else _clipped(*group_boxes(*windows, min_neighbors), image)

    def detect(
        self,
        image: Image,
        min_score: float | None = None,
        min_size: Size | None = None,
        max_size: Size | None = None,
    ) -> Detections:
        """Groups of windows, as from `multi_scale` with a scale factor of 1.1.

        A score's whole part is the number of windows. Its fraction grows with the last stage's best margin.
        """
        windows = self._windows(image, 1.1, min_size or (0, 0), max_size or (0, 0), at_least_one=False)
        return self._grouped(image, windows, min_score)

    def detect_at(self, image: Image, places: Places, min_score: float, limits: SizeLimits) -> Detections:
        most = limits.most if limits.most[0] < np.inf else (0, 0)
        return self._grouped(image, self._windows(image, 1.1, limits.least, most, False, places), min_score)

    def follow(self, image: Image, boxes: Floats, min_score: float, limits: SizeLimits) -> Detections:
        return self.detect_at(image, Places.around(boxes), min_score, limits)

    def _grouped(
        self, image: Image, windows: tuple[Ints, Floats] | None, min_score: float | None
    ) -> Detections:
        if windows is None:
            return Detections(np.empty((0, 4), np.int32), np.empty(0))
        boxes, counts, sums = _clipped(*kernels.grouping.group(*windows, 0, OPENCV_EPS), image)
        margins = np.minimum(np.fmax(sums - self.model.stage_thresholds[-1:].sum(), 0), 1e6)  # NaN gives 0
        scores = counts + margins / (1 + margins)
        order = np.argsort(-scores, kind="stable")
        order = order[scores[order] >= (self.model.min_score if min_score is None else min_score)]
        return Detections(boxes[order], scores[order])

    def score_windows(self, windows: Image) -> Floats:
        """The last stage's sum for each grey window (n, height, width), or -inf if it is rejected."""
        sums = np.full(len(windows), -np.inf)
        width, height = self.model.window
        for start in range(0, len(windows), _WINDOWS_A_SCAN):
            # The windows are stacked into one image, of which each is a layer.
            part = windows[start : start + _WINDOWS_A_SCAN]
            layers = np.zeros(len(part), LAYER)
            layers["ratio_x"] = layers["ratio_y"] = 1
            layers["width"], layers["height"], layers["step"] = width, height, self.model.grid.step
            layers["top"] = height * np.arange(len(part))
            hits = scan(make_pyramid(part.reshape(-1, width), Colours.GREY), self.scanner, layers)
            sums[start + hits["layer"]] = hits["score"]
        return sums

    def _windows(
        self,
        image: Image,
        scale_factor: float,
        least: tuple[float, float],
        most: tuple[float, float],
        at_least_one: bool,
        places: Places | None = None,
    ) -> tuple[Ints, Floats] | None:
        """The boxes that pass every stage, in cv2's order, and their sums in the last. None if none does."""
        size, window = image.shape[1::-1], self.model.window
        if size[0] < window[0] or size[1] < window[1]:
            return None
        scales = _cached_scales(size, window, scale_factor, least, most, self._is_hog, at_least_one)
        if not len(scales.layers):
            return None
        pyramid = make_pyramid(image, _GREY)
        if places is not None:
            hits = scan_places(pyramid, self.scanner, self.model.grid, scales.layers, places)
        else:
            if scales.sparse:
                pyramid.serve_only(scales.layers)
            hits = scan(pyramid, self._scanner or self.scanner, scales.layer_view)
        if not len(hits):
            return None
        boxes, sums = scales.windows_of(hits)
        return (boxes, sums) if len(boxes) else None


def _clipped(boxes: Ints, counts: Ints, sums: Floats, image: Image) -> tuple[Ints, Ints, Floats]:
    if clip(boxes, image.shape[1], image.shape[0]):
        return boxes, counts, sums
    kept = (boxes[:, 2:] > 0).all(axis=1)
    return boxes[kept], counts[kept], sums[kept]
