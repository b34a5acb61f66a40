import csv
import json
import os
import signal
import struct
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
from blob_scenes import blob_scene, read_video, save_blob_model, write_video

import cv_premap
from cv_premap.cli.main import main
from cv_premap.datasets.images import read_image, write_image
from cv_premap.video.containers import is_whole


def detect(words):
    return main(["detect", "blob.xml", *words.split()])


def records(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def boxes_in(image):
    return cv_premap.CascadeClassifier("blob.xml").detect(image).boxes.tolist()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_blob_model("blob.xml")
    os.makedirs("photos/more")
    write_image("photos/a.png", blob_scene(0))
    write_image("photos/more/a.PNG", blob_scene(9))
    write_image("photos/none.png", np.zeros((9, 9), np.uint8))
    Path("photos/Thumbs.db").touch()
    write_video("in.avi", 20)


def test_every_format_holds_the_same_boxes(capsys):
    expected = [boxes_in(blob_scene(0)), boxes_in(blob_scene(9)), []]
    rows = [[str(number) for number in box] for boxes in expected for box in boxes]
    assert len(rows) >= 2
    assert detect("photos") == 0
    assert [line.split()[1:5] for line in capsys.readouterr().out.splitlines()] == rows
    for name in ("out/a.jsonl", "out/a.json", "out/a.csv"):
        assert detect(f"photos --output {name}") == 0
    assert [record["boxes"] for record in records("out/a.jsonl")] == expected
    assert json.loads(Path("out/a.json").read_text()) == records("out/a.jsonl")
    table = csv.DictReader(Path("out/a.csv").read_text().splitlines())
    assert [[row[key] for key in ("x", "y", "width", "height")] for row in table] == rows


def test_search_options_reach_the_detector(capsys):
    for options, finds in [
        ("--min-score -inf", True),
        ("--min-score 1e9", False),
        ("--min-size 90x90", False),
    ]:
        assert detect(f"photos/a.png --format json {options}") == 0
        assert bool(json.loads(capsys.readouterr().out)[0]["boxes"]) == finds


def test_drawn_pictures_keep_their_names_and_never_share_one():
    assert detect("photos photos/more/a.PNG --draw drawn") == 0
    names = sorted(path.relative_to("drawn").as_posix() for path in Path("drawn").rglob("*.*"))
    assert names == ["a-2.PNG", "a.png", "more/a.PNG", "none.png"]
    assert (read_image("drawn/a.png") != blob_scene(0)).any()


@pytest.mark.parametrize("name", ["=1+1.png", "@sum.png", "+1,2.png", "-1.png"])
def test_names_stay_text_in_a_spreadsheet(name):
    write_image(name, blob_scene(0))
    assert main(["detect", "blob.xml", "--output", "a.csv", "--", name]) == 0
    assert next(csv.DictReader(Path("a.csv").read_text().splitlines()))["source"] == f"./{name}"


def test_an_unreadable_input_does_not_stop_the_rest(capsys):
    Path("photos/b.jpg").write_text("no picture")
    Path("photos/c.mp4").write_text("no video")
    assert detect("photos --output a.json") == 1
    errors = capsys.readouterr().err
    assert "b.jpg: not an image" in errors and "c.mp4: not a picture or video" in errors
    assert len(json.loads(Path("a.json").read_text())) == 3


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("in.avi --draw photos/../in.avi", "is an input"),
        ("in.avi --draw link.avi", "is an input"),
        ("in.avi --draw .", "is an input"),
        ("photos --draw photos", "is an input"),
        ("in.avi --output in.avi --format csv", "is an input"),
        ("in.avi --output blob.xml --format csv", "is an input"),
        ("list.txt --output list.txt", "is an input"),
        ("in.avi --draw a.mp4 --output a.mp4 --format csv", "two outputs"),
        ("in.avi --output a.mp4", "which format"),
        ("in.avi --draw a.png", "must end in"),
        ("photos --draw a.png", "must name a folder"),
        ("photos missing.jpg --output list.txt", "missing.jpg: no such file"),
        ("photos --min-size 50x50 --max-size 30x30", "larger than"),
    ],
)
def test_refusals_come_before_any_writing(capsys, words, message):
    os.link("in.avi", "link.avi")
    Path("list.txt").write_text("photos/a.png\n")
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    assert detect(words) == 1
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


@pytest.mark.parametrize(("threads", "drawn"), [(1, "out.avi"), (3, "out.mp4")])
def test_a_video_gives_every_frame_in_order(capsys, threads, drawn):
    assert detect(f"in.avi --draw {drawn} --output out.jsonl --threads {threads}") == 0
    assert "frames a second" in capsys.readouterr().err
    lines, frames = records("out.jsonl"), read_video("in.avi")
    assert [(line["frame"], line["time"]) for line in lines] == [(index, index / 10) for index in range(20)]
    assert [line["boxes"] for line in lines] == [boxes_in(frame) for frame in frames]
    closest = [
        np.argmin([cv2.norm(out, frame, cv2.NORM_L1) for frame in frames]) for out in read_video(drawn)
    ]
    assert closest == list(range(20))


@pytest.mark.parametrize("name", ["cut.avi", "cut.mkv"])
def test_a_truncated_video_is_reported_and_what_was_read_is_kept(capsys, name):
    write_video(name, 60)
    assert detect(f"{name} --output out.jsonl") == 0
    os.truncate(name, os.path.getsize(name) // 2)
    assert detect(f"{name} --draw out.mp4 --output out.jsonl") == 1
    count = len(records("out.jsonl"))
    assert 10 < count == len(read_video("out.mp4")) < 60
    assert f"{name}: truncated or damaged: only {count} of its 60 frames" in capsys.readouterr().err


def test_a_whole_video_that_states_a_longer_duration_is_not_called_truncated():
    write_video("sound.mkv", 30)
    data, duration = Path("sound.mkv").read_bytes(), struct.pack(">d", 3000)
    assert duration in data
    Path("sound.mkv").write_bytes(data.replace(duration, struct.pack(">d", 9000)))
    assert detect("sound.mkv --output out.jsonl") == 0
    assert len(records("out.jsonl")) == 30


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_container_knows_its_length(name):
    write_video(name, 30, "mp4v")
    assert is_whole(name)
    os.truncate(name, os.path.getsize(name) - 1)
    assert not is_whole(name)


def test_a_number_is_a_camera(monkeypatch):
    opened, real = [], cv2.VideoCapture
    monkeypatch.setattr(cv2, "VideoCapture", lambda source: opened.append(source) or real("in.avi"))
    assert detect("2 --max-frames 5 --output out.jsonl") == 0
    assert opened == [2]
    assert [line["source"] for line in records("out.jsonl")] == ["camera 2"] * 5
    assert detect("2 --output out.jsonl") == 1
    assert len(records("out.jsonl")) == 20


def test_a_numbered_sequence_is_a_video():
    for index in range(3):
        write_image(f"frame{index:02d}.png", blob_scene(index))
    assert detect("frame%02d.png --output out.jsonl") == 0
    assert [line["boxes"] for line in records("out.jsonl")] == [boxes_in(blob_scene(n)) for n in range(3)]


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.parametrize("number", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_an_interruption_leaves_both_files_valid(number):
    write_video("long.avi", 3000)
    words = ["detect", "blob.xml", "long.avi", "--draw", "out.mp4", "--output", "out.json"]
    environment = {**os.environ, "PYTHONPATH": str(Path(cv_premap.__file__).parents[1])}
    with subprocess.Popen([sys.executable, "-m", "cv_premap.cli.main", *words], env=environment) as process:
        while process.poll() is None and not (
            os.path.exists("out.json") and os.path.getsize("out.json") > 200
        ):
            time.sleep(0.005)
        process.send_signal(getattr(signal, number))
        assert process.wait(60) == 130
    assert 0 < len(json.loads(Path("out.json").read_text())) == len(read_video("out.mp4")) < 3000


@pytest.mark.skipif(sys.platform != "linux", reason="limits the size of files")
@pytest.mark.parametrize("output", ["--draw=out.avi", "--draw=out.mp4", "--output=out.jsonl"])
def test_an_output_that_cannot_be_written_in_full_is_named(capsys, output):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        code = detect(f"in.avi {output}")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert code == 1 and f"error: {output.partition('=')[2]}: " in capsys.readouterr().err
