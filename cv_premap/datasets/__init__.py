"""Labelled pictures: reading, caching and augmenting them."""
