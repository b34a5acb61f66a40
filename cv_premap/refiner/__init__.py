"""The second step of detection: a tiny network that names, scores and places each proposed box."""
