"""OpenCV's interfaces: the cv2 class, and the flags and samples of its training programs."""
