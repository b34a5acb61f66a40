"""What the CPU and the operating system can run."""
from simd.lanes cimport cpu_level


def level():
    return cpu_level()
