"""Progress bars, shown only to a person at a terminal."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def tracked(items: Iterable[Item], total: int | None, unit: str, wanted: bool = True) -> Iterator[Item]:
    """The items, counted on standard error with their rate."""
    if not wanted or not sys.stderr.isatty():
        yield from items
        return
    from tqdm import tqdm

    with tqdm(items, total=total, unit=f" {unit}", leave=False, delay=0.3, dynamic_ncols=True) as bar:
        yield from bar
