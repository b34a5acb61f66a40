"""Making training samples as opencv_createsamples does."""
