import numpy as np

from cv_premap import Detections
from cv_premap.engine.suppression import Overlaps, suppress


def kept(boxes, overlaps, labels=None):
    found = Detections(np.array(boxes, float), -np.arange(len(boxes)), labels, ("a", "b"))
    return (-suppress(found, np.ones(len(boxes)), overlaps).scores).tolist()


def test_the_best_box_stays_and_moves_to_the_mean_of_those_that_agree():
    boxes = np.array([[0, 0, 10, 10], [1, 0, 10, 10], [2, 2, 3, 3], [20, 0, 10, 10], [40, 0, 9, 9]], float)
    found = Detections(boxes, [5, 4, 3, 2, 1])
    merged = suppress(found, np.array([3.0, 1, 1, 1, 1]), Overlaps(cover=0.65), min_score=2)
    assert (merged.scores.tolist(), merged.support.tolist()) == ([5, 2], [3, 1])
    np.testing.assert_allclose(merged.boxes, [[0.25, 0, 10, 10], [20, 0, 10, 10]])


def test_a_limit_on_iou_spares_a_small_box_inside_a_large_one():
    boxes = [[0, 0, 10, 10], [1, 0, 10, 10], [2, 2, 3, 3]]
    assert kept(boxes, Overlaps(iou=0.5)) == [0, 2]
    assert kept(boxes, Overlaps()) == [0, 1, 2]


def test_boxes_of_different_classes_have_their_own_limit():
    boxes = [[0, 0, 10, 10], [3, 0, 10, 10], [0, 1, 10, 10]]
    assert kept(boxes, Overlaps(cover=0.3, iou=0.3, iou_across_classes=0.7), [0, 1, 1]) == [0, 1]
