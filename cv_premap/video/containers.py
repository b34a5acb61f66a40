"""Whether a video file is as long as its container says, which cv2 does not tell."""

from __future__ import annotations

import os
from typing import BinaryIO

_MATROSKA = b"\x1a\x45\xdf\xa3"
_TAIL = 4096


def is_whole(path: str) -> bool:
    """True for an MP4, QuickTime, Matroska or WebM file with nothing missing at its end."""
    size = os.path.getsize(path)
    with open(path, "rb") as file:
        start = file.read(8)
        if start[4:] != b"ftyp" and start[:4] != _MATROSKA:
            return False
        part_end = _box_end if start[4:] == b"ftyp" else _element_end
        end = 0
        while end < size:
            file.seek(end)
            before, end = end, part_end(file)
            if end < before + 8:
                return False
        file.seek(max(0, size - _TAIL))
        # A download that broke off may have its full length, in zeros.
        return end == size and any(file.read())


def _box_end(file: BinaryIO) -> int:
    start, header = file.tell(), file.read(16)
    length = int.from_bytes(header[:4], "big")
    return start + (int.from_bytes(header[8:], "big") if length == 1 else length)


def _element_end(file: BinaryIO) -> int:
    """After a four-byte name comes a length whose leading zero bits say how many bytes it takes."""
    start, header = file.tell(), file.read(12).ljust(12, b"\0")
    width = 9 - header[4].bit_length()
    return start + 4 + width + int.from_bytes(header[4 : 4 + width], "big") % (1 << 7 * width)
