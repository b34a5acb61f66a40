"""One pool of threads for the kernels, which release the GIL."""

from __future__ import annotations

import operator
import os
import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import cv2

Item = TypeVar("Item")
Result = TypeVar("Result")


class _Pool:
    """Daemon threads: unlike an executor's, they still serve threads that outlive the main one."""

    def __init__(self) -> None:
        self.tasks: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self.lock = threading.Lock()
        self.size = 0

    def offer(self, task: Callable[[], object], copies: int) -> None:
        with self.lock:
            while self.size < copies:
                threading.Thread(target=self.serve, name="cv-premap", daemon=True).start()
                self.size += 1
        for _ in range(copies):
            self.tasks.put(task)

    def serve(self) -> None:
        _state.busy = True
        while True:
            self.tasks.get()()


class _State(threading.local):
    busy = False


_pool = _Pool()
_state = _State()
_chosen: int | None = None


def _forget_pool() -> None:
    global _pool
    _pool = _Pool()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_pool)


def setNumThreads(nthreads: int) -> None:
    """Sets the thread count. As in cv2, 0 means one thread; a negative count follows cv2 again."""
    global _chosen
    _chosen = None if operator.index(nthreads) < 0 else max(1, int(nthreads))


def getNumThreads() -> int:
    return _chosen or max(1, cv2.getNumThreads())


@contextmanager
def limited_to(count: int | None) -> Iterator[None]:
    """Sets the thread count for a while, and cv2's with it. None leaves both alone."""
    global _chosen
    ours, theirs = _chosen, cv2.getNumThreads()
    if count is not None:
        _chosen = count
        cv2.setNumThreads(min(count, theirs))
    try:
        yield
    finally:
        if count is not None:
            _chosen = ours
            cv2.setNumThreads(theirs)


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep the kernels on the calling thread, because it is one of several that already fill the cores."""
    before, _state.busy = _state.busy, True
    try:
        yield
    finally:
        _state.busy = before


def free_threads() -> int:
    """How many threads the caller may use: one, when it is itself a share of parallel work."""
    return 1 if _state.busy else getNumThreads()


def share(work: Callable[[], object], threads: int) -> None:
    """Runs `work` here and offers it to `threads - 1` others, without waiting for them.

    `work` takes its tasks from a common counter, so a thread that comes late finds nothing to do.
    """
    if threads > 1:
        _pool.offer(work, threads - 1)
    work()


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`function` of each item, in order. Raises the error of the earliest item that fails."""
    inputs = list(items)
    threads = min(free_threads(), len(inputs))
    if threads <= 1:
        return [function(item) for item in inputs]
    pending = iter(range(len(inputs)))
    results: dict[int, Result] = {}
    errors: dict[int, BaseException] = {}
    changed = threading.Condition()
    running = 0

    def work() -> None:
        nonlocal running
        while True:
            with changed:
                index = None if errors else next(pending, None)
                if index is None:
                    return
                running += 1
            try:
                results[index] = function(inputs[index])
            except BaseException as error:
                errors[index] = error
            finally:
                with changed:
                    running -= 1
                    changed.notify()

    with one_thread():
        share(work, threads)
    with changed:
        changed.wait_for(lambda: running == 0)
    if errors:
        raise errors[min(errors)]
    return [results[index] for index in range(len(inputs))]
