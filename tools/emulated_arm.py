"""Debian's Python for Arm, unpacked into a folder and run under qemu. Part of check_builds.py."""

from __future__ import annotations

import shutil
from dataclasses import dataclass
from pathlib import Path

from commands import install_system_packages, run, write_script

PACKAGES = (
    *("libpython3-dev", "python3-opencv", "python3-matplotlib", "python3-threadpoolctl", "python3-tqdm"),
    *("python3-yaml", "python3-pytest", "python3-hypothesis", "python3-psutil", "libatomic1"),
)


@dataclass(frozen=True)
class Arm:
    debian: str
    triplet: str
    qemu: str

    def prepare(self, work: Path) -> Path:
        """The folder that holds this CPU's Python. The system's own is left alone."""
        install_system_packages(f"g++-{self.triplet}", "qemu-user", "opencv-data")
        root = work / f"debian-{self.debian}"
        if not root.exists():
            self._unpack(work / "unpacking").rename(root)
            shutil.rmtree(work / "unpacking")
        return root

    def python(self, root: Path, cpu: str, script: Path) -> Path:
        libraries = f"{root}/usr/lib/{self.triplet}"
        # The packages' install scripts would have chosen a BLAS and a LAPACK.
        search = f"LD_LIBRARY_PATH={libraries}/blas:{libraries}/lapack:{libraries}"
        # Named as its own argv[0], so that the tests' subprocesses come through here too.
        return write_script(
            script,
            f'export PYTHONHOME="{root}/usr" MATPLOTLIBRC="{root}/etc/matplotlibrc"\n'
            f'exec {self.qemu} -cpu {cpu} -L "{root}" -E "{search}" -0 "$0" "{root}/usr/bin/python3" "$@"',
        )

    def _unpack(self, folder: Path) -> Path:
        for name in ("lists", "archives"):
            (folder / name / "partial").mkdir(parents=True, exist_ok=True)
        (folder / "status").touch()
        settings = (
            *(f"APT::Architecture={self.debian}", f"APT::Architectures={self.debian}"),
            *(f"Dir::State={folder}", f"Dir::State::status={folder}/status", f"Dir::Cache={folder}"),
        )
        apt = ["apt-get", "-qq", *(f"-o{setting}" for setting in settings)]
        run(*apt, "update", cwd=folder)
        run(*apt, "install", "--download-only", "--no-install-recommends", "-y", *PACKAGES, cwd=folder)
        run("find", "archives", "-name", "*.deb", "-exec", "dpkg-deb", "-x", "{}", "root", ";", cwd=folder)
        return folder / "root"


ARM64 = Arm("arm64", "aarch64-linux-gnu", "qemu-aarch64")
ARM32 = Arm("armhf", "arm-linux-gnueabihf", "qemu-arm")
