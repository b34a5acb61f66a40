import errno
import os
import struct
import zlib

import cv2
import numpy as np
import PIL.Image
import pytest

from cv_premap.datasets.images import image_size, read_alpha, read_image, write_image
from cv_premap.datasets.jpeg import plain_size
from cv_premap.drawing.boxes import contact_sheet
from cv_premap.errors import InputError
from cv_premap.storage.atomic import open_atomically, write_atomically

COLOUR = cv2.resize(np.random.default_rng(0).integers(0, 256, (5, 8, 3), np.uint8), (48, 30))
GREY = cv2.cvtColor(COLOUR, cv2.COLOR_BGR2GRAY)


@pytest.mark.parametrize(
    ("name", "stored", "expected"),
    [
        ("colour.png", COLOUR, COLOUR),
        ("colour.bmp", COLOUR, COLOUR),
        ("alpha.png", np.dstack([COLOUR, GREY]), COLOUR),
        ("deep.png", COLOUR.astype(np.uint16) * 257, COLOUR),
        ("grey.pgm", GREY, np.dstack([GREY] * 3)),
        *(
            (f"deep-grey.{kind}", GREY.astype(np.uint16) * 257, np.dstack([GREY] * 3))
            for kind in ("png", "pgm", "tif")
        ),
    ],
)
def test_every_kind_of_pixel_gives_the_same_picture(tmp_path, name, stored, expected):
    cv2.imwrite(str(tmp_path / name), stored)
    np.testing.assert_array_equal(read_image(tmp_path / name), expected)
    np.testing.assert_array_equal(read_image(tmp_path / name, grey=True), GREY)
    assert image_size(tmp_path / name) == (48, 30)


@pytest.mark.parametrize(
    ("mode", "name"), [("P", "a.png"), ("LA", "a.png"), ("1", "a.png"), ("RGB", "a.jpg")]
)
def test_reads_what_opencv_reads(tmp_path, mode, name):
    PIL.Image.fromarray(COLOUR).convert(mode).save(tmp_path / name)
    np.testing.assert_array_equal(read_image(tmp_path / name), cv2.imread(str(tmp_path / name)))


@pytest.mark.parametrize("kind", ["jpg", "png", "tif", "webp"])
def test_exif_rotation_is_applied_to_pixels_and_size(tmp_path, kind):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    path = tmp_path / f"sideways.{kind}"
    PIL.Image.fromarray(np.rot90(GREY)).save(path, exif=exif, quality=100)
    assert image_size(path) == (48, 30)
    assert np.abs(read_image(path, grey=True).astype(int) - GREY).mean() < 2


def test_alpha_is_given_only_where_something_is_transparent(tmp_path):
    cv2.imwrite(str(tmp_path / "some.png"), np.dstack([COLOUR, GREY]))
    cv2.imwrite(str(tmp_path / "none.png"), cv2.cvtColor(COLOUR, cv2.COLOR_BGR2BGRA))
    np.testing.assert_array_equal(read_alpha(tmp_path / "some.png"), GREY)
    assert read_alpha(tmp_path / "none.png") is None


def test_reads_a_png_that_opencv_refuses(shared, capfd):
    assert read_image(shared / "files/images/inria_original_crop.png").shape == (134, 70, 3)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("content", [None, b"", b"Thumbs", cv2.imencode(".png", COLOUR)[1].tobytes()[:900]])
def test_an_unreadable_file_is_named(tmp_path, content):
    if content is not None:
        (tmp_path / "bad.png").write_bytes(content)
    with pytest.raises(InputError, match=r"bad\.png: "):
        read_image(tmp_path / "bad.png")


@pytest.mark.filterwarnings("ignore:Image size")
@pytest.mark.parametrize("side", [13_300, 60_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    data = cv2.imencode(".png", GREY)[1].tobytes()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    (tmp_path / "huge.png").write_bytes(
        data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]
    )
    with pytest.raises(InputError, match="limit of 175 megapixels"):
        read_image(tmp_path / "huge.png")


def test_writing_takes_the_format_from_the_name(tmp_path):
    write_image(tmp_path / "größe.PNG", COLOUR)
    np.testing.assert_array_equal(read_image(tmp_path / "größe.PNG"), COLOUR)
    with pytest.raises(InputError, match=r"\.png or \.jpg"):
        write_image(tmp_path / "picture.doc", COLOUR)


def test_a_format_that_cannot_hold_the_picture_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"grey\.ppm: cannot write this kind"):
        write_image(tmp_path / "grey.ppm", np.zeros((4, 4), np.uint8))
    assert not list(tmp_path.iterdir())


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    write_atomically(tmp_path / "file", b"old")
    with pytest.raises(OSError, match="file'") as failure, open_atomically(tmp_path / "file") as file:
        file.write(b"new")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert failure.value.errno == errno.ENOSPC
    assert os.listdir(tmp_path) == ["file"]
    assert (tmp_path / "file").read_bytes() == b"old"


def test_a_contact_sheet_holds_every_sample():
    samples = np.arange(7, dtype=np.uint8).repeat(12).reshape(7, 3, 4)
    counts = np.bincount(contact_sheet(samples, scale=2)[:, :, 0].ravel())
    assert counts[:7].tolist() == [48] * 7


@pytest.mark.parametrize("progressive", [0, 1])
def test_the_size_of_a_plain_jpeg_comes_from_its_first_bytes(progressive):
    data = cv2.imencode(".jpg", np.zeros((30, 300), np.uint8), [cv2.IMWRITE_JPEG_PROGRESSIVE, progressive])[1]
    data = data.tobytes()
    assert plain_size(data) == (300, 30)
    assert plain_size(data[:100]) is None
    assert plain_size(data[:2] + b"\xff\xe1\x00\x08Exif\0\0" + data[2:]) is None
