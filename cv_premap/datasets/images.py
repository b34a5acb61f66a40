"""Image files as upright 8-bit arrays, in OpenCV's channel order."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, cast

import cv2
import numpy as np

from cv_premap.arrays import Image, Size
from cv_premap.errors import InputError

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

MAX_PIXELS = 175_000_000
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".dib", ".tif", ".tiff", ".webp"),
    *(".pgm", ".ppm", ".pbm", ".pnm", ".jp2", ".gif", ".avif", ".ras"),
)
_JPEG_FORMATS = ("JPEG", "MPO")
_EXIF_ORIENTATION = 0x0112
_TIFF_SIDES = (256, 257)
_SIDEWAYS = (5, 6, 7, 8)
_TOO_LARGE = f"the image is over the limit of {MAX_PIXELS // 10**6} megapixels"


def is_image_name(name: str | os.PathLike[str]) -> bool:
    return os.fspath(name).lower().endswith(IMAGE_SUFFIXES)


def read_image(path: str | os.PathLike[str], grey: bool = False) -> Image:
    """The picture as (h, w) if `grey`, else as BGR (h, w, 3). As in cv2.imread, alpha is dropped."""
    with _reading(path):
        data = Path(path).read_bytes()
        picture = _open(io.BytesIO(data))
        if picture.format in _JPEG_FORMATS:
            # OpenCV is twice as fast as Pillow here. What it refuses, Pillow reads or explains.
            image = cv2.imdecode(
                np.frombuffer(data, np.uint8), cv2.IMREAD_GRAYSCALE if grey else cv2.IMREAD_COLOR
            )
            if image is not None:
                return cast("Image", image)
        return _to_array(_upright(picture), grey)


def read_alpha(path: str | os.PathLike[str]) -> Image | None:
    """The picture's opacity as (h, w), or None if all of it is opaque."""
    with _reading(path), open(path, "rb") as file:
        picture = _open(file)
        if "A" not in picture.getbands() and "transparency" not in picture.info:
            return None
        alpha = np.array(_upright(picture).convert("RGBA").getchannel("A"))
        return None if alpha.min() == 255 else alpha


def image_size(path: str | os.PathLike[str]) -> Size:
    """The width and height that `read_image` would give, from the file's header alone."""
    with _reading(path), open(path, "rb") as file:
        picture = _open(file)
        width, height = picture.size
        if is_tiff := picture.format == "TIFF":  # whether Pillow has turned its size varies by release
            width, height = (picture.getexif()[tag] for tag in _TIFF_SIDES)
        # Asked for EXIF that its header lacks, a PNG would decode itself to look further.
        has_exif = is_tiff or "exif" in picture.info
        sideways = has_exif and picture.getexif().get(_EXIF_ORIENTATION) in _SIDEWAYS
        return (height, width) if sideways else (width, height)


def encode_image(image: Image, suffix: str = ".png") -> bytes:
    """The bytes of an image file of the kind that `suffix` names."""
    return cv2.imencode(suffix, image)[1].tobytes()


def write_image(path: str | os.PathLike[str], image: Image) -> None:
    """Save a grey or BGR picture in the format that its name asks for."""
    target = Path(path)
    try:
        data = encode_image(image, target.suffix)
    except cv2.error:
        raise InputError("cannot write this kind of picture; end the name in .png or .jpg", path) from None
    try:
        target.write_bytes(data)
    except OSError as error:
        raise InputError(error.strerror or str(error), path) from None


@contextmanager
def _reading(path: str | os.PathLike[str]) -> Iterator[None]:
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


def _open(file: io.BufferedIOBase) -> Picture:
    import PIL.Image

    picture = PIL.Image.open(cast("io.BytesIO", file))
    if picture.width * picture.height > MAX_PIXELS:
        raise InputError(_TOO_LARGE)
    return picture


def _upright(picture: Picture) -> Picture:
    from PIL.ImageOps import exif_transpose

    picture.load()  # which turns a TIFF by itself
    is_upright = picture.format == "TIFF" or picture.getexif().get(_EXIF_ORIENTATION, 1) == 1
    return picture if is_upright else exif_transpose(picture)


def _to_array(picture: Picture, grey: bool) -> Image:
    if picture.mode == "F":
        raise InputError("floating-point pixels have no set range; save the image with 8 or 16 bits")
    if picture.mode.startswith("I"):
        pixels = (np.asarray(picture).clip(0, 65535) >> 8).astype(np.uint8)
    elif picture.mode in ("1", "L", "LA"):
        pixels = np.array(picture.convert("L"))
    else:
        colour = np.asarray(picture if picture.mode in ("RGB", "RGBA") else picture.convert("RGBA"))
        return cast("Image", cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY if grey else cv2.COLOR_RGB2BGR))
    return pixels if grey else cast("Image", cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR))
