"""Builds the kernels in cython_ext/. Lane code is built once per instruction set, as kernels.<set>.<name>.

CV_PREMAP_BUILD_ISAS limits the sets (comma-separated). CXXFLAGS adds compiler flags, which override ours.
On Windows the compiler is the Clang in the ziglang package, as MSVC has no vector extensions.
"""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext

PACKAGE = "cv_premap.kernels"
SOURCES = Path("cython_ext")
WITHOUT_LANES = (
    "cpu",
    "grouping",
    "nodes",
    "placing",
    "premap_records",
    "refiner_records",
    "scales",
    "scan_records",
    "suppression",
    "thumbnails",
)
RUNTIME = f"{PACKAGE}._runtime"  # Cython's support code, which is otherwise most of every kernel
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "initializedcheck": False,
    "auto_pickle": False,
}
PLATFORM = sysconfig.get_platform()
IS_64_BIT = sys.maxsize > 2**32
# The platform names the kernel's CPU, and the 32-bit Raspberry Pi OS often runs on a 64-bit kernel.
IS_ARM32 = PLATFORM.startswith("linux-arm") or (PLATFORM == "linux-aarch64" and not IS_64_BIT)
ZIG_TARGETS = {
    "win-amd64": "x86_64-windows-gnu",
    "win-arm64": "aarch64-windows-gnu",
    "win32": "x86-windows-gnu",
}
AVX2 = ["-mavx2", "-mfma", "-mbmi", "-mbmi2", "-mpopcnt"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"]
# Adds no instructions. Tuned otherwise, GCC copies lanes 16 bytes at a time, which stalls the next load.
# Zig would take this for the CPU to build for.
AVX2_TUNING = [] if PLATFORM in ZIG_TARGETS else ["-mtune=skylake-avx512"]
NEON = ["-march=armv7-a", "-mfpu=neon"]  # the compiler of Raspberry Pi OS aims at ARMv6 unless told
# With no vector unit every lane is spelled out, and inlining all of that is very slow to compile.
ARM32_BASELINE = ["-O1", "-UCYTHON_INLINE"]
# Fused arithmetic would change results between CPUs, and lanes are read through several types.
# Hidden symbols keep the loader from giving one instruction set's functions to another.
GCC_FLAGS = [
    *("-std=c++17", "-g0", "-ffp-contract=off", "-fno-strict-aliasing", "-fno-math-errno", "-fwrapv"),
    *("-fvisibility=hidden", "-Wno-psabi", "-Wno-ignored-attributes", "-Wno-uninitialized"),
    *("-Wno-unknown-warning-option", "-Wno-maybe-uninitialized"),
]
GCC_KERNEL_FLAGS = ["-O3", "-DCYTHON_INLINE=inline __attribute__((always_inline))"]
# A compiler takes up to half a gigabyte, and small boards have little to spare.
JOBS = min(os.cpu_count() or 1, 8)


def instruction_sets() -> dict[str, list[str]]:
    """A universal macOS build has the baseline alone, as one set of flags has to suit both CPUs."""
    targets = os.environ.get("ARCHFLAGS", "").replace("-arch", "").split() or [PLATFORM]
    sets = {"baseline": []}
    if all(target.endswith(("x86_64", "amd64")) for target in targets) and IS_64_BIT:
        sets |= {"avx2": AVX2 + AVX2_TUNING, "avx512": AVX512}
    elif IS_ARM32:
        sets = {"baseline": ARM32_BASELINE, "neon": NEON}
    wanted = os.environ.get("CV_PREMAP_BUILD_ISAS")
    names = wanted.split(",") if wanted else list(sets)
    if not set(names) <= set(sets):
        raise SystemExit(f"CV_PREMAP_BUILD_ISAS is {wanted}, but this platform has {', '.join(sets)}")
    return {name: sets[name] for name in names}


def extensions() -> list[Extension]:
    """The slowest to compile come first, so that parallel jobs end together."""
    paths = sorted(SOURCES.glob("*/*.pyx"), key=lambda path: -path.stat().st_size)
    listed = [Extension(RUNTIME, [], language="c++")]
    for path in paths:
        sets = {"": []} if path.stem in WITHOUT_LANES else instruction_sets()
        for isa, flags in sets.items():
            name = ".".join(filter(None, (PACKAGE, isa, path.stem)))
            listed.append(Extension(name, [path.as_posix()], language="c++", extra_compile_args=flags))
    return listed


def translate(folder: Path) -> dict[str, str]:
    """Each module's C++ file, by the last part of its name."""
    from Cython.Build import cythonize

    folder.mkdir(parents=True, exist_ok=True)
    # A module enters sys.modules under the name given here too, so that must be one that nobody imports.
    kernels = [
        Extension(f"{PACKAGE}.compiled.{path.stem}", [str(path)], language="c++")
        for path in sorted(SOURCES.glob("*/*.pyx"))
    ]
    runtime = Extension(RUNTIME, [str(folder / "_runtime.cpp")])
    translated = cythonize(
        [*kernels, runtime],
        build_dir=str(folder),
        include_path=[str(SOURCES)],
        compiler_directives=DIRECTIVES,
        shared_utility_qualified_name=RUNTIME,
        nthreads=JOBS if sys.platform == "linux" else 0,  # elsewhere, workers would run this script again
    )
    return {module.name.rpartition(".")[2]: module.sources[0] for module in translated}


class BuildKernels(build_ext):
    def build_extensions(self) -> None:
        folder = Path(self.get_finalized_command("build").build_base, "translated")
        translated = translate(folder)
        for extension in self.extensions:
            code = Path(translated[extension.name.rpartition(".")[2]])
            # A source file of its own keeps each set's object file apart.
            source = folder / f"{extension.name.removeprefix(f'{PACKAGE}.')}.unit.cpp"
            if not source.exists():
                source.write_text(f'#include "{code.relative_to(folder).as_posix()}"\n')
            extension.sources = [str(source)]
            extension.include_dirs = [str(SOURCES)]
            extension.depends = [str(code), *map(str, SOURCES.glob("simd/*.h"))]
            extension.libraries = ["atomic"] if IS_ARM32 else []  # ARMv6 has no 64-bit atomic instructions
            extension.extra_compile_args = self.flags_for(extension)
        self.parallel = self.parallel or JOBS
        super().build_extensions()

    def build_extension(self, extension: Extension) -> None:
        if PLATFORM in ZIG_TARGETS:
            self.build_with_zig(extension)
        else:
            super().build_extension(extension)

    def build_with_zig(self, extension: Extension) -> None:
        """Compiles and links apart, so that Zig builds its C++ library once and for the plainest CPU."""
        zig = [sys.executable, "-m", "ziglang", "c++", "-target", ZIG_TARGETS[PLATFORM], "-w"]
        (source,) = extension.sources
        code, library = Path(source).with_suffix(".obj"), Path(source).with_suffix(".dll")
        headers = [f"-I{folder}" for folder in (*extension.include_dirs, *self.include_dirs)]
        # Python's headers work this out only for MSVC.
        macros = ["-DNDEBUG"] if PLATFORM == "win32" else ["-DNDEBUG", "-DMS_WIN64"]
        python = [f"-L{folder}" for folder in self.library_dirs if os.path.isdir(folder)]
        python.append(f"-lpython{sysconfig.get_config_var('py_version_nodot')}")
        subprocess.check_call(
            [*zig, *headers, *macros, *extension.extra_compile_args, "-c", source, "-o", code]
        )
        subprocess.check_call([*zig, "-shared", "-s", "-O2", code, *python, "-o", library])
        # The linker writes other files beside the library, which do not belong in the package.
        module = Path(self.get_ext_fullpath(extension.name))
        module.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(library, module)

    def flags_for(self, extension: Extension) -> list[str]:
        tuning = ["-O2"] if extension.name == RUNTIME else GCC_KERNEL_FLAGS
        return GCC_FLAGS + tuning + extension.extra_compile_args + shlex.split(os.environ.get("CXXFLAGS", ""))


class FreshWheel(bdist_wheel):
    def run(self) -> None:
        # setuptools would pack whatever an earlier build left, removed modules included.
        shutil.rmtree(self.get_finalized_command("build").build_base, ignore_errors=True)
        super().run()
        # Python started in the checkout imports this folder, not the installed copy, so it needs kernels too.
        self.get_finalized_command("build_ext").copy_extensions_to_source()


if sys.platform == "darwin" and PLATFORM.split("-")[1] in ("10.9", "10.13"):
    os.environ.setdefault("MACOSX_DEPLOYMENT_TARGET", "10.15")  # some Pythons aim lower than C++17 allows

setup(ext_modules=extensions(), cmdclass={"build_ext": BuildKernels, "bdist_wheel": FreshWheel})
