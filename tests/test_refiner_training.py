"""Models of two steps, trained small on made-up pictures."""

import math
import pickle

import cv2
import numpy as np
import pytest
import ring_scenes

import cv_premap
from cv_premap.datasets.images import write_image
from cv_premap.datasets.street import make_scene
from cv_premap.evaluation.matching import overlaps
from cv_premap.families.premapped.training.run import searching_from
from cv_premap.refiner.training.examples import Examples, ExampleStore, example_type
from cv_premap.training.log import TrainingLog

pytestmark = pytest.mark.filterwarnings("ignore::cv_premap.CascadeWarning")

QUICK = {"feature_type": "HOG", "num_stages": 4, "num_pos": 1000, "num_neg": 1000, "num_features": 20}
ARROW = np.array([(-1, -0.3), (0.1, -0.3), (0.1, -0.8), (1, 0), (0.1, 0.8), (0.1, 0.3), (-1, 0.3)])


def arrow_scene(rng, degrees=0, centres=None):
    """Two arrows that point left or right, with their boxes, classes, and tips and tails as key points."""
    image = cv2.resize(rng.integers(0, 150, (9, 12, 3), np.uint8), (200, 130), interpolation=cv2.INTER_CUBIC)
    turn = cv2.getRotationMatrix2D((0, 0), -degrees, 1)[:, :2]
    boxes, names, points = [], [], []
    for centre in centres or [
        (rng.uniform(30, 70), rng.uniform(30, 100)),
        (rng.uniform(130, 170), rng.uniform(30, 100)),
    ]:
        names.append(["left", "right"][rng.integers(2)])
        axes = turn.T * [[1 if names[-1] == "right" else -1], [1]] * rng.uniform(16, 27)
        outline = ARROW @ axes + centre
        cv2.fillPoly(image, [np.rint(outline * 16).astype(np.int32)], (230, 240, 250), cv2.LINE_AA, 4)
        start, end = np.clip([outline.min(axis=0), outline.max(axis=0)], 0, (200, 130))
        boxes.append([*start, *(end - start)])
        points.append(np.array([(1, 0), (-1, 0)]) @ axes + centre)
    return image, np.array(boxes), names, np.array(points)


@pytest.fixture(scope="module")
def arrows(tmp_path_factory):
    """Mirrored in training, although a mirror image is of the other class."""
    folder, rng = tmp_path_factory.mktemp("arrows"), np.random.default_rng(0)
    (folder / "images").mkdir()
    (folder / "labels").mkdir()
    for index in range(60):
        image, boxes, names, points = arrow_scene(rng)
        write_image(folder / f"images/{index}.png", image)
        centred = np.hstack([boxes[:, :2] + boxes[:, 2:] / 2, boxes[:, 2:], points.reshape(2, 4)])
        rows = np.column_stack([[name == "right" for name in names], centred / np.tile((200, 130), 4)])
        np.savetxt(folder / f"labels/{index}.txt", rows, "%g")
    (folder / "data.yaml").write_text("train: images\nnames: [left, right]\nkpt_shape: [2, 2]\n")
    return cv_premap.train(folder / "data.yaml", mirror=True, rotation=40, refine_steps=500, **QUICK)


def matched(model, scenes, least_iou=0.5):
    """For each object that is found under its own name: the detection, and its true key points."""
    classifier, pairs = cv_premap.CascadeClassifier(model), []
    for image, boxes, names, points in scenes:
        found = classifier.detect(image)
        for own, true in np.argwhere(overlaps(found.boxes.astype(float), boxes) >= least_iou):
            if found.names[found.labels[own]] == names[true]:
                pairs.append((found[own], points[true]))
    return pairs


def test_classes_and_key_points_are_learnt(arrows):
    rng = np.random.default_rng(1)
    pairs = matched(arrows, [arrow_scene(rng) for _ in range(25)], 0.7)
    assert arrows.names == ("left", "right")
    assert len(pairs) >= 46
    assert np.mean([np.linalg.norm(found.points[0] - points, axis=1) for found, points in pairs]) < 3
    assert 7 < np.median([found.scores[0] for found, _ in pairs]) < 13


@pytest.mark.parametrize("degrees", [-30, 30])
def test_turned_objects_are_found_with_their_angle(arrows, degrees):
    rng = np.random.default_rng(2)
    pairs = matched(arrows, [arrow_scene(rng, degrees) for _ in range(20)])
    assert len(pairs) >= 36
    assert np.median([abs(found.angles[0] - degrees) for found, _ in pairs]) < 6


def test_objects_cut_by_the_edge_are_found(arrows):
    rng = np.random.default_rng(3)
    assert len(matched(arrows, [arrow_scene(rng, centres=[(60, 6), (140, 124)]) for _ in range(15)])) >= 25


def test_a_lower_threshold_only_adds_boxes_and_an_empty_result_has_every_field(arrows):
    classifier, image = cv_premap.CascadeClassifier(arrows), arrow_scene(np.random.default_rng(4))[0]
    usual, everything = classifier.detect(image), classifier.detect(image, -math.inf)
    assert len(everything) > len(usual) == 2
    assert usual.ids is None
    np.testing.assert_array_equal(everything.boxes[:2], usual.boxes)
    np.testing.assert_array_equal(classifier.detectMultiScale(image), usual.boxes)
    for nothing in (classifier.detect(image[:5, :5]), classifier.detect(image, math.inf)):
        assert (nothing.points.shape, nothing.angles.shape, nothing.names) == ((0, 2, 2), (0,), arrows.names)
    assert not len(classifier.detect(image, min_size=(90, 70)))
    assert not len(classifier.detect(image, max_size=(20, 20)))


@pytest.mark.parametrize("suffix", [".xml", ".yml", ".json"])
def test_saving_and_pickling_change_no_result(arrows, tmp_path, suffix):
    classifier, image = cv_premap.CascadeClassifier(arrows), arrow_scene(np.random.default_rng(5))[0]
    classifier.save(path := tmp_path / f"arrows{suffix}")
    assert (
        cv2.FileStorage(str(path), 0).getNode("cascade").getNode("refiner").getNode("pointCount").real() == 2
    )
    wanted = vars(classifier.detect(image, -math.inf))
    for copy in (cv_premap.CascadeClassifier(path), pickle.loads(pickle.dumps(classifier))):
        np.testing.assert_equal(vars(copy.detect(image, -math.inf)), wanted)


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("<pointCount>2", "<pointCount>20", "last layer does not fit"),
        ("<stride>2", "<stride>1", "first stride of 2"),
        ("<stride>1", "<stride>2", "do not fit one another"),
        ("<leastSureness>", "<leastSureness>.nan ", "leastSureness"),
    ],
)
def test_a_damaged_refiner_is_refused(arrows, tmp_path, old, new, problem):
    cv_premap.CascadeClassifier(arrows).save(path := tmp_path / "arrows.xml")
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.warns(cv_premap.CascadeWarning, match=problem):
        assert cv_premap.CascadeClassifier(path).empty()


def people(count):
    rng = np.random.default_rng(0)
    return [make_scene(rng) for _ in range(count)]


class Interrupting(TrainingLog):
    def refiner_round(self, steps_done, examples, error):
        if steps_done > 10:
            raise KeyboardInterrupt


class Rounds(TrainingLog):
    def refiner_start(self, steps, multiplications, steps_done):
        self.first_step = steps_done


def test_a_resumed_run_on_other_threads_gives_the_same_file(tmp_path):
    settings, scenes, log = (
        QUICK | {"num_stages": 2, "refine": True, "refine_steps": 30},
        people(20),
        Rounds(),
    )
    cv_premap.train(scenes, data=tmp_path / "whole", num_threads=1, **settings)
    with pytest.raises(KeyboardInterrupt):
        cv_premap.train(scenes, data=tmp_path / "broken", log=Interrupting(), num_threads=3, **settings)
    cv_premap.train(scenes, data=tmp_path / "broken", log=log, num_threads=2, **settings)
    assert 10 < log.first_step < 30
    assert (tmp_path / "broken/cascade.xml").read_bytes() == (tmp_path / "whole/cascade.xml").read_bytes()
    cv_premap.train(scenes, data=tmp_path / "broken", log=log, **(settings | {"refine_steps": 4}))
    assert log.first_step == 0
    (tmp_path / "broken/refiner.npz").write_bytes(b"PK")
    with pytest.raises(cv_premap.InputError, match="delete the file"):
        cv_premap.train(scenes, data=tmp_path / "broken", **settings)


def test_a_refiner_that_does_not_help_is_left_out():
    scenes, log = people(60), TrainingLog()
    model = cv_premap.train(scenes, log=log, hold_back=0.4, refine_steps=1, **QUICK)
    assert model.refiner is None
    assert any("refiner is left out" in note for note in log.notes)
    classifier = cv_premap.CascadeClassifier(model)
    found = [
        overlaps(classifier.detect(image).boxes.astype(float), boxes.astype(float)) for image, boxes in scenes
    ]
    assert np.mean(np.concatenate([each.max(axis=0, initial=0) >= 0.5 for each in found])) > 0.7


def test_crops_keep_the_papers_cascade_unless_the_refiner_is_asked_for():
    scenes = people(30)
    crops = [
        cv2.resize(image[y : y + h, x : x + w], (24, 60)) for image, boxes in scenes for x, y, w, h in boxes
    ]
    backgrounds = [cv2.flip(image, 0) for image, _ in scenes]
    settings = QUICK | {"num_stages": 1, "max_weak_count": 2, "refine_steps": 2}
    with_margins = [(np.pad(crop, ((9, 9), (9, 9), (0, 0)), "edge"), [[9, 9, 24, 60]]) for crop in crops]
    assert cv_premap.train(crops, backgrounds, **settings).refiner is None
    assert cv_premap.train(with_margins, backgrounds, **settings).refiner is None
    assert cv_premap.train(crops, backgrounds, refine=True, **settings).refiner is not None


def test_bare_crops_of_two_classes_are_found_in_photos():
    shapes = "ring", "cross"
    crops = [
        (image[y : y + height, x : x + width], [[0, 0, width, height]], [shape])
        for seed, shape in enumerate(shapes)
        for image, [(x, y, width, height)] in ring_scenes.scenes(30, seed, shape=shape)
    ]
    model = cv_premap.train(crops, ring_scenes.backgrounds(8), refine_steps=120, **QUICK)
    photos = [
        (image, np.array(boxes, float), [shape], [None])
        for shape in shapes
        for image, boxes in ring_scenes.scenes(10, 5, shape=shape)
    ]
    assert len(matched(model, photos)) >= 18


def test_covariance_features_propose_too_and_squares_are_kept_for_scripts():
    settings = QUICK | {"feature_type": "COV", "refine_steps": 60, "square_side": 1.1, "square_drop": 0.1}
    scenes = people(20)
    model = cv_premap.train(scenes, **settings)
    image = cv2.copyMakeBorder(scenes[0][0], 60, 60, 60, 60, cv2.BORDER_REPLICATE)
    classifier = cv_premap.CascadeClassifier(model)
    x, y, width, height = classifier.detect(image).boxes[0]
    side = 1.1 * height
    np.testing.assert_allclose(
        classifier.detectMultiScale(image)[0],
        [x + (width - side) / 2, y + 0.6 * height - side / 2, side, side],
        atol=1,
    )
    assert overlaps(np.array([[x - 60.0, y - 60, width, height]]), scenes[0][1].astype(float)).max() > 0.5


def test_a_model_may_search_from_a_larger_size_than_it_learnt(arrows):
    image, boxes, _, _ = arrow_scene(np.random.default_rng(6))
    coarse = cv_premap.CascadeClassifier(searching_from(arrows, (150, 130)))
    assert math.prod(coarse.model.grid.smallest_object) == pytest.approx(150 * 130)
    assert not len(coarse.detect(image))
    assert len(coarse.detect(cv2.resize(image, None, fx=4, fy=4))) == len(boxes)


def test_the_store_takes_no_more_than_its_bytes():
    records = np.zeros(10, example_type(0))
    records["frame"]["start"] = 1000 * np.arange(10)
    pixels, store = np.arange(10, dtype=np.uint8).repeat(1000), ExampleStore(17_000)
    assert store.add(Examples(records.copy(), pixels))
    assert not store.add(Examples(records.copy(), pixels))
    held = store.examples()
    assert 10 < len(held.records) < 17
    assert held.pixels[held.records["frame"]["start"] + 999].tolist() == [
        *range(10),
        *range(len(held.records) - 10),
    ]
