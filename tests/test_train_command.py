"""cv-premap train: its flags, its short log and its report."""

import io
import json
import re
from html.parser import HTMLParser

import numpy as np
import pytest

from cv_premap.cli.main import main
from cv_premap.cli.train_log import ShortLog
from cv_premap.datasets.images import write_image
from cv_premap.datasets.street import make_traffic_scene
from cv_premap.families.files import load_cascade
from cv_premap.training import api

NAMES = {"person": "<script>alert(1)</script>", "car": 'Pkw & "Käfer" $title', "sign": "sign"}


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("street"), np.random.default_rng(0)
    images, annotations = [], []
    for index in range(30):
        image, boxes, names = make_traffic_scene(rng)
        write_image(folder / f"&lt;'{index}.jpg", image)
        images.append({"id": index, "file_name": f"&lt;'{index}.jpg"})
        annotations += [
            {"image_id": index, "category_id": list(NAMES).index(name), "bbox": box.tolist()}
            for box, name in zip(boxes, names, strict=True)
        ]
    categories = [{"id": index, "name": name} for index, name in enumerate(NAMES.values())]
    content = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "labels.json").write_text(json.dumps(content))
    return folder / "labels.json"


def test_flags_become_the_trainers_options(monkeypatch):
    calls = []
    monkeypatch.setattr(api, "train", lambda *sources, **settings: calls.append((sources, settings)))
    line = (
        "train set --out o --class a,b --backgrounds x y.mp4 --rotation 45 --threads 2 --seed 3 --memory 500"
    )
    assert main(line.split()) == 0
    ((sources, settings),) = calls
    assert sources == ("set", ["x", "y.mp4"])
    assert {name: value for name, value in settings.items() if name != "log"} == {
        "data": "o",
        "label": "a,b",
        "feature_type": "HOG",
        "mine_positives": True,
        "rotation": 45,
        "seed": 3,
        "num_threads": 2,
        "precalc_val_buf_size": 500,
        "precalc_idx_buf_size": 0,
    }


def test_a_run_fits_on_a_screen_reports_each_class_and_resumes(labels, tmp_path, monkeypatch, capsys):
    train, brief = api.train, {"refine_steps": 20, "num_neg": 300, "augment": 2, "num_stages": 3}
    monkeypatch.setattr(api, "train", lambda *sources, **settings: train(*sources, **settings, **brief))
    words = ["train", str(labels), "--out", str(tmp_path), "--class", f"{NAMES['person']},{NAMES['car']}"]
    assert main(words) == 0
    output = capsys.readouterr()
    assert len((output.out + output.err).splitlines()) <= 24 and "\r" not in output.out + output.err
    assert re.search(r"Estimated time .* about \d+ seconds.*Cascade: \d stages?", output.out, re.DOTALL)
    model = load_cascade(tmp_path / "cascade.xml")
    assert model.names == (NAMES["person"], NAMES["car"])
    assert all(re.search(rf"{re.escape(name)}: \d+ of \d+ found", output.out) for name in model.names)

    tags, texts, page = [], [], HTMLParser()
    page.handle_starttag, page.handle_data = lambda tag, _: tags.append(tag), texts.append
    page.feed((tmp_path / "report.html").read_text("utf-8"))
    assert "script" not in tags and set(model.names) <= set(texts)
    assert any(text.startswith("&lt;'") for text in texts)

    before = (tmp_path / "cascade.xml").read_bytes()
    assert main(words) == 0
    assert "20 steps, 20 of them resumed" in capsys.readouterr().out
    assert (tmp_path / "cascade.xml").read_bytes() == before

    # The cascade is blind to classes, but the refiner's outputs follow their order.
    assert main([*words[:-1], f"{NAMES['car']},{NAMES['person']}"]) == 0
    assert "Refiner: 20 steps in" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("flags", "message"), [("--class bus", "has no label 'bus'"), ("--rotation 200", "from 0 to 180")]
)
def test_a_mistake_gives_one_line(labels, tmp_path, capsys, flags, message):
    assert main(["train", str(labels), "--out", str(tmp_path), *flags.split()]) == 1
    error = capsys.readouterr().err
    assert message in error and error.count("\n") == 1


def test_a_terminal_gets_a_bar():
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    log = ShortLog(io.StringIO(), terminal)
    log.planned(6, 4000, 1_000_000)
    log.close()
    assert "Cascade stages" in terminal.getvalue() and "0/6" in terminal.getvalue()
