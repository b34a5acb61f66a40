"""A model's class names and training options: their checks, and their form in a storage file."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any
from urllib.parse import quote, unquote

import numpy as np

from cv_premap.errors import InputError

Plain = bool | int | float | str | tuple["Plain", ...] | None
Options = Mapping[str, Plain]

NO_OPTIONS: Options = MappingProxyType({})
MAX_TEXT = 300  # characters; escaped, they still fit the 4,096 bytes that cv2.FileStorage allows a string

_KEYWORD = re.compile(r"(?!type_id$)[A-Za-z]\w*", re.ASCII)  # storage files reserve type_id
_CONSTANTS = {"True": True, "False": False, "None": None}  # which storage files have no type for
_UNDECODED = "\ufffd"  # what reading makes of bytes in another encoding
# cv2.FileStorage reads no one spelling of quotes and backslashes in all of its syntaxes.
_UNSAFE = "%\"'\\" + _UNDECODED


def checked_names(names: Sequence[str]) -> tuple[str, ...]:
    if isinstance(names, str) or len(names) == 0:
        raise InputError("the class names must be a sequence of one or more names")
    for name in names:
        if not isinstance(name, str) or not 0 < len(name) <= MAX_TEXT:
            raise InputError(f"a class name must be text of 1 to {MAX_TEXT} characters, not {name!r}")
    if len(set(names)) < len(names):
        raise InputError("two classes have the same name")
    return tuple(map(str, names))


def checked_options(options: Mapping[str, Any]) -> Options:
    """A read-only copy, with tuples for lists and Python's numbers for NumPy's."""
    for keyword in options:
        if not _KEYWORD.fullmatch(keyword):
            raise InputError(f"{keyword!r} cannot be the keyword of a training option")
    return MappingProxyType({keyword: _plain(keyword, value) for keyword, value in options.items()})


def names_to_tree(names: Sequence[str]) -> list[dict[str, str]]:
    return [{"name": _escaped(name)} for name in names]


def names_from_tree(tree: Any) -> tuple[str, ...]:
    if not isinstance(tree, list) or not all(isinstance(_member(item, "name"), str) for item in tree):
        raise InputError("each of the <classes> needs a <name>; put quotes around a number or several words")
    return tuple(_unescaped(item["name"]) for item in tree)


def options_to_tree(options: Options) -> dict[str, Any]:
    return {keyword: _value_to_tree(value) for keyword, value in options.items()}


def options_from_tree(tree: Any) -> Options:
    if tree and not isinstance(tree, dict):
        raise InputError("<trainingOptions> is not a map")
    return {keyword: _value_from_tree(value) for keyword, value in (tree or {}).items()}


def _plain(keyword: str, value: Any) -> Plain:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, list | tuple):
        return tuple(_plain(keyword, item) for item in value)
    if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, str) and len(value) <= MAX_TEXT:
        return value
    raise InputError(f"the training option {keyword} must hold finite numbers or short text, not {value!r}")


def _value_to_tree(value: Plain) -> Any:
    if isinstance(value, tuple):
        # Bare members would not do: XML cannot tell a sequence of one number from that number.
        return [{"value": _value_to_tree(item)} for item in value]
    if value is None or isinstance(value, bool):
        return str(value)
    return _escaped(value) if isinstance(value, str) else value


def _value_from_tree(tree: Any) -> Any:
    if isinstance(tree, list):
        return tuple(_value_from_tree(_member(item, "value", item)) for item in tree)
    return _CONSTANTS.get(tree, _unescaped(tree)) if isinstance(tree, str) else tree


def _member(tree: Any, key: str, default: Any = None) -> Any:
    return tree.get(key, default) if isinstance(tree, dict) else default


def _escaped(text: str) -> str:
    """Percent-encodes only what could be misread, so that ordinary text in any script stays legible."""
    if text in _CONSTANTS:
        return f"%{ord(text[0]):X}{text[1:]}"
    return "".join(
        quote(letter, errors="surrogatepass") if letter in _UNSAFE or not letter.isprintable() else letter
        for letter in text
    )


def _unescaped(text: str) -> str:
    if _UNDECODED in text:
        raise InputError(f"{text!r} has a letter in an unknown encoding; save the file as UTF-8")
    try:
        return unquote(text, errors="surrogatepass")
    except UnicodeDecodeError:
        raise InputError(f"{text!r} has a % that starts no UTF-8 character; write % itself as %25") from None
