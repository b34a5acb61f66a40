"""The size of a JPEG, and whether it is whole. Decoders fill a missing part with grey, or refuse too much."""

from __future__ import annotations

import io
import re
import struct

END_MARKER = b"\xff\xd9"
_SCAN_HEADER = re.compile(rb"\xff\xda\x00(?:\x08\x01..|\x0a\x02.{4}|\x0c\x03.{6}|\x0e\x04.{8})...", re.DOTALL)
_COEFFICIENTS = 64
_LONGEST_ZERO_RUN = 64
# Arbitrary data, also after each restart marker, at which a decoder would look for more.
_NOISE = bytes(range(37, 250, 3))
_FILLER = _NOISE + b"".join(bytes([0xFF, 0xD0 + index]) + _NOISE for index in range(8))


def without_end(data: bytes) -> bytes:
    """The file without what is left of its end marker, or the zeros of a download that broke off."""
    bare = data.rstrip(b"\0")
    return (bare if len(data) - len(bare) > _LONGEST_ZERO_RUN else data).rstrip(b"\xff")


def is_complete(body: bytes, first_scan: int) -> bool:
    """Whether a file without its end marker holds every pixel: then what follows it changes none.

    `first_scan` is where the compressed data begins, which is past any thumbnail.
    """
    import PIL.Image

    try:
        plain, filled = (PIL.Image.open(io.BytesIO(body + more + END_MARKER)) for more in (b"", _FILLER))
        if plain.tobytes() != filled.tobytes():
            return False
    except OSError:
        return False
    # A progressive file may have been cut between two scans. Each names the coefficients that it finishes.
    headers = _SCAN_HEADER.findall(body, body.rfind(b"\xff\xda", 0, first_scan))
    finished = sum(header[4] * (header[-2] - header[-3] + 1) for header in headers if not header[-1] & 15)
    return "progressive" not in plain.info or finished >= _COEFFICIENTS * len(plain.getbands())


def plain_size(start: bytes) -> tuple[int, int] | None:
    """The width and height of an ordinary JPEG with no EXIF, if its first bytes show them; else None.

    Labels need the size of every picture, and this takes a tenth of Pillow's time.
    """
    place, size = 2, None
    while start[:2] == b"\xff\xd8" and place + 10 <= len(start) and start[place] == 0xFF:
        marker, length, bits, height, width = struct.unpack_from(">BHBHH", start, place + 1)
        if marker == 0xDA:  # the first scan, which ends the header
            return size
        if marker in (0xC0, 0xC2) and bits == 8 and width and height and start[place + 9] in (1, 3):
            size = width, height
        elif marker not in (0xE0, 0xDB, 0xC4, 0xDD, 0xFE):  # JFIF, tables and comments
            return None
        place += 2 + length
    return None
