"""The stock cascades that a bundled model can stand in for, and the advice for scripts that lack them."""

from __future__ import annotations

import os
import sys
from pathlib import PureWindowsPath
from typing import NamedTuple

from cv_premap.arrays import Size
from cv_premap.families.opencv.model import OpenCvCascade
from cv_premap.families.protocol import Cascade


class _Stock(NamedTuple):
    replacement: str
    window: Size
    stages: int
    weak_classifiers: int


_STOCK = {
    "haarcascade_frontalface_default": _Stock("face", (24, 24), 25, 2913),
    "haarcascade_frontalface_alt": _Stock("face", (20, 20), 22, 2135),
    "haarcascade_frontalface_alt2": _Stock("face", (20, 20), 20, 1047),
    "haarcascade_frontalface_alt_tree": _Stock("face", (20, 20), 47, 8468),
    "lbpcascade_frontalface": _Stock("face", (24, 24), 20, 139),
    "lbpcascade_frontalface_improved": _Stock("face", (45, 45), 19, 149),
    "haarcascade_fullbody": _Stock("person", (14, 28), 30, 1464),
}


def replacement_for_model(model: Cascade) -> str | None:
    """Scripts rename and convert their copies, so a stock cascade is known by its build."""
    if not isinstance(model, OpenCvCascade):
        return None
    build = model.window, model.stage_count, len(model.trees)
    return next((stock.replacement for stock in _STOCK.values() if stock[1:] == build), None)


def replacement_for_name(source: object) -> str | None:
    """The same for a file that cannot be loaded."""
    if not isinstance(source, str | os.PathLike):
        return None
    name = PureWindowsPath(os.fsdecode(source).strip()).name.lower().removesuffix(".xml")  # either slash
    stock = _STOCK.get(name) or _STOCK.get(f"haarcascade_{name}")
    return stock.replacement if stock else None


class _UpgradeAdvice:
    """One line a process, and only for code that `install` has reached."""

    is_due = False

    def give(self, lack: str) -> None:
        if self.is_due and sys.stderr:
            self.is_due = False
            remedy = "`cv-premap run --upgrade` or install(upgrade=True) supplies face and person detectors"
            print(f"cv-premap: {lack}; {remedy}", file=sys.stderr)


upgrade_advice = _UpgradeAdvice()
