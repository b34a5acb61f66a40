"""Measuring detectors."""

from cv_premap.evaluation.report import Report
from cv_premap.evaluation.scoring import score_detections

__all__ = ["Report", "score_detections"]
