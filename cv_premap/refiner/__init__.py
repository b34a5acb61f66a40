"""The second step of detection: a tiny network that names, scores and places each box that a cascade proposes."""
