"""The result type, its picture, and the steps that pass it along."""

import math
import pickle
import subprocess
import sys

import numpy as np
import premap_twin as twin
import pytest

import cv_premap
from cv_premap import Detections
from cv_premap.engine.clipping import round_and_clip
from cv_premap.engine.sizes import SizeLimits, fit_to_limits, limit_sizes
from cv_premap.engine.suppression import Overlaps, suppress

BOXES = np.array([[10, 30, 40, 40], [100, 30, 40, 60], [10, 130, 60, 40]], np.int32)
BLACK = np.zeros((200, 200), np.uint8)


@pytest.fixture
def found():
    points = BOXES[:, None, :2] + [[8, 30], [30, 30]]
    return Detections(BOXES, [9.0, 6.0, 3.0], [1, 0, 1], ("cat", "7"), points, [0, 90, 180], [4, 5, 6])


def test_boxes_and_scores_are_enough():
    found = Detections(BOXES, np.ones(3))
    assert (found.labels.tolist(), found.labels.dtype, found.names) == ([0, 0, 0], np.int32, ("object",))
    assert found.points is found.angles is found.ids is None
    assert found.xyxy[1].tolist() == [100, 30, 140, 90]
    with pytest.raises(ValueError, match="3 scores"):
        Detections(BOXES, np.ones(3), ids=[1])


@pytest.mark.parametrize(
    ("index", "rows"),
    [
        (np.array([True, False, True]), [0, 2]),
        ([False, True, False], [1]),
        (slice(1, None), [1, 2]),
        ([2, 0], [2, 0]),
        ([], []),
        (-1, [2]),
        (np.int64(1), [1]),
    ],
)
def test_indexing_picks_from_every_field(found, index, rows):
    picked = pickle.loads(pickle.dumps(found[index]))
    assert (len(picked), picked.names) == (len(rows), found.names)
    for field in ("boxes", "scores", "labels", "points", "angles", "ids"):
        np.testing.assert_array_equal(getattr(picked, field), getattr(found, field)[rows], strict=True)


def test_iterating_gives_one_object_at_a_time(found):
    assert [one.ids.tolist() for one in found] == [[4], [5], [6]]


def test_supervision_takes_the_result(found):
    import supervision

    theirs = found.to_supervision()
    np.testing.assert_array_equal(theirs.xyxy, found.xyxy)
    assert (theirs.class_id.tolist(), theirs.tracker_id.tolist()) == ([1, 0, 1], [4, 5, 6])
    assert theirs[theirs.confidence > 5].data["class_name"].tolist() == ["7", "cat"]
    assert supervision.BoxAnnotator().annotate(np.zeros((200, 200, 3), np.uint8), theirs).any()
    assert len(found[[]].to_supervision()) == len(Detections.empty().to_supervision()) == 0


def test_supervision_is_needed_only_by_the_call():
    script = "import sys; sys.modules['supervision'] = None; from cv_premap import Detections as D; "
    run = subprocess.run([sys.executable, "-c", script + "D.empty().to_supervision()"], capture_output=True)
    assert b"pip install supervision" in run.stderr.splitlines()[-1]


@pytest.mark.parametrize("frame", [BLACK, np.dstack([BLACK] * 3), np.dstack([BLACK] * 4)])
def test_boxes_are_drawn_on_a_bgr_copy(frame):
    drawn = cv_premap.draw(frame, Detections(BOXES, np.ones(3)))
    assert drawn.shape == (200, 200, 3) and not frame.any()
    assert drawn[69, 49].any() and not drawn[50, 30].any() and not drawn[70, 50].any()
    assert not cv_premap.draw(frame, Detections.empty()).any()


def test_colours_follow_ids_or_else_classes(found):
    def colours(found):
        drawn = cv_premap.draw(BLACK, found)
        return [tuple(drawn[bottom - 1, right - 1]) for _, _, right, bottom in found.xyxy]

    assert len(set(colours(found))) == 3
    first, second, third = colours(found.replace(ids=None))
    assert first == third != second


def test_points_angles_names_and_scores_are_drawn(found):
    drawn = cv_premap.draw(BLACK, found)
    assert drawn[60, 18].any()
    assert drawn[60, 137].any() and not drawn[60, 114].any()  # turned clockwise, the top faces right
    for other in (found.replace(names=("dog", "8")), found.replace(scores=found.scores + 1)):
        assert not np.array_equal(drawn, cv_premap.draw(BLACK, other))


def test_the_steps_one_by_one_give_what_detect_does():
    detector, image = twin.random_model(1, grids=[(6, 9), (10, 5)]).detector(), twin.texture(7, 150, 190)
    limits = SizeLimits.of((16, 16), (90, 90))
    plan = detector.plan((190, 150), detector.model.scale_step, limits)
    found = detector.to_boxes(detector.scan(detector.grid.pyramid(image, plan.layers), plan), plan)
    assert found.boxes.dtype == np.float64 and set(found.views) == {0, 1}
    found = round_and_clip(detector.suppress(limit_sizes(found, limits), -math.inf), (190, 150))
    expected = detector.detect(image, -math.inf, (16, 16), (90, 90))
    for field in ("boxes", "scores", "views", "support"):
        np.testing.assert_array_equal(getattr(found, field), getattr(expected, field), strict=True)


def test_each_step_keeps_the_other_fields(found):
    limited = limit_sizes(found, SizeLimits(most=(50, 30)))
    assert limited.boxes[:2].tolist() == [[15, 35, 30, 30], [110, 45, 20, 30]]
    assert round_and_clip(limited, (200, 100)).ids.tolist() == [4, 5]
    merged = suppress(found[[0, 0, 1, 2]], np.ones(4), Overlaps(0.5, agreement=0.5), min_score=5)
    assert (merged.angles.tolist(), merged.support.tolist()) == ([0, 90], [2, 1])


@pytest.mark.parametrize("name", ["person", "face", "car"])
def test_a_bundled_model_names_its_class(name):
    assert cv_premap.CascadeClassifier(name).detect(BLACK).names == (name,)


def test_a_box_of_another_shape_is_fitted_to_the_limits_side_by_side():
    boxes = np.array([[50.0, 0, 30, 110], [0, 0, 25, 70], [0, 0, 60, 150], [0, 0, 120, 300], [0, 0, 200, 30]])
    found = fit_to_limits(Detections(boxes, [5, 4, 3, 2, 1]), SizeLimits((40, 100), (80, 200)))
    assert found.boxes.tolist() == [[45, 0, 40, 110], [0, 0, 60, 150]]
