import os
import struct
from pathlib import Path

import cv2
import numpy as np
import pytest

from cv_premap.cli.createsamples import main
from cv_premap.compat.samples.making import cut
from cv_premap.datasets.annotations import read_annotations
from cv_premap.datasets.images import read_image, write_image
from cv_premap.datasets.vec import read_vec

STILL = "-maxxangle 0 -maxyangle 0 -maxzangle 0 -maxidev 0"
SCENE = cv2.resize(np.random.default_rng(0).integers(0, 256, (12, 16), np.uint8), (160, 120))


def run(flags):
    return main(flags.split())


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkdir("neg")
    write_image("object.png", np.full((48, 48), 200, np.uint8))
    write_image("scene.png", SCENE)
    for index, shape in enumerate([(100, 300), (90, 60), (30, 30), (10, 10)]):
        write_image(f"neg/{index}.png", np.full(shape, 10 * index + 10, np.uint8))
    Path("bg.txt").write_text("".join(f"neg/{index}.png\r\n" for index in range(5)), newline="")


def test_boxes_are_cut_out_and_the_header_is_true(capsys):
    Path("info.dat").write_text("scene.png 3 8 4 60 72 500 0 9 9 100 50 12 30\ngone.png 1 0 0 9 9\n")
    assert run("-info info.dat -vec out/a.vec") == 0
    large = cv2.resize(SCENE[4:76, 8:68], (24, 24), interpolation=cv2.INTER_AREA)
    small = cv2.resize(SCENE[50:80, 100:112], (24, 24), interpolation=cv2.INTER_LINEAR_EXACT)
    np.testing.assert_array_equal(read_vec("out/a.vec", (24, 24)), [large, small])
    assert struct.unpack_from("<i", Path("out/a.vec").read_bytes()) == (2,)
    errors = capsys.readouterr().err
    assert "info.dat:1: box 500 0 9 9" in errors and "info.dat:2: gone.png" in errors


@pytest.mark.parametrize("box", [(-6, -4, 20, 10), (150, 115, 20, 10), (-10, 100, 200, 40)])
def test_an_overhanging_box_repeats_the_edge(box):
    x, y, width, height = box
    padded = np.pad(SCENE, 50, "edge")[y + 50 : y + 50 + height, x + 50 : x + 50 + width]
    np.testing.assert_array_equal(cut(SCENE, np.array(box, float), (width, height)), padded)


def test_copies_repeat_for_a_seed():
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        assert run(f"-img object.png -bg bg.txt -vec {name}.vec -num 45 -w 20 -h 30 -rngseed {seed}") == 0
    first, again, other = (read_vec(f"{name}.vec", (20, 30)) for name in "abc")
    assert len(np.unique(first, axis=0)) == 45
    assert (first == again).all() and (first != other).any()
    assert {10, 20, 30} <= set(first[:, 0, 0]) and 40 not in first[:, 0, 0]


def test_a_seed_gives_the_brightness_shifts_of_opencv_createsamples():
    run("-img object.png -vec a.vec -num 8")
    assert read_vec("a.vec", (24, 24))[:, 12, 12].tolist() == [205, 204, 200, 160, 163, 214, 219, 163]


@pytest.mark.parametrize(("flags", "levels"), [("", {200}), ("-inv", {55}), ("-randinv", {55, 200})])
def test_inversion(flags, levels):
    run(f"-img object.png -vec a.vec -num 20 {STILL} {flags}")
    assert set(read_vec("a.vec", (24, 24))[:, 12, 12]) == levels


def test_transparency_by_colour_and_by_alpha():
    halves = np.full((48, 48), 100, np.uint8)
    halves[:, 24:] = 245
    write_image("keyed.png", halves)
    write_image("alpha.png", np.dstack([halves * 0] * 3 + [(halves > 100) * np.uint8(255)]))
    for flags, expected in [
        ("keyed.png -bgcolor 255 -bgthresh 10", [100, 10]),
        ("keyed.png -bgcolor 255 -bgthresh 9", [100, 245]),
        ("alpha.png", [10, 0]),
    ]:
        assert run(f"-img {flags} -bg neg/0.png -vec a.vec -num 1 {STILL}") == 0
        assert read_vec("a.vec", (24, 24))[0, 12, [5, 18]].tolist() == expected


def test_the_tutorial_command_for_scenes(capsys):
    flags = "-info info/info.lst -pngoutput info -maxxangle 0.5 -maxyangle -0.5 maxzangle 0.5 -num 1950"
    assert run(f"-img object.png -bg bg.txt {flags}") == 0
    output = capsys.readouterr()
    assert "-pngoutput info is ignored" in output.out and "maxzangle is taken as -maxzangle" in output.out
    assert "bg.txt:5" in output.err
    made = read_annotations("info/info.lst").images
    assert len(made) == 3
    for number, entry in enumerate(made, 1):
        x, y, width, height = entry.boxes[0].astype(int)
        assert entry.path.name == f"{number:04d}_{x:04d}_{y:04d}_{width:04d}_{height:04d}.jpg"
        bright = cv2.boundingRect((read_image(entry.path, grey=True) > 100).astype(np.uint8))
        assert bright[0] >= x and bright[1] >= y and width - 4 <= max(bright[2:]) <= width
    assert run("-info info/info.lst -num 1950 -w 20 -h 20 -vec positives.vec") == 0
    assert len(read_vec("positives.vec", (20, 20))) == 3


def test_with_no_screen_viewing_writes_a_sheet(capsys):
    run("-img scene.png -vec a.vec -num 30 -w 40 -h 30")
    assert run("-vec a.vec") == 0
    assert "30 samples of 40x30 to a.vec-sheet.png" in capsys.readouterr().out
    assert read_image("a.vec-sheet.png", grey=True).size > 30 * 160 * 120


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-img object.png", "one of these sets"),
        ("-img gone.png -vec a.vec", "gone.png: No such file"),
        ("-img object.png -vec a.vec -num 0", "-num must be"),
        ("-img object.png -vec a.vec -maxangle 1", "the nearest is -max"),
        ("-img object.png -vec a.vec -bgcolor 255", "all of the picture is transparent"),
        ("-img object.png -vec a.vec -bg bg.txt -w 500", "no background"),
        ("-img object.png -vec object.png", "is an input"),
        ("-img object.png -bg bg.txt -info bg.txt", "is an input"),
        ("-vec scene.png", "not a .vec file"),
    ],
)
def test_a_failure_says_why_and_changes_nothing(capsys, flags, message):
    before = {path: path.read_bytes() for path in Path().glob("*.*")}
    assert run(flags) == 1
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().glob("*.*")} == before
