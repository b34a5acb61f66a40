"""A training folder never mixes two runs, and never loses a model."""

import shutil
import warnings
from dataclasses import replace

import cv2
import numpy as np
import pytest
from ring_scenes import backgrounds, scenes, write_info

import cv_premap
from cv_premap.datasets.pictures import read_positives
from cv_premap.families.files import load_cascade
from cv_premap.training import report
from cv_premap.training.fingerprint import Fingerprint
from cv_premap.training.log import TrainingLog

RINGS = scenes(18) + scenes(22, 2, aspect=1.2)
CROSSES = scenes(18, 1, shape="cross") + scenes(22, 3, shape="cross", aspect=1.2)
BACKGROUNDS = backgrounds(20)
LBP = {"feature_type": "LBP", "num_neg": 100, "num_features": 40}
HOG = {"feature_type": "HOG", "refine": False, "num_neg": 100, "augment": 2, "max_weak_count": 3}


class Log(TrainingLog):
    """Calls `at_stage` once each new stage is saved."""

    def __init__(self, at_stage=lambda: None):
        super().__init__()
        self.loaded, self.findings, self.stage_end = 0, [], at_stage

    def stages_loaded(self, count):
        self.loaded += count

    def checked(self, findings):
        self.findings = findings

    def said(self, text):
        return any(text in line for line in [*self.notes, *self.findings])


def interrupt():
    raise KeyboardInterrupt


@pytest.fixture(autouse=True)
def no_charts(monkeypatch):
    monkeypatch.setattr(report, "_charts", lambda stages: "")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def train(out):
    def run(positives=RINGS, scenery=BACKGROUNDS, kind=LBP, at_stage=lambda: None, **settings):
        log = Log(at_stage)
        # At this rate the goal is out of reach, so a run has as many stages as it asks for.
        usual = {"data": out, "num_stages": 1, "max_false_alarm_rate": 0.001}
        cv_premap.train(positives, scenery, log=log, **{"max_weak_count": 1} | usual | kind | settings)
        return log

    return run


def files(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def moved_box(labelled):
    image, ((x, *rest),) = labelled[0]
    return [(image, [[x + 2, *rest]]), *labelled[1:]]


@pytest.mark.parametrize(
    ("kind", "change", "cause"),
    [
        (LBP, {"positives": scenes(40, 1, aspect=3)}, "positives"),
        (LBP, {"positives": moved_box(RINGS)}, "positives"),
        (LBP, {"positives": RINGS[1:], "feature_type": "HAAR"}, "positives"),
        (HOG | {"views": 2}, {"positives": CROSSES, "views": 1}, "positives"),
        (HOG, {"label": "hoop"}, "classes"),
    ],
)
def test_other_positives_train_afresh_and_the_old_run_is_kept(train, out, tmp_path, kind, change, cause):
    train(kind=kind, num_stages=2)
    (out / "refiner.npz").write_bytes(b"weights")
    old = files(out)
    (out / "mine.txt").write_text("the user's")
    log = train(kind=kind, **change)
    assert log.said(f"the {cause} have changed") and log.said("earlier-run-1") and not log.loaded
    assert files(out / "earlier-run-1") == old
    train(kind=kind, data=tmp_path / "fresh", **change)
    new = {name: data for name, data in files(out).items() if not name.startswith("earlier")}
    fresh = files(tmp_path / "fresh")
    assert set(new) == {*fresh, "mine.txt"} and new["cascade.xml"] == fresh["cascade.xml"]
    assert train(kind=kind, data=out / "earlier-run-1", num_stages=2).loaded


def test_another_class_of_the_same_set_trains_afresh(train):
    both = [(*item, "ring") for item in RINGS] + [(*item, "cross") for item in CROSSES]
    train(both, label="ring")
    assert train(both, label=" RING").loaded == 1
    assert train(both, label="cross").said("the classes have changed")


def test_moved_key_points_change_the_fingerprint():
    labelled = read_positives(RINGS, None, None)

    def with_point(x):
        pictures = [replace(each, points=np.array([[[x, 9], [np.nan] * 2]])) for each in labelled.pictures]
        return Fingerprint.of(replace(labelled, pictures=pictures))

    assert with_point(5) == with_point(5.001) != with_point(7)


def test_a_failed_run_on_other_positives_changes_nothing(train, out):
    train()
    before = files(out)
    with pytest.raises(cv_premap.InputError, match="at least 10"):
        train(CROSSES[:3])
    assert files(out) == before


def test_moved_renamed_and_reordered_data_resumes_but_a_replaced_picture_does_not(train, out, tmp_path):
    train(write_info(tmp_path / "a", RINGS))
    moved, info = shutil.move(out, tmp_path / "moved"), write_info(tmp_path / "b", RINGS[::-1])
    log = train(info, data=moved, num_stages=2)
    assert log.loaded == 1 and not log.said("changed") and not log.said("may have seen")
    cv2.imwrite(str(tmp_path / "b/0.png"), CROSSES[0][0])
    assert train(info, data=moved).said("the positives have changed")


def test_new_backgrounds_alone_add_stages(train, out):
    train()
    log = train([*RINGS, (BACKGROUNDS[0], [])], backgrounds(40, seed=5), num_stages=2)
    assert log.loaded == 1 and load_cascade(out / "cascade.xml").stage_count == 2
    assert log.said("may have seen") and not list(out.glob("earlier*"))


def test_a_folder_with_no_record_resumes_and_gains_one(train, out):
    train()
    (out / "run.xml").unlink()
    old = (out / "cascade.xml").read_bytes()
    assert train(CROSSES, num_stages=2).loaded == 1
    assert (out / "earlier-cascade-1.xml").read_bytes() == old
    assert train().said("the positives have changed")


@pytest.mark.parametrize("kind", [LBP, HOG | {"views": 2}])
@pytest.mark.parametrize("positives", [RINGS, CROSSES], ids=["same", "other"])
def test_a_finished_model_outlasts_interrupted_runs(train, out, kind, positives):
    train(kind=kind)
    finished = (out / "cascade.xml").read_bytes()
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            train(positives, kind=kind, num_stages=3, at_stage=interrupt)
        assert (out / "cascade.xml").read_bytes() == finished
    assert load_cascade(out / "unfinished-cascade.xml").stage_count > 1
    train(positives, kind=kind, num_stages=3)
    assert (out / "cascade.xml").read_bytes() != finished and not list(out.glob("*-cascade*"))


def test_a_first_run_keeps_the_cascade_so_far_in_its_usual_place(train, out):
    counts = []
    train(num_stages=3, at_stage=lambda: counts.append(load_cascade(out / "cascade.xml").stage_count))
    assert counts == [1, 2, 3] and not list(out.glob("*-cascade*"))


def test_models_that_training_did_not_write_are_kept(train, out):
    out.mkdir()
    for number, content in enumerate([b"from elsewhere", b"edited since"], 1):
        (out / "cascade.xml").write_bytes(content)
        assert train().said(f"earlier-cascade-{number}.xml")
        assert (out / f"earlier-cascade-{number}.xml").read_bytes() == content
        assert load_cascade(out / "cascade.xml").stage_count == 1


def test_a_busy_folder_is_refused_and_is_free_afterwards(train):
    refusals = []

    def intrude():
        with pytest.raises(cv_premap.InputError, match="another run is training") as refusal:
            train(CROSSES)
        refusals.append(refusal)

    train(at_stage=intrude)
    assert refusals and train().loaded == 1


def test_haartraining_stages_get_a_note_and_stay(train, out):
    (out / "0").mkdir(parents=True)
    (out / "0/AdaBoostCARTHaarClassifier.txt").write_text("1\n")
    assert train().said("haartraining") and (out / "0/AdaBoostCARTHaarClassifier.txt").exists()


@pytest.mark.parametrize(
    "content", ["", "<opencv_storage><run>", "<opencv_storage><a>1</a></opencv_storage>"]
)
def test_a_damaged_record_is_named(train, out, content):
    train()
    (out / "run.xml").write_text(content)
    with pytest.raises(cv_premap.InputError, match=r"run\.xml"):
        train()


def test_a_resumed_run_on_grey_positives_and_colour_backgrounds_equals_an_unbroken_one(train, out, tmp_path):
    colour = [cv2.merge(backgrounds(3, seed)) for seed in range(20)]
    train(RINGS, colour, HOG, data=tmp_path / "whole", num_stages=2)
    train(RINGS, colour, HOG)
    assert train(RINGS, colour, HOG, num_stages=2).loaded == 1
    assert files(out)["cascade.xml"] == files(tmp_path / "whole")["cascade.xml"]


@pytest.mark.parametrize(
    ("aspect", "flags", "window"),
    [(4, {}, (48, 12)), (0.45, {}, (16, 36)), (1.05, {}, (24, 24)), (4, {"height": 10}, (40, 10))],
)
def test_the_window_takes_the_shape_of_the_boxes(train, out, aspect, flags, window):
    train(scenes(30, aspect=aspect), **flags)
    assert load_cascade(out / "cascade.xml").window == window


def test_a_given_window_of_the_wrong_shape_is_kept_with_a_note(train, out):
    assert train(scenes(30, aspect=4), width=24, height=24).said("Leave out -w and -h")
    assert load_cascade(out / "cascade.xml").window == (24, 24)


def test_notes_reach_a_python_caller_as_warnings():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        cv_premap.train(RINGS, BACKGROUNDS, num_stages=1, num_pos=500, **LBP)
    assert any("-numPos is 500" in str(warning.message) for warning in caught)
    assert {(warning.category, warning.filename) for warning in caught} == {
        (cv_premap.CascadeWarning, __file__)
    }
