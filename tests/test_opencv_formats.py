import dataclasses
import pickle
import re

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stock_samples import (
    STOCK_FILES,
    cut_down,
    model_arrays,
    needs_cv2_detector,
    needs_stock,
    portrait,
    random_cascade,
    stock,
)

from cv_premap import CascadeClassifier
from cv_premap.errors import InputError
from cv_premap.families import model_paths as model_files
from cv_premap.families.files import load_cascade, model_path, save_cascade
from cv_premap.families.opencv.file_format import stage_from_tree, stage_to_tree
from cv_premap.families.opencv.model import (
    HaarFeatures,
    HogFeatures,
    LbpFeatures,
    OpenCvCascade,
    Stage,
    Trees,
)
from cv_premap.storage.files import read_storage, write_storage

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=40)
KINDS = ["HAAR", "LBP", "HOG"]


def sample(kind, depth=3, seed=0):
    return random_cascade(np.random.default_rng(seed), kind, (20, 24), depth, stages=2)


def renumbered(model):
    """With a feature a node, as the old format has it."""
    features = HaarFeatures(*(array[model.trees.features] for array in vars(model.features).values()))
    trees = dataclasses.replace(model.trees, features=np.arange(len(model.trees.features)))
    return dataclasses.replace(model, features=features, trees=trees)


@seeded
@given(
    st.sampled_from(KINDS), st.integers(1, 4), st.integers(0, 999), st.sampled_from(["xml", "yml", "json.gz"])
)
def test_a_cascade_survives_every_syntax(tmp_path_factory, kind, depth, seed, extension):
    model, path = sample(kind, depth, seed), tmp_path_factory.getbasetemp() / f"kept.{extension}"
    save_cascade(model, path)
    assert model_arrays(load_cascade(path)) == model_arrays(model)
    if kind == "HAAR":
        save_cascade(model, path, old_format=True)
        assert model_arrays(load_cascade(path)) == model_arrays(renumbered(model))


@pytest.mark.parametrize("kind", KINDS)
def test_a_stage_survives_a_checkpoint(tmp_path, kind):
    model = sample(kind)
    stages = []
    for stage in model.stages:
        write_storage(tmp_path / "stage.xml", "stage0", stage_to_tree(stage))
        stages.append(stage_from_tree(read_storage(tmp_path / "stage.xml")[1], kind))
    assert model_arrays(OpenCvCascade.from_stages(model.window, model.features, stages)) == model_arrays(
        model
    )


def test_models_are_immutable_even_after_pickling():
    model = pickle.loads(pickle.dumps(sample("HAAR")))
    assert model_arrays(model) == model_arrays(sample("HAAR"))
    with pytest.raises(ValueError, match="read-only"):
        model.features.rects[0] = 99
    with pytest.raises(dataclasses.FrozenInstanceError):
        model.window = (3, 3)


@pytest.mark.parametrize("kind", KINDS)
def test_a_cascade_may_have_no_stages(kind):
    assert cut_down(sample(kind), 0).stages == []


def haar(rect, tilted=False):
    return HaarFeatures([[rect, [0] * 4, [0] * 4]], [[1, 0, 0]], [tilted])


@pytest.mark.parametrize(
    ("inside", "outside"),
    [
        (haar([2, 2, 10, 10]), haar([3, 2, 10, 10])),
        (haar([2, 2, 10, 10]), haar([2, 3, 10, 10])),
        (haar([2, 2, 0, 0]), haar([2, 2, -1, 1])),
        (haar([2, 2, 1, 1]), haar([2, 2, 2**31 - 1, 1])),
        (haar([4, 0, 8, 4], True), haar([3, 0, 8, 4], True)),
        (haar([4, 0, 8, 4], True), haar([4, 1, 8, 4], True)),
        (LbpFeatures([[0, 0, 4, 4]]), LbpFeatures([[1, 0, 4, 4]])),
        (HogFeatures([[0, 0, 6, 6]], [35]), HogFeatures([[0, 1, 6, 6]], [35])),
    ],
)
def test_the_true_extent_of_a_feature_is_checked(inside, outside):
    splits = np.zeros((1, 8) if isinstance(inside, LbpFeatures) else 1)
    stages = [Stage(0, Trees([1], [[0, -1]], [0], splits, [0, 1]))]
    OpenCvCascade.from_stages((12, 12), inside, stages)
    with pytest.raises(InputError, match="feature 0 reaches outside the 12x12 window"):
        OpenCvCascade.from_stages((12, 12), outside, stages)


@pytest.mark.parametrize("children", [[[1, 0], [1, -1]], [[2, 0], [-1, -2]], [[1, 0], [-1, -3]]])
def test_cycles_and_strays_are_refused(children):
    with pytest.raises(InputError, match="has a child that is not"):
        Trees([2], children, [0, 0], [0, 0], [0, 0, 0])


@pytest.mark.parametrize(
    ("pattern", "replacement", "cause"),
    [
        ("<width>20", "<width>0", "its sides must be 3 to 1024"),
        ("<width>20", "<width>100000", "its sides must be 3 to 1024"),
        ("<width>20", "<width>20.5", "whole numbers"),
        ("<height>24</height>", "", "<height> is missing"),
        ("HAAR", "SIFT", "the feature type is 'SIFT'"),
        (r"<internalNodes>0 -1 \d+", "<internalNodes>0 -1 999", "not among the"),
        (r"<internalNodes>0 -1 \d+", "<internalNodes>0 -1 0.5", "not a whole"),
        ("<leafValues>", "<leafValues>1 ", "one leaf more than nodes"),
        (r"<stageThreshold>[^<]*", "<stageThreshold>1e99", "not a finite"),
        (r"<stageThreshold>[^<]*", "<stageThreshold>0,5", "not a finite"),
        ("<rects>", "<rects><_>0 0 1 1 1</_><_>0 0 1 1 1</_>", "1 to 3 are allowed"),
        ("(?s)<stages>.*</stages>", "<stages></stages>", "no stages"),
        ("(?s)<stages>.*</stages>", "", "not a cascade"),
    ],
)
def test_damage_is_named(tmp_path, pattern, replacement, cause):
    path = tmp_path / "damaged.xml"
    save_cascade(sample("HAAR", depth=1), path)
    path.write_text(re.sub(pattern, replacement, path.read_text(), count=1))
    with pytest.raises(InputError, match=f"damaged.xml: .*{cause}"):
        load_cascade(path)


WORDS = [
    "",
    "0",
    "-1",
    "1",
    "2",
    "19",
    "24",
    "1024",
    "2147483647",
    "-2147483649",
    "0.5",
    "1e38",
    "1e-45",
    "nan",
]
WORDS += [".Inf", "x", "_", "<_>", "<_/>", "[", "{", '"', "-", ":", "\n", "\0", "LBP", "HOG", "HAAR", "1 1"]


@settings(seeded, max_examples=400)
@given(
    st.sampled_from([*KINDS, "old"]),
    st.sampled_from(["xml", "yml", "json"]),
    st.lists(st.tuples(st.integers(0, 10_000), st.sampled_from(WORDS)), min_size=1, max_size=3),
)
def test_a_damaged_file_is_refused_or_runs(tmp_path_factory, kind, extension, edits):
    path = tmp_path_factory.getbasetemp() / f"{kind}.{extension}"
    if not path.exists():
        save_cascade(sample("HAAR" if kind == "old" else kind), path, old_format=kind == "old")
    pieces = re.split(r"([-+.\w]+)", path.read_text())
    for place, word in edits:
        pieces[(place | 1) % (len(pieces) - 1)] = word
    try:
        model = load_cascade("".join(pieces).encode())
    except InputError as error:
        assert 0 < len(str(error)) < 200
    else:
        boxes = np.reshape(CascadeClassifier(model).detectMultiScale(portrait()[::9, ::9], 1.5, 0), (-1, 4))
        assert (boxes >= 0).all() and (boxes[:, :2] + boxes[:, 2:] <= (57, 67)).all()


@needs_stock
def test_stock_files_load_by_name_and_from_nodes():
    for name in ("haarcascade_smile.xml", "haarcascade_smile", "smile"):
        assert model_path(name) in map(str, STOCK_FILES)
    for name in ("smile", "license_plate_rus_16stages"):
        storage = cv2.FileStorage(model_path(name), cv2.FILE_STORAGE_READ)
        assert model_arrays(load_cascade(storage.getFirstTopLevelNode())) == model_arrays(stock(name))


@needs_stock
@needs_cv2_detector
@pytest.mark.parametrize("name", ["a.xml", "a.yml", "a.json", "a.yaml.gz"])
def test_files_that_cv2_writes(tmp_path, name):
    old = "license_plate_rus_16stages"
    assert cv2.CascadeClassifier.convert(model_path(old), str(tmp_path / name))
    assert model_arrays(load_cascade(tmp_path / name)) == model_arrays(stock(old))


@needs_stock
@needs_cv2_detector
@pytest.mark.parametrize("old_format", [False, True])
@pytest.mark.parametrize("name", ["a.xml", "a.yml", "a.json", "a.xml.gz"])
def test_cv2_reads_our_files(tmp_path, name, old_format):
    model = cut_down(stock("lefteye_2splits"), 4)
    save_cascade(model, tmp_path / name, old_format=old_format)
    classifiers = cv2.CascadeClassifier(str(tmp_path / name)), CascadeClassifier(model)
    theirs, ours = (sorted(c.detectMultiScale(portrait()[::6, ::6], 1.3, 0).tolist()) for c in classifiers)
    assert theirs == ours


def test_an_absent_stock_file_names_its_package(monkeypatch, tmp_path):
    monkeypatch.setattr(model_files, "stock_folders", lambda: [tmp_path])
    with pytest.raises(InputError, match="opencv-contrib-python"):
        model_path(tmp_path / "haarcascade_eye.xml")
    with pytest.raises(InputError, match="opencv-data"):
        model_path("lbpcascade_frontalface.xml")
