"""Progress bars, shown only to a person at a terminal."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TextIO, TypeVar

from cv_premap.libraries import is_installed

Item = TypeVar("Item")


def tracked(items: Iterable[Item], total: int | None, unit: str, wanted: bool = True) -> Iterator[Item]:
    """The items, counted on standard error with their rate."""
    if not wanted or not sys.stderr.isatty() or not is_installed("tqdm"):
        yield from items
        return
    from tqdm import tqdm

    with tqdm(items, total=total, unit=f" {unit}", leave=False, delay=0.3, dynamic_ncols=True) as bar:
        yield from bar


@contextmanager
def progress_bar(label: str, total: int, file: TextIO | None) -> Iterator[Callable[[int], object]]:
    """A bar on `file`, if that is a terminal. Call what it yields with each amount of new work done."""
    if not (file and file.isatty() and is_installed("tqdm")):
        yield lambda amount: None
        return
    from tqdm import tqdm

    with tqdm(desc=label, total=total, file=file, leave=False, unit="", dynamic_ncols=True) as bar:
        yield bar.update


def print_above_bars(text: str, file: TextIO | None) -> None:
    if is_installed("tqdm"):
        from tqdm import tqdm

        tqdm.write(text, file)
    else:
        print(text, file=file)
