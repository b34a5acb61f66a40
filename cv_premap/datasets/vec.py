"""OpenCV's .vec files of grey samples."""

from __future__ import annotations

import math
import os
import struct
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from cv_premap.arrays import Image, Size
from cv_premap.datasets.lists import files_under, read_bytes
from cv_premap.errors import InputError
from cv_premap.storage.atomic import open_atomically

_HEADER = struct.Struct("<iihh")  # count, pixels a sample, two unused


def read_vec(
    source: str | os.PathLike[str], size: Size | None = None, problems: list[str] | None = None
) -> Image:
    """The samples (n, h, w) of a file, or of all .vec files in a folder.

    The format stores the area of a sample but not its shape. Without `size`, that is judged from the pixels.
    Given a list of `problems`, a folder's empty and damaged files are named there and left out.
    """
    paths = [os.fspath(source)]
    if Path(source).is_dir():
        paths = [path for path in files_under(source) if path.lower().endswith(".vec")]
        if not paths:
            raise InputError("holds no .vec files", source)
    parts, faults = [], []
    for path in paths:
        try:
            rows = _read_rows(path)
        except InputError as error:
            faults.append(str(error))
            continue
        width, height = size = size or _likely_size(rows)
        if rows.shape[1] != width * height:
            likely_width, likely_height = _likely_size(rows)
            raise InputError(
                f"its samples have {rows.shape[1]} pixels, probably {likely_width}x{likely_height}, but "
                f"{width}x{height} has {width * height}; give the -w and -h that the file was made with",
                path,
            )
        parts.append(rows.reshape(-1, height, width))
    if faults and (problems is None or not parts):
        raise InputError("\n".join(faults))
    if problems is not None:
        problems += faults
    return np.concatenate(parts)


def write_vec(path: str | os.PathLike[str], samples: Iterable[Image]) -> int:
    """Write grey samples of one size, as they come, and return how many there were."""
    count = area = 0
    with open_atomically(path) as file:
        file.write(_HEADER.pack(0, 0, 0, 0))
        for sample in samples:
            if sample.ndim != 2 or (count and sample.size != area):
                raise InputError("samples must be grey and all of one size", path)
            file.write(b"\0" + sample.astype("<i2").tobytes())
            count, area = count + 1, sample.size
        if not count:
            raise InputError("there are no samples to write", path)
        file.seek(0)
        file.write(_HEADER.pack(count, area, 0, 0))
    return count


def _read_rows(path: str) -> Image:
    """Samples as (n, area). The header's count is often wrong, so the file's length decides."""
    data = read_bytes(path)
    if len(data) < _HEADER.size:
        raise InputError("too short to be a .vec file" if data else "is empty", path)
    claimed, area, _, _ = _HEADER.unpack_from(data)
    if claimed < 0 or not 0 < area <= 1 << 24:
        raise InputError("not a .vec file", path)
    length = 1 + 2 * area
    count = (len(data) - _HEADER.size) // length
    if not count:
        raise InputError("holds no samples", path)
    records = np.frombuffer(data, np.uint8, count * length, _HEADER.size).reshape(count, length)
    if records[:, 0].any():
        first = np.flatnonzero(records[:, 0])[0] + 1
        raise InputError(f"not a .vec file, or damaged from sample {first} on", path)
    return records[:, 1::2].copy()


def _likely_size(rows: Image) -> Size:
    """The shape under which each pixel is most like the one below it."""
    area = rows.shape[1]
    root = math.isqrt(area)
    widths = [width for width in range(max(root // 3, 1), min(3 * root, area - 1) + 1) if area % width == 0]
    widths.sort(key=lambda width: abs(width - root))
    some = rows[:200].astype(np.int16)

    def roughness(width: int) -> float:
        return float(np.abs(some[:, width:] - some[:, :-width]).sum() / (area - width))

    width = min(widths, key=roughness, default=area)
    return width, area // width
