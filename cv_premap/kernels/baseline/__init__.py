"""The kernels as built for baseline."""
