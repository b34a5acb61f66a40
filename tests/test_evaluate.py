import json
import math
from pathlib import Path

import numpy as np
import pytest
from blob_scenes import blob_box, blob_scene, save_blob_model

import cv_premap
from cv_premap.cli.main import main
from cv_premap.datasets.images import read_image, write_image
from cv_premap.errors import InputError
from cv_premap.evaluation import score_detections


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Four pictures with an object, of which the last is labelled where there is nothing."""
    monkeypatch.chdir(tmp_path)
    save_blob_model("blob.xml")
    boxes = [*map(blob_box, range(3)), blob_box(23)]
    for index in range(4):
        write_image(f"{index}.png", blob_scene(index))
    Path("test.info").write_text(
        "".join(f"{n}.png 1 {' '.join(map(str, box))}\n" for n, box in enumerate(boxes))
    )
    write_image("empty.png", np.random.default_rng(0).integers(0, 256, (400, 400), np.uint8))
    Path("bg.txt").write_text("empty.png\n")
    return boxes


def test_the_report_scores_what_detect_finds(folder):
    model = cv_premap.CascadeClassifier("blob.xml")
    report = cv_premap.evaluate("blob.xml", "test.info")
    assert (report.images, report.objects, report.recall, report.false_positives_per_image) == (
        4,
        4,
        0.75,
        0.25,
    )
    found = [model.detect(blob_scene(index), -math.inf) for index in range(4)]
    direct = score_detections([(each.boxes, each.scores) for each in found], [[box] for box in folder])
    assert (report.log_average_miss, report.average_precision) == (
        direct.log_average_miss,
        direct.average_precision,
    )
    for same in (model, model.model):
        assert cv_premap.evaluate(same, Path("test.info")).to_dict() == report.to_dict()


def test_a_threshold_moves_the_operating_point_only():
    usual, strict = (cv_premap.evaluate("blob.xml", "test.info", min_score=score) for score in (None, 1e9))
    assert strict.recall == 0 and strict.average_precision == usual.average_precision


def test_per_window_figures():
    report = cv_premap.evaluate("blob.xml", "test.info", backgrounds="bg.txt")
    assert report.window_curve.trials > 10_000 and report.window_curve.false_positives[-1] == 0
    assert report.miss_per_window[1e-4] == 0.25 and 1e-6 not in report.miss_per_window
    polluted = cv_premap.evaluate("blob.xml", "test.info", backgrounds="0.png")
    assert polluted.window_curve.false_positives[-1] > 0


def test_no_figure_is_given_for_part_of_a_set_unless_asked():
    with open("test.info", "a") as file:
        file.write("gone.png 1 0 0 9 9\n0.png 1 900 0 9 9\n")
    with pytest.raises(InputError, match="2 unreadable images or bad boxes") as refusal:
        cv_premap.evaluate("blob.xml", "test.info")
    assert "test.info:5: gone.png" in str(refusal.value) and "test.info:6: box 900" in str(refusal.value)
    report = cv_premap.evaluate("blob.xml", "test.info", skip_bad=True)
    assert (report.images, report.objects, len(report.problems)) == (4, 4, 2)
    assert "Left out" in str(report)


def test_the_command(capsys):
    assert (
        main(["evaluate", "blob.xml", "test.info", "--backgrounds", "bg.txt", "--plot", "plots/a.png"]) == 0
    )
    assert "recall 75.0%, 0.250 false positives an image" in capsys.readouterr().out
    assert read_image("plots/a.png").shape[1] > 1200
    assert main(["evaluate", "blob.xml", "test.info", "--json", "--iou", "0.3", "--aspect", "none"]) == 0
    assert json.loads(capsys.readouterr().out)["iou"] == 0.3


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("gone.xml test.info", "gone.xml"),
        ("blob.xml gone.info", "gone.info: No such file"),
        ("blob.xml test.info --plot 0.png", "is an input"),
        ("blob.xml test.info --plot a.doc", "must end in"),
        ("blob.xml test.info --mistakes test.info", "must end in .html"),
        ("blob.xml test.info --class cat", "no labels"),
    ],
)
def test_the_command_says_why_it_fails(capsys, words, message):
    assert main(["evaluate", *words.split()]) == 1
    output = capsys.readouterr()
    assert message in output.err and not output.out
