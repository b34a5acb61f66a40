"""Checked reading of the entries in a model's file."""

from __future__ import annotations

import base64
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from cv_premap.arrays import Array, Size
from cv_premap.errors import InputError
from cv_premap.families.frozen import frozen_array

Tree = dict[str, Any]

_PIECE = 4000  # characters; cv2.FileStorage refuses a string of 4,096


def entry(tree: Any, key: str) -> Any:
    if not isinstance(tree, dict) or key not in tree:
        raise InputError(f"<{key}> is missing")
    return tree[key]


def sequence(tree: Any, key: str) -> list[Any]:
    if not isinstance(items := entry(tree, key), list):
        raise InputError(f"<{key}> is not a sequence")
    return items


def column(trees: Sequence[Any], key: str, dtype: DTypeLike, shape: tuple[int, ...] = ()) -> Array:
    """The numbers under `key` in each tree, one tree a row."""
    entries = [entry(tree, key) for tree in trees]
    try:
        values = np.array(entries, np.float64).reshape(len(trees), *shape)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"<{key}> must hold {shape[0] if shape else 1} number(s)") from None
    return frozen_array(values, f"<{key}> entries", dtype, values.shape)


def numbers(tree: Any, key: str, dtype: DTypeLike, *shape: int) -> Any:
    """One Python number, or a tuple of them if a length is given."""
    values = column([tree], key, dtype, shape)[0].tolist()
    return tuple(values) if shape else values


def size(tree: Any, key: str) -> Size:
    width, height = numbers(tree, key, np.int32, 2)
    return width, height


def encoded(values: Array) -> list[str]:
    """An array as pieces of base64, which load far faster than numerals."""
    text = base64.b64encode(values.astype(values.dtype.newbyteorder("<")).tobytes()).decode()
    return [text[start : start + _PIECE] for start in range(0, len(text), _PIECE)]


def decoded(tree: Any, key: str, dtype: DTypeLike, shape: tuple[int, ...]) -> Array:
    pieces, stored = entry(tree, key), np.dtype(dtype).newbyteorder("<")
    try:
        data = base64.b64decode("".join(pieces), validate=True)
    except (TypeError, ValueError):
        raise InputError(f"<{key}> is not base64") from None
    if len(data) != (wanted := math.prod(shape) * stored.itemsize):
        raise InputError(f"<{key}> holds {len(data):,} bytes, but its count needs {wanted:,}")
    return np.frombuffer(data, stored).reshape(shape)
