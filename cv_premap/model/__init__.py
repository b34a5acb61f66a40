"""Immutable cascades as flat arrays, checked once so that kernels need no checks."""
