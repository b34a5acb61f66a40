"""Frames in and results out: videos, cameras and batches of pictures."""
