"""Images that do not fit in memory, kept as raw pixels in a temporary file."""

from __future__ import annotations

import io
import shutil
import tempfile
import threading
import weakref
from dataclasses import dataclass

import cv2
import numpy as np

from cv_premap.arrays import Image
from cv_premap.errors import InputError


class SpillFile:
    """Serves any number of threads. The file is made on first use, and is gone however the program ends.

    It is read rather than mapped, because mapped pages would count as the program's memory.
    """

    def __init__(self) -> None:
        self._file: io.BufferedRandom | None = None
        self._size = 0
        self._lock = threading.Lock()

    def add(self, image: Image) -> Spilled:
        """Raises InputError if the disk is full."""
        with self._lock:
            try:
                file = self._opened()
                file.seek(self._size)
                file.write(np.ascontiguousarray(image).data)
                file.flush()
            except OSError as error:
                raise InputError(
                    f"training cannot write its temporary file here ({error.strerror}); "
                    "make room, or name another folder in the environment variable TMPDIR",
                    tempfile.gettempdir(),
                ) from None
            self._size += image.nbytes
            return Spilled(self, self._size - image.nbytes, image.shape)

    def read(self, offset: int, shape: tuple[int, ...]) -> Image:
        image = np.empty(shape, np.uint8)
        with self._lock:
            file = self._opened()
            file.seek(offset)
            file.readinto(image.data)
        return image

    def _opened(self) -> io.BufferedRandom:
        if self._file is None:
            self._file = tempfile.TemporaryFile(prefix="cv-premap-")  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        return self._file


@dataclass(frozen=True, slots=True)
class Spilled:
    """An image in a spill file. Its mirror image shares the same bytes."""

    file: SpillFile
    offset: int
    shape: tuple[int, ...]
    is_mirrored: bool = False

    def tobytes(self) -> bytes:
        return loaded(self).tobytes()


def loaded(content: Image | Spilled) -> Image:
    if not isinstance(content, Spilled):
        return content
    image = content.file.read(content.offset, content.shape)
    return cv2.flip(image, 1) if content.is_mirrored else image


def mirrored(content: Image | Spilled) -> Image | Spilled:
    if isinstance(content, Spilled):
        return Spilled(content.file, content.offset, content.shape, not content.is_mirrored)
    return cv2.flip(content, 1)


def free_disk_bytes() -> int:
    """Where spill files are made."""
    return shutil.disk_usage(tempfile.gettempdir()).free
