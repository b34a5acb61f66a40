"""Storage trees as XML elements, and back.

Elements are what the XML parser makes, so a reader that takes them can skip the cost of a tree.
"""

from __future__ import annotations

import json
import math
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

ITEM = "_"  # the tag of a sequence's members
TYPE_KEY = "type_id"

_decode_json = json.JSONDecoder().raw_decode
_SPECIAL_REALS = {".inf": math.inf, "+.inf": math.inf, "-.inf": -math.inf, ".nan": math.nan}


def to_tree(element: Element) -> Any:
    """Dicts, lists, numbers and strings. A run of one number is that number, and an empty run is []."""
    if len(element) == 0:
        return _parse_text(element.text or "")
    if element[0].tag == ITEM:
        return [to_tree(child) for child in element]
    return {child.tag: to_tree(child) for child in element}


def to_element(tag: str, tree: Any) -> Element:
    """The inverse of `to_tree`, for a tree that `plain` returned or JSON held."""
    element = Element(tag)
    if isinstance(tree, dict):
        element.extend([to_element(key, value) for key, value in tree.items() if key != TYPE_KEY])
        if TYPE_KEY in tree:
            element.set(TYPE_KEY, str(tree[TYPE_KEY]))
    elif not isinstance(tree, list):
        element.text = scalar_text(tree)
    elif is_run(tree):
        element.text = " ".join(map(scalar_text, tree))
    else:
        element.extend([to_element(ITEM, item) for item in tree])
    return element


def plain(tree: Any) -> Any:
    """The tree with its NumPy values, tuples and booleans as lists and numbers."""
    if isinstance(tree, dict):
        return {key: plain(value) for key, value in tree.items()}
    if isinstance(tree, list | tuple) or (isinstance(tree, np.ndarray) and tree.ndim > 1):
        return [plain(item) for item in tree]
    if isinstance(tree, np.ndarray | np.generic):
        values = np.ravel(tree).tolist()
        if tree.dtype == np.float32:  # nine digits name a float32 exactly
            values = [float(f"{value:.9g}") for value in values]
        elif tree.dtype == np.bool_:
            values = list(map(int, values))
        return values if tree.ndim else values[0]
    return int(tree) if isinstance(tree, bool) else tree


def is_run(items: list[Any]) -> bool:
    """Whether a sequence holds numbers only."""
    return all(isinstance(item, int | float) for item in items)


def scalar_text(value: Any) -> str:
    """A number or string as XML and YAML spell it."""
    if isinstance(value, str):
        is_word = value.isidentifier() and _parse_token(value) == value
        return value if is_word else json.dumps(value, ensure_ascii=False)
    if isinstance(value, float) and not math.isfinite(value):
        return ".Nan" if math.isnan(value) else ".Inf" if value > 0 else "-.Inf"
    return repr(value)


def _parse_text(text: str) -> Any:
    text = text.strip()
    if text.startswith('"'):
        try:
            return json.loads(text)
        except ValueError:
            return text.strip('"')
    values = _plain_numbers(text) or [_parse_token(token) for token in text.split()]
    return values[0] if len(values) == 1 else values


def _plain_numbers(text: str) -> list[Any] | None:
    """A run as we write it is a JSON list but for its commas, and parses at that speed."""
    if text[:1] not in "-0123456789" or "," in text or "]" in text:
        return None
    try:
        return _decode_json(f"[{text.replace(' ', ',')}]")[0]  # type: ignore[no-any-return]
    except ValueError:
        return None


def _parse_token(token: str) -> int | float | str:
    try:
        return int(token) if token.lstrip("+-").isdigit() else float(token)
    except ValueError:
        return _SPECIAL_REALS.get(token.lower(), token)
