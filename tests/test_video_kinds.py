"""`detect` on files as recorders, phones and scanners really save them."""

import json
import os
import struct
import sys
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import pytest
from blob_scenes import blob_scene, read_video, save_blob_model, write_video

import cv_premap
from cv_premap.cli.main import main
from cv_premap.datasets.images import read_image, write_image
from cv_premap.video.containers import is_whole
from cv_premap.video.sources import VideoReader

CODECS = {"a.flv": "FLV1", "a.wmv": "WMV2", "a.ts": "mp4v", "a.avi": "MJPG"}


def detect(words):
    return main(["detect", "blob.xml", "--output", "out.jsonl", *words.split()])


def column(key):
    return [json.loads(line).get(key) for line in Path("out.jsonl").read_text().splitlines()]


def boxes_in(*indices):
    return [cv_premap.CascadeClassifier("blob.xml").detect(blob_scene(n)).boxes.tolist() for n in indices]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_blob_model("blob.xml")


@pytest.mark.parametrize("name", CODECS)
def test_a_long_sound_track_is_no_truncation_but_a_cut_is(name, monkeypatch, capsys):
    write_video(name, 60, CODECS[name])
    with monkeypatch.context() as patch:  # such a track stretches the duration, and so the count
        patch.setattr("cv_premap.video.sources.stated_count", lambda _: 90)
        assert is_whole(name) and detect(name) == 0 and len(column("frame")) == 60
    os.truncate(name, os.path.getsize(name) * 2 // 3 | 1)
    assert not is_whole(name)
    assert detect(name) == 1 and f"{name}: truncated" in capsys.readouterr().err


def test_a_cut_gif_is_reported(capsys):
    first, *more = (PIL.Image.fromarray(blob_scene(index)) for index in range(20))
    first.save("a.gif", save_all=True, append_images=more, duration=100)
    assert detect("a.gif") == 0 and len(column("frame")) == 20
    os.truncate("a.gif", os.path.getsize("a.gif") // 2)
    assert detect("a.gif") == 1 and "error: a.gif: " in capsys.readouterr().err


def write_padded_avi(paddings):
    """At 600 frames a second, with so many empty frames after each true one."""

    def chunk(kind, data):
        return kind + struct.pack("<I", len(data)) + data + bytes(len(data) % 2)

    write_video("plain.avi", 1)
    header = bytearray(Path("plain.avi").read_bytes().partition(b"movi")[0][12:-8])
    struct.pack_into("<4I", header, header.index(b"strh") + 28, 1, 600, 0, 1200)  # scale, rate, start, length
    frames = [chunk(b"00dc", cv2.imencode(".jpg", blob_scene(n))[1].tobytes()) for n in range(len(paddings))]
    padded = (frame + chunk(b"00dc", b"") * count for frame, count in zip(frames, paddings, strict=True))
    movie = chunk(b"LIST", b"movi" + b"".join(padded))
    Path("padded.avi").write_bytes(chunk(b"RIFF", b"AVI " + header + movie))


def test_a_video_that_slows_down_later_is_drawn_at_its_mean_rate():
    write_padded_avi([0] * 20 + [58] * 11)
    assert detect("padded.avi --draw out.mp4") == 0
    assert len(read_video("out.mp4")) == 31
    assert cv2.VideoCapture("out.mp4").get(cv2.CAP_PROP_FPS) == pytest.approx(30 / (610 / 600), rel=0.01)


def test_an_avi_padded_with_empty_frames_keeps_its_true_rate():
    write_padded_avi([59] * 20)
    assert detect("padded.avi --draw out.mp4") == 0
    assert column("time") == [number / 10 for number in range(20)]
    assert cv2.VideoCapture("out.mp4").get(cv2.CAP_PROP_FPS) == 10 and len(read_video("out.mp4")) == 20


@pytest.mark.parametrize(("cosine", "sine", "quarters"), [(0, 1, -1), (-1, 0, 2), (0, -1, 1)])
def test_a_phone_video_is_turned_as_its_matrix_says(cosine, sine, quarters):
    write_video("plain.mp4", 2, "mp4v")
    data = bytearray(Path("plain.mp4").read_bytes())
    matrix = [value << 16 for value in (cosine, sine, 0, -sine, cosine)]
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, *matrix)
    Path("phone.mp4").write_bytes(data)
    expected = [np.rot90(frame, quarters) for frame in read_video("plain.mp4")]
    np.testing.assert_array_equal([frame.image for frame in VideoReader("phone.mp4")], expected)


def test_a_folder_is_read_in_full_or_says_what_is_left(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    os.mkdir("all")
    write_video("all/camera.ts", 12, "mp4v")
    Path("all/photo.HEIC").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    Path("all/raw.cr3").touch()
    Path("all/labels.txt").touch()
    assert detect("all -q") == 1 and len(column("frame")) == 12
    errors = capsys.readouterr().err
    assert (
        "photo.HEIC: reading a HEIC photo needs" in errors and "raw.cr3" in errors and "labels" not in errors
    )
    os.rename("all/photo.HEIC", "download")
    assert detect("download") == 1 and "pillow-heif" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["a.tif", "a.webp", "a.png"])
def test_every_page_is_searched_and_drawn(name):
    first, *more = (PIL.Image.fromarray(blob_scene(index)) for index in (0, 5, 9))
    first.save(name, save_all=True, append_images=more, lossless=True)
    assert detect(f"{name} --draw out.png") == 0
    assert column("frame") == [0, 1, 2] and column("boxes") == boxes_in(0, 5, 9)
    assert (read_image("out-page3.png") != blob_scene(9)).any()
    assert detect(f"{name} --draw out.avi") == 0 and len(read_video("out.avi")) == 3


def test_a_sequence_goes_on_past_gaps_and_bad_files(capsys):
    for number in (100, 101, 103, 110):
        write_image(f"f{number:04d}.png", blob_scene(number))
    write_image("f102.png", blob_scene(0))
    assert detect("f%04d.png") == 0
    assert column("frame") == [0, 1, 3, 10] and column("boxes") == boxes_in(100, 101, 103, 110)
    assert "missing from the sequence: 102, 104 to 109" in capsys.readouterr().err
    Path("f0101.png").write_text("no picture")
    assert detect("f%04d.png") == 1 and column("frame") == [0, 3, 10]
    assert "f0101.png: not an image" in capsys.readouterr().err


@pytest.mark.parametrize("threads", [1, 2])
def test_an_input_past_a_limit_is_named_and_the_batch_goes_on(capsys, monkeypatch, threads):
    monkeypatch.setattr("cv_premap.compat.cv2_arguments.MAX_IMAGE_SIDE", 150)
    write_image("large.png", blob_scene(0))
    write_image("small.png", blob_scene(0)[:, :100])
    write_video("large.avi", 9)
    assert detect(f"small.png large.png small.png large.avi small.png --threads {threads}") == 1
    assert column("source") == ["small.png"] * 3
    errors = capsys.readouterr().err
    assert "large.png: image is 160x96" in errors and "large.avi: image is 160x96" in errors


def test_earlier_outputs_survive_until_there_is_something_to_write(monkeypatch):
    Path("bad.mp4").write_text("no video")
    write_video("good.avi", 2)
    for name in ("out.jsonl", "out.mp4"):
        Path(name).write_text("earlier")
    assert detect("bad.mp4 --draw out.mp4") == 1
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules["cv_premap.video.sinks"].CODECS, ".mp4", "VP80")  # which MP4 cannot hold
        assert detect("good.avi --draw out.mp4") == 1
    assert Path("out.jsonl").read_text() == Path("out.mp4").read_text() == "earlier"
    assert detect("good.avi --draw out.mp4") == 0 and len(column("frame")) == len(read_video("out.mp4")) == 2


def test_a_region_limits_the_search(capsys):
    write_image("two.png", np.hstack([blob_scene(0), blob_scene(0)]))
    assert detect("two.png --region 160,0,160,96") == 0
    assert column("boxes") == [[[x + 160, *rest] for x, *rest in boxes_in(0)[0]]]
    assert detect("two.png --region -10,-10,170,106") == 0 and column("boxes") == boxes_in(0)
    assert detect("two.png --region 400,0,50,50") == 1
    assert "two.png: the region 400,0,50,50 lies outside the 320x96 picture" in capsys.readouterr().err
