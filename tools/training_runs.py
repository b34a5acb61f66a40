"""Running a training command and measuring what it costs."""

from __future__ import annotations

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

TRAINCASCADE = [sys.executable, "-m", "cv_premap.cli.traincascade"]
CREATESAMPLES = [sys.executable, "-m", "cv_premap.cli.createsamples"]


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    peak_mib: float | None = None


def measure(command: list[object], log: Path) -> Cost:
    """The whole process's CPU time and peak memory. Its output goes to `log`."""
    with log.open("w") as output:
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=subprocess.STDOUT)
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{command[0]} failed:\n{log.read_text()[-2000:]}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(usage.ru_utime + usage.ru_stime, peak_bytes / 2**20)


def write_list(path: Path, pictures: list[Path]) -> Path:
    """A list with absolute paths, which both trainers read from any folder."""
    path.write_text("".join(f"{picture.resolve()}\n" for picture in pictures))
    return path


def inria_flags(data: Path) -> list[object]:
    """The paper's pedestrians and window."""
    sources = ["-info", data / "inria/train.info", "-bg", data / "inria/train-bg.txt"]
    return [*sources, "-w", 64, "-h", 128, "-objectSize", "40x100", "-mirror"]
