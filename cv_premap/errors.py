"""The error for input that the user can mend."""

from __future__ import annotations

import os


class InputError(ValueError):
    """A file or setting cannot be used. Commands print the message alone and exit non-zero."""

    def __init__(
        self, problem: str, path: str | os.PathLike[str] | None = None, line: int | None = None
    ) -> None:
        place = "" if path is None else f"{os.fspath(path)}{'' if line is None else f':{line}'}: "
        super().__init__(place + problem)


class InputWarning(UserWarning):
    """Part of an input was not used, or not as written. Commands print the message alone and go on."""
