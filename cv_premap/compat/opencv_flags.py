"""Command lines in the style of OpenCV's training programs, as tutorials really type them."""

from __future__ import annotations

import difflib
import math
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from cv_premap.errors import InputError

# Blogs turn a hyphen into an en dash, an em dash or a minus sign.
_DASHES = "-\u2013\u2014\u2212"


@dataclass(frozen=True)
class Flag:
    """One flag. Its value is stored under `key`; with no key it is accepted, and `help` says why not used."""

    name: str
    key: str | None
    kind: Callable[[str], Any] | None  # int, float, str or any converter; None takes no value
    help: str
    metavar: str = ""
    bare: Any = None  # if set, the value may be left out and is then this
    old_names: tuple[str, ...] = ()  # what older programs called it


@dataclass
class ParsedFlags:
    """The values that were given, and a line for each liberty taken in reading them."""

    values: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def wants_help(words: Sequence[str]) -> bool:
    """Whether to print the usage. Among other flags, -h is the height."""
    return list(words) in ([], ["-h"]) or any(word in ("--help", "-help") for word in words)


def usage(synopsis: str, flags: Sequence[Flag]) -> str:
    """The help text: the synopsis, then every flag that has an effect."""
    rows = [(f"  {flag.name} {flag.metavar}", flag.help) for flag in flags if flag.key]
    indent = max(len(left) for left, _ in rows) + 2
    lines = [
        textwrap.fill(text, 110, initial_indent=left.ljust(indent), subsequent_indent=" " * indent)
        for left, text in rows
    ]
    return "\n".join([synopsis, "", *lines])


def parse_flags(words: Sequence[str], flags: Sequence[Flag]) -> ParsedFlags:
    """Read a command line. An unknown flag or an unusable value raises InputError."""
    known = {_fold(name): flag for flag in flags for name in (flag.name, *flag.old_names)}
    parsed = ParsedFlags()
    set_by_own_name: set[str] = set()
    waiting = list(words)
    while waiting:
        typed, equals, attached = waiting.pop(0).partition("=")
        flag = known.get(_fold(typed))
        if flag is None:
            raise InputError(_unknown(typed, flags))
        text = attached if equals else _take_value(flag, waiting, known)
        as_typed = typed if text is None else f"{typed} {text}"
        is_own_name = _fold(typed) == _fold(flag.name)
        if flag.key is None:
            parsed.notes.append(f"{as_typed} is ignored: {flag.help}")
        elif flag.key in set_by_own_name and not is_own_name:
            parsed.notes.append(f"{as_typed} is ignored, because {flag.name} is given too")
        else:
            if typed != flag.name:
                parsed.notes.append(f"{typed} is taken as {flag.name}")
            value = _convert(flag, text, parsed.notes)
            if parsed.values.get(flag.key, value) != value:
                parsed.notes.append(f"{flag.name} is given more than once; {as_typed} is used")
            parsed.values[flag.key] = value
            if is_own_name:
                set_by_own_name.add(flag.key)
    return parsed


def _fold(word: str) -> str:
    return word.lstrip(_DASHES).lower()


def _take_value(flag: Flag, waiting: list[str], known: dict[str, Flag]) -> str | None:
    if flag.kind is None:
        return None
    # A dashless word is a value even if it spells a flag: tutorials call their folders data and info.
    if waiting and not (waiting[0].startswith(tuple(_DASHES)) and _fold(waiting[0]) in known):
        return waiting.pop(0)
    if flag.bare is None:
        raise InputError(f"{flag.name} needs a value")
    return None


def _convert(flag: Flag, text: str | None, notes: list[str]) -> Any:
    if text is None:
        return True if flag.kind is None else flag.bare
    if flag.kind is None:
        raise InputError(f"{flag.name} takes no value")
    if flag.kind not in (int, float):
        return flag.kind(text)
    number = _number(flag.name, text)
    if flag.kind is float:
        return number
    if not number.is_integer():
        notes.append(f"{flag.name} {text} is taken as {int(number)}")
    return int(text) if text.isdecimal() else int(number)


def _number(name: str, text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        hint = " (write decimals with a point, and no thousands separator)" if "," in text else ""
        raise InputError(f"{name} needs a number, not '{text}'{hint}")
    return number


def _unknown(typed: str, flags: Sequence[Flag]) -> str:
    names = {_fold(name): flag.name for flag in flags if flag.key for name in (flag.name, *flag.old_names)}
    is_dashed = typed.startswith(tuple(_DASHES))
    nearest = difflib.get_close_matches(_fold(typed), names, n=1, cutoff=0.0 if is_dashed else 0.7)
    if nearest:
        return f"unknown flag {typed}; the nearest is {names[nearest[0]]} (--help lists them all)"
    return f"'{typed}' is not a flag or a flag's value; a path with spaces needs quotes"
