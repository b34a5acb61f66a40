"""Boosted cascades with sample pre-mapping, as a drop-in for cv2.CascadeClassifier."""
