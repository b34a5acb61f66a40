"""Training HOG and COV cascades on made-up street scenes."""

import json
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

import cv_premap
from cv_premap.cli.main import main
from cv_premap.datasets.street import make_scene
from cv_premap.datasets.vec import write_vec
from cv_premap.evaluation import score_detections
from cv_premap.families.files import load_cascade
from cv_premap.families.premapped.training.views import facing_direction, group_by_shape, well_shown

QUICK = {
    "feature_type": "HOG",
    "refine": False,
    "num_stages": 9,
    "num_neg": 400,
    "augment": 3,
    "num_features": 20,
    "max_weak_count": 12,
}


@pytest.fixture(scope="module")
def scenes():
    rng = np.random.default_rng(0)
    return [make_scene(rng) for _ in range(60)]


def precision(model, scenes):
    classifier = cv_premap.CascadeClassifier(model)
    found = [classifier.detect(image, -np.inf) for image, _ in scenes]
    return score_detections(
        [(f.boxes, f.scores) for f in found], [boxes for _, boxes in scenes]
    ).average_precision


def crops_and_backgrounds(scenes):
    """Grey crops with no margin, and backgrounds of the same size."""
    crops, backgrounds = [], []
    for image, boxes in scenes:
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        crops += [
            cv2.resize(grey[y : y + h, x : x + w], (32, 80), interpolation=cv2.INTER_AREA)
            for x, y, w, h in boxes
        ]
        free = [x for x in range(0, 368, 32) if all(x + 32 < left or x > left + w for left, _, w, _ in boxes)]
        backgrounds += [grey[y : y + 80, x : x + 32] for x in free for y in (0, 80, 160)]
    return crops, backgrounds


@pytest.mark.parametrize(
    "settings",
    [
        {"pre_map": "MIM"},
        {"pre_map": "CSM", "channels": "HOG", "refine_refs": False, "num_refs": 3},
        {"pre_map": "NONE", "channels": "GREY"},
        {"boost_type": "DAB"},
        {"boost_type": "LB"},
        {"boost_type": "GAB", "weight_trim_rate": 0.95},
        {"feature_type": "COV"},
        {"views": 2, "mirror": True},
    ],
    ids=str,
)
def test_each_variant_learns_the_figures(scenes, settings):
    model = cv_premap.train(scenes[:45], **QUICK | settings)
    assert len(model.views) == (4 if "views" in settings else 1)
    assert precision(model, scenes[45:]) > 0.85


def test_tight_grey_crops_and_backgrounds_as_small(scenes):
    model = cv_premap.train(*crops_and_backgrounds(scenes[:45]), hold_back=0, **QUICK)
    view = model.views[0]
    assert model.channels == "GREY"
    assert (np.array(view.reach) <= np.array(view.object_size) + 1).all(), "it would read the crops' borders"
    assert precision(model, scenes[45:]) > 0.85


def test_a_vec_file_sets_the_window(scenes, tmp_path):
    crops, backgrounds = crops_and_backgrounds(scenes[:45])
    write_vec(
        tmp_path / "figures.vec", [cv2.resize(crop, (18, 45), interpolation=cv2.INTER_AREA) for crop in crops]
    )
    model = cv_premap.train(tmp_path / "figures.vec", backgrounds, width=18, height=45, **QUICK)
    assert cv_premap.CascadeClassifier(model).getOriginalWindowSize() == (18, 45)
    assert precision(model, scenes[45:]) > 0.7


@pytest.mark.parametrize("views", [1, 2])
def test_one_seed_gives_one_file_on_any_threads_and_after_resuming(scenes, tmp_path, views):
    def cascade(name, **settings):
        cv_premap.train(
            scenes[:25], data=tmp_path / name, **QUICK | {"num_stages": 4, "views": views} | settings
        )
        return (tmp_path / name / "cascade.xml").read_bytes()

    expected = cascade("one", num_threads=1)
    assert cascade("three", num_threads=3) == expected
    for stage in (tmp_path / "three").rglob("stage[23].xml"):
        stage.unlink()
    assert cascade("three") == expected
    assert cascade("other", seed=1) != expected


def test_the_model_records_its_class_and_the_options_that_train_it_again(scenes, tmp_path):
    cv_premap.train(scenes[:25], data=tmp_path, label="walker", num_threads=1, **QUICK | {"num_stages": 2})
    model = load_cascade(tmp_path / "cascade.xml")
    assert model.names == ("walker",)
    assert (model.options["num_neg"], model.options["pre_map"]) == (400, "MIM")
    assert not {"num_threads", "precalc_val_buf_size", "max_depth"} & set(model.options)
    again = cv_premap.train(scenes[:25], **model.options)
    assert again.views[0].weaks.tobytes() == model.views[0].weaks.tobytes()


def test_the_only_class_of_the_annotations_names_the_model(scenes, tmp_path):
    for index, (image, _) in enumerate(scenes[:25]):
        cv2.imwrite(str(tmp_path / f"{index}.png"), image)
    coco = {
        "images": [{"id": index, "file_name": f"{index}.png"} for index in range(25)],
        "categories": [{"id": 7, "name": "Walker"}],
        "annotations": [
            {"image_id": index, "category_id": 7, "bbox": box.tolist()}
            for index, (_, boxes) in enumerate(scenes[:25])
            for box in boxes
        ],
    }
    (tmp_path / "labels.json").write_text(json.dumps(coco))
    assert cv_premap.train(tmp_path / "labels.json", **QUICK | {"num_stages": 1}).names == ("Walker",)


def test_box_regression_moves_boxes_towards_the_truth(scenes):
    model = cv_premap.train(scenes[:45], **QUICK | {"augment": 12})
    view = model.views[0]
    without = replace(view, regressors=view.regressors[:0])

    def error(view):
        classifier = cv_premap.CascadeClassifier(replace(model, views=(view,), min_score=-10))
        gaps = [
            np.abs(classifier.detectMultiScale(image, 1.1, 0)[:, None] - boxes).sum(axis=2).min(axis=1)
            for image, boxes in scenes[45:]
        ]
        return np.median(np.concatenate(gaps))

    assert error(view) < 0.75 * error(without)


@pytest.mark.parametrize("widths", [[30] * 36, [30] * 33 + [60] * 3, range(20, 56)])
def test_views_share_the_objects_evenly_even_if_their_shapes_are_equal(widths):
    objects = [SimpleNamespace(box=(0, 0, width, 30), truncated=False) for width in widths]
    assert group_by_shape(objects, 3) == [objects[:12], objects[12:24], objects[24:]]


def test_mirror_pairs_are_turned_to_face_one_way():
    rng = np.random.default_rng(0)
    leftward = rng.random(200) < 0.5
    appearances = (
        rng.normal(size=(200, 30)) + np.where(leftward[:, None], np.arange(30), np.arange(30)[::-1]) / 5
    )
    differences = appearances - appearances[:, ::-1]
    turned = differences @ facing_direction(differences) < 0
    assert (turned == leftward).all() or (turned != leftward).all()


def test_mirror_images_are_added_only_if_the_objects_face_both_ways(scenes, tmp_path):
    crops, backgrounds = crops_and_backgrounds(scenes)
    lit_from_left = [np.uint8(crop * np.linspace(1, 0.2, 32)) for crop in crops]
    for name, positives, mirror in [("both", crops, 1), ("one", lit_from_left, 0)]:
        cv_premap.train(positives, backgrounds, data=tmp_path / name, **QUICK | {"num_stages": 1})
        assert f"<mirror>{mirror}</mirror>" in (tmp_path / name / "params.xml").read_text()


def test_cut_objects_stay_only_if_they_look_whole():
    rng = np.random.default_rng(0)
    typical = rng.normal(size=50)
    appearances = np.vstack([typical + rng.normal(size=(30, 50)), typical, rng.normal(size=50)])
    assert well_shown(appearances, np.arange(32) >= 30).tolist() == [True] * 31 + [False]


def test_grey_backgrounds_make_a_grey_model(scenes):
    crops = [image[y : y + h, x : x + w] for image, boxes in scenes for x, y, w, h in boxes]
    assert (
        cv_premap.train(crops, crops_and_backgrounds(scenes)[1], **QUICK | {"num_stages": 1}).channels
        == "GREY"
    )


def test_too_few_positives_is_an_error(scenes):
    with pytest.raises(cv_premap.InputError, match="at least 10"):
        cv_premap.train(scenes[:2], **QUICK)


def test_the_demo_trains_and_draws_and_spares_other_files(tmp_path, capsys):
    (tmp_path / "model").mkdir()
    assert main(["demo", str(tmp_path)]) != 0
    assert main(["demo", str(tmp_path / "demo")]) == 0
    assert cv2.imread(str(tmp_path / "demo/detections.png")) is not None
    report = cv_premap.evaluate(tmp_path / "demo/model/cascade.xml", tmp_path / "demo/test.json")
    assert set(report.classes) == {"person", "car", "sign"} and report.recall > 0.9
    assert "Log-average miss" in capsys.readouterr().out
