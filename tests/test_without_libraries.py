"""After `pip install --no-deps .`, detection works, and other features name the command that they need."""

import os
import re
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from blob_scenes import write_video
from stock_samples import STOCK_FILES, needs_stock, portrait

import cv_premap

TESTS = Path(__file__).parent
LISTED = (TESTS.parent / "pyproject.toml").read_text().partition("\ndependencies = [")[2].partition("]")[0]
LEFT_OUT = set(re.findall(r'"([\w-]+)', LISTED)) - {"numpy", "opencv-contrib-python"}
FOR_TRAINING = f"filelock matplotlib pillow threadpoolctl numpy=={np.__version__}"


@pytest.fixture
def python(tmp_path):
    """Runs a Python in which every other dependency is hidden behind a module that cannot be imported."""
    hidden = tmp_path / "hidden"
    hidden.mkdir()
    for package in LEFT_OUT:
        module = {"pillow": "PIL", "pyyaml": "yaml"}.get(package, package)
        (hidden / f"{module}.py").write_text(f"raise ModuleNotFoundError(name={module!r})")
    cv2.imwrite(str(tmp_path / "photo.png"), portrait())
    (tmp_path / "faces.info").write_text("photo.png 1 150 100 230 230")
    (tmp_path / "model.yml").write_text("%YAML:1.0\n---\ncascade: {}\n")
    path = os.pathsep.join([str(hidden), str(Path(cv_premap.__file__).parents[1])])
    return lambda *words: subprocess.run(
        [sys.executable, *words],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": path},
        capture_output=True,
        text=True,
    )


def test_detection_and_run_need_nothing_more(python):
    done = python("-m", "cv_premap.cli.main", "run", TESTS / "without_libraries.py", "photo.png")
    assert done.stdout == "works\n", done.stderr


@needs_stock
def test_a_stock_cascade_needs_nothing_more(python):
    done = python("-m", "cv_premap.cli.main", "inspect", STOCK_FILES[0])
    assert done.returncode == 0, done.stderr


def test_video_at_a_terminal_goes_without_its_progress_bar(python, tmp_path):
    write_video(tmp_path / "walk.avi", 3)
    done = python(
        "-c",
        "import sys; sys.stderr.isatty = lambda: True; from cv_premap.cli.main import main\n"
        "sys.exit(main('detect person walk.avi --output found.jsonl'.split()))",
    )
    assert done.returncode == 0, done.stderr
    assert len((tmp_path / "found.jsonl").read_text().splitlines()) == 3


@pytest.mark.parametrize(
    ("command", "packages"),
    [
        ("main detect face photo.png", "pillow"),
        ("main evaluate face faces.info", "pillow"),
        ("main inspect model.yml", "pyyaml"),
        ("createsamples -info faces.info -vec faces.vec", "pillow"),
        ("main train faces.info --out out", FOR_TRAINING),
        ("traincascade -data out -info faces.info", FOR_TRAINING),
    ],
)
def test_a_command_names_what_to_install(python, tmp_path, command, packages):
    done = python("-m", *f"cv_premap.cli.{command}".split())
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert done.stderr.endswith(f"pip install {packages}\n")
    assert not (tmp_path / "out").exists()


def test_every_public_name_can_be_imported(python):
    done = python("-c", "from cv_premap import *")
    assert done.returncode == 0, done.stderr
