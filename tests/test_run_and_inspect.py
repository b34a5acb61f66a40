"""install(), `cv-premap run` and `cv-premap inspect`."""

import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from stock_samples import needs_stock, random_cascade

import cv_premap
from cv_premap.cli.main import main
from cv_premap.drawing.features import feature_picture

SCRIPT = """
import multiprocessing, subprocess, sys
{first}
from cv2 import CASCADE_SCALE_IMAGE, CascadeClassifier

ASK = "import cv2; print(cv2.groupRectangles.__module__)"

def whose():
    return CascadeClassifier.__module__

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        spawned = pool.apply(whose)
    child = subprocess.check_output([sys.executable, "-c", ASK], text=True)
    print(whose(), spawned, child, getattr(sys, "customised", None), *sys.argv[1:])
    sys.exit(7)
"""


def python(*words, folder):
    folders = [str(folder / "site"), str(Path(cv_premap.__file__).parent.parent)]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(folders)}
    return subprocess.run(
        [sys.executable, *words], cwd=folder, env=environment, capture_output=True, text=True
    )


@pytest.mark.parametrize(("target", "first"), [(["job.py"], ""), (["-m", "job"], "import cv_premap")])
def test_run_reaches_a_script_and_its_children(tmp_path, target, first):
    (tmp_path / "job.py").write_text(SCRIPT.format(first=first))
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text("import sys; sys.customised = True")
    words = ["-h", "--help", "-m", "x", "--", "y"]
    result = python("-m", "cv_premap.cli.main", "run", *target, *words, folder=tmp_path)
    assert (result.returncode, result.stderr) == (7, "")
    assert result.stdout.split() == [*["cv_premap.compat.classifier"] * 3, "True", *words]


def test_run_needs_a_script(capsys):
    assert main(["run"]) == main(["run", "absent.py"]) == 1
    assert "absent.py: no such script" in capsys.readouterr().err


@pytest.mark.skipif(os.name == "nt", reason="the command is a shell script")
@pytest.mark.parametrize("name", ["job", "bin/job"])
def test_run_starts_a_command(tmp_path, monkeypatch, name):
    (tmp_path / "job").mkdir()  # a folder of the command's name does not hide it
    (tmp_path / "bin").mkdir()
    ask = "import cv2, sys; print(cv2.CascadeClassifier.__name__, *sys.argv[1:])"
    (tmp_path / "bin/job").write_text(f'#!/bin/sh\nexec "{sys.executable}" -c "{ask}" "$@"\n')
    (tmp_path / "bin/job").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    result = python("-m", "cv_premap.cli.main", "run", "--upgrade", name, "--upgrade", folder=tmp_path)
    assert (result.stdout, result.stderr) == ("UpgradedClassifier --upgrade\n", "")


def test_an_interrupt_leaves_the_script_time_to_clean_up(tmp_path):
    """This is how `run` waits on Windows, where Ctrl-C reaches both processes."""
    (tmp_path / "job.py").write_text(
        "import sys, time\nopen('started', 'w').close()\ntime.sleep(1)\nprint('clean')\nsys.exit(3)"
    )
    script = """
import os, signal, sys, threading, time
from cv_premap.cli.run import run_to_end

def interrupt():
    while not os.path.exists("started"):
        time.sleep(0.01)
    if os.name == "nt":
        signal.raise_signal(signal.SIGINT)
    else:
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

threading.Thread(target=interrupt, daemon=True).start()
sys.exit(run_to_end([sys.executable, "job.py"], os.environ))
"""
    result = python("-c", script, folder=tmp_path)
    assert (result.returncode, result.stdout, result.stderr) == (3, "clean\n", "")


def test_install_on_an_opencv_with_no_detector_and_no_data(tmp_path):
    script = """
import cv2
for name in [name for name in vars(cv2) if name.lower().startswith("cascade") or name == "data"]:
    delattr(cv2, name)
import cv_premap
cv_premap.install()
classifier = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_absent.xml")
print(classifier.empty(), cv2.CASCADE_SCALE_IMAGE)
"""
    result = python("-c", script, folder=tmp_path)
    assert result.stdout == "True 2\n"
    assert "opencv-contrib-python" in result.stderr


@needs_stock
def test_inspect_a_stock_cascade(tmp_path, capsys):
    assert main(["inspect", "lefteye_2splits", "--draw", str(tmp_path / "features.png")]) == 0
    text = " ".join(capsys.readouterr().out.split())
    for fact in (
        cv_premap.model_path("lefteye_2splits"),
        "OpenCV HAAR cascade of trees of up to 2 nodes",
        "Smallest object: 20x20",
        "Stages: 20, with 366 weak classifiers",
    ):
        assert fact in text
    assert cv2.imread(str(tmp_path / "features.png")).std() > 20


def test_inspect_the_bundled_model(tmp_path, capsys):
    assert main(["inspect", "person", "--draw", str(tmp_path / "features.png")]) == 0
    text = " ".join(capsys.readouterr().out.split())
    assert f"Path: {cv_premap.model_path('person')} Kind: pre-mapped" in text
    assert f"Stages: {cv_premap.CascadeClassifier('person').model.stage_count}, with" in text
    assert cv2.imread(str(tmp_path / "features.png")).std() > 20


@pytest.mark.parametrize("kind", ["HAAR", "LBP", "HOG"])
@pytest.mark.parametrize("window", [(24, 24), (4, 900)])
def test_a_picture_has_a_tile_for_each_feature(kind, window):
    model = random_cascade(np.random.default_rng(0), kind, window)
    one, four = (feature_picture(model, np.full((8, 8), 90, np.uint8), count) for count in (0, 3))
    assert four.shape == (len(one), 4 * one.shape[1], 3)
    assert np.array_equal(four[:, : one.shape[1]], one)
