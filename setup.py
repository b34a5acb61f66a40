"""Builds each kernel in cython_ext/ once per instruction set, as cv_premap.kernels.<set>.<kernel>.

CV_PREMAP_BUILD_ISAS limits the sets (comma-separated). CFLAGS/CXXFLAGS add compiler flags.
"""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

SOURCES = Path("cython_ext")
GENERATED = Path("build", "cython")
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "initializedcheck": False,
    "auto_pickle": False,
}
AVX2 = ["-mavx2", "-mfma", "-mbmi", "-mbmi2", "-mpopcnt"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"]
# Fused arithmetic would change results between CPUs, and lanes are read through several types.
GCC_FLAGS = [
    *("-std=c++17", "-O3", "-g0", "-ffp-contract=off", "-fno-strict-aliasing", "-fno-math-errno", "-fwrapv"),
    *("-Wno-psabi", "-Wno-ignored-attributes", "-Wno-maybe-uninitialized", "-Wno-uninitialized"),
    "-DCYTHON_INLINE=inline __attribute__((always_inline))",
]
MSVC_FLAGS = ["/std:c++17", "/O2", "/fp:precise"]


def instruction_sets() -> dict[str, list[str]]:
    platform = sysconfig.get_platform()
    sets = {"baseline": []}
    if platform.endswith("x86_64") and "arm64" not in os.environ.get("ARCHFLAGS", ""):
        sets |= {"avx2": AVX2, "avx512": AVX512}
    wanted = os.environ.get("CV_PREMAP_BUILD_ISAS")
    return {name: sets[name] for name in wanted.split(",")} if wanted else sets


def extensions() -> list[Extension]:
    kernels = [Extension(path.stem, [str(path)], language="c++") for path in sorted(SOURCES.glob("*.pyx"))]
    translated = cythonize(
        kernels, build_dir=str(GENERATED), include_path=[str(SOURCES)], compiler_directives=DIRECTIVES
    )
    built = []
    for kernel in translated:
        # The CPU probe has to run anywhere.
        probe = kernel.name == "cpu"
        for isa, flags in ({"baseline": []} if probe else instruction_sets()).items():
            # A source file of its own keeps each set's object file apart.
            source = GENERATED / isa / f"{kernel.name}.cpp"
            if not source.exists():
                source.parent.mkdir(parents=True, exist_ok=True)
                source.write_text(f'#include "{Path(kernel.sources[0]).as_posix()}"\n')
            built.append(
                Extension(
                    f"cv_premap.kernels.{isa}.{kernel.name}",
                    [source.as_posix()],
                    include_dirs=[".", str(SOURCES)],
                    depends=[kernel.sources[0], str(SOURCES / "lanes.h")],
                    extra_compile_args=flags,
                    language="c++",
                )
            )
    return built


class BuildKernels(build_ext):
    def build_extensions(self) -> None:
        self.parallel = self.parallel or os.cpu_count()
        common = MSVC_FLAGS if self.compiler.compiler_type == "msvc" else GCC_FLAGS
        for extension in self.extensions:
            extension.extra_compile_args = common + extension.extra_compile_args
        super().build_extensions()


setup(ext_modules=extensions(), cmdclass={"build_ext": BuildKernels})
