"""PNG files reduced to the chunks that say how the picture looks."""

from __future__ import annotations

import io
import os
from typing import BinaryIO

SIGNATURE = b"\x89PNG\r\n\x1a\n"
BIT_DEPTH_OFFSET = 24
_UNUSED = (b"tEXt", b"zTXt", b"iTXt", b"iCCP")  # Pillow refuses a file in which one of these is large
_PIXELS = (b"IDAT", b"fdAT")
_NO_PIXELS = b"\0\0\0\0IDAT\0\0\0\0"


def essentials(file: BinaryIO, with_pixels: bool) -> io.BytesIO:
    """The file without its text, and with its EXIF data in the header even if that came after the pixels."""
    size = file.seek(0, os.SEEK_END)
    file.seek(len(SIGNATURE))
    header: list[bytes] = [SIGNATURE]
    body: list[bytes] = []
    while len(start := file.read(8)) == 8:
        kind, rest = start[4:], min(int.from_bytes(start[:4], "big") + 4, size)  # the data and a checksum
        if kind in _UNUSED or (kind in _PIXELS and not with_pixels):
            file.seek(rest, os.SEEK_CUR)
            body += [_NO_PIXELS] * (kind in _PIXELS and not body)
        else:
            in_header = kind == b"eXIf" or not (body or kind in _PIXELS)
            (header if in_header else body).extend((start, file.read(rest)))
        if kind == b"IEND" or not kind.isalpha():
            break
    return io.BytesIO(b"".join(header + body))
