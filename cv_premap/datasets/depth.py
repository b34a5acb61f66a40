"""Pixels of more than 8 bits, brought to 8."""

from __future__ import annotations

import numpy as np

from cv_premap.arrays import Array, Image

_WHITE = 65535
_STUCK_SHARE = 1e-4


def to_eight_bits(pixels: Array) -> Image:
    """The highest 8 of the bits in use. Cameras store 10 to 14 bits in 16, and the file does not say so."""
    shift = max(_bits_in_use(pixels) - 8, 0)
    return np.asarray((pixels >> shift).clip(0, 255), np.uint8)


def _bits_in_use(pixels: Array) -> int:
    top = int(pixels.max())
    if top == _WHITE and np.count_nonzero(pixels == _WHITE) <= max(3, _STUCK_SHARE * pixels.size):
        top = int(pixels.max(initial=0, where=pixels != _WHITE))  # a few pixels are marked as faulty
    if 255 < top < _WHITE // 2:
        low = pixels.astype(np.uint8)
        if not low.any() or (low == pixels >> 8).all():  # a dark picture that was widened from 8 bits
            return 16
    return max(top, 0).bit_length()
