import json
from dataclasses import replace

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from cv_premap import Detections
from cv_premap.datasets.annotations import read_annotations
from cv_premap.errors import InputError
from cv_premap.evaluation import score_detections

NAMES = "cat", "dog", "emu"
A, B, FAR = [0, 0, 10, 10], [20, 0, 10, 10], [500, 500, 10, 10]


def coco_file(folder, pictures, names=NAMES):
    """`pictures` holds, for each, a list of (label, box, is a crowd)."""
    objects = [
        {"image_id": image, "category_id": label, "bbox": box, "iscrowd": crowd, "area": box[2] * box[3]}
        for image, rows in enumerate(pictures)
        for label, box, crowd in rows
    ]
    tree = {
        "images": [{"id": image, "file_name": f"{image}.png"} for image in range(len(pictures))],
        "categories": [{"id": label, "name": name} for label, name in enumerate(names)],
        "annotations": [{"id": number, **item} for number, item in enumerate(objects, 1)],
    }
    path = folder / "set.json"
    path.write_text(json.dumps(tree))
    return path


@pytest.mark.parametrize("seed", range(3))
def test_against_pycocotools(tmp_path, seed):
    rng = np.random.default_rng(seed)

    def random_box():
        return [*rng.uniform(0, 80, 2), *rng.uniform(15, 60, 2)]

    pictures = [
        [(int(rng.integers(3)), random_box(), int(rng.random() < 0.1)) for _ in range(rng.integers(12))]
        for _ in range(20)
    ]
    found = []
    for image, rows in enumerate(pictures):
        near = [(label, box + rng.normal(0, 2, 4)) for label, box, _ in rows for _ in range(rng.integers(3))]
        wild = [(rng.integers(3), random_box()) for _ in range(4 if image else 400)]
        labels, boxes = zip(*near, *wild, strict=True)
        scores = rng.random(len(boxes)) + 0.5 * (np.arange(len(boxes)) < len(near))
        found.append(Detections(boxes, scores, labels, NAMES))
    path = coco_file(tmp_path, pictures)
    report = score_detections(found, read_annotations(path))

    truth = COCO(path)
    rows = [
        np.column_stack([np.full(len(each), image), each.boxes, each.scores, each.labels])
        for image, each in enumerate(found)
    ]
    theirs = COCOeval(truth, truth.loadRes(np.vstack(rows)), "bbox")
    theirs.evaluate()
    theirs.accumulate()
    theirs.summarize()
    assert 0.1 < report.average_precision_coco == pytest.approx(theirs.stats[0])
    assert report.average_precision_75 == pytest.approx(theirs.stats[2])
    by_class = theirs.eval["precision"][..., 0, -1].mean(axis=(0, 1))
    assert [report.classes[name].average_precision_coco for name in NAMES] == pytest.approx(by_class)


def test_classes_are_matched_by_name_and_averaged(tmp_path):
    truth = read_annotations(coco_file(tmp_path, [[(0, A, 0), (0, FAR, 0), (1, B, 0), (2, B, 0)]]))
    found = Detections([A, B, A, FAR], [4, 3, 2, 1], [1, 0, 0, 2], ["DOG", "Cat", "fox"])
    report = score_detections([found], truth)
    assert {name: each.average_precision for name, each in report.classes.items()} == {"DOG": 1, "Cat": 0.5}
    assert (report.average_precision, report.recall, report.false_positives_per_image) == (0.75, 2 / 3, 1)
    assert report.unknown_classes == ("emu",)
    assert str(report).splitlines()[-1].split() == ["Mean", "0.750", "0.752"]
    assert json.loads(json.dumps(report.to_dict()))["classes"]["Cat"]["objects"] == 2


def test_one_class_needs_a_name_only_among_several(tmp_path):
    path = coco_file(tmp_path, [[(0, A, 0), (1, B, 0)]])
    assert score_detections([Detections([B], [1], names=["Dog"])], read_annotations(path)).recall == 1
    assert score_detections([([B], [1])], read_annotations(path, "dog")).recall == 1
    with pytest.raises(InputError, match=r"cat, dog.*--class"):
        score_detections([([B], [1])], read_annotations(path))


def test_unnamed_truth_is_blind_to_class():
    assert score_detections([Detections([A, B], [2, 1], [0, 1], NAMES)], [[A, B]]).recall == 1


def test_key_point_error_is_over_the_labelled_points_of_hits(tmp_path):
    truth = read_annotations(coco_file(tmp_path, [[(0, A, 0), (0, B, 0)]], ["cat"]))
    points = [[[22, 2], [0, 0]], [[9, 9], [9, 9]], [[4, 5], [7, 7]]]
    found = [Detections([B, FAR, A], [3, 2, 1], points=points)]
    assert score_detections(found, truth).point_error is None
    truth.images[0] = replace(truth.images[0], points=np.array([[[1, 1], [7, 7]], [[22, 3], [np.nan] * 2]]))
    assert score_detections(found, truth).point_error == pytest.approx((0.1 + 0.5 + 0) / 3)
    assert "10.0% of the box's size" in str(score_detections(found, truth, threshold=2))
