"""Image files as upright 8-bit arrays, in OpenCV's channel order."""

from __future__ import annotations

import io
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, cast

import cv2
import numpy as np

from cv_premap.arrays import Image, Size
from cv_premap.datasets import jpeg, png
from cv_premap.datasets.depth import to_eight_bits
from cv_premap.errors import InputError, InputWarning
from cv_premap.libraries import MissingLibraryError, require
from cv_premap.storage.atomic import write_atomically

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

MAX_PIXELS = 175_000_000
PAGED_SUFFIXES = (".png", ".apng", ".tif", ".tiff", ".webp", ".gif", ".avif", ".heic", ".heif", ".hif")
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".bmp", ".dib"),
    *(".pgm", ".ppm", ".pbm", ".pnm", ".jp2", ".ras"),
    *PAGED_SUFFIXES,
)
_JPEG_FORMATS = ("JPEG", "MPO")  # an MPO's further pictures are previews and depth maps, not pages
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_EXIF_ORIENTATION = 0x0112
_TIFF_SIDES = (256, 257)
_TIFF_BITS = 258
# By EXIF orientation: whether to swap rows and columns, and then which code to give cv2.flip.
_TURNS = {
    2: (False, 1),
    3: (False, -1),
    4: (False, 0),
    5: (True, None),
    6: (True, 1),
    7: (True, -1),
    8: (True, 0),
}
_NO_TURN = (False, None)
_REDUCTIONS = {
    1: 0,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
}
_MISSING_PIXEL = 128  # what a JPEG decoder gives where the data has run out
_TOO_LARGE = f"the image is over the limit of {MAX_PIXELS // 10**6} megapixels"


def is_image_name(name: str | os.PathLike[str]) -> bool:
    return os.fspath(name).lower().endswith(IMAGE_SUFFIXES)


def is_heif(start: bytes) -> bool:
    """Whether a file that starts so is a HEIC photo, of which a video decoder would give one tile."""
    return start[4:8] == b"ftyp" and start[8:12] in _HEIF_BRANDS


def read_image(path: str | os.PathLike[str], grey: bool = False, reduction: int = 1) -> Image:
    """The picture as (h, w) if `grey`, else as BGR (h, w, 3). As in cv2.imread, alpha is dropped.

    A `reduction` of 2, 4 or 8 divides each side, rounding up. A JPEG is then much quicker to decode.
    """
    flags = _REDUCTIONS[reduction] | (cv2.IMREAD_GRAYSCALE if grey else cv2.IMREAD_COLOR)
    with _reading(path):
        data = Path(path).read_bytes()
        picture, file = _open(io.BytesIO(data))
        if picture.format in _JPEG_FORMATS:
            data, image = _decode_jpeg(data, file.tell(), flags)
            if image is not None:
                return _turned(image, picture)
            picture, file = _open(io.BytesIO(data))  # what OpenCV refuses, Pillow reads or explains
        pages = _page_count(picture)
        image = _decode(picture, file, grey)
    if pages > 1:
        warnings.warn(f"{os.fspath(path)}: only the first of its {pages} pages is used", InputWarning, 2)
    if reduction == 1:
        return image
    height, width = (-(-side // reduction) for side in image.shape[:2])
    return cast("Image", cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA))


def read_pages(path: str | os.PathLike[str]) -> Iterator[tuple[Image, float]]:
    """Each page of a document or frame of an animation, as BGR, and for how many seconds it is shown."""
    with _reading(path), open(path, "rb") as stored:
        picture, file = _open(stored)
        for page in range(_page_count(picture)):
            picture.seek(page)
            _check_size(picture)
            yield _decode(picture, file, grey=False), picture.info.get("duration", 0) / 1000


def page_count(path: str | os.PathLike[str]) -> int:
    with _reading(path), open(path, "rb") as file:
        return _page_count(_open(file, with_pixels=False)[0])


def read_alpha(path: str | os.PathLike[str]) -> Image | None:
    """The picture's opacity as (h, w), or None if all of it is opaque."""
    with _reading(path), open(path, "rb") as file:
        picture, _ = _open(file)
        if "A" not in picture.getbands() and "transparency" not in picture.info:
            return None
        alpha = _turned(np.array(picture.convert("RGBA").getchannel("A")), picture)
        return None if alpha.min() == 255 else alpha


def image_size(path: str | os.PathLike[str]) -> Size:
    """The width and height that `read_image` would give, without decoding the picture."""
    with suppress(OSError, ValueError), open(path, "rb", buffering=0) as raw:
        if (size := jpeg.plain_size(raw.read(2048))) and size[0] * size[1] <= MAX_PIXELS:
            return size
    with _reading(path), open(path, "rb") as file:
        picture, _ = _open(file, with_pixels=False)
        width, height = picture.size
        if picture.format == "TIFF":  # whether Pillow has turned its size varies by release
            width, height = (picture.getexif()[tag] for tag in _TIFF_SIDES)
        sideways, _ = _turn(picture)
        return (height, width) if sideways else (width, height)


def encode_image(image: Image, suffix: str = ".png") -> bytes:
    """The bytes of an image file of the kind that `suffix` names."""
    is_encoded, data = cv2.imencode(suffix, image)
    if not is_encoded:  # as OpenCV 5 reports it; OpenCV 4 raises
        raise cv2.error(f"{suffix} cannot hold this picture")
    return data.tobytes()


def write_image(path: str | os.PathLike[str], image: Image) -> None:
    """Save a grey or BGR picture in the format that its name asks for."""
    target = Path(path)
    try:
        data = encode_image(image, target.suffix)
    except cv2.error:
        raise InputError("cannot write this kind of picture; end the name in .png or .jpg", path) from None
    try:
        if target.exists():
            write_atomically(target, data)
        else:
            target.write_bytes(data)
    except OSError as error:
        raise InputError(error.strerror or str(error), path) from None


@contextmanager
def _reading(path: str | os.PathLike[str]) -> Iterator[None]:
    require("reading pictures", "PIL")
    from PIL import UnidentifiedImageError
    from PIL.Image import DecompressionBombError

    try:
        yield
    except InputError as error:
        raise InputError(str(error), path) from None
    except DecompressionBombError:
        raise InputError(_TOO_LARGE, path) from None
    except UnidentifiedImageError:
        raise InputError("not an image file of a known kind", path) from None
    except MemoryError:
        raise
    except Exception as error:  # Pillow's decoders raise many types for damaged files.
        raise InputError(getattr(error, "strerror", None) or f"damaged image ({error})", path) from None


def _open(file: BinaryIO, with_pixels: bool = True) -> tuple[Picture, BinaryIO]:
    """The picture with only its header read, and the file that it will be decoded from."""
    import PIL.Image

    start = file.read(32)
    if start.startswith(png.SIGNATURE):
        file = png.essentials(file, with_pixels)
    elif is_heif(start) and b"avif" not in start:
        _enable_heif()
    file.seek(0)
    picture = PIL.Image.open(file)
    _check_size(picture)
    return picture, file


def _enable_heif() -> None:
    try:
        require("reading a HEIC photo", "pillow_heif")
    except MissingLibraryError as error:  # the other photos of a folder can still be read
        raise InputError(str(error)) from None
    import pillow_heif

    pillow_heif.register_heif_opener()


def _check_size(picture: Picture) -> None:
    if picture.width * picture.height > MAX_PIXELS:
        raise InputError(_TOO_LARGE)


def _page_count(picture: Picture) -> int:
    return 1 if picture.format in _JPEG_FORMATS else getattr(picture, "n_frames", 1)


def _turn(picture: Picture) -> tuple[bool, int | None]:
    """The one rule for sizes and pixels: the orientation in the EXIF data, if that can be read."""
    from PIL.Image import Exif

    try:
        if picture.format == "TIFF":
            exif = picture.getexif()
        else:
            exif = Exif()  # unlike getexif(), this leaves XMP out, as OpenCV and browsers do
            exif.load(picture.info.get("exif") or b"")
        return _TURNS.get(exif.get(_EXIF_ORIENTATION, 1), _NO_TURN)
    except Exception:  # damaged EXIF data raises many types, and does not harm the pixels
        return _NO_TURN


def _turned(image: Image, picture: Picture) -> Image:
    sideways, flip = _NO_TURN if picture.format == "TIFF" else _turn(picture)  # decoders turn a TIFF
    turned = cv2.transpose(image) if sideways else image
    return cast("Image", turned if flip is None else cv2.flip(turned, flip))


def _decode_jpeg(data: bytes, first_scan: int, flags: int) -> tuple[bytes, Image | None]:
    """The file with an end marker, and its pixels as stored. OpenCV is twice as fast as Pillow here."""
    end = data.rfind(jpeg.END_MARKER, first_scan)
    if end < 0:
        data = jpeg.without_end(data)
        _require_complete(data, first_scan)
        data += jpeg.END_MARKER
    image = cv2.imdecode(np.frombuffer(data, np.uint8), flags | cv2.IMREAD_IGNORE_ORIENTATION)
    if end >= 0 and image is not None and (image[-1, -2:] == _MISSING_PIXEL).all():
        _require_complete(data[:end], first_scan)  # some programs put an end marker on a part of a file
    return data, cast("Image | None", image)


def _require_complete(body: bytes, first_scan: int) -> None:
    if not jpeg.is_complete(body, first_scan):
        raise InputError("damaged image (the file is truncated, and part of the picture is missing)")


def _decode(picture: Picture, file: BinaryIO, grey: bool) -> Image:
    if picture.mode == "F":
        raise InputError("floating-point pixels have no set range; save the image with 8 or 16 bits")
    if picture.mode.startswith("I"):
        pixels = to_eight_bits(np.asarray(picture))
    elif (deep := _deep_colour(picture, file)) is not None:
        pixels = cast("Image", cv2.cvtColor(deep, cv2.COLOR_BGR2GRAY)) if grey else deep
    elif picture.mode in ("1", "L", "LA"):
        pixels = np.array(picture.convert("L"))
    else:
        colour = np.asarray(picture if picture.mode in ("RGB", "RGBA") else picture.convert("RGBA"))
        pixels = cast("Image", cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY if grey else cv2.COLOR_RGB2BGR))
    pixels = _turned(pixels, picture)
    return pixels if grey or pixels.ndim == 3 else cast("Image", cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR))


def _deep_colour(picture: Picture, file: BinaryIO) -> Image | None:
    """The BGR pixels of a 16-bit colour picture, of which Pillow would keep only the high bytes."""
    if picture.mode not in ("RGB", "RGBA"):
        return None
    flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
    if picture.format == "TIFF":
        if np.max(picture.getexif().get(_TIFF_BITS, 8)) <= 8:
            return None
    elif picture.format == "PNG":
        if picture.tell() or cast("io.BytesIO", file).getvalue()[png.BIT_DEPTH_OFFSET] <= 8:
            return None
    elif picture.format not in ("PPM", "JPEG2000"):
        return None
    if page := picture.tell():  # only `read_pages` comes here, with a file on disk
        pixels = next(iter(cv2.imreadmulti(file.name, page, 1, flags=flags)[1]), None)
    else:
        file.seek(0)
        pixels = cv2.imdecode(np.frombuffer(file.read(), np.uint8), flags)
    return to_eight_bits(pixels) if pixels is not None and pixels.dtype == np.uint16 else None
