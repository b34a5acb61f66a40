"""Training pre-mapped cascades."""
