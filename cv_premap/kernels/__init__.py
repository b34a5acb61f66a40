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

from cv_premap.forks import first_use

if TYPE_CHECKING:
    from cv_premap.kernels import augmented_crops as augmented_crops
    from cv_premap.kernels import grouping as grouping
    from cv_premap.kernels import layers as layers
    from cv_premap.kernels import network as network
    from cv_premap.kernels import opencv_scan as opencv_scan
    from cv_premap.kernels import premap as premap
    from cv_premap.kernels import scan as scan
    from cv_premap.kernels import splits as splits
    from cv_premap.kernels import suppression as suppression
    from cv_premap.kernels import thumbnails as thumbnails
    from cv_premap.kernels import weak_fit as weak_fit

# The level that cpu.level() must reach for each instruction set. A build has those of one CPU family.
_LEVELS = {"baseline": 0, "neon": 1, "avx2": 1, "avx512": 2}


def available() -> list[str]:
    """The instruction sets that were built and that this machine runs, slowest first."""
    built = [isa for isa in _LEVELS if importlib.util.find_spec(f"{__name__}.{isa}.scan")]
    if not built or importlib.util.find_spec(f"{__name__}.cpu") is None:
        checkout = os.path.dirname(os.path.dirname(__path__[0]))
        raise ImportError(
            f"the copy of cv_premap in {checkout} has no kernels built for this Python. Run "
            "`pip install -e .` in that folder, or start Python elsewhere to use an installed copy."
        )
    level = importlib.import_module(f"{__name__}.cpu").level()
    if _LEVELS[built[0]] > level:
        raise ImportError(
            f"cv_premap was built only for {', '.join(built)}, which this CPU lacks. "
            "Install it again without CV_PREMAP_BUILD_ISAS."
        )
    return [isa for isa in built if _LEVELS[isa] <= level]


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
    # Kernels with no lane code have one build, in this folder.
    for full_name in (f"{__name__}.{name}", f"{__name__}.{_active}.{name}"):
        if importlib.util.find_spec(full_name):
            with first_use:
                module = globals()[name] = importlib.import_module(full_name)
            _loaded.add(name)
            return module
    raise AttributeError(name)


if not TYPE_CHECKING:
    __getattr__ = _load

_loaded: set[str] = set()
_active = "baseline"
use(os.environ.get("CV_PREMAP_ISA") or available()[-1])
