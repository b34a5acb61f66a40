"""Training Haar and LBP cascades."""
