"""Weak classifiers in a file: a column of base64 for each field, which loads far faster than numerals."""

from __future__ import annotations

import base64
from collections.abc import Mapping
from typing import Any

import numpy as np

from cv_premap.arrays import Array
from cv_premap.errors import InputError
from cv_premap.families.premapped.fields import Tree, entry, numbers
from cv_premap.families.premapped.model import WEAK

# The key in the file for each field of WEAK that is stored.
REGRESSOR_COLUMNS = {"block": "blocks", "coefficients": "coefficients", "gain": "gains", "offset": "offsets"}
WEAK_COLUMNS = REGRESSOR_COLUMNS | {"reference": "references", "floor": "rejectBelow", "table": "leafValues"}

_PIECE = 4000  # characters; cv2.FileStorage refuses a string of 4,096


def pack(records: Array, columns: Mapping[str, str]) -> Tree:
    tree: Tree = {"count": len(records)}
    for name, key in columns.items():
        text = base64.b64encode(records[name].astype(_stored_type(name)).tobytes()).decode()
        tree[key] = [text[start : start + _PIECE] for start in range(0, len(text), _PIECE)]
    return tree


def unpack(tree: Any, columns: Mapping[str, str]) -> Array:
    count = numbers(tree, "count", np.int32)
    # The lengths are checked first, so that a false count reserves no memory.
    data = {name: _decoded(tree, key, count, WEAK[name].itemsize) for name, key in columns.items()}
    records = np.zeros(count, WEAK)
    for name, values in data.items():
        records[name] = np.frombuffer(values, _stored_type(name)).reshape(records[name].shape)
    return records


def _stored_type(name: str) -> np.dtype[Any]:
    stored: np.dtype[Any] = WEAK[name].base.newbyteorder("<")
    return stored


def _decoded(tree: Any, key: str, count: int, row_bytes: int) -> bytes:
    pieces = entry(tree, key)
    try:
        data = base64.b64decode("".join(pieces), validate=True)
    except (TypeError, ValueError):
        raise InputError(f"<{key}> is not base64") from None
    if len(data) != count * row_bytes:
        raise InputError(
            f"<{key}> holds {len(data):,} bytes, but <count> is {count} and each takes {row_bytes}"
        )
    return data
