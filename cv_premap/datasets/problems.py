"""Telling the user what could not be used."""

from __future__ import annotations

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Sequence

_PLACE = re.compile(r"(.*?)(?::(\d+))?: ")
_MOST_PLACES = 200


def summarise(problems: Sequence[str], most: int = 20) -> str:
    """The count of problems and a list of them; empty if there are none."""
    if not problems:
        return ""
    what = "unreadable image or bad box" if len(problems) == 1 else "unreadable images or bad boxes"
    return f"{len(problems)} {what}:{listed(problems, most)}"


def listed(problems: Sequence[str], most: int = 20) -> str:
    """The first problems, each on a new line, and the files and lines of the rest."""
    more = [f"and {len(problems) - most} more{_places(problems[most:])}"] if len(problems) > most else []
    return "\n  ".join(["", *problems[:most], *more])


def _places(problems: Sequence[str]) -> str:
    lines: dict[str, set[int]] = defaultdict(set)
    for match in filter(None, map(_PLACE.match, problems)):
        lines[match[1]].update([int(match[2])] if match[2] else [])
    places = []
    for path, numbers in lines.items():
        name = os.path.basename(path)
        for _, group in itertools.groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0]):
            run = [number for _, number in group]
            places.append(f"{name}:{run[0]}" + (f"-{run[-1]}" if len(run) > 1 else ""))
        places += [] if numbers else [name]
    cut = ", ..." if len(places) > _MOST_PLACES else ""
    return f", in {', '.join(places[:_MOST_PLACES])}{cut}" if places else ""
