import os
import signal
from pathlib import Path

import pytest

from cv_premap import kernels
from cv_premap.engine import threads


@pytest.fixture(scope="session")
def shared():
    """The folder of real data sets (data/) and real users' files (files/)."""
    folder = os.environ.get("CV_PREMAP_DATA")
    if not folder:
        pytest.skip("needs real data: set CV_PREMAP_DATA to its folder")
    return Path(folder)


@pytest.fixture(scope="session", autouse=True)
def signals_reach_children():
    """Under nohup or in the background some signals are ignored. A child inherits that, but not a handler."""
    for number in (getattr(signal, name) for name in ("SIGINT", "SIGHUP") if hasattr(signal, name)):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture(params=kernels.available())
def isa(request):
    """Runs a test on every instruction set. Make detectors and trainers inside the test."""
    before = kernels.active()
    kernels.use(request.param)
    yield request.param
    kernels.use(before)


@pytest.fixture(autouse=True)
def default_threads():
    yield
    threads.setNumThreads(-1)
