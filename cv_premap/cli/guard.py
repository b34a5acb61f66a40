"""How every command ends when something goes wrong: one message and a non-zero exit code."""

from __future__ import annotations

import io
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from cv_premap.errors import InputError, InputWarning
from cv_premap.libraries import MissingLibraryError
from cv_premap.video.names import without_secrets

FAILED = 1
INTERRUPTED = 130  # the shell's codes for SIGINT and SIGPIPE
PIPE_CLOSED = 141


def run_guarded(program: str, command: Callable[[], int]) -> int:
    """The command's exit code, with failures that the user can mend printed in place of a traceback."""
    # Pillow warns of images that are well within our own limit.
    warnings.filterwarnings("ignore", message="Image size .* exceeds limit")
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # file names need not fit the terminal's encoding
    try:
        with _input_warnings_as_notes(program):
            code = command()
        sys.stdout.flush()
        return code
    except KeyboardInterrupt:
        print(f"{program}: interrupted", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        # The reader, such as `head`, has left. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except (InputError, MissingLibraryError) as error:
        problem = str(error)
    except OSError as error:
        problem = str(InputError(error.strerror or str(error), error.filename and str(error.filename)))
    except MemoryError:
        problem = "out of memory"
    print(f"{program}: error: {without_secrets(problem)}", file=sys.stderr)
    return FAILED


@contextmanager
def _input_warnings_as_notes(program: str) -> Iterator[None]:
    usual = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
        if issubclass(category, InputWarning):
            print(f"{program}: {message}", file=sys.stderr)
        else:
            usual(message, category, *place, **more)

    warnings.showwarning = show
    try:
        yield
    finally:
        warnings.showwarning = usual
