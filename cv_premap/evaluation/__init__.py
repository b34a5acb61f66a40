"""Measuring detectors."""

from cv_premap.evaluation.report import Report, score_detections

__all__ = ["Report", "score_detections"]
