"""Digests that identify pictures by what they hold, and not by their names or their place in a list."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from weakref import WeakKeyDictionary

from cv_premap.datasets.lists import ListedImage
from cv_premap.datasets.pictures import Picture
from cv_premap.datasets.spill import loaded

_known: WeakKeyDictionary[Picture, bytes] = WeakKeyDictionary()  # so that a run reads each file once for this


def content_digests(pictures: Sequence[Picture]) -> list[bytes]:
    """Of each file's bytes or each array's pixels. All files that cannot be read have the same one."""
    for picture in pictures:
        if picture not in _known:
            _known[picture] = hashlib.sha256(_content(picture)).digest()
    return [_known[picture] for picture in pictures]


def combined(items: Iterable[bytes]) -> str:
    """One digest of all the items, whatever their order."""
    parts = sorted(hashlib.sha256(item).digest() for item in items)
    return f"sha256:{hashlib.sha256(b''.join(parts)).hexdigest()}"


def _content(picture: Picture) -> bytes:
    if not isinstance(picture.content, ListedImage):
        return loaded(picture.content).tobytes()
    with suppress(OSError, ValueError):
        if picture.content.path.is_file():
            return picture.content.path.read_bytes()
    return b""
