"""`detect` on a mock camera. These tests wait on the clock, so their bounds are wide."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from datetime import datetime
from pathlib import Path

import cv2
import numpy as np
import pytest
from blob_scenes import save_blob_model, write_video
from mock_camera import mock_camera, serving

import cv_premap
from cv_premap.cli.main import main
from cv_premap.video.names import source_name
from cv_premap.video.sinks import open_sink

ENDLESS = 10**6, "close"
COMMAND = [sys.executable, "-m", "cv_premap.cli.main", "detect", "blob.xml"]


def detect(source, words=""):
    return main(["detect", "blob.xml", source, "--output", "out.jsonl", *words.split()])


def column(key):
    return [json.loads(line)[key] for line in Path("out.jsonl").read_text().splitlines()]


def duration(path):
    video = cv2.VideoCapture(path)
    return video.get(cv2.CAP_PROP_FRAME_COUNT) / video.get(cv2.CAP_PROP_FPS)


def slow_down(monkeypatch, seconds):
    quick = cv_premap.CascadeClassifier.detect
    monkeypatch.setattr(
        cv_premap.CascadeClassifier,
        "detect",
        lambda *args, **more: time.sleep(seconds) or quick(*args, **more),
    )


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(cv_premap.__file__).parents[1]))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    save_blob_model("blob.xml")


def test_frames_carry_the_clocks_time_and_the_video_lasts_as_long():
    with mock_camera(5, ENDLESS) as host:
        assert detect(f"http://{host}/video", "--max-frames 12 --draw out.mp4") == 0
    assert -30 < datetime.fromisoformat(column("clock")[-1]).timestamp() - time.time() <= 0
    assert column("time")[-1] == pytest.approx(column("frame")[-1] / 5, abs=0.6)
    assert duration("out.mp4") == pytest.approx(column("time")[-1], abs=0.5)


@pytest.mark.parametrize("rates", [(5, 5), (1, 1), (30, 8), (8, 30), (100, 100)])
def test_a_live_video_keeps_time_when_the_rate_changes_or_frames_stop(rates):
    times = [*np.arange(0, 3, 1 / rates[0]), *np.arange(5, 8.01, 1 / rates[1])]
    sink = open_sink(Path("out.avi"), None)
    for seconds in times:
        sink.write(np.full((16, 16, 3), round(seconds * 30), np.uint8), seconds)
    sink.close()
    assert duration("out.avi") == pytest.approx(8, abs=0.3)
    video = cv2.VideoCapture("out.avi")
    video.set(cv2.CAP_PROP_POS_MSEC, 6200)
    assert video.read()[1].mean() / 30 == pytest.approx(6.2, abs=0.35)


def test_stale_frames_are_dropped_and_counted(monkeypatch, capsys):
    slow_down(monkeypatch, 0.2)
    with mock_camera(40, ENDLESS) as host:
        assert detect(f"http://{host}/video", "--max-frames 8") == 0
    last = column("frame")[-1]
    assert last >= 35  # the eighth frame is searched 1.4 seconds in, when the camera is at 56
    assert f"{last + 1 - 8} stale frames dropped" in capsys.readouterr().err


@pytest.mark.parametrize(("name", "codec"), [("walk.avi", "MJPG"), ("walk.ts", "mp4v")])
def test_a_recording_behind_a_url_loses_no_frame(monkeypatch, name, codec):
    slow_down(monkeypatch, 0.02)
    write_video(name, 30, codec)
    with serving(".") as host:
        assert detect(f"http://{host}/{name}", "--threads 1") == 0
    assert column("time") == [number / 10 for number in range(30)]


def test_a_stalled_stream_is_reported_retried_and_given_up(capsys):
    with mock_camera(20, (6, "stall"), (0, "stall"), (3, "stall")) as host:
        assert detect(f"http://{host}/video", "--timeout 0.5 --retries 2 --draw out.mp4") == 1
    errors = capsys.readouterr().err
    assert errors.count("stalled") == 3 and "(2 of 2)" in errors and "stopped sending after 9" in errors
    assert column("frame")[-1] == 8
    assert duration("out.mp4") == pytest.approx(column("time")[-1], abs=0.5)


@pytest.mark.parametrize("ending", ["stall", "close"])
def test_a_stream_that_comes_back_goes_on(ending, capsys):
    with mock_camera(20, (4, ending), ENDLESS) as host:
        assert detect(f"http://{host}/video", "--timeout 1 --max-frames 8") == 0
    assert "trying again (1 of 3)" in capsys.readouterr().err
    assert len(set(column("frame"))) == 8 and max(np.diff(column("time"))) >= 0.5


def test_a_clip_that_ends_is_not_played_again():
    with mock_camera(20, (4, "close"), replay=True) as host:
        assert detect(f"http://{host}/video") == 0
    assert column("frame")[-1] == 3


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("rtsp://admin:p@ss@camera.invalid/live", "rtsp://camera.invalid/live"),
        ("rtsp://a:S3C RET@[::1]:554/Streaming/Channels/101", "rtsp://[::1]:554/Streaming/Channels/101"),
        ("rtsp://admin:S3C/R#ET@camera.invalid/live", "rtsp://***"),
        ("http://camera.invalid/video?pwd=S3C@RET", "http://***"),
        (
            "http://camera.invalid/video.cgi?u=a&p=S3CRET&channel=2",
            "http://camera.invalid/video.cgi?channel=2",
        ),
        ("rtsp://camera.invalid/user=admin_password=S3CRET_channel=1", "rtsp://camera.invalid/***"),
        ("rtmp://camera.invalid/live/S3CRET", "rtmp://camera.invalid/live/***"),
        ("rtsp://camera.invalid/live/123456", "rtsp://camera.invalid/live/***"),
        ("srt://camera.invalid:9000?passphrase=S3CRET", "srt://camera.invalid:9000"),
        ('rtspsrc location=rtsp://camera.invalid user-pw="S3C ! RET" ! appsink', "rtspsrc pipeline"),
        ("souphttpsrc user-pw=S3CRET!jpegdec!appsink", "souphttpsrc pipeline"),
        ("admin:S3CRET@camera.invalid/live", "***"),
        ("camera.invalid/video?p=S3CRET", "***"),
        ("holiday/me@2x.mp4", "holiday/me@2x.mp4"),
    ],
)
def test_a_name_keeps_only_what_is_harmless(source, name):
    assert source_name(source) == name


def test_not_even_opencv_and_ffmpeg_print_a_secret():
    loud = {"OPENCV_LOG_LEVEL": "DEBUG", "OPENCV_FFMPEG_LOGLEVEL": "56"}
    loud |= {"OPENCV_VIDEOIO_DEBUG": "1", "OPENCV_FFMPEG_DEBUG": "1"}
    with mock_camera(20, ENDLESS) as host, serving(".") as empty:
        sources = [
            f"http://a:S3CRET@{host}/S3CRET?pwd=S3CRET",
            f"http://{host}/?k=S3CRET",
            f"http://{host}/S3CRET",
        ]
        sources += [f"http://{empty}/S3CRET", "nosuchsrc user-pw=S3CRET ! appsink"]
        words = [*COMMAND, *sources, "--max-frames", "2", "--format", "jsonl", "--draw", "drawn"]
        run = subprocess.run(words, env=os.environ | loud, capture_output=True, text=True, timeout=60)
    assert run.returncode == 1 and run.stderr.count("cannot be opened") == 2
    assert "S3CRET" not in run.stdout + run.stderr + str(os.listdir("drawn"))
    # OpenCV logs its start, before any address is known, and on Windows may be cut off in mid-line.
    lines = list(map(json.loads, re.findall(r'\{"source".*', run.stdout)))
    assert len(lines) == 6 and len({line["source"] for line in lines}) == 3


@pytest.mark.parametrize(
    "words", ["URL a.avi", "blob.xml list.txt", "blob.xml a.avi --draw URL", "blob.xml a.avi -q URL"]
)
def test_a_misplaced_address_is_not_printed(words, capsys):
    url = "rtsp://admin:S3CRET@camera.invalid/S3CRET"
    write_video("a.avi", 1)
    Path("list.txt").write_text(url)
    try:
        code = main(["detect", *words.replace("URL", url).split()])
    except SystemExit as error:
        code = error.code
    assert code and "S3CRET" not in "".join(capsys.readouterr())


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
def test_one_signal_ends_a_stalled_stream_in_good_order():
    with mock_camera(20, (5, "stall")) as host:
        words = [*COMMAND, f"http://{host}/video", "-o", "out.json", "--draw", "out.mp4", "--timeout", "100"]
        with subprocess.Popen(words) as process:
            while process.poll() is None and not (
                Path("out.json").exists() and Path("out.json").stat().st_size
            ):
                time.sleep(0.01)
            time.sleep(0.4)
            process.terminate()
            assert process.wait(20) == 130
    assert json.loads(Path("out.json").read_text()) and duration("out.mp4") > 0


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
def test_a_second_signal_does_not_wait_for_opencv():
    os.mkfifo("silent")
    with subprocess.Popen([*COMMAND, "silent"]) as process, open("silent", "wb"):
        process.send_signal(signal.SIGINT)
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
        assert process.wait(10) == 130
