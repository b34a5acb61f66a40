"""The arguments that `detect` and `evaluate` share."""

from __future__ import annotations

import argparse
import math
import re

from cv_premap.arrays import Size
from cv_premap.engine import threads
from cv_premap.engine.regions import Region, as_region
from cv_premap.errors import InputError

_DAY = 86400


def add_model_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a cascade file, or a name such as person or face")


def add_search_arguments(parser: argparse.ArgumentParser) -> None:
    # Lets a value such as -inf follow its option.
    parser._negative_number_matcher = re.compile(r"-(\.?\d[-\d.,]*(e[-+]?\d+)?|inf)$")
    add = parser.add_argument
    add("--min-score", type=_score, metavar="S", help="the threshold (default: the model's own)")
    add("--min-size", type=_size, metavar="WxH", help="the smallest object, in pixels")
    add("--max-size", type=_size, metavar="WxH", help="the largest object")
    add("--threads", type=positive, metavar="N", help="how many threads (default: all cores)")


def apply_search_arguments(args: argparse.Namespace) -> None:
    if args.min_size and args.max_size and any(map(int.__gt__, args.min_size, args.max_size)):
        raise InputError("--min-size is larger than --max-size")
    if args.threads:
        threads.setNumThreads(args.threads)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1 up, not {text!r}")
    return int(text)


def count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number from 0 up, not {text!r}")
    return int(text)


def seconds(text: str) -> float:
    if not 0 < float(text) <= _DAY:
        raise argparse.ArgumentTypeError(f"expected seconds, above 0 and up to {_DAY}, not {text!r}")
    return float(text)


def region(text: str) -> Region:
    try:
        return as_region(re.split(r"\s*,\s*|\s+", text.strip("()[] ")))
    except InputError:
        hint = "expected x,y,width,height in pixels, such as 100,50,320,240"
        raise argparse.ArgumentTypeError(f"{hint}, not {text!r}") from None


def _score(text: str) -> float:
    try:
        if not math.isnan(score := float(text)):
            return score
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a number, such as 2.5 or -inf, not {text!r}")


def _size(text: str) -> Size:
    match = re.fullmatch(r"\s*([1-9]\d{0,5})\s*[xX\u00d7,]\s*([1-9]\d{0,5})\s*", text)
    if not match:
        raise argparse.ArgumentTypeError(f"expected a width and a height, such as 20x50, not {text!r}")
    return int(match[1]), int(match[2])
