"""Checks on the files that a command is about to write."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from cv_premap.errors import InputError


def prepare_outputs(outputs: Sequence[Path], inputs: Iterable[str | os.PathLike[str]]) -> None:
    """Refuse outputs that would overwrite an input or each other, then make their folders."""
    identities: dict[object, Path] = {}
    for path in outputs:
        identity = _identity(path) or os.path.realpath(path)
        if identity in identities:
            raise InputError("two outputs would be written to this one file", path)
        if path.is_dir():
            raise InputError("is a folder; name a file to write", path)
        identities[identity] = path
    if any(isinstance(identity, tuple) for identity in identities):
        for source in inputs:
            if clash := identities.get(_identity(source)):
                raise InputError("is an input, and will not be overwritten; choose another output", clash)
    for folder in {path.parent for path in outputs if not path.exists()}:
        folder.mkdir(parents=True, exist_ok=True)
        if not os.access(folder, os.W_OK):
            raise PermissionError(errno.EACCES, "cannot write in this folder", os.fspath(folder))


def _identity(path: str | os.PathLike[str]) -> tuple[int, int | str] | None:
    """What stays the same through links and other spellings of an existing file's name."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino or os.path.realpath(path)  # some file systems number no files
