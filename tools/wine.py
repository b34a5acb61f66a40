"""Python for Windows under Wine, and the two ways to install cv-premap in it. Part of check_builds.py."""

from __future__ import annotations

import shutil
import sys
from pathlib import Path

from commands import CHECKOUT, install_system_packages, requirements, run, write_script

VERSION = "{}.{}".format(*sys.version_info)
# pip reads requirements' conditions for the system that it runs on, so it would leave these out.
WINDOWS_ONLY = ("colorama", "tzdata")


class Wine:
    def __init__(self, folder: Path) -> None:
        self.folder, self.home, self.wheels = folder, folder / "python", folder / "wheels"
        folder.mkdir(parents=True, exist_ok=True)
        install_system_packages("wine", "wine64")
        self.wine = write_script(
            folder / "wine",
            f'export WINEPREFIX="{folder}/prefix" WINEDEBUG=-all\n'
            # Wine's own C library lacks functions that NumPy calls, so Python's copy comes first.
            'export WINEDLLOVERRIDES="ucrtbase=n,b;mscoree,mshtml="\n'
            # Python under Wine can use pipes as its standard streams, but not files.
            'set -o pipefail\n: | wine "$@" 2> >(cat >&2) | cat',
        )
        self.python = write_script(folder / "python.sh", f'exec "{self.wine}" "{self.home}/python.exe" "$@"')
        if not (folder / "ready").exists():
            self._fetch_python()
            (folder / "ready").touch()
        libraries = [*requirements("dependencies"), *requirements("test"), *WINDOWS_ONLY]
        self._download(*libraries)
        self._pip_install(*libraries)

    def install_cross_built(self) -> None:
        """pip builds the wheel on Linux, with the same compiler and code that it uses on Windows."""
        builder = self.folder / "builder/bin/python"
        if not builder.exists():
            run(sys.executable, "-m", "venv", "builder", cwd=self.folder)
        run(builder, "-m", "pip", "install", "-q", *requirements("requires"), cwd=self.folder)
        source = self._copy_source("source")
        (source / "setup.cfg").write_text(
            f"[build_ext]\ninclude_dirs = {self.home}/include\nlibrary_dirs = {self.home}/libs\n"
        )
        run(
            *(builder, "-m", "pip", "wheel", "-q", "--no-deps", "--no-build-isolation", "."),
            cwd=source,
            _PYTHON_HOST_PLATFORM="win-amd64",
            SETUPTOOLS_EXT_SUFFIX=f".cp{VERSION.replace('.', '')}-win_amd64.pyd",
        )
        self._pip_install("--no-deps", "--force-reinstall", next(source.glob("*-win_amd64.whl")))

    def install_with_own_pip(self) -> None:
        """`pip install .` inside Wine, where it fetches the build's requirements and runs Zig for Windows."""
        self._download(*requirements("requires"))
        self._pip_install("--no-deps", "--force-reinstall", self._copy_source("source-for-pip"))

    def _fetch_python(self) -> None:
        if not shutil.which("micromamba"):
            raise SystemExit("Python for Windows comes from conda-forge. Install micromamba to fetch it.")
        shutil.rmtree(self.home, ignore_errors=True)
        run(
            *("micromamba", "create", "-q", "-y", "-p", self.home, "--platform", "win-64"),
            *("-c", "conda-forge", f"python={VERSION}"),
            cwd=self.folder,
        )
        # micromamba puts pip where Linux keeps it, and Wine could not tell that folder from Lib.
        shutil.rmtree(self.home / "lib")
        run(self.wine, "winecfg", "-v", "win10", cwd=self.folder)
        run(self.python, "-m", "ensurepip", cwd=self.folder)

    def _download(self, *wanted: str) -> None:
        run(
            *(sys.executable, "-m", "pip", "download", "-q", "--platform=win_amd64", "--only-binary=:all:"),
            *("--dest", self.wheels, *wanted),
            cwd=self.folder,
        )

    def _pip_install(self, *words: object) -> None:
        run(
            *(
                self.python,
                "-m",
                "pip",
                "--isolated",
                "install",
                "-q",
                "--no-compile",
                "--no-warn-script-location",
            ),
            *("--no-index", "--find-links", self.wheels.name, *words),
            cwd=self.folder,
            PYTHONPATH="",
        )

    def _copy_source(self, name: str) -> Path:
        """Building leaves kernels beside the source. The copy's path is constant, for Zig's cache."""
        source = self.folder / name
        shutil.rmtree(source, ignore_errors=True)
        unwanted = shutil.ignore_patterns(".*", "build", "*.egg-info", "*.so", "*.pyd", "__pycache__")
        return shutil.copytree(CHECKOUT, source, ignore=unwanted)
