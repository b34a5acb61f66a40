"""Keeping what native libraries print out of a command's standard output and error."""

from __future__ import annotations

import ctypes
import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress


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
            os.dup2(nowhere.fileno(), number)
        # C's own buffers must empty while they still lead nowhere.
        stack.callback(ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).fflush, None)
        yield


def _descriptor(stream: io.TextIOBase) -> int | None:
    try:
        return stream.fileno()
    except OSError:  # it is not a file
        return None


def _close(stream: io.TextIOWrapper) -> None:
    with suppress(OSError):  # its reader has left, which the failed write has already reported
        stream.close()
