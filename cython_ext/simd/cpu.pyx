"""What the CPU and the operating system can run."""

cdef extern from "simd/cpu.h":
    int cpu_level()


def level():
    return cpu_level()
