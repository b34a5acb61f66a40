import struct

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from cv_premap.datasets.annotations import read_annotations
from cv_premap.datasets.lists import read_image_list
from cv_premap.datasets.vec import read_vec, write_vec
from cv_premap.errors import InputError

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)
NAMES = ["a.jpg", "two words 2.JPG", "größe 猫.png", "sub folder/3 4.png"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("lists")
    (root / "pictures/sub folder").mkdir(parents=True)
    for name in [*NAMES, "Thumbs.db", ".DS_Store", "._a.jpg"]:
        (root / "pictures" / name).touch()
    return root


@st.composite
def typed_lists(draw, folder, tails):
    """The four pictures, each followed by its tail, as people type and save them."""
    lines = []
    for name, tail in zip(NAMES, tails, strict=True):
        path = draw(st.sampled_from(["pictures/", "./pictures/", f"{folder}/pictures/"])) + name
        path = draw(st.sampled_from([path, path.replace("/", "\\"), f'"{path}"']))
        gap = draw(st.sampled_from([" ", "\t", "   "]))
        lines += draw(st.lists(st.sampled_from(["", " \t", "# a comment"]), max_size=2))
        lines.append(
            draw(st.sampled_from(["", " "])) + gap.join([path, *tail]) + draw(st.sampled_from(["", gap]))
        )
    ending = draw(st.sampled_from(["\n", "\r\n", "\r"]))
    text = ending.join(lines) + draw(st.sampled_from(["", ending]))
    return text.encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])))


@seeded
@given(data=st.data())
def test_an_untidy_list_names_the_same_files(folder, data):
    (folder / "bg.txt").write_bytes(data.draw(typed_lists(folder, [[]] * 4)))
    assert [entry.path for entry in read_image_list(folder / "bg.txt")] == [
        folder / "pictures" / n for n in NAMES
    ]


@seeded
@given(
    data=st.data(),
    boxes=st.lists(st.lists(st.tuples(*[st.integers(1, 999)] * 4), max_size=3), min_size=4, max_size=4),
)
def test_an_untidy_info_file_gives_the_same_boxes(folder, data, boxes):
    tails = [[str(len(some)), *(str(number) for box in some for number in box)] for some in boxes]
    (folder / "info.dat").write_bytes(data.draw(typed_lists(folder, tails)))
    images = read_annotations(folder / "info.dat").images
    assert [entry.path for entry in images] == [folder / "pictures" / name for name in NAMES]
    assert [[tuple(box) for box in entry.boxes] for entry in images] == boxes


def test_paths_may_start_from_the_working_folder(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(folder)
    (tmp_path / "bg.txt").write_text("\npictures/a.jpg\nmissing.jpg\n")
    found, missing = read_image_list(tmp_path / "bg.txt")
    assert found.path.samefile(folder / "pictures/a.jpg")
    assert (missing.path, missing.origin, missing.line) == (tmp_path / "missing.jpg", tmp_path / "bg.txt", 3)


def test_a_folder_gives_its_pictures_in_order(folder):
    paths = [entry.path for entry in read_image_list(folder / "pictures")]
    assert paths == [folder / "pictures" / name for name in sorted(NAMES)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "holds no images"),
        (b"a.jpg\n\xe9.jpg", ":2: not UTF-8"),
    ],
)
def test_an_unusable_list_says_why(tmp_path, content, message):
    (tmp_path / "bg.txt").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_image_list(tmp_path / "bg.txt")


@seeded
@given(
    samples=arrays(np.uint8, array_shapes(min_dims=3, max_dims=3)),
    claimed=st.integers(0, 2**31 - 1),
    cut=st.integers(0, 2),
)
def test_a_vec_is_read_to_its_true_end(folder, samples, claimed, cut):
    path = folder / "samples.vec"
    assert write_vec(path, samples) == len(samples)
    path.write_bytes(struct.pack("<i", claimed) + path.read_bytes()[4:] + bytes(cut))
    np.testing.assert_array_equal(read_vec(path, samples.shape[:0:-1]), samples)


@seeded
@given(
    header=st.tuples(st.integers(-2, 9), st.integers(-2, 9)),
    body=st.binary(max_size=60),
    length=st.integers(0, 80),
)
def test_any_bytes_give_samples_or_a_message(folder, header, body, length):
    (folder / "noise.vec").write_bytes((struct.pack("<iii", *header, 0) + body)[:length])
    try:
        assert read_vec(folder / "noise.vec")[0].size == header[1]
    except InputError as error:
        assert "noise.vec" in str(error)


def test_vec_layout(tmp_path):
    write_vec(tmp_path / "a.vec", np.array([[[1, 255]]], np.uint8))
    assert (tmp_path / "a.vec").read_bytes() == struct.pack("<iihhBhh", 1, 2, 0, 0, 0, 1, 255)


def test_a_folder_of_vecs_is_merged(tmp_path):
    samples = np.arange(60, dtype=np.uint8).reshape(5, 3, 4)
    write_vec(tmp_path / "a.vec", samples[:2])
    write_vec(tmp_path / "b.VEC", samples[2:])
    (tmp_path / "Thumbs.db").touch()
    np.testing.assert_array_equal(read_vec(tmp_path, (4, 3)), samples)


def test_a_wrong_size_is_answered_with_both_sizes(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (20, 5, 10), np.uint8)
    write_vec(tmp_path / "a.vec", (cv2.resize(sample, (40, 20)) for sample in noise))
    with pytest.raises(InputError, match=r"800 pixels, probably 40x20, but 24x24 has 576"):
        read_vec(tmp_path / "a.vec", (24, 24))


def test_real_vecs_that_overstate_their_count(shared):
    assert read_vec(shared / "files/vec/count_overstated_20x20.vec").shape == (500, 20, 20)
    assert read_vec(shared / "files/vec/count_overstated_24x24.vec").shape == (14, 24, 24)
