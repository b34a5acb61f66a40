"""Seeded property tests: a pre-mapped cascade survives its file, and a damaged one is refused or runs."""

import dataclasses
import math
import re

import numpy as np
import premap_twin as twin
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cv_premap import CascadeClassifier, InputError
from cv_premap.families.files import load_cascade, save_cascade
from cv_premap.families.premapped.model import CHANNELS, MAPPINGS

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
    return dataclasses.replace(
        model,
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


@pytest.fixture(params=["HOG", "COV"])
def text(request, tmp_path):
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
        # These three are there for OpenCV, to make it refuse the file.
        assert is_refused(without, tmp_path / "short.xml") == (tag not in ("stageType", "width", "height")), (
            tag
        )


@settings(seeded, max_examples=20)
@given(st.floats(0, 0.999))
def test_a_file_cut_short_is_refused(text, tmp_path, share):
    assert is_refused(text[: int(share * len(text))], tmp_path / "cut.xml")
