"""Libraries beyond NumPy and OpenCV, which `pip install --no-deps` leaves out.

Import one inside the feature that uses it, after a call to `require`.
"""

from __future__ import annotations

import importlib

import numpy as np

_PACKAGES = {"PIL": "pillow", "pillow_heif": "pillow-heif", "yaml": "pyyaml"}  # where pip's name differs
# Left to itself, pip may upgrade NumPy for these, and an OpenCV built for the old one would stop working.
_NEED_NUMPY = ("matplotlib", "supervision")


class MissingLibraryError(ModuleNotFoundError):
    """A feature needs a library that is not installed. The message gives the command that adds it."""


def is_installed(module: str) -> bool:
    try:
        importlib.import_module(module)
    except ModuleNotFoundError:
        return False
    return True


def require(feature: str, *modules: str) -> None:
    """Raises MissingLibraryError, with one command for all that are missing, unless these can be imported."""
    missing = [module for module in modules if not is_installed(module)]
    if missing:
        packages = [_PACKAGES.get(module, module) for module in missing]
        pin = [f"numpy=={np.__version__}"] if set(missing) & set(_NEED_NUMPY) else []
        raise MissingLibraryError(
            f"{feature} needs {', '.join(packages)}. Run: pip install {' '.join(packages + pin)}",
            name=missing[0],
        )
