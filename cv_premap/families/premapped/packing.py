"""Weak classifiers in a file: a column of base64 for each field."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from cv_premap.arrays import Array
from cv_premap.families.fields import Tree, decoded, encoded, numbers
from cv_premap.families.premapped.model import WEAK

# The key in the file for each field of WEAK that is stored.
REGRESSOR_COLUMNS = {"block": "blocks", "coefficients": "coefficients", "gain": "gains", "offset": "offsets"}
WEAK_COLUMNS = REGRESSOR_COLUMNS | {"reference": "references", "floor": "rejectBelow", "table": "leafValues"}


def pack(records: Array, columns: Mapping[str, str]) -> Tree:
    return {"count": len(records)} | {key: encoded(records[name]) for name, key in columns.items()}


def unpack(tree: Any, columns: Mapping[str, str]) -> Array:
    count = numbers(tree, "count", np.int32)
    # The lengths are checked first, so that a false count reserves no memory.
    data = {
        name: decoded(tree, key, WEAK[name].base, (count, *WEAK[name].shape)) for name, key in columns.items()
    }
    records = np.zeros(count, WEAK)
    for name, values in data.items():
        records[name] = values
    return records
