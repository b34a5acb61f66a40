"""The kernels as built for avx2."""
