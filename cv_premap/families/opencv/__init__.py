"""OpenCV's Haar, LBP and HOG cascades."""
