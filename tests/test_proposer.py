"""The short cascade that proposes boxes: its recall, its time budget, and the settings from the data."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from ring_scenes import backgrounds, clutter, scenes

from cv_premap.datasets.patches import Instance
from cv_premap.datasets.pictures import read_positives
from cv_premap.engine import threads
from cv_premap.engine.grid import size_of
from cv_premap.engine.sizes import SizeLimits
from cv_premap.errors import InputError
from cv_premap.evaluation.matching import overlaps
from cv_premap.families.files import load_cascade, save_cascade
from cv_premap.families.premapped.model import NEVER
from cv_premap.families.premapped.proposals import most_proposals
from cv_premap.families.premapped.training.proposer import recipe, train_proposer
from cv_premap.families.premapped.training.proposer.geometry import smallest_object
from cv_premap.families.premapped.training.run import memory_shares
from cv_premap.training.checkpoint import Checkpoint
from cv_premap.training.folder import open_folder
from cv_premap.training.log import TrainingLog
from cv_premap.training.options import TrainingOptions
from cv_premap.training.steps import Request, RunSteps

QUICK = {"feature_type": "HOG", "num_pos": 600, "num_neg": 600, "num_features": 12, "num_stages": 5}


def train(photos, checkpoint=None, **settings):
    settings = QUICK | settings
    options = checkpoint.options(settings) if checkpoint else TrainingOptions.from_given(**settings)
    request = Request(photos, None, read_positives(photos, None, None), options, checkpoint, TrainingLog())
    return train_proposer(RunSteps(request, memory_shares(options), grey=False), options, checkpoint)[1]


def plan_for(model, image):
    return model.detector().plan(size_of(image), model.scale_step, SizeLimits())


def propose(model, image):
    plan = plan_for(model, image)
    return model.detector().propose(model.grid.pyramid(image, plan.layers), plan)


def recall(model, photos, best=3):
    """The share of the objects that are among the best few proposals."""
    found = [overlaps(propose(model, image).boxes[:best], np.array(boxes, float)) for image, boxes in photos]
    return np.mean([(ious >= recipe.USEFUL_IOU).any() for ious in found])


def work_per_window(model, image):
    """The weak classifiers that a window meets on average, counted by scanning with each prefix of them."""
    (view,), plan = model.views, plan_for(model, image)
    counts = []
    for length in range(len(view.weaks)):
        prefix = replace(view, weaks=view.weaks[:length], stage_sizes=np.ones(length))
        detector = replace(model, views=(prefix,)).detector()
        counts.append(len(detector.scan(model.grid.pyramid(image, plan.layers), plan)))
    return sum(counts) / counts[0]


@pytest.fixture(scope="module")
def rings():
    return train(scenes(40))


def test_unseen_objects_are_among_the_best_proposals(rings):
    assert recall(rings, scenes(30, seed=1)) >= 0.95


def test_proposals_are_sorted_inside_the_image_and_bounded(rings):
    image = clutter(np.random.default_rng(2), 480, 640)
    weaks = rings.views[0].weaks.copy()
    weaks["floor"] = NEVER
    everything = replace(rings, views=(replace(rings.views[0], weaks=weaks),), proposal_score=NEVER)
    found = propose(everything, image)
    assert len(found) == most_proposals(rings, plan_for(rings, image))
    assert len(found) > most_proposals(rings, plan_for(rings, image[:240, :320]))
    assert (np.diff(found.scores) <= 0).all()
    assert (found.xyxy >= -1e-6).all()
    assert (found.xyxy[:, 2:] <= (640 + 1e-6, 480 + 1e-6)).all()


def test_mislabelled_positives_do_not_make_it_slow():
    right = scenes(40)
    wrong = [(clutter(np.random.default_rng(seed)), boxes) for seed, (_, boxes) in enumerate(right)]
    model = train(right + wrong, max_false_alarm_rate=0.5, num_stages=6)
    # Stages of 2, 3, 5, 8, 13 and 21 weak classifiers that each halve the windows cost 6.3 in all.
    assert len(model.views[0].weaks) == 52
    assert np.mean([work_per_window(model, image) for image in backgrounds(3)]) < 8
    assert recall(model, scenes(30, seed=1)) >= 0.9


def test_a_given_hit_rate_comes_before_the_budget():
    noise = [(clutter(np.random.default_rng(seed)), [[40, 40, 32, 32]]) for seed in range(40)]
    image = clutter(np.random.default_rng(99))
    usual, patient = (
        train(noise, num_stages=3, max_false_alarm_rate=0.1, min_hit_rate=rate) for rate in (None, 1)
    )
    assert work_per_window(patient, image) > 1.3 * work_per_window(usual, image)


def test_objects_cut_by_the_edge_are_proposed(rings):
    cut = [(image[:, x + w // 3 :], [[0, y, w - w // 3, h]]) for image, ((x, y, w, h),) in scenes(30, seed=1)]
    assert recall(rings, cut, best=10) >= 0.9


@pytest.mark.parametrize("views", [1, 2])
def test_mixed_shapes_share_one_scan(views):
    model = train(scenes(25, aspect=0.8) + scenes(25, seed=2, aspect=2.2), views=views)
    assert len(model.views) == views
    assert min(recall(model, scenes(20, seed=3, aspect=aspect)) for aspect in (0.8, 2.2)) >= 0.9


def test_rotation_finds_turned_objects():
    model = train(scenes(40, aspect=3), rotation=90, num_pos=2000)  # enough to fit box regression
    turned = [(cv2.transpose(image), [[y, x, h, w]]) for image, ((x, y, w, h),) in scenes(20, 1, aspect=3)]
    assert recall(model, turned) >= 0.9


@pytest.mark.parametrize("settings", [{"feature_type": "COV"}, {"augment": 0}, {"width": 32, "height": 32}])
def test_other_settings_train(settings):
    assert recall(train(scenes(40), num_stages=4, **settings), scenes(20, seed=1), best=10) >= 0.8


def test_a_resumed_run_on_other_threads_gives_the_same_model(rings, tmp_path):
    for stages, count in ((2, 1), (5, 3)):
        with open_folder(tmp_path, TrainingLog()) as folder, threads.limited_to(count):
            resumed = train(scenes(40), Checkpoint(folder), num_stages=stages)
    assert resumed.file_tree() == rings.file_tree()
    with open_folder(tmp_path, TrainingLog()) as folder, pytest.raises(InputError, match="-refine is"):
        Checkpoint(folder).options({"refine": False})


def test_the_limits_on_proposals_survive_the_file(rings, tmp_path):
    model = replace(rings, proposal_score=1.5)
    save_cascade(model, tmp_path / "cascade.xml")
    loaded = load_cascade(tmp_path / "cascade.xml")
    assert (loaded.proposal_density, loaded.proposal_score) == (model.proposal_density, 1.5)


def test_an_image_hardly_larger_than_its_object_is_scanned(rings):
    crops = [(image[y : y + h, x : x + w], [[0, 0, w, h]]) for image, ((x, y, w, h),) in scenes(20, seed=1)]
    assert all(len(plan_for(rings, image).layers) for image, _ in crops)


def test_a_given_size_is_the_first_box():
    model = train(scenes(20), object_size=(30, 36), num_stages=1)
    assert np.array(model.views[0].object_size) * model.first_scale == pytest.approx((30, 36))


def smallest_side(*classes):
    boxes = [(np.array([0, 0, side, side]), label) for label, sides in enumerate(classes) for side in sides]
    return smallest_object([Instance(None, box, label=label) for box, label in boxes], 0)[0] / recipe.REACH


def test_the_smallest_object_follows_a_rare_class_but_not_stray_or_invisible_boxes():
    common = np.linspace(90, 120, 3000)
    assert smallest_side(common, np.linspace(25, 35, 30)) == pytest.approx(25, abs=1)
    assert smallest_side(np.r_[common, 9, 12, 14]) > 80
    assert smallest_side(np.geomspace(11, 70, 500)) < 12
    assert smallest_side(np.geomspace(4, 200, 5000)) == pytest.approx(recipe.PLAIN_SIDE, abs=1)


def test_rotation_needs_the_refiner():
    with pytest.raises(InputError, match="-rotation needs the refiner"):
        TrainingOptions.from_given(feature_type="HOG", rotation=30, refine=False)
