"""Making training samples: as opencv_createsamples does, and made-up scenes for the demo."""
