"""What the CPU and the operating system can run."""
from lanes cimport cpu_level


def level():
    return cpu_level()
