"""Numbers and names as messages, logs and pages give them."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

# Control characters, and those that change the direction of the text after them.
_DISRUPTIVE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('x') else 's'}"


def plain(number: float, digits: int = 2) -> str:
    """With at least this many significant digits, and never an exponent."""
    if abs(number) >= 10 ** (digits - 1):
        return f"{number:,.0f}"
    return np.format_float_positional(number, digits, fractional=False, trim="-")


def legible(name: str) -> str:
    """A user's name for something, with escapes for characters that would garble the text around it."""
    return _DISRUPTIVE.sub(lambda found: repr(found[0])[1:-1], name)


def some(names: Sequence[str], most: int = 100) -> str:
    return ", ".join(map(legible, names[:most])) + (", ..." if len(names) > most else "")
