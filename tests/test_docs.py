"""The examples in these pages of the manual run as they are printed."""

import importlib
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from blob_scenes import blob_scene, write_video

import cv_premap
from cv_premap.datasets.images import write_image
from cv_premap.datasets.street import make_scene
from cv_premap.families.premapped.training.proposer import recipe
from cv_premap.refiner.training import design

DOCS = Path(__file__).parents[1] / "docs"
EXAMPLES = [
    pytest.param(language, code, id=f"{page}-{number}")
    for page in ("data", "evaluation", "video-and-batches", "tracking", "api", "training")
    for number, (language, code) in enumerate(
        re.findall(r"```(sh|python)\n(.*?)```", (DOCS / f"{page}.md").read_text(encoding="utf-8"), re.DOTALL)
    )
]
README = (DOCS.parent / "README.md").read_text(encoding="utf-8")


def write_training_folders():
    rng = np.random.default_rng(0)
    Path("crops").mkdir()
    for index in range(12):
        image, ((x, y, width, height), *_) = make_scene(rng)
        write_image(f"crops/{index}.png", image[y : y + height, x : x + width])


def write_labelled_folder():
    rng = np.random.default_rng(0)
    Path("labelled").mkdir()
    lines = ["filename,class,xmin,ymin,xmax,ymax"]
    for index in range(12):
        image, boxes = make_scene(rng)
        write_image(f"labelled/{index}.png", image)
        lines += [f"{index}.png,person,{x},{y},{x + width},{y + height}" for x, y, width, height in boxes]
    Path("labelled/labels.csv").write_text("\n".join(lines))


@pytest.mark.parametrize(("language", "code"), EXAMPLES)
def test_example(language, code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("photo.jpg", "logo.png", "photos/a.jpg", "backgrounds/a.jpg"):
        Path(name).parent.mkdir(exist_ok=True)
        write_image(name, blob_scene(0))
    write_video("walk.avi", 3)
    Path("test.info").write_text("photo.jpg 1 10 0 40 90")
    if "crops" in code:
        write_training_folders()
    if "train labelled" in code:
        write_labelled_folder()
        monkeypatch.setattr(design, "_steps_for", lambda objects, multiplications: 20)
        monkeypatch.setitem(recipe.DEFAULTS, "num_stages", 3)
    if language == "sh":
        for program, *words in map(shlex.split, code.splitlines()):
            module = program.removeprefix("cv-premap").lstrip("-") or "main"
            assert importlib.import_module(f"cv_premap.cli.{module}").main(words) == 0
    else:
        Path("example.py").write_text(code)
        environment = {**os.environ, "PYTHONPATH": str(Path(cv_premap.__file__).parents[1])}
        run = subprocess.run(
            [sys.executable, "example.py"], env=environment, capture_output=True, timeout=120
        )
        assert run.returncode == 0 and run.stdout, run.stderr.decode()


def test_the_readme_example_prints_what_the_readme_shows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    code, output = re.search(r"```python\n(.*?)```\s+```text\n(.*?)```", README, re.DOTALL).groups()
    exec(code, {})
    assert capsys.readouterr().out == output
    assert Path("found.jpg").exists()


@pytest.mark.parametrize(
    "page",
    [DOCS.parent / "README.md", DOCS.parent / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))],
    ids=lambda page: page.name,
)
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
