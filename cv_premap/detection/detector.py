"""The detector for a model of either kind."""

from __future__ import annotations

from cv_premap.detection.detections import Detections
from cv_premap.detection.opencv.detector import OpenCvDetector
from cv_premap.detection.premapped import PremappedDetector
from cv_premap.model.cascade import Cascade
from cv_premap.model.opencv import OpenCvCascade

__all__ = ["Detections", "Detector", "detector_for"]

Detector = OpenCvDetector | PremappedDetector


def detector_for(model: Cascade) -> Detector:
    return OpenCvDetector(model) if isinstance(model, OpenCvCascade) else PremappedDetector(model)
