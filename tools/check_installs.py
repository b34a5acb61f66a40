"""Installs cv-premap in new environments outside the checkout, and checks that it works in each.

    python tools/check_installs.py sdist pyinstaller headless-4

wheel, sdist, git   the demo, the bundled models and the type information (git installs the last commit)
pyinstaller         a frozen script
the others          an OpenCV that was there first, what `pip install --no-deps` must be enough for, and then
                    the tests. debian needs python3-opencv and python3-venv.

With no names it runs all. One wheel serves most of them; CV_PREMAP_BUILD_ISAS=baseline builds it sooner.
"""

from __future__ import annotations

import argparse
import functools
import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from commands import CHECKOUT, requirements, run, run_checks
from matplotlib.cbook import get_sample_data

OPENCVS = {
    "debian": [],
    "oldest": ["opencv-python-headless==4.6.0.66", "numpy==1.26.*"],
    "headless-4": ["opencv-python-headless==4.*"],
    "headless-5": ["opencv-python-headless==5.*"],
    "plain-4": ["opencv-python==4.*"],
    "plain-5": ["opencv-python==5.*"],
    "contrib-4": ["opencv-contrib-python==4.*"],
}
CHECKS = ("wheel", "sdist", "git", "pyinstaller", *OPENCVS)

PORTRAIT = get_sample_data("grace_hopper.jpg", asfileobj=False)
VERSIONS = "import cv2, numpy; print(cv2.__version__, numpy.__version__, cv2.__file__)"
USE_MODELS = """
import math, sys
import cv2
import cv_premap

image = cv2.imread(sys.argv[1])
for name in sys.argv[2:]:
    found = cv_premap.CascadeClassifier(name).detect(image, min_score=-math.inf)
    print(name, found.boxes.tolist(), found.scores.tolist())
print(cv_premap.kernels.available())
"""
MODELS = [*sorted(path.stem for path in CHECKOUT.glob("cv_premap/data/*.xml")), "frontalface_default"]


class Installer:
    def __init__(self, work: Path, args: argparse.Namespace) -> None:
        self.work, self.args = work, args

    @functools.cached_property
    def sdist(self) -> Path:
        python = self.environment("builder", "build")
        run(python, "-m", "build", "-q", "--sdist", "--outdir", self.work, CHECKOUT, cwd=self.work)
        return next(self.work.glob("*.tar.gz"))

    @functools.cached_property
    def wheel(self) -> Path:
        if self.args.wheel:
            return self.args.wheel.resolve()
        run(self.args.python, "-m", "pip", "wheel", "-q", "--no-deps", self.sdist, cwd=self.work)
        return next(self.work.glob("*.whl"))

    def environment(self, name: str, *packages: object) -> Path:
        """A new environment's Python. These are large, so the one before is removed."""
        shutil.rmtree(self.work / "venv", ignore_errors=True)
        if name == "debian":
            run("/usr/bin/python3", "-m", "venv", "--system-site-packages", "venv", cwd=self.work)
        else:
            run(self.args.python, "-m", "venv", "venv", cwd=self.work)
        python = self.work / "venv/bin/python"
        if packages:
            run(python, "-m", "pip", "install", "-q", *packages, cwd=self.work)
        return python

    def check(self, name: str) -> None:
        if name in OPENCVS:
            self.check_beside(name)
        elif name == "pyinstaller":
            self.check_frozen(self.environment(name, self.wheel, "pyinstaller"))
        else:
            source = f"git+{CHECKOUT.as_uri()}" if name == "git" else getattr(self, name)
            self.check_product(self.environment(name, source))

    def check_product(self, python: Path) -> None:
        package = next(self.work.glob("venv/lib/*/site-packages/cv_premap"))
        assert (package / "py.typed").exists(), "py.typed is missing"
        for kernel in package.glob("kernels/**/[!_]*.so"):
            assert (package / "kernels" / f"{kernel.name.split('.')[0]}.pyi").exists(), (
                f"{kernel} has no stub"
            )
        self.use_models(python, "-c", USE_MODELS)
        run(python.with_name("cv-premap"), "demo", cwd=self.work)
        assert (self.work / "cv-premap-demo/detections.png").exists(), "the demo drew nothing"
        shutil.rmtree(self.work / "cv-premap-demo")

    def check_frozen(self, python: Path) -> None:
        (self.work / "script.py").write_text(USE_MODELS)
        expected = self.use_models(python, "script.py")
        run(python, "-m", "PyInstaller", "-y", "--log-level=WARN", "script.py", cwd=self.work)
        shutil.move(next(self.work.glob("venv/lib/*/site-packages/cv_premap")), self.work / "venv/hidden")
        assert self.use_models(self.work / "dist/script/script") == expected, "the frozen script differs"

    def use_models(self, *program: object) -> str:
        output = run(*program, PORTRAIT, *MODELS, cwd=self.work, capture=True)
        assert "frontalface_default [[" in output, f"no face was found:\n{output}"
        return output

    def check_beside(self, name: str) -> None:
        wheel = self.wheel
        python = self.environment(name, *OPENCVS[name])
        before = run(python, "-c", VERSIONS, cwd=self.work, capture=True)
        print(before)
        install = [python, "-m", "pip", "install", "-q"]
        run(*install, "--no-deps", wheel, cwd=self.work)
        script = CHECKOUT / "tests/without_libraries.py"
        run(python.with_name("cv-premap"), "run", script, PORTRAIT, cwd=self.work)
        libraries = [*requirements("dependencies"), *requirements("test")]
        libraries = [library for library in libraries if not library.startswith(("numpy", "opencv"))]
        run(*install, *libraries, f"numpy=={before.split()[1]}", cwd=self.work)
        assert run(python, "-c", VERSIONS, cwd=self.work, capture=True) == before, "OpenCV or NumPy changed"
        tests = [CHECKOUT / "tests", *shlex.split(self.args.pytest)]
        run(python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests, cwd=self.work)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=", ".join(CHECKS))
    parser.add_argument("--python", default=sys.executable, help="the Python of the new environments")
    parser.add_argument("--wheel", type=Path, help="one that is already built")
    parser.add_argument("--pytest", default="", metavar="FLAGS", help='as in --pytest="-k pyramid"')
    args = parser.parse_args()
    if unknown := set(args.checks) - set(CHECKS):
        parser.error(f"there is no check named {unknown.pop()}")
    os.environ.pop("PYTHONPATH", None)
    with tempfile.TemporaryDirectory() as work:
        run_checks(args.checks or CHECKS, Installer(Path(work), args).check)


if __name__ == "__main__":
    main()
