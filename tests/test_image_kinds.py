"""Pictures as cameras, scanners and editors really save them."""

import io
import struct
import sys
import zlib

import cv2
import numpy as np
import PIL.Image
import pytest

from cv_premap.datasets.images import image_size, page_count, read_alpha, read_image, read_pages
from cv_premap.errors import InputError, InputWarning

COLOUR = cv2.resize(np.random.default_rng(0).integers(0, 256, (15, 24, 3), np.uint8), (96, 60))
GREY = cv2.cvtColor(COLOUR, cv2.COLOR_BGR2GRAY)
# How each EXIF orientation stores an upright picture.
STORED = {
    1: lambda image: image,
    2: np.fliplr,
    3: lambda image: np.rot90(image, 2),
    4: np.flipud,
    5: lambda image: image.swapaxes(0, 1),
    6: np.rot90,
    7: lambda image: np.rot90(image, 2).swapaxes(0, 1),
    8: lambda image: np.rot90(image, -1),
}


def encoded(image, kind, **options):
    file = io.BytesIO()
    PIL.Image.fromarray(np.ascontiguousarray(image)).save(file, kind, **options)
    return file.getvalue()


def exif(orientation):
    data = PIL.Image.Exif()
    data[0x0112] = orientation
    return data.tobytes()


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


@pytest.fixture
def saved(tmp_path):
    def save(data):
        (tmp_path / "picture").write_bytes(data)
        return tmp_path / "picture"

    return save


@pytest.mark.parametrize("bits", [8, 10, 11, 12, 14, 16])
@pytest.mark.parametrize("suffix", [".png", ".tif", ".pnm"])
@pytest.mark.parametrize("image", [GREY, COLOUR], ids=["grey", "colour"])
def test_the_bits_in_use_are_found(saved, image, suffix, bits):
    noise = np.random.default_rng(1).integers(0, 1 << bits - 8, image.shape, np.uint16)
    path = saved(cv2.imencode(suffix, (image.astype(np.uint16) << bits - 8) + noise)[1].tobytes())
    np.testing.assert_array_equal(read_image(path, grey=image.ndim == 2), image)


def test_a_dark_picture_stays_dark_and_a_stuck_pixel_darkens_nothing(saved):
    dark = cv2.imencode(".png", (GREY // 8).astype(np.uint16) * 257)[1].tobytes()
    np.testing.assert_array_equal(read_image(saved(dark), grey=True), GREY // 8)
    deep = GREY.astype(np.uint16) << 4
    deep[0, 0] = 65535
    path = saved(cv2.imencode(".png", deep)[1].tobytes())
    np.testing.assert_array_equal(read_image(path, grey=True)[1:], GREY[1:])


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "late PNG", "deep PNG"])
def test_size_and_pixels_are_turned_alike(saved, kind, orientation):
    stored = STORED[orientation](GREY)
    if " " in kind:
        pixels = np.dstack([stored] * 3).astype(np.uint16) << 4 if kind == "deep PNG" else stored
        data = cv2.imencode(".png", pixels)[1].tobytes()
        data = data[:-12] + chunk(b"eXIf", exif(orientation)[6:]) + data[-12:]
    else:
        data = encoded(stored, kind, exif=exif(orientation), **({} if kind == "TIFF" else {"quality": 100}))
    assert image_size(saved(data)) == (96, 60)
    assert np.abs(read_image(saved(data), grey=True).astype(int) - GREY).mean() < 2


def test_opacity_is_turned_too(saved):
    path = saved(encoded(np.rot90(np.dstack([COLOUR, GREY])), "PNG", exif=exif(6)))
    np.testing.assert_array_equal(read_alpha(path), GREY)


@pytest.mark.filterwarnings("ignore:.*EXIF")
@pytest.mark.parametrize(
    "segment", [b'http://ns.adobe.com/xap/1.0/\0<x tiff:Orientation="6"/>', b"Exif\0\0no TIFF header"]
)
def test_xmp_and_damaged_exif_turn_nothing(saved, segment):
    data = encoded(GREY, "JPEG")
    path = saved(data[:2] + b"\xff\xe1" + struct.pack(">H", len(segment) + 2) + segment + data[2:])
    assert image_size(path) == read_image(path, grey=True).shape[::-1] == (96, 60)


@pytest.mark.parametrize(
    "options", [[], [cv2.IMWRITE_JPEG_PROGRESSIVE, 1], [cv2.IMWRITE_JPEG_RST_INTERVAL, 2]], ids=str
)
def test_a_jpeg_needs_all_its_pixels_but_no_end_marker(saved, capfd, options):
    data = cv2.imencode(".jpg", COLOUR, options)[1].tobytes()
    thumbnail = encoded(GREY[:8, :8], "JPEG")
    data = data[:2] + b"\xff\xe5" + struct.pack(">H", len(thumbnail) + 2) + thumbnail + data[2:]
    whole = read_image(saved(data))
    for harmless in (data[:-2], data[:-1], data + b"a trailer", data + bytes(500)):
        np.testing.assert_array_equal(read_image(saved(harmless)), whole)
    markers = [at for at in range(1200, len(data) - 9) if data[at] == 0xFF and data[at + 1]]
    for length in [*range(1200, len(data) - 9, 97), *markers, *(at + 2 for at in markers)]:
        for padding in (b"", bytes(5000)):
            with pytest.raises(InputError, match="picture: damaged"):
                read_image(saved(data[:length] + padding))
    assert capfd.readouterr().err == ""


def test_half_a_jpeg_is_refused_even_with_an_end_marker(saved):
    data = encoded(COLOUR, "JPEG")
    with pytest.raises(InputError, match="truncated"):
        read_image(saved(data[: len(data) // 2] + b"\xff\xd9"))
    assert (read_image(saved(encoded(np.full_like(COLOUR, 128), "JPEG", optimize=True))) == 128).all()


@pytest.mark.parametrize("place", [33, -12])
@pytest.mark.parametrize("start", [b"zTXtnote\0\0", b"iTXtnote\0\1\0\0\0", b"iCCPname\0\0"])
def test_a_png_may_hold_any_amount_of_text(saved, start, place):
    data = encoded(GREY, "PNG")
    path = saved(data[:place] + chunk(start[:4], start[4:] + zlib.compress(b"x" * 3_000_000)) + data[place:])
    np.testing.assert_array_equal(read_image(path, grey=True), GREY)
    assert image_size(path) == (96, 60) and read_alpha(path) is None


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("reduction", [2, 4, 8])
def test_a_reduced_picture_is_upright_and_rounds_its_sides_up(saved, kind, reduction):
    image = cv2.resize(GREY[:9, :12], (203, 125))
    small = read_image(saved(encoded(np.rot90(image), kind, exif=exif(6))), True, reduction)
    assert small.shape == (-(-125 // reduction), -(-203 // reduction))
    assert np.abs(small - cv2.resize(image, small.shape[::-1]).astype(int)).mean() < 6


@pytest.mark.parametrize("kind", ["TIFF", "PNG", "WEBP"])
def test_further_pages_are_read_or_mentioned(saved, kind):
    pages = [GREY, 255 - GREY, GREY // 2]
    more = [PIL.Image.fromarray(page) for page in pages[1:]]
    path = saved(encoded(GREY, kind, save_all=True, append_images=more, lossless=True))
    assert page_count(path) == 3
    np.testing.assert_array_equal([image[..., 0] for image, _ in read_pages(path)], pages)
    with pytest.warns(InputWarning, match="first of its 3 pages"):
        np.testing.assert_array_equal(read_image(path, grey=True), GREY)


def test_every_page_of_a_deep_colour_tiff_is_read(tmp_path):
    pages = [COLOUR, 255 - COLOUR]
    cv2.imwritemulti(str(tmp_path / "a.tif"), [page.astype(np.uint16) << 4 for page in pages])
    np.testing.assert_array_equal([image for image, _ in read_pages(tmp_path / "a.tif")], pages)


def test_heic_is_read_whole_and_upright(saved):
    pytest.importorskip("pillow_heif").register_heif_opener()
    path = saved(encoded(np.rot90(GREY), "HEIF", exif=exif(6), quality=95))
    assert image_size(path) == (96, 60)
    assert np.abs(read_image(path, grey=True).astype(int) - GREY).mean() < 3


def test_heic_without_its_library_says_what_to_install(saved, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(InputError, match=r"picture: .*pip install pillow-heif"):
        read_image(saved(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic"))


@pytest.mark.parametrize("orientation", STORED)
def test_a_deep_colour_tiff_is_turned_like_any_other(saved, orientation):
    pixels = (STORED[orientation](COLOUR[..., ::-1]).astype("<u2") << 4).tobytes()
    height, width = STORED[orientation](GREY).shape
    tags = {256: width, 257: height, 258: 16, 262: 2, 273: 8, 274: orientation, 277: 3, 279: len(pixels)}
    entries = b"".join(struct.pack("<HHII", tag, 3, 1, value) for tag, value in tags.items())
    path = saved(b"II*\0" + struct.pack("<I", 8 + len(pixels)) + pixels + b"\x08\0" + entries + bytes(4))
    assert image_size(path) == (96, 60)
    np.testing.assert_array_equal(read_image(path), COLOUR)
