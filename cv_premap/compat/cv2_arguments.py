"""Checks on the arguments of cv2's calls, with the error codes that cv2 gives."""

from __future__ import annotations

import functools
import reprlib
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import cv2
import numpy as np

from cv_premap.arrays import Image, Ints, Size
from cv_premap.errors import InputError

BAD_ARGUMENT = -5
BAD_CHANNELS = -15
NULL_POINTER = -27
OUT_OF_RANGE = -211
ASSERTION = -215

MAX_IMAGE_PIXELS = 1_000_000_000
MAX_IMAGE_SIDE = 1_000_000

NO_SIZE = (0, 0)

_INT_LIMIT = 1 << 31
_INTS = range(-_INT_LIMIT, _INT_LIMIT)
_BYTES = np.dtype(np.uint8)  # quicker to compare with than the type
_NO_PIXELS = np.empty((0, 0), np.uint8)

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class CascadeError(cv2.error, InputError):
    """A call that cannot be served. It is a cv2.error, with the `code` that cv2 would give."""

    def __init__(self, message: str, code: int = BAD_ARGUMENT) -> None:
        Exception.__init__(self, message)
        self.code = code
        self.msg = self.err = message


class ArgumentTypeError(CascadeError, TypeError):
    """An argument of the wrong type, which cv2 reports as a cv2.error or a TypeError, by call."""


def raises_cv2_errors(call: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Turn a call's refusals, and arguments that do not fit its signature, into cv2.error."""

    @functools.wraps(call)
    def checked(*args: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        try:
            return call(*args, **keywords)
        except CascadeError:
            raise
        except InputError as error:
            raise CascadeError(str(error), OUT_OF_RANGE) from None
        except TypeError as error:
            if error.__traceback__ and error.__traceback__.tb_next is None:  # the call was never entered
                raise ArgumentTypeError(str(error)) from None
            raise

    return checked


def as_int(value: Any, name: str, default: int) -> int:
    """A 32-bit integer; None is the default."""
    if value is None:
        return default
    if (type(value) is int or _is_integer(value)) and -_INT_LIMIT <= value < _INT_LIMIT:
        return int(value)
    raise ArgumentTypeError(f"{name} must be a 32-bit integer, not {_briefly(value)}")


def as_float(value: Any, name: str, default: float) -> float:
    """A real number; None is the default."""
    if value is None:
        return default
    if type(value) is float:
        return value
    if isinstance(value, (float, np.floating)) or (_is_integer(value) and abs(int(value)) < 1e300):
        return float(value)
    raise ArgumentTypeError(f"{name} must be a number, not {_briefly(value)}")


def as_size(value: Any, name: str) -> Size:
    """A width and height, whole but perhaps floats. None is (0, 0), which means no limit."""
    if value is None or value is NO_SIZE:
        return NO_SIZE
    try:
        width, height = value
        size = int(width), int(height)
        if size == (width, height) and size[0] in _INTS and size[1] in _INTS:
            return size
    except (TypeError, ValueError, OverflowError):
        pass
    raise ArgumentTypeError(f"{name} must be two whole numbers, (width, height), not {_briefly(value)}")


def as_search(min_score: Any, min_size: Any, max_size: Any) -> tuple[float | None, Size | None, Size | None]:
    """The settings of `detect`, each of which may be None."""
    score = None if min_score is None else as_float(min_score, "min_score", 0)
    if score != score:
        raise CascadeError("min_score must be a number, not NaN")
    smallest = None if min_size is None else as_size(min_size, "min_size")
    return score, smallest, None if max_size is None else as_size(max_size, "max_size")


def as_array(image: Any) -> np.ndarray[Any, Any]:
    """An image argument as an array. None, which cv2.imread gives for a bad file, has no pixels."""
    if isinstance(image, np.ndarray):
        return image
    if image is None:
        return _NO_PIXELS
    if isinstance(image, cv2.UMat):
        return as_array(image.get())
    raise ArgumentTypeError(f"image must be a NumPy array, not {type(image).__name__}")


def as_image(array: np.ndarray[Any, Any]) -> Image:
    """The array as uint8 (h, w), (h, w, 3) or (h, w, 4)."""
    if array.dtype != _BYTES:
        raise CascadeError(f"image must be uint8, not {array.dtype}; scale it to 0..255 first", ASSERTION)
    if array.ndim < 2 or array.size == 0:
        return _NO_PIXELS
    if array.ndim > 3:
        raise CascadeError(f"image has shape {array.shape}; pass one image at a time", ASSERTION)
    height, width = array.shape[:2]
    if height * width > MAX_IMAGE_PIXELS or height > MAX_IMAGE_SIDE or width > MAX_IMAGE_SIDE:
        limits = f"{MAX_IMAGE_PIXELS:,} pixels and {MAX_IMAGE_SIDE:,} a side"
        raise CascadeError(f"image is {width}x{height}; the limits are {limits}", OUT_OF_RANGE)
    if array.ndim == 2 or array.shape[2] in (3, 4):
        return array
    if array.shape[2] == 1:
        return array[:, :, 0]
    code = BAD_CHANNELS if array.shape[2] <= 128 else BAD_ARGUMENT
    raise CascadeError(f"image has shape {array.shape}; it must be grey, BGR or BGRA, channels last", code)


def as_boxes(rectangles: Any) -> Ints:
    """Whole-number rectangles as int32 (n, 4)."""
    try:
        boxes = np.asarray(() if rectangles is None else rectangles)
    except ValueError:
        raise ArgumentTypeError("each rectangle must be four integers: x, y, w, h") from None
    if boxes.size == 0:
        return np.empty((0, 4), np.int32)
    if boxes.dtype.kind not in "iu" or boxes.shape[1:] != (4,):
        raise ArgumentTypeError("each rectangle must be four integers: x, y, w, h")
    if boxes.dtype != np.int32 and not -_INT_LIMIT <= int(boxes.min()) <= int(boxes.max()) < _INT_LIMIT:
        raise ArgumentTypeError("the rectangles' numbers must fit in 32 bits")
    return np.ascontiguousarray(boxes, np.int32)


def _is_integer(value: Any) -> bool:
    """Subclasses count, such as an IntEnum's members, but cv2 refuses a bool."""
    return isinstance(value, (int, np.integer)) and type(value) is not bool


def _briefly(value: Any) -> str:
    """For a message. An image passed in the wrong place would fill the screen."""
    if isinstance(value, np.ndarray) and value.size > 4:
        return f"an array of shape {value.shape}"
    try:
        return reprlib.repr(value)[:80]
    except ValueError:  # Python prints no integer of thousands of digits
        return "so large a number"
