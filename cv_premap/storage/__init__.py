"""OpenCV's storage files, and writing files safely."""
