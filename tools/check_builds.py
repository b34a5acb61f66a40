"""Builds the kernels in other ways, runs their tests, and compares detections with the ordinary build's.

    python tools/check_builds.py sanitizers clang generic arm
    python tools/check_builds.py sanitizers --run tools/fuzz.py --seconds 120

sanitizers  AddressSanitizer and UBSan, with GCC
clang       the compiler of macOS
generic     the lane primitives without intrinsics, which unknown CPUs get
arm         64-bit Arm, under qemu. Needs Debian or Ubuntu with g++-aarch64-linux-gnu and qemu-user.

Run it from a built checkout. CV_PREMAP_BUILD_ISAS limits the instruction sets of the first two.
"""

from __future__ import annotations

import argparse
import re
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from commands import CHECKOUT, run, run_checks

KERNEL_TESTS = [
    path
    for path in sorted(CHECKOUT.glob("tests/test_*.py"))
    if re.search(r"\bisa\b", path.read_text("utf-8"))
]
# Pictures come from whole numbers alone, so that they are the same on every CPU.
DETECTIONS = """
import hashlib, math
import numpy as np
import cv_premap
from premap_twin import random_model
from stock_samples import STOCK_FILES, portrait

image = np.tile(portrait()[::2, ::2], (1, 2, 1))
stock = [path for path in STOCK_FILES if path.stem.endswith(("frontalface_alt2", "_frontalface", "fullbody"))]
for model in ["person", random_model(1, "CSM"), random_model(3, feature_type="COV"), *sorted(stock, key=str)]:
    found = cv_premap.CascadeClassifier(model).detect(image, min_score=-math.inf)
    print(len(found.boxes), hashlib.sha256(found.boxes.tobytes() + found.scores.tobytes()).hexdigest())
"""


@dataclass
class Variant:
    building: dict[str, object]  # environment variables
    running: dict[str, object] = field(default_factory=dict)
    python: Path = Path(sys.executable)


def sanitizers(folder: Path) -> Variant:
    flags = "-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
    # The sanitizer has to be loaded before Python, and the C++ library with it.
    libraries = [
        run("g++", f"-print-file-name={name}", cwd=folder, capture=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    return Variant(
        # Instrumented code that is all inlined takes minutes to compile.
        {"CXXFLAGS": f"{flags} -O1 -g1 -UCYTHON_INLINE", "LDFLAGS": flags},
        {
            "LD_PRELOAD": " ".join(libraries),
            "ASAN_OPTIONS": "detect_leaks=0",  # Python frees little at exit
            "UBSAN_OPTIONS": "print_stacktrace=1",
            "PYTHONMALLOC": "malloc",
        },
    )


def clang(folder: Path) -> Variant:
    return Variant({"CC": "clang", "CXX": "clang++"})


def generic(folder: Path) -> Variant:
    return Variant({"CXXFLAGS": "-DLANES_GENERIC", "CV_PREMAP_BUILD_ISAS": "baseline"})


def arm(folder: Path) -> Variant:
    root = folder / "root"
    if not (root / "python").exists():
        fetch_arm_python(folder, root)
    headers = next(root.glob("usr/include/python3*"))
    building = {
        "CC": "aarch64-linux-gnu-gcc",
        "CXX": "aarch64-linux-gnu-g++",
        "LDCXXSHARED": "aarch64-linux-gnu-g++ -shared",
        "CPPFLAGS": f"-I{headers} -idirafter {root}/usr/include",
        "_PYTHON_HOST_PLATFORM": "linux-aarch64",
        "SETUPTOOLS_EXT_SUFFIX": ".so",
        "CV_PREMAP_BUILD_ISAS": "baseline",
    }
    return Variant(building, python=root / "python")


def fetch_arm_python(folder: Path, root: Path) -> None:
    """Unpacks the distribution's Arm Python and the tests' packages. The system's own are left alone."""
    (folder / "apt/lists/partial").mkdir(parents=True, exist_ok=True)
    (folder / "apt/archives/partial").mkdir(parents=True, exist_ok=True)
    (folder / "apt/status").touch()
    settings = (
        *("APT::Architecture=arm64", "APT::Architectures=arm64", "APT::Install-Recommends=0"),
        *(f"Dir::State={folder}/apt", f"Dir::State::status={folder}/apt/status", f"Dir::Cache={folder}/apt"),
    )
    apt = ["apt-get", "-qq", *(f"-o{setting}" for setting in settings)]
    run(*apt, "update", cwd=folder)
    run(*apt, "install", "--download-only", "-y", "python3", "libpython3-dev", "libstdc++6", cwd=folder)
    for package in folder.glob("apt/archives/*.deb"):
        run("dpkg-deb", "--extract", package, root, cwd=folder)
    version = next(root.glob("usr/include/python3*")).name.removeprefix("python")
    run(
        *(sys.executable, "-m", "pip", "install", "-q", "--only-binary=:all:", f"--python-version={version}"),
        *(f"--platform=manylinux{tag}_aarch64" for tag in ("2014", "_2_27", "_2_28")),
        *("--target", root / "usr/lib/python3/dist-packages"),
        *(
            "opencv-python-headless<5",
            "matplotlib",
            "pyyaml",
            "threadpoolctl",
            "tqdm",
            "pytest",
            "hypothesis",
        ),
        cwd=folder,
    )
    # Named as its own argv[0], so that the tests' subprocesses come through here too.
    (root / "python").write_text(
        f'#!/bin/sh\nexport PYTHONHOME="{root}/usr"\n'
        f'exec qemu-aarch64 -cpu cortex-a72 -L "{root}" -0 "$0" "{root}/usr/bin/python{version}" "$@"\n'
    )
    (root / "python").chmod(0o755)


VARIANTS = {variant.__name__: variant for variant in (sanitizers, clang, generic, arm)}


def check(name: str, work: Path, script: list[str] | None) -> None:
    folder, library = work / name, work / name / "lib"
    folder.mkdir(parents=True, exist_ok=True)
    variant = VARIANTS[name](folder)
    for module in library.rglob("*.py"):
        module.unlink()
    run(
        *(sys.executable, "setup.py", "-q", "build", "--build-base", folder, "--build-lib", library),
        cwd=CHECKOUT,
        **variant.building,
    )
    running = {"cwd": folder, "PYTHONPATH": f"{library}:{CHECKOUT / 'tests'}", **variant.running}
    if script:
        run(variant.python, Path(script[0]).resolve(), *script[1:], **running)
        return
    # A sanitizer's report would be lost with the output that pytest captures from descriptors.
    run(variant.python, "-m", "pytest", "-q", "--capture=sys", *KERNEL_TESTS, **running)
    found = run(variant.python, "-c", DETECTIONS, capture=True, **running)
    expected = run(
        sys.executable, "-c", DETECTIONS, cwd=CHECKOUT, capture=True, PYTHONPATH=CHECKOUT / "tests"
    )
    assert sorted(found.splitlines()) == sorted(expected.splitlines()), (
        f"found\n{found}but expected\n{expected}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("variants", nargs="+", choices=VARIANTS)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="build here, and reuse what it holds")
    parser.add_argument("--run", nargs=argparse.REMAINDER, help="a script to run in place of the tests")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = (args.keep or Path(scratch)).resolve()
        run_checks(args.variants, lambda name: check(name, work, args.run))


if __name__ == "__main__":
    main()
