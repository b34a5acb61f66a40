"""Finding a model's file from its path or name."""

from __future__ import annotations

import os
import sys
from itertools import product
from pathlib import Path

import cv2

from cv_premap.errors import InputError

BUNDLED_FOLDER = Path(__file__).parent.parent / "data"

_LONGEST_SHOWN = 260  # characters of a missing file's name, in a message
_STOCK_PREFIXES = ("haarcascade_", "lbpcascade_")
_HAAR_PACKAGES = "opencv-contrib-python (5.1 or later), in every OpenCV 4 wheel and in Debian's opencv-data"
_LBP_PACKAGES = "Debian's opencv-data and conda-forge's libopencv 4; no OpenCV wheel has them"


def model_path(name: str | os.PathLike[str]) -> str:
    """The file for a path, a bundled model's name, or a stock cascade's name.

    An existing file comes first. A stock name may leave out "haarcascade_" and ".xml".
    """
    given = os.fspath(name)
    if os.path.exists(given) and not os.path.isdir(given):
        return given
    folder, file_name = os.path.split(given)
    # Scripts join cv2.data.haarcascades to a name even where that folder is empty.
    if not folder or Path(folder) in stock_folders():
        stem = file_name.removesuffix(".xml")
        stems = stem, stem.replace("license", "licence")  # older releases spell one file so
        for place, prefix, spelling in product(
            (BUNDLED_FOLDER, *stock_folders()), ("", "haarcascade_"), stems
        ):
            if os.path.isfile(candidate := place / f"{prefix}{spelling}.xml"):
                return str(candidate)
    shown = given if len(given) <= _LONGEST_SHOWN else f"{given[:60]}...{given[-60:]}"
    raise InputError(_why_absent(given), shown)


def stock_folders() -> list[Path]:
    """Where OpenCV's wheels and system packages put the stock cascades."""
    # Not getattr, which install() takes for a script's asking.
    stated = getattr(getattr(cv2, "data", None), "__dict__", {}).get("haarcascades")
    shares = [
        Path(sys.prefix, "Library", "etc"),  # conda on Windows
        *(
            Path(prefix, "share", package)
            for prefix in (sys.prefix, "/usr/local", "/opt/homebrew", "/usr")
            for package in ("opencv5", "opencv4", "opencv")
        ),
    ]
    installed = [share / kind for share in shares for kind in ("haarcascades", "lbpcascades")]
    wheel = Path(cv2.__file__).parent / "data"
    return list(dict.fromkeys([Path(stated or wheel), wheel, *installed]))


def _why_absent(given: str) -> str:
    if os.path.isdir(given):
        inside = os.path.join(given, "cascade.xml")
        return "this is a folder, not a model file" + (f"; try {inside}" if os.path.isfile(inside) else "")
    file_name = os.path.basename(given)
    if file_name.startswith(_STOCK_PREFIXES):
        for place in stock_folders():
            if os.path.isfile(place / file_name):
                return f"no such file; the bare name {file_name!r} loads the copy in {place}"
        if file_name.startswith("lbp"):
            return f"no such file; the stock LBP cascades are in {_LBP_PACKAGES}"
        return f"no such file; the stock Haar cascades are in {_HAAR_PACKAGES}"
    if os.path.dirname(given):
        return "no such file"
    bundled = ", ".join(sorted(path.stem for path in BUNDLED_FOLDER.glob("*.xml")))
    return (
        f"no such file, bundled model ({bundled}) or installed stock cascade; "
        f"the stock Haar cascades are in {_HAAR_PACKAGES}"
    )
