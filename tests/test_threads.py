import itertools
import threading
import time

import cv2
import numpy as np
import pytest

import cv_premap
from cv_premap.engine import threads


@pytest.fixture(autouse=True)
def restore_cv2s_count():
    before = cv2.getNumThreads()
    yield
    cv2.setNumThreads(before)


def most_at_once(mapping, expected):
    """How many items were in work together. With fewer threads than `expected`, the barrier times out."""
    together, working, counts = threading.Barrier(expected, timeout=20), set(), []

    def work(item):
        working.add(item)
        together.wait()
        time.sleep(0.005)  # long enough for a thread too many to show itself
        counts.append(len(working))
        working.remove(item)

    list(mapping(work, range(4 * expected)))
    return max(counts)


@pytest.mark.parametrize("mapping", [threads.parallel_map, threads.threaded_map])
def test_as_many_threads_work_as_cv2_is_set_to(mapping):
    for count in (4, 1, 3, 2):
        cv2.setNumThreads(count)
        assert most_at_once(mapping, count) == count
    threads.setNumThreads(3)
    assert most_at_once(mapping, 3) == 3
    threads.setNumThreads(-1)
    assert most_at_once(mapping, 2) == 2


@pytest.mark.parametrize(("count", "sharing"), [(1, 0), (2, 2), (3, 3)])
def test_a_detection_is_shared_among_as_many_threads_as_cv2_is_set_to(count, sharing, monkeypatch):
    together, scanning, share = threading.Barrier(count, timeout=20), set(), threads.share

    def watched_share(work, wanted):
        def watched_work():
            scanning.add(threading.get_ident())
            together.wait()
            work()

        share(watched_work, wanted)

    monkeypatch.setattr(threads, "share", watched_share)
    cv2.setNumThreads(count)
    cv_premap.CascadeClassifier("haarcascade_frontalface_alt2.xml").detect(np.zeros((240, 320), np.uint8))
    assert len(scanning) == sharing


def test_a_limit_lasts_for_its_block_and_zero_means_one():
    threads.setNumThreads(5)
    with threads.limited_to(3):
        assert threads.getNumThreads() == 3
    assert threads.getNumThreads() == 5
    threads.setNumThreads(0)
    assert threads.getNumThreads() == 1


def test_work_is_shared_and_results_keep_their_order():
    threads.setNumThreads(3)
    together = threading.Barrier(3, timeout=20)

    def square(number):
        together.wait()
        return number**2, threads.free_threads()

    assert threads.parallel_map(square, range(9)) == [(number**2, 1) for number in range(9)]


def test_the_earliest_error_is_raised():
    threads.setNumThreads(3)
    with pytest.raises(ValueError, match="'b'"):
        threads.parallel_map(int, ["1", "b", "c", "4"])


def test_both_maps_use_the_pool_and_start_no_more_threads():
    threads.setNumThreads(3)
    most_at_once(threads.threaded_map, 3)
    existing = set(threading.enumerate())
    for mapping in (threads.parallel_map, threads.threaded_map) * 5:
        assert set(mapping(lambda _: threading.current_thread(), range(20))) <= existing


def test_closing_an_endless_map_finishes_the_items_in_hand():
    threads.setNumThreads(2)
    started, finished = [], []

    def work(item):
        started.append(item)
        time.sleep(0.01)
        finished.append(item)

    results = threads.threaded_map(work, itertools.count())
    next(results)
    results.close()
    assert sorted(started) == sorted(finished) and len(started) <= 5


def test_a_busy_executor_does_not_hold_up_another():
    released = threading.Event()
    with threads.PoolExecutor(8) as busy, threads.PoolExecutor(1) as other:
        waits = [busy.submit(released.wait, 20) for _ in range(8)]
        other.submit(released.set)
        assert all(wait.result() for wait in waits)
