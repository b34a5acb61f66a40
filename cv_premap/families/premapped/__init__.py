"""Pre-mapped HOG and covariance cascades."""
