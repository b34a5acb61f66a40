"""Checked reading of the entries in a pre-mapped model's file."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from cv_premap.arrays import Array, Size
from cv_premap.errors import InputError
from cv_premap.families.frozen import frozen_array

Tree = dict[str, Any]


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
