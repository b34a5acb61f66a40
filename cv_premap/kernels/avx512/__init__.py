"""The kernels as built for avx512."""
