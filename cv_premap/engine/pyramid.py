"""The one image pyramid: planes, and layers resampled from them on demand."""

from __future__ import annotations

import enum
import threading
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from cv_premap import kernels
from cv_premap.arrays import Array, Image
from cv_premap.kernels.scan_records import COLOURS
from cv_premap.kernels.scan_records import LAYER as LAYER

if TYPE_CHECKING:
    from cv_premap.kernels.scan import Pyramid

Workspace = TypeVar("Workspace")


class Colours(enum.IntEnum):
    """Which planes a feature family reads. cython_ext/engine/records.pxd describes them, and LAYER."""

    GREY = COLOURS["GREY"]
    TONE = COLOURS["TONE"]
    OPPONENT = COLOURS["OPPONENT"]


class _Workspaces(threading.local):
    def __init__(self) -> None:
        self.by_kind: dict[type[Any], Any] = {}


_workspaces = _Workspaces()


def workspace(kind: type[Workspace]) -> Workspace:
    """The calling thread's memory for resampling and scanning. Each instruction set has its own kind."""
    by_kind = _workspaces.by_kind
    own: Workspace = by_kind.get(kind) or by_kind.setdefault(kind, kind())
    return own


def make_pyramid(image: Image, colours: Colours, levels: int = 1) -> Pyramid:
    """The planes of a grey, BGR or BGRA image. They are filled in by the first scan or cut."""
    return kernels.scan.Pyramid(image, colours, levels)


def as_pixels(image: Image) -> Image:
    """As the kernels take an image: (height, width, channels), with each row contiguous."""
    pixels = image[:, :, None] if image.ndim == 2 else image
    return pixels if pixels[0].flags.c_contiguous else np.ascontiguousarray(pixels)


def cut_layers(pyramid: Pyramid, layers: Array) -> Image:
    """The pixels of one or more layers of equal size: (layers, planes, height, width)."""
    crops = np.empty((len(layers), pyramid.planes, layers["height"][0], layers["width"][0]), np.uint8)
    pyramid.cut(layers, crops, workspace(kernels.scan.Workspace))
    return crops
