"""OpenCV's cascades on the vector kernels, with cv2's results bit for bit."""
