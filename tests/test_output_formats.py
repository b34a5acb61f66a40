import csv
import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import supervision
from blob_scenes import blob_scene, save_blob_model
from pycocotools.coco import COCO

import cv_premap
from cv_premap import Detections
from cv_premap.cli.detect_formats import open_results
from cv_premap.cli.main import main
from cv_premap.datasets.annotations import read_annotations
from cv_premap.datasets.images import write_image
from cv_premap.video.results import Result

NAMES = '=cmd|"x", y', "red céll", "no"
BOXES = [[10, 20, 30, 40], [50, 5, 20, 10]]
POINTS = [[[12.5, 22], [30, 50]], [[55, 8], [-4, 9]]]
RICH = Detections(BOXES, [7.5, 2.25], [1, 0], NAMES, POINTS, angles=[30.0, -5.0], ids=[4, 9])
PLAIN = Detections(BOXES, [7.5, 2.25], names=["face"])
IMAGE = np.zeros((80, 100, 3), np.uint8)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(kind, found, output="out"):
    """An empty picture, then one with these detections."""
    with open_results(kind, Path(output), found.names) as writer:
        for name, each in (("a.png", Detections.empty(found.names)), ("b.png", found)):
            write_image(name, IMAGE)
            writer.write(Result(name, Path(name), IMAGE, each))
    return Path(output).read_text("utf-8") if kind != "yolo" else None


def test_one_class_keeps_the_plain_layouts():
    assert written("text", PLAIN).splitlines()[0] == "b.png 10 20 30 40 7.500"
    assert written("csv", PLAIN).splitlines()[0] == "source,frame,time,x,y,width,height,score"
    assert written("csv", PLAIN[:0]) == "source,frame,time,x,y,width,height,score\n"
    assert written("mot", PLAIN).splitlines()[0] == "2,-1,11,21,30,40,7.500,-1,-1,-1"


def test_every_field_reaches_the_tables():
    assert written("text", RICH).splitlines()[0] == "b.png 10 20 30 40 7.500 4 red céll"
    assert written("mot", RICH).splitlines()[1] == "2,9,51,6,20,10,2.250,1,-1,-1"
    record = json.loads(written("json", RICH))[1]
    assert record["labels"] == [NAMES[1], NAMES[0]]
    assert (record["ids"], record["angles"], record["points"]) == ([4, 9], [30, -5], POINTS)
    first, second = csv.DictReader(written("csv", RICH).splitlines())
    assert [first[key] for key in ("label", "id", "angle", "x1", "y2")] == [
        NAMES[1],
        "4",
        "30.0",
        "12.5",
        "50.0",
    ]
    assert second["label"] == f"'{NAMES[0]}"


@pytest.mark.parametrize(("kind", "output"), [("coco", "set.json"), ("yolo", "set")])
def test_labels_are_read_back(kind, output):
    written(kind, RICH, output)
    annotations = read_annotations(output)
    empty, entry = annotations.images
    assert not len(empty.boxes) and entry.path.is_file()
    assert entry.boxes == pytest.approx(np.array(BOXES), abs=1e-3)
    assert [annotations.names[label] for label in entry.labels] == [NAMES[1], NAMES[0]]
    expected = np.array([POINTS[0], [POINTS[1][0], [np.nan, np.nan]]])
    assert entry.points == pytest.approx(expected, abs=1e-3, nan_ok=True)


def test_other_libraries_read_the_labels():
    written("coco", RICH, "set.json")
    coco = COCO("set.json")
    assert [item["bbox"] for item in coco.loadAnns(coco.getAnnIds(imgIds=2))] == BOXES
    written("yolo", PLAIN, "set")
    dataset = supervision.DetectionDataset.from_yolo("set/images", "set/labels", "set/data.yaml")
    assert dataset.classes == ["face"]
    assert np.vstack([found.xyxy for _, _, found in dataset]) == pytest.approx(PLAIN.xyxy, abs=0.01)


@pytest.fixture
def inputs():
    save_blob_model("blob.xml")
    Path("photos/more").mkdir(parents=True)
    for index, name in enumerate(["a.png", "a.bmp", "more/a.png"]):
        write_image(f"photos/{name}", blob_scene(index))
    video = cv2.VideoWriter("in.avi", cv2.VideoWriter.fourcc(*"MJPG"), 10, blob_scene(0).shape[1::-1])
    for index in range(2):
        video.write(cv_premap.draw(blob_scene(index), Detections.empty()))
    video.release()


@pytest.mark.parametrize("words", ["coco --output deep/out/set.json", "yolo --output deep/set"])
def test_a_model_agrees_with_its_own_labels(inputs, words):
    assert main(["detect", "blob.xml", "photos", "in.avi", "--format", *words.split()]) == 0
    report = cv_premap.evaluate("blob.xml", words.split()[-1])
    assert (report.images, report.objects, report.recall, report.false_positives_per_image) == (5, 5, 1, 0)


def test_yolo_labels_pictures_in_place_and_never_overwrites_labels(inputs, capsys):
    Path("photos/a.bmp").unlink()
    Path("photos").rename("images")
    words = ["detect", "blob.xml", "images", "--format", "yolo", "--output", "."]
    assert main(words) == 0
    assert len(list(Path("images").rglob("*.png"))) == 2 and Path("labels/more/a.txt").read_text()
    Path("labels/a.txt").write_text("corrected")
    assert main(words) == 1 and "already has labels" in capsys.readouterr().err
    assert Path("labels/a.txt").read_text() == "corrected"


@pytest.mark.parametrize(
    ("words", "message"),
    [("photos --format yolo", "a folder"), ("in.avi photos --format mot", "one sequence")],
)
def test_formats_that_do_not_fit_are_refused(inputs, capsys, words, message):
    assert main(["detect", "blob.xml", *words.split()]) == 1
    assert message in capsys.readouterr().err
