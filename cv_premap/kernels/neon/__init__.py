"""The kernels as built for the NEON of 32-bit Arm."""
