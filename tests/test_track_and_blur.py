import json
import os
import re
from pathlib import Path

import cv2
import motmetrics
import numpy as np
import pytest
from blob_scenes import read_video
from face_videos import CARD, SIZE, scene

import cv_premap
from cv_premap import Detections
from cv_premap.cli.main import main
from cv_premap.engine.sizes import SizeLimits
from cv_premap.evaluation.matching import overlaps
from cv_premap.video import hiding
from cv_premap.video.frames import VideoFrame
from cv_premap.video.sinks import VideoWriter


def detect(words):
    return main(["detect", "face", "-q", *words.split()])


def records(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def write_video(path, frames):
    writer = VideoWriter(Path(path), 25)
    for frame in frames:
        writer.write(frame)
    writer.close()


def detail(frame, corner):
    x, y = corner[0] + CARD // 4, corner[1] + CARD // 4
    return cv2.Laplacian(frame[y : y + CARD // 2, x : x + CARD // 2, 1], cv2.CV_32F).std()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_motmetrics_reads_and_scores_the_tracks():
    frames = [scene((10 + 5 * n, 10), (370 - 5 * n, 130)) for n in range(12)]
    write_video("in.avi", frames)
    assert detect("in.avi --track --format mot -o tracks.txt --draw out.avi") == 0
    tracks, events = motmetrics.io.loadtxt("tracks.txt"), motmetrics.MOTAccumulator(auto_id=True)
    for number, frame in enumerate(frames, 1):
        truth, rows = cv_premap.CascadeClassifier("face").detect(frame).boxes, tracks.loc[number]
        ious = overlaps(truth[truth[:, 1].argsort()], rows[["X", "Y", "Width", "Height"]].to_numpy(float))
        events.update([1, 2], rows.index, np.where(ious >= 0.5, 1 - ious, np.nan))
    scores = motmetrics.metrics.create().compute(events, metrics=["mota", "idf1"], return_dataframe=False)
    assert dict(scores) == {"mota": 1, "idf1": 1}
    assert len(read_video("out.avi")) == 12


def test_the_counting_example_counts(capsys):
    page = (Path(__file__).parents[1] / "docs/tracking.md").read_text(encoding="utf-8")
    code = re.search(r"### Counting.*?```python\n(.*?)```", page, re.DOTALL)[1]
    write_video("walk.avi", [scene((100 + 12 * n, 10), (20, 130)) for n in range(20)])
    exec(code.replace('"person"', '"face"'), {})
    assert capsys.readouterr().out == "1 went right, 0 went left, 1 in the zone\n"


def test_pictures_are_tracked_as_frames_and_each_video_on_its_own(capsys):
    os.mkdir("frames")
    for n in range(4):
        cv2.imwrite(f"frames/{n}.png", scene((10, 10), (300 + 4 * n, 100)))
    Path("frames/2.png").write_text("broken")
    write_video("in.avi", [scene((300, 100))] * 2)
    assert detect("frames in.avi --track --region 200,0,280,240 -o out.jsonl --draw drawn") == 1
    assert "2.png" in capsys.readouterr().err
    assert [(each["ids"], each["boxes"][0][0] > 300) for each in records("out.jsonl")] == [([1], True)] * 5
    assert sorted(os.listdir("drawn")) == ["0.png", "1.png", "3.png", "in.avi"]


@pytest.mark.parametrize("zoom", [0.45, 1, 8])
def test_blur_hides_small_and_large_faces_and_draws_nothing(zoom):
    picture = cv2.resize(scene((20, 20))[:140, :240], None, fx=zoom, fy=zoom, interpolation=cv2.INTER_LINEAR)
    cv2.imwrite("in.png", picture)
    assert detect("in.png --blur --draw out.png") == 0
    hidden = cv2.imread("out.png")
    assert detail(cv2.resize(hidden, (240, 140)), (20, 20)) < 0.1 * detail(scene((20, 20)), (20, 20))
    assert (hidden[:, round(160 * zoom) :] == picture[:, round(160 * zoom) :]).all()


def test_a_thorough_model_scans_the_scales_in_between():
    def scales(model):
        return 2 ** model.detector().plan((640, 480), model.scale_step, SizeLimits()).octaves

    face, stock = (cv_premap.CascadeClassifier(name).model for name in ("face", "frontalface_alt2"))
    np.testing.assert_allclose(scales(face.thorough())[::2], scales(face))
    assert stock.thorough() is stock


def test_hiding_keeps_nothing_of_the_detail():
    first = np.random.default_rng(0).integers(0, 256, (90, 90, 3), np.uint8)
    second = first.reshape(3, 30, 3, 30, 3)[:, ::-1, :, ::-1].reshape(first.shape)
    found = Detections([[15, 15, 60, 60]], [1.0])
    assert (hiding.hide(first, found) == hiding.hide(second, found)).all()


@pytest.mark.parametrize("more", ["", "--track --region 0,20,480,200"])
def test_blur_covers_the_frames_before_a_track_in_its_gaps_and_after_it(more):
    corners = [(10 + 6 * n, 60) for n in range(44)]
    frames = [scene(corner) for corner in corners]
    for n in (*range(8), *range(18, 30), *range(39, 44)):  # upside down, the face is not found
        card = frames[n][60 : 60 + CARD, corners[n][0] : corners[n][0] + CARD]
        card[:] = card[::-1]
    write_video("in.avi", frames)
    assert detect(f"in.avi --blur --min-score 2 --draw out.avi -o out.jsonl {more}") == 0
    for frame, hidden, corner in zip(frames, read_video("out.avi"), corners, strict=True):
        assert detail(hidden, corner) < 0.15 * detail(frame, corner)
    assert all(each["boxes"] and each.get("ids") == ([1] if more else None) for each in records("out.jsonl"))


def test_a_false_alarm_is_hidden_briefly_and_few_frames_are_held():
    image, read = np.zeros(SIZE[::-1], np.uint8), []

    def tracked():
        for n in range(100):
            read.append(n)
            yield VideoFrame(n, 0, image), Detections([[9, 9, 30, 30]], [1.0], ids=[1])[: int(n == 50)]

    hidden = [(frame.number, len(read)) for frame, found in hiding.without_gaps(tracked(), 10) if len(found)]
    assert hidden == [(n, n + 12) for n in range(45, 56)]


@pytest.mark.parametrize(
    "words", ["", "--draw out.avi --format yolo -o set", "--draw out.avi --format coco -o a.json"]
)
def test_blur_refuses_to_leave_nothing_or_unhidden_copies(words, capsys):
    write_video("in.avi", [scene()])
    assert detect(f"in.avi --blur {words}") == 1
    assert "--blur" in capsys.readouterr().err and os.listdir() == ["in.avi"]
