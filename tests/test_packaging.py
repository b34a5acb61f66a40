"""What an install promises: a light import, no stray names, and help when nothing was built."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cv_premap
from cv_premap import kernels

CHECKOUT = Path(__file__).parents[1]
PACKAGE = Path(cv_premap.__file__).parent


def python(code, folder):
    return subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)


def modules_after(code):
    return set(python(f"{code}\nimport sys; print(*sys.modules)", PACKAGE.parent).stdout.split())


def test_the_import_leaves_out_what_is_slow():
    modules = modules_after("import cv_premap")
    assert "cv_premap.compat.classifier" in modules
    assert not modules & {
        "PIL",
        "matplotlib",
        "tqdm",
        "yaml",
        "cv_premap.training",
        "cv_premap.engine.scan",
    }


def test_kernels_hide_none_of_the_users_modules():
    names = {path.stem for path in (CHECKOUT / "cython_ext").glob("*/*.pyx")}
    modules = modules_after(f"from cv_premap import kernels\nfor name in {names}: getattr(kernels, name)")
    assert "cv_premap.kernels.grouping" in modules
    assert not modules & names


def test_an_unbuilt_checkout_says_what_to_do(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "cv_premap", ignore=shutil.ignore_patterns("*.so", "*.pyd", "data"))
    # An editable install would lend its own kernels.
    code = (
        "import sys; sys.meta_path = [f for f in sys.meta_path if 'editable' not in str(f)]; import cv_premap"
    )
    assert "Run `pip install -e .`" in python(code, tmp_path).stderr


def test_a_build_that_this_cpu_cannot_run_says_so(monkeypatch):
    monkeypatch.setattr(kernels.cpu, "level", lambda: -1)
    with pytest.raises(ImportError, match="which this CPU lacks"):
        kernels.available()
