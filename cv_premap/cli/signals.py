"""Ending a command in good order at the first signal, and at once at the second."""

from __future__ import annotations

import os
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from cv_premap.cli.guard import INTERRUPTED

_HANGUP = getattr(signal, "SIGHUP", None)
_ECHO = 0.05  # seconds; tools such as `timeout` send one signal twice, to the process and to its group


@contextmanager
def stop_on_signal() -> Iterator[threading.Event]:
    """Ctrl-C, SIGTERM or SIGHUP sets the event, so that work can end between frames.

    A thread hears the signals, since Python's handlers wait while the main thread is inside OpenCV.
    """
    stop = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield stop
        return
    numbers = [signal.SIGINT, signal.SIGTERM]
    if _HANGUP and signal.getsignal(_HANGUP) != signal.SIG_IGN:  # nohup keeps its meaning
        numbers.append(_HANGUP)
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    listener = threading.Thread(target=_listen, args=(receiver, numbers, stop), daemon=True)
    listener.start()
    with ExitStack() as stack:
        stack.callback(listener.join)
        stack.enter_context(sender)
        stack.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(sender.fileno()))
        for number in numbers:
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: None))
        yield stop


def _listen(receiver: socket.socket, numbers: list[signal.Signals], stop: threading.Event) -> None:
    first = 0.0
    with receiver:
        while heard := receiver.recv(1):
            if heard[0] not in numbers:
                continue
            if not stop.is_set():
                first = time.monotonic()
                stop.set()
            elif heard[0] != _HANGUP and time.monotonic() - first > _ECHO:  # a closing terminal sends several
                os._exit(INTERRUPTED)
