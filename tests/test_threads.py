import threading

import cv2
import pytest

from cv_premap.engine import threads


def test_the_count_follows_cv2_until_it_is_set():
    assert threads.getNumThreads() == max(1, cv2.getNumThreads())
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
