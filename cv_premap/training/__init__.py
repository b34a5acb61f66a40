"""Cascade training."""
