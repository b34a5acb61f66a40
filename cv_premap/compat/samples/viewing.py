"""AugmentedScene samples on the screen, or in a picture where there is none."""

from __future__ import annotations

import math
import os
import sys

import cv2

from cv_premap.arrays import Image
from cv_premap.drawing.boxes import contact_sheet

_SHEET_PIXELS = 16e6
_PAGE_PIXELS = 1100 * 700
_CLOSING_KEYS = (27, ord("q"))
_TITLE = "Samples (any key: next page, Esc: close)"


def sheet_of(samples: Image, scale: float) -> Image:
    """All the samples at `scale`, or smaller if the picture would be too large to open."""
    most = math.sqrt(_SHEET_PIXELS / samples.size)
    return contact_sheet(samples, min(scale, math.floor(most) or most))


def show_on_screen(samples: Image, scale: float) -> bool:
    """Page through the samples in a window. False if there is no screen, or nobody at it."""
    # Without a display, OpenCV's Qt window aborts the process instead of raising.
    has_display = sys.platform in ("win32", "darwin") or os.environ.get("DISPLAY")
    if not has_display or not sys.stdout.isatty():
        return False
    page = max(1, int(_PAGE_PIXELS / (samples[0].size * scale**2)))
    try:
        for start in range(0, len(samples), page):
            cv2.imshow(_TITLE, sheet_of(samples[start : start + page], scale))
            if not _wants_more():
                break
        cv2.destroyAllWindows()
    except cv2.error:  # the headless wheel
        return False
    return True


def _wants_more() -> bool:
    # Short waits let Ctrl-C and the window's close button through.
    while (key := cv2.waitKey(100)) < 0:
        if cv2.getWindowProperty(_TITLE, cv2.WND_PROP_VISIBLE) == 0:
            return False
    return key not in _CLOSING_KEYS
