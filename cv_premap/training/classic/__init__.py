"""Training of OpenCV's own kinds of cascade: boosted trees on Haar and LBP features."""
