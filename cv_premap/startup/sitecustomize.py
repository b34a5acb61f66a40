"""Call cv_premap.install() when this process imports cv2. A process that never does pays nothing."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import sys
import warnings

TYPE_CHECKING = False  # typing is slow to import
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import ModuleType


class _InstallAfterImport:
    """Watches for cv_premap too, which cannot be used while its own import of cv2 is under way."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name not in ("cv2", "cv_premap"):
            return None
        specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, specs), None)
        if spec is None or spec.loader is None:
            return spec
        loader = spec.loader

        def execute_and_install(module: ModuleType) -> None:
            del vars(loader)["exec_module"]
            outermost = self in sys.meta_path
            if outermost:
                sys.meta_path.remove(self)
            loader.exec_module(module)
            if outermost:
                _install()

        vars(loader)["exec_module"] = execute_and_install
        return spec


def _install() -> None:
    try:
        import cv_premap
    except ImportError as error:  # the script may start the Python of another environment
        warnings.warn(f"{sys.executable} keeps cv2's own detector: {error}", stacklevel=1)
    else:
        cv_premap.install()


def _run_shadowed_sitecustomize() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    elsewhere = [folder for folder in sys.path if os.path.abspath(folder) != here]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", elsewhere)
    if spec is not None and spec.loader is not None:
        sys.modules["sitecustomize"] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, _InstallAfterImport())
    _run_shadowed_sitecustomize()
