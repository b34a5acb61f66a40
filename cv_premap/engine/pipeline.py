"""Ordered work on an executor, with a bound on how much is in flight."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import TypeVar

from cv_premap.engine import threads

Item = TypeVar("Item")
Result = TypeVar("Result")


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], executor: Executor, ahead: int
) -> Generator[Result, None, None]:
    """`function` of each item, in order. Unlike Executor.map, it holds at most `ahead` items at a time."""
    pending: deque[Future[Result]] = deque()
    source = iter(items)
    try:
        while True:
            try:
                pending.append(executor.submit(function, next(source)))
            except StopIteration:
                break
            except Exception:
                # Work that was read before the source failed is still delivered.
                while pending:
                    yield pending.popleft().result()
                raise
            # Giving out finished work at once keeps the delay on a live camera to a frame.
            while pending and (len(pending) >= ahead or pending[0].done()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def threaded_map(
    function: Callable[[Item], Result], items: Iterable[Item], count: int | None = None
) -> Generator[Result, None, None]:
    """`ordered_map` with an item to a thread, which is cheaper than sharing each item among all threads.

    `count` is the number of items, if known: when they are few, each still gets all the threads.
    """
    workers = threads.getNumThreads()
    if count is not None and (count < workers or workers == 1):
        yield from map(function, items)
        return

    with ThreadPoolExecutor(workers) as executor:
        yield from ordered_map(threads.one_thread()(function), items, executor, 2 * workers + 1)
