"""Keeping what native libraries print out of a command's standard output and error."""

from __future__ import annotations

import ctypes
import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

_MOST_COPIES = 4096  # a free value comes up long before this, unless another thread took it
_PROTECT_FROM_CLOSE = 2


@contextmanager
def native_output_discarded() -> Iterator[None]:
    """Only what Python writes gets through. OpenCV, FFmpeg and GStreamer print addresses whole."""
    with ExitStack() as stack:
        nowhere = stack.enter_context(open(os.devnull, "wb"))
        for name, number in (("stdout", 1), ("stderr", 2)):
            stream, real = getattr(sys, name), os.dup(number)
            stream.flush()
            stack.callback(os.close, real)
            stack.callback(os.dup2, real, number)
            if _descriptor(stream) == number:
                copy = open(real, "w", 1, stream.encoding, stream.errors, closefd=False)  # noqa: SIM115
                stack.callback(_close, copy)
                stack.callback(setattr, sys, name, stream)
                setattr(sys, name, copy)
            _lead_nowhere(number, nowhere.fileno())
        # C's own buffers must empty while they still lead nowhere.
        stack.callback(ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).fflush, None)
        yield


def _lead_nowhere(number: int, nowhere: int) -> None:
    if sys.platform != "win32":
        os.dup2(nowhere, number)
        return
    import msvcrt

    # OpenCV and FFmpeg have C libraries of their own, which keep the handle that they found at their start.
    # `dup2` closes it, and they would then print into the next file to get its value. So it is taken again.
    handle = msvcrt.get_osfhandle(number)
    os.dup2(nowhere, number)
    copies = [number]
    while msvcrt.get_osfhandle(copies[-1]) != handle and len(copies) < _MOST_COPIES:
        copies.append(os.dup(nowhere))
    for copy in copies[1:-1]:
        os.close(copy)
    # A library that starts from now on finds this handle, so it too must outlive the descriptor.
    current = ctypes.c_void_p(msvcrt.get_osfhandle(number))
    ctypes.windll.kernel32.SetHandleInformation(current, _PROTECT_FROM_CLOSE, _PROTECT_FROM_CLOSE)


def _descriptor(stream: io.TextIOBase) -> int | None:
    try:
        return stream.fileno()
    except OSError:  # it is not a file
        return None


def _close(stream: io.TextIOWrapper) -> None:
    with suppress(OSError):  # its reader has left, which the failed write has already reported
        stream.close()
