"""Builds the kernels in other ways, runs their tests, and compares detections with the ordinary build's.

    python tools/check_builds.py sanitizers clang generic arm arm32 windows
    python tools/check_builds.py sanitizers --run tools/fuzz.py --seconds 120

sanitizers   AddressSanitizer and UBSan, with GCC
clang        the compiler of macOS
generic      the lane primitives without intrinsics, which unknown CPUs get
arm          64-bit Arm, under qemu
arm32        32-bit Arm, built as on Raspberry Pi OS, under qemu with and without NEON
windows      the Windows wheel, built on Linux and installed under Wine: the demo, all tests and the speed
windows-pip  the same, but built by `pip install .` inside Wine

The last four need Debian or Ubuntu, and install the packages that they need. Wine's also need micromamba.
Run it from a built checkout. CV_PREMAP_BUILD_ISAS limits the instruction sets.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from commands import CHECKOUT, run, run_checks
from emulated_arm import ARM32, ARM64, Arm
from timing import print_row
from wine import Wine

# Tests of the kernels that are built once ask for no instruction set.
SINGLE_BUILD_TESTS = ("test_storage", "test_suppression", "test_premapped_reader")
KERNEL_TESTS = [
    path
    for path in sorted(CHECKOUT.glob("tests/test_*.py"))
    if path.stem in SINGLE_BUILD_TESTS or re.search(r"\bisa\b", path.read_text("utf-8"))
]
# Pictures come from whole numbers alone, so that they are the same on every CPU.
DETECTIONS = """
import hashlib, math
import numpy as np
import cv_premap
from premap_twin import random_model
from refiner_twin import two_step_model
from stock_samples import STOCK_FILES, portrait

image = np.tile(portrait()[::2, ::2], (1, 2, 1))
stock = [path for path in STOCK_FILES if path.stem.endswith(("frontalface_alt2", "_frontalface", "fullbody"))]
premapped = ["person", random_model(1, "CSM"), random_model(3, feature_type="COV"), two_step_model(5)]
for model in [*premapped, *sorted(stock, key=str)]:
    found = cv_premap.CascadeClassifier(model).detect(image, min_score=-math.inf)
    print(len(found.boxes), hashlib.sha256(found.boxes.tobytes() + found.scores.tobytes()).hexdigest())
"""


@dataclass
class Build:
    """A copy of cv-premap, and how to run it."""

    python: Path = Path(sys.executable)
    variables: dict[str, object] = field(default_factory=dict)
    tests: list[Path] = field(default_factory=lambda: KERNEL_TESTS)
    more_checks: Callable[[], None] = lambda: None
    left_out: tuple[str, ...] = ()  # tests

    def run(self, *words: object, cwd: Path, capture: bool = False) -> str:
        return run(self.python, *words, cwd=cwd, capture=capture, **self.variables)


ORDINARY = Build(variables={"PYTHONPATH": f"{CHECKOUT}:{CHECKOUT / 'tests'}"})


def kept_while_unchanged(folder: Path, settings: object = None) -> Path:
    """Empties a folder that other sources or settings filled. Dates would not tell two checkouts apart."""
    sources = [CHECKOUT / "setup.py", *sorted(CHECKOUT.glob("cython_ext/*/*.*"))]
    stamp = folder / hashlib.sha256(repr([settings, *map(Path.read_bytes, sources)]).encode()).hexdigest()
    if not stamp.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        stamp.touch()
    return folder


def compiled(folder: Path, **variables: object) -> Build:
    """Builds with these environment variables. All variants share one translation to C++."""
    output = kept_while_unchanged(folder / "output", (variables, os.environ.get("CV_PREMAP_BUILD_ISAS")))
    library = output / "lib"
    for module in library.rglob("*.py"):
        module.unlink()
    run(
        *(
            sys.executable,
            "setup.py",
            "-q",
            "build",
            "--build-lib",
            library,
            "--build-temp",
            output / "objects",
        ),
        *("--build-base", kept_while_unchanged(folder.parent / "translation")),
        cwd=CHECKOUT,
        **variables,
    )
    return Build(variables={"PYTHONPATH": f"{library}:{CHECKOUT / 'tests'}"})


def sanitizers(folder: Path) -> Build:
    flags = "-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
    # The sanitizer has to be loaded before Python, and the C++ library with it.
    libraries = [
        run("g++", f"-print-file-name={name}", cwd=folder, capture=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    # Instrumented code that is all inlined takes minutes to compile.
    build = compiled(folder, CXXFLAGS=f"{flags} -O1 -g1 -UCYTHON_INLINE", LDFLAGS=flags)
    build.variables |= {
        "LD_PRELOAD": " ".join(libraries),
        "ASAN_OPTIONS": "detect_leaks=0",  # Python frees little at exit
        "UBSAN_OPTIONS": "print_stacktrace=1",
        "PYTHONMALLOC": "malloc",
    }
    return build


def clang(folder: Path) -> Build:
    return compiled(folder, CC="clang", CXX="clang++")


def generic(folder: Path) -> Build:
    return compiled(folder, CXXFLAGS="-DLANES_GENERIC", CV_PREMAP_BUILD_ISAS="baseline")


def cross_compiled(folder: Path, arm: Arm, platform: str, cpu: str, defaults: str = "") -> Build:
    root = arm.prepare(folder.parent)
    headers = next(root.glob("usr/include/python3*"))
    build = compiled(
        folder,
        CC=f"{arm.triplet}-gcc",
        CXX=f"{arm.triplet}-g++",
        LDCXXSHARED=f"{arm.triplet}-g++ -shared",
        CPPFLAGS=f"{defaults} -I{headers} -idirafter {root}/usr/include",
        _PYTHON_HOST_PLATFORM=platform,
        SETUPTOOLS_EXT_SUFFIX=".so",
    )
    build.python = arm.python(root, cpu, folder / "python")
    return build


def arm(folder: Path) -> Build:
    return cross_compiled(folder, ARM64, "linux-aarch64", "cortex-a72")


def arm32(folder: Path) -> Build:
    raspberry_pi_os = "-march=armv6 -mfpu=vfp -marm"  # what its compiler does unless told otherwise
    build = cross_compiled(folder, ARM32, "linux-armv7l", "cortex-a7", raspberry_pi_os)

    def check_without_neon() -> None:
        python = ARM32.python(ARM32.prepare(folder.parent), "cortex-a7,neon=off", folder / "python-plain")
        plain = Build(python, build.variables)
        assert instruction_sets(plain, folder) == ["baseline"], "NEON was offered to a CPU without it"
        compare_detections(plain, folder)
        assert "neon" in instruction_sets(build, folder), "NEON was not offered to a CPU with it"

    build.more_checks = check_without_neon
    return build


def windows(folder: Path, install: Callable[[Wine], None] = Wine.install_cross_built) -> Build:
    wine = Wine(folder.parent / "wine")
    install(wine)
    build = Build(wine.python, {"PYTHONPATH": CHECKOUT / "tests"}, [CHECKOUT / "tests"])
    # These start a Dask cluster, which never gets going under Wine.
    build.left_out = (
        "test_batches.py::test_on_a_dask_cluster",
        "test_docs.py::test_example[video-and-batches-3]",
    )

    def check_demo_and_speed() -> None:
        shutil.rmtree(folder / "cv-premap-demo", ignore_errors=True)
        run(wine.wine, wine.home / "Scripts/cv-premap.exe", "demo", cwd=folder, **build.variables)
        assert (folder / "cv-premap-demo/detections.png").exists(), "the demo drew nothing"
        best = instruction_sets(ORDINARY, folder)[-1]
        assert os.environ.get("CV_PREMAP_BUILD_ISAS") or best in instruction_sets(build, folder), f"no {best}"
        compare_speed(build, folder)

    build.more_checks = check_demo_and_speed
    return build


def windows_pip(folder: Path) -> Build:
    return windows(folder, Wine.install_with_own_pip)


VARIANTS = {
    variant.__name__.replace("_", "-"): variant
    for variant in (sanitizers, clang, generic, arm, arm32, windows, windows_pip)
}


def instruction_sets(build: Build, folder: Path) -> list[str]:
    code = "from cv_premap import kernels; print(*kernels.available())"
    return build.run("-c", code, cwd=folder, capture=True).split()


def compare_detections(build: Build, folder: Path) -> None:
    found, expected = (
        sorted(each.run("-c", DETECTIONS, cwd=folder, capture=True).splitlines())
        for each in (build, ORDINARY)
    )
    assert found == expected, f"found {found} but expected {expected}"


def compare_speed(build: Build, folder: Path) -> None:
    script = CHECKOUT / "tools/speed_against_cv2.py"
    wine, linux = (json.loads(each.run(script, cwd=folder, capture=True)) for each in (build, ORDINARY))
    titles = ["With equal boxes", "Wine ms", "Linux ms", "Wine speed-up", "Linux speed-up", "Wine / Linux"]
    print_row(titles, header=True)
    for name in filter(linux.__contains__, wine):
        speed_ups = [times["cv2"] / times[name] for times in (wine, linux)]
        print_row([name, wine[name], linux[name], *speed_ups, speed_ups[0] / speed_ups[1]])


def check(name: str, args: argparse.Namespace) -> None:
    folder = args.keep.resolve() / name
    folder.mkdir(parents=True, exist_ok=True)
    build = VARIANTS[name](folder)
    if args.run:
        build.run(Path(args.run[0]).resolve(), *args.run[1:], cwd=folder)
        return
    compare_detections(build, folder)
    build.more_checks()
    tests = KERNEL_TESTS if args.kernels_only else build.tests
    left_out = [f"--deselect=tests/{test}" for test in build.left_out]
    # A sanitizer's report would be lost with the output that pytest captures from descriptors.
    build.run("-m", "pytest", "-q", "--capture=sys", *left_out, *tests, *shlex.split(args.pytest), cwd=folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("variants", nargs="+", choices=VARIANTS)
    parser.add_argument(
        "--keep",
        type=Path,
        default=Path.home() / ".cache/cv-premap-checks",
        metavar="FOLDER",
        help="where downloads and builds stay between runs (default: %(default)s)",
    )
    parser.add_argument("--kernels-only", action="store_true", help="under Wine, run only the kernels' tests")
    parser.add_argument("--pytest", default="", metavar="FLAGS", help='as in --pytest="-k pyramid"')
    parser.add_argument("--run", nargs=argparse.REMAINDER, help="a script to run in place of the tests")
    args = parser.parse_args()
    run_checks(args.variants, lambda name: check(name, args))


if __name__ == "__main__":
    main()
