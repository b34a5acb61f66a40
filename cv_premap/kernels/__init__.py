"""The compiled kernels, in the best instruction set that this machine runs.

`kernels.scan` and the like resolve on use, so write `kernels.scan.Pyramid(...)` where it is needed
and keep no reference to a module. CV_PREMAP_ISA overrides the choice.
"""

from __future__ import annotations

import importlib
import importlib.util
import os
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cv_premap.kernels import grouping as grouping
    from cv_premap.kernels import opencv_scan as opencv_scan
    from cv_premap.kernels import plane_fit as plane_fit
    from cv_premap.kernels import premap as premap
    from cv_premap.kernels import scan as scan
    from cv_premap.kernels import splits as splits
    from cv_premap.kernels import suppression as suppression

_INSTRUCTION_SETS = ("baseline", "avx2", "avx512")


def available() -> list[str]:
    """The instruction sets that were built and that this machine runs, slowest first."""
    level = importlib.import_module(f"{__name__}.baseline.cpu").level()
    return [
        isa for isa in _INSTRUCTION_SETS[: level + 1] if importlib.util.find_spec(f"{__name__}.{isa}.scan")
    ]


def active() -> str:
    return _active


def use(isa: str) -> None:
    """Switches instruction set for detectors and trainers that are made from now on."""
    global _active
    if isa not in available():
        raise ValueError(f"cannot use the instruction set {isa!r} here; choose from {', '.join(available())}")
    _active = isa
    while _loaded:
        del globals()[_loaded.pop()]


def _load(name: str) -> ModuleType:
    if importlib.util.find_spec(f"{__name__}.{_active}.{name}") is None:
        raise AttributeError(name)
    module = globals()[name] = importlib.import_module(f"{__name__}.{_active}.{name}")
    _loaded.add(name)
    return module


if not TYPE_CHECKING:
    __getattr__ = _load

_loaded: set[str] = set()
_active = "baseline"
use(os.environ.get("CV_PREMAP_ISA") or available()[-1])
