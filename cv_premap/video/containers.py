"""Whether a video file is as long as its container says, which cv2 does not tell."""

from __future__ import annotations

import os
import struct
from collections.abc import Callable
from typing import BinaryIO

_MATROSKA = b"\x1a\x45\xdf\xa3"
_FIRST_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free", b"skip")
_ASF = b"\x30\x26\xb2\x75"
_ASF_PROPERTIES = b"\xa1\xdc\xab\x8c\x47\xa9\xcf\x11"
_FLV_SIZE = b"\x00\x08filesize\x00"
_TS_SYNC = b"\x47"
_TS_PACKETS = ((188, 0), (192, 4), (204, 0))  # each kind's length, and where its sync byte is
_GIF_END, _GIF_TAIL = b"\0;", 256  # some files have a few bytes after their end
_HEAD = 1 << 16
_TAIL = 4096


def is_whole(path: str) -> bool:
    """False if the container shows that the file's end is missing. Some, such as MPEG-PS, cannot."""
    size = os.path.getsize(path)
    with open(path, "rb") as file:
        head = file.read(_HEAD)
        if head.startswith(_ASF):  # whose packets are padded with zeros
            return not breaks_off(path)
        file.seek(max(0, size - _TAIL))
        if not any(file.read()):  # a download that broke off may have its full length, in zeros
            return False
        if head[4:8] in _FIRST_BOXES:
            return _parts_fit(file, size, _box_end)
        if head.startswith(_MATROSKA):
            return _parts_fit(file, size, _element_end)
        if head.startswith(b"RIFF"):
            return _parts_fit(file, size, _chunk_end)
        if head.startswith(b"FLV"):
            return _flv_is_whole(file, size, head)
    return not breaks_off(path)


def breaks_off(path: str) -> bool:
    """Whether a WMV, GIF or transport stream is cut off, which their durations do not show."""
    with open(path, "rb") as file:
        head = file.read(_HEAD)
        if head.startswith(b"GIF8"):
            file.seek(max(0, os.path.getsize(path) - _GIF_TAIL))
            return _GIF_END not in file.read()
    if head.startswith(_ASF):
        return os.path.getsize(path) < _asf_size(head)
    for length, sync in _TS_PACKETS:
        if head[sync::length].startswith(_TS_SYNC * 5):
            return os.path.getsize(path) % length != 0
    return False


def _parts_fit(file: BinaryIO, size: int, part_end: Callable[[BinaryIO], int]) -> bool:
    end = 0
    while end < size:
        file.seek(end)
        before, end = end, part_end(file)
        if end < before + 8:
            return False
    return end == size


def _box_end(file: BinaryIO) -> int:
    start, header = file.tell(), file.read(16)
    length = int.from_bytes(header[:4], "big")
    return start + (int.from_bytes(header[8:], "big") if length == 1 else length)


def _element_end(file: BinaryIO) -> int:
    """After a four-byte name comes a length whose leading zero bits say how many bytes it takes."""
    start, header = file.tell(), file.read(12).ljust(12, b"\0")
    width = 9 - header[4].bit_length()
    length = int.from_bytes(header[4 : 4 + width], "big") % (1 << 7 * width)
    is_unstated = length == (1 << 7 * width) - 1  # the file was written to a pipe
    return file.seek(0, os.SEEK_END) if is_unstated else start + 4 + width + length


def _chunk_end(file: BinaryIO) -> int:
    start, length = file.tell(), int.from_bytes(file.read(8)[4:], "little")
    return file.seek(0, os.SEEK_END) if length == 0xFFFFFFFF else start + 8 + length + length % 2


def _asf_size(head: bytes) -> int:
    """The size in the file's properties, or 0 if they mark it as a broadcast, which has none."""
    properties = head.partition(_ASF_PROPERTIES)[2].ljust(84, b"\0")
    return 0 if properties[80] & 1 else int.from_bytes(properties[32:40], "little")


def _flv_is_whole(file: BinaryIO, size: int, head: bytes) -> bool:
    """The metadata may state the size. Also, each tag is followed by its own length."""
    (stated,) = struct.unpack(">d", head.partition(_FLV_SIZE)[2][:8].ljust(8, b"\0"))
    file.seek(size - 4)
    length = int.from_bytes(file.read(), "big")
    if size < stated or length > size - 4:
        return False
    file.seek(size - 4 - length)
    return int.from_bytes(file.read(4)[1:], "big") + 11 == length
