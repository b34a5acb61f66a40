"""The one pool of threads, how many of them may work, and the ways to hand them work.

The kernels release the GIL, so Python threads are enough. `share` puts several threads on one scan.
`parallel_map` and `threaded_map` give each thread whole items, through a `PoolExecutor`.
"""

from __future__ import annotations

import functools
import operator
import os
import queue
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from typing import Any, TypeVar

import cv2

Item = TypeVar("Item")
Result = TypeVar("Result")


class _Pool:
    """Daemon threads: unlike ThreadPoolExecutor's, they still serve threads that outlive the main one."""

    def __init__(self) -> None:
        self.tasks: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self.lock = threading.Lock()
        self.size = 0
        self.reserved = 0  # by open executors, so that none of them waits for another's work to end

    def reserve(self, threads: int) -> None:
        """A negative count gives threads back."""
        with self.lock:
            self.reserved += threads

    def offer(self, task: Callable[[], object], copies: int) -> None:
        with self.lock:
            while self.size < max(copies, self.reserved):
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
# OpenCV sets its own pool up at the first such call, under a lock that a fork must not catch held.
cv2.getNumThreads()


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


class PoolExecutor(Executor):
    """Starts tasks in order, on at most `threads` threads of the pool. Use it in a `with` block.

    No task starts after one has failed, so read the results in order. Leaving the block drops the tasks
    that have not started, and waits for those that have.
    """

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._waiting: deque[tuple[Future[Any], Callable[[], object]]] = deque()
        self._changed = threading.Condition()
        self._serving = 0  # threads asked of the pool, whether or not they have come yet
        self._running = 0  # tasks
        self._stopped = False
        _pool.reserve(threads)

    def submit(self, function: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        future: Future[Result] = Future()
        with self._changed:
            self._waiting.append((future, functools.partial(function, *args, **kwargs)))
            if self._serving < self._threads:
                self._serving += 1
                _pool.offer(self._serve, 1)
        return future

    def join_in(self) -> None:
        """Run waiting tasks on the calling thread too, until none is left."""
        with self._changed:
            self._serving += 1
        with one_thread():
            self._serve()

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        with self._changed:
            self._stopped = True
            _pool.reserve(-self._threads)
            self._threads = 0
            self._changed.wait_for(lambda: self._running == 0 or not wait)

    def _serve(self) -> None:
        while True:
            with self._changed:
                if self._stopped or not self._waiting:
                    self._serving -= 1
                    return
                future, task = self._waiting.popleft()
                self._running += 1
            try:
                if future.set_running_or_notify_cancel():
                    future.set_result(task())
            except BaseException as error:
                self._stopped = True
                future.set_exception(error)
            finally:
                with self._changed:
                    self._running -= 1
                    self._changed.notify()


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`function` of each item, in order. Raises the error of the earliest item that fails."""
    inputs = list(items)
    threads = min(free_threads(), len(inputs))
    if threads <= 1:
        return [function(item) for item in inputs]
    with PoolExecutor(threads - 1) as executor:
        results = executor.map(function, inputs)
        executor.join_in()
        return list(results)


def threaded_map(
    function: Callable[[Item], Result], items: Iterable[Item], count: int | None = None
) -> Generator[Result, None, None]:
    """A lazy `parallel_map`, for a long or endless source, which the calling thread reads meanwhile.

    An item to a thread is cheaper than sharing each item among all threads. `count` is the number of items,
    if known: when they are few, each still gets all the threads.
    """
    threads = free_threads()
    if count is not None and (count < threads or threads == 1):
        yield from map(function, items)
        return
    with PoolExecutor(threads) as executor:
        # Each thread has an item in hand and one waiting, while one more result is being used.
        yield from ordered_map(function, items, executor, 2 * threads + 1)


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
