"""Seeded property tests: a pre-mapped cascade survives its file, and a damaged one is refused or runs."""

import dataclasses
import gzip
import math
import re
from pathlib import Path

import cv2
import numpy as np
import premap_twin as twin
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from refiner_twin import two_step_model

from cv_premap import CascadeClassifier, InputError, Tracker, draw
from cv_premap.cli.main import main
from cv_premap.families.files import load_cascade, save_cascade
from cv_premap.families.premapped.model import CHANNELS, MAPPINGS, mirror_view

seeded = settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
IMAGE = twin.texture(0, 45, 52)
ODD_VALUES = (
    "",
    "0",
    "-1",
    "1 1",
    "0.5",
    "257",
    "32768",
    "2147483648",
    "1e39",
    "1e-320",
    ".Nan",
    "-.Inf",
    "HOG",
    "<_>1</_>",
)


@st.composite
def models(draw):
    feature_type = draw(st.sampled_from(["HOG", "COV"]))
    model = twin.random_model(
        draw(st.integers(0, 1000)),
        draw(st.sampled_from(MAPPINGS)),
        draw(st.sampled_from(CHANNELS)) if feature_type == "HOG" else "GREY",
        draw(st.lists(st.tuples(st.integers(2, 40), st.integers(2, 40)), min_size=1, max_size=3)),
        draw(st.integers(4, 7)),
        feature_type,
    )
    names = draw(st.lists(st.text(min_size=1), min_size=1, max_size=3, unique=True))
    refiner = two_step_model(0, names, draw(st.integers(0, 9)), draw(st.booleans())).refiner
    proposing = {"proposal_density": draw(st.floats(0, 1e5)), "proposal_score": draw(st.floats(-9, 9))}
    return dataclasses.replace(
        model,
        **draw(st.sampled_from([{}, {"refiner": refiner, **proposing}])),
        views=(*model.views, mirror_view(model.views[0], feature_type)),
        names=names,
        agreement=draw(st.floats(0, 1)),
        channel_gains=draw(st.tuples(*[st.integers(0, 65535)] * 16)),
        first_scale=draw(st.floats(0.25, 8)),
        padding=draw(st.tuples(st.integers(0, 40), st.integers(0, 40))),
        scale_step=draw(st.floats(1.01, 4)),
        overlap=draw(st.floats(0, 1)),
        min_score=draw(st.floats(-1e9, 1e9)),
    )


def contents(value):
    if dataclasses.is_dataclass(value):
        return [contents(getattr(value, field.name)) for field in dataclasses.fields(value)]
    if isinstance(value, np.ndarray):
        return value.tobytes()
    return [contents(item) for item in value] if isinstance(value, tuple) else value


@settings(seeded, max_examples=30)
@given(models(), st.sampled_from(["xml", "xml.gz", "yml", "json"]))
def test_saving_and_loading_changes_nothing(tmp_path, model, syntax):
    save_cascade(model, tmp_path / f"model.{syntax}")
    assert contents(load_cascade(tmp_path / f"model.{syntax}")) == contents(model)


@pytest.mark.parametrize("syntax", ["xml", "yml", "json"])
def test_names_and_options_survive_our_reader_and_opencvs(syntax, tmp_path):
    names = (
        "7",
        " stop  sign ",
        "猫",
        "é🙂",
        "a\"b'c\\",
        "<!-- & >",
        "100%41",
        "None",
        "a\nb",
        "#: [",
        "nan",
    )
    options = {"rate": 0.995, "mirror": True, "size": (24, 48), "one": ("7",), "none": None, "word": "True"}
    model = dataclasses.replace(twin.random_model(1, count=90), names=names, options=options | {"no": ()})
    path = tmp_path / f"model.{syntax}"
    save_cascade(model, path)
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_READ)
    for loaded in (load_cascade(path), load_cascade(storage.getFirstTopLevelNode())):
        assert (loaded.names, repr(loaded.options)) == (names, repr(model.options))
        assert contents(loaded.views) == contents(model.views)
    with pytest.raises(TypeError):
        loaded.options["rate"] = 1


def test_a_name_in_another_encoding_is_refused(tmp_path):
    save_cascade(dataclasses.replace(twin.random_model(1), names=("café",)), tmp_path / "model.xml")
    with pytest.raises(InputError, match="UTF-8"):
        load_cascade((tmp_path / "model.xml").read_text("utf-8").encode("cp1252"))


def test_inspect_shows_names_options_and_the_refiner(tmp_path, capsys):
    model = dataclasses.replace(two_step_model(1, ["stop sign"]), options={"num_stages": 7})
    save_cascade(model, tmp_path / "model.xml")
    assert main(["inspect", str(tmp_path / "model.xml")]) == 0
    text = " ".join(capsys.readouterr().out.split())
    assert "Classes: stop sign" in text and "num_stages: 7" in text
    assert text.index("Stages: 2") < text.index("Refiner Crop: 8x12") < text.index("Key points: 2")


@pytest.mark.parametrize(
    "change",
    [{"agreement": 0.1}, {"max_adjustment": 0.0}, {"max_octaves": 0.0}, {"channel_gains": (2000,) * 16}],
    ids=str,
)
def test_detection_takes_its_constants_from_the_model(change):
    model, image = dataclasses.replace(twin.random_model(1), octave_score=1.0), twin.texture(7, 150, 190)
    usual, changed = (each.detector().detect(image) for each in (model, dataclasses.replace(model, **change)))
    assert contents(usual) != contents(changed)


@pytest.fixture(params=["HOG", "COV", "two steps", "version 1"])
def text(request, tmp_path):
    if request.param == "version 1":
        return gzip.decompress((Path(__file__).parent / "released/cov.xml.gz").read_bytes()).decode()
    if request.param == "two steps":
        model = two_step_model(1, grids=[(4, 5)], count=4)
    else:
        model = twin.random_model(1, "MIM", "GREY", [(4, 5), (3, 3)], 4, request.param)
    save_cascade(model, tmp_path / "model.xml")
    return (tmp_path / "model.xml").read_text()


def is_refused(text, path):
    """False if it loads and runs. Any other outcome than these two raises."""
    path.write_text(text)
    try:
        model = load_cascade(path)
    except InputError as error:
        assert str(error).startswith(str(path))
        return True
    assert np.isfinite(CascadeClassifier(model).detect(IMAGE, -math.inf).scores).all()
    return False


def test_an_odd_value_in_any_field_is_refused_or_runs(text, tmp_path):
    first_numbers = {found[1]: found for found in re.finditer(r"<(\w+)>([^<\s]+)", text)}
    refused = [
        is_refused(text[: found.start(2)] + value + text[found.end(2) :], tmp_path / "odd.xml")
        for found in first_numbers.values()
        for value in ODD_VALUES
    ]
    assert 0.5 < np.mean(refused) < 1


def test_every_field_is_needed(text, tmp_path):
    for tag in sorted(set(re.findall(r"<([a-z]\w+)>", text))):
        without = re.sub(f"<{tag}>.*?</{tag}>", "", text, count=1, flags=re.DOTALL)
        # The first three are there for OpenCV, to make it refuse the file.
        # Without one of the last two, what is left is a model of another kind.
        is_optional = tag in ("stageType", "width", "height", "proposalDensity", "refiner")
        assert is_refused(without, tmp_path / "short.xml") != is_optional, tag


@settings(seeded, max_examples=20)
@given(st.floats(0, 0.999))
def test_a_file_cut_short_is_refused(text, tmp_path, share):
    assert is_refused(text[: int(share * len(text))], tmp_path / "cut.xml")


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(seeded, max_examples=40)
@given(st.data())
def test_a_refiner_at_the_ends_of_its_ranges_detects_tracks_and_draws(data):
    def one_of(*values):
        return data.draw(st.sampled_from(values))

    model = two_step_model(1, grids=[(4, 5)], count=4)
    *hidden, last = model.refiner.layers
    biases = np.array([one_of(0, -1e9, 1e9) for _ in last.biases])
    last = dataclasses.replace(last, gains=np.full(len(biases), one_of(0, 1, 1e9)), biases=biases)
    refiner = dataclasses.replace(
        model.refiner,
        layers=(*hidden, last),
        span=(one_of(0.5, 16), one_of(0.5, 16)),
        cue_weights=tuple(one_of(0, 1e6, -1e6) for _ in range(5)),
        least_sureness=one_of(-1e6, 1e6),
    )
    tracker = Tracker(CascadeClassifier(dataclasses.replace(model, refiner=refiner)), -math.inf)
    for shift in range(5):
        found = tracker.update(np.roll(IMAGE, 2 * shift, axis=1))
        assert np.isfinite(found.scores).all() and (found.boxes >= 0).all()
        assert draw(IMAGE, found).shape == IMAGE.shape
