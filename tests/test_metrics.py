import json

import numpy as np
import pytest
from annotated_sets import one_picture

from cv_premap.datasets.annotations.records import Box
from cv_premap.datasets.images import read_image
from cv_premap.errors import InputError
from cv_premap.evaluation import score_detections

A, B, C, FAR = [0, 0, 10, 10], [20, 0, 10, 10], [40, 0, 10, 10], [500, 500, 10, 10]


def one_image(tmp_path, boxes, crowds=False):
    return one_picture(tmp_path / "a.png", boxes, ignored_are_crowds=crowds)


def test_a_worked_example():
    # By falling score: hit, false, hit, repeat, with one object never found.
    report = score_detections([([B, A, FAR, A], [2, 4, 3, 1]), ((), ())], [[A, B, C], []], threshold=2)
    assert report.average_precision == pytest.approx((1 + 2 / 3) / 3)
    assert report.average_precision_voc07 == pytest.approx((4 + 3 * 2 / 3) / 11)
    assert report.log_average_miss == pytest.approx(((2 / 3) ** 7 * (1 / 3) ** 2) ** (1 / 9))
    assert report.recall_at_equal_error == pytest.approx(2 / 3)
    assert (report.recall, report.false_positives_per_image) == (2 / 3, 0.5)


def test_perfect_and_empty_detectors():
    perfect, empty = (score_detections([found], [[A, B]]) for found in (([A, B], [1, 2]), ((), ())))
    assert perfect.log_average_miss == pytest.approx(0, abs=1e-9) and empty.log_average_miss == 1
    for name in ("average_precision", "average_precision_voc07", "recall_at_equal_error", "recall"):
        assert (getattr(perfect, name), getattr(empty, name)) == (1, 0)
    assert json.loads(json.dumps(empty.to_dict(), allow_nan=False))["threshold"] is None


def test_equal_scores_do_not_depend_on_order():
    for boxes in ([A, FAR], [FAR, A]):
        assert score_detections([(boxes, [1, 1])], [[A]]).average_precision == 0.5


def test_a_second_choice_counts_for_dollar_but_not_for_voc():
    report = score_detections([([A, A], [2, 1])], [[A, [2, 0, 10, 10]]])
    assert (report.recall, report.average_precision) == (1, 0.5)


def test_difficult_boxes_neither_count_nor_cost(tmp_path):
    truth = one_image(tmp_path, [Box(*A), Box(*B, ignored=True), Box(*C, ignored=True)])
    report = score_detections([([B, B, A], [3, 2, 1])], truth)
    assert (report.objects, report.average_precision, report.false_positives_per_image) == (1, 1, 0)


@pytest.mark.parametrize(("crowds", "expected"), [(True, 1), (False, 0.5)])
def test_only_a_crowd_excuses_small_boxes_within_it(tmp_path, crowds, expected):
    truth = one_image(tmp_path, [Box(0, 0, 100, 100, ignored=True), Box(1, 0, 10, 10)], crowds)
    assert score_detections([([B, A], [2, 1])], truth).average_precision == expected


def test_only_standing_people_are_reshaped_unless_asked():
    person, car, square = [35, 0, 30, 100], [-70, 0, 240, 100], [0, 0, 100, 100]
    found = [([square], [1])]
    assert score_detections(found, [[person]]).recall == 1
    assert score_detections(found, [[person]], aspect=None).recall == 0
    assert score_detections(found, [[car]]).recall == 0
    assert score_detections(found, [[car]], aspect=2).recall == 1
    assert score_detections(found, [[car]], iou=0.4).recall == 1


def plain_figures(found, truth):
    """Log-average miss and AP for square boxes that do not overlap, one detection at a time."""
    marks = []
    for (boxes, scores), objects in zip(found, truth, strict=True):
        free = [box[0] for box in objects]
        for score, box in sorted(zip(scores, boxes, strict=True), reverse=True):
            near = [x for x in free if (10 - abs(x - box[0])) / (10 + abs(x - box[0])) >= 0.5]
            marks.append((score, bool(near)))
            free = [x for x in free if x not in near]
    hits = [hit for _, hit in sorted(marks, reverse=True)]
    total, ends = sum(map(len, truth)), range(len(hits) + 1)
    misses = [
        min(1 - sum(hits[:end]) / total for end in ends if hits[:end].count(False) / len(truth) <= rate)
        for rate in (10 ** np.linspace(-2, 0, 9)).round(12)
    ]
    precisions = [sum(hits[:end]) / end for end in ends[1:]]
    return np.prod(misses) ** (1 / 9), sum(max(precisions[i:]) for i, hit in enumerate(hits) if hit) / total


@pytest.mark.parametrize("seed", range(4))
def test_against_a_plain_twin(seed):
    rng = np.random.default_rng(seed)
    truth = [[A, B, C][: rng.integers(4)] for _ in range(40)]
    found = [
        ([[rng.choice([0, 20, 40]) + rng.normal(0, 3), 0, 10, 10] for _ in range(4)], rng.random(4))
        for _ in truth
    ]
    report = score_detections(found, truth)
    assert (report.log_average_miss, report.average_precision) == pytest.approx(plain_figures(found, truth))


@pytest.mark.parametrize(
    ("found", "truth", "options", "message"),
    [
        ([((), ())], [[]], {}, "no object"),
        ([], [[A]], {}, "for 0 images"),
        ([([A], [])], [[A]], {}, "one score"),
        ([([A], [1])], [[A]], {"iou": 50}, "IoU"),
        ([([A], [1])], [[A]], {"aspect": -1}, "aspect"),
    ],
)
def test_unusable_input(found, truth, options, message):
    with pytest.raises(InputError, match=message):
        score_detections(found, truth, **options)


def test_curves_are_saved_as_a_picture(tmp_path):
    score_detections([([A, FAR], [2, 1])], [[A, B]], threshold=1).plot(tmp_path / "curves.png")
    assert read_image(tmp_path / "curves.png").std() > 10
