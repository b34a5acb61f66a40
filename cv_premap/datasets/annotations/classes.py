"""Choosing which classes of a data set to read, and numbering them."""

from __future__ import annotations

import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from cv_premap.errors import InputError
from cv_premap.wording import some

Wanted = str | Sequence[str] | None


def class_key(name: str) -> str:
    """Names with the same key are one class."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def choose_classes(
    used: Iterable[str],
    wanted: Wanted,
    source: str | os.PathLike[str] | None,
    declared: Mapping[str, str] | None = None,
) -> tuple[tuple[str, ...], dict[str, int]]:
    """The names of the classes to read, and the index among them of each spelling in `used` that is read.

    `declared` is the set's own table from class numbers to names, whose order comes before the alphabet's.
    """
    declared, counts = declared or {}, Counter(used)
    used = sorted(counts, key=lambda name: (*_in_counting_order(name), -counts[name], name.swapcase()))
    known: dict[str, str] = {}  # the declared spelling, or else the commonest
    for name in (*declared.values(), *used):
        known.setdefault(class_key(name), name.strip())
    if wanted is None:
        present = set(map(class_key, used))
        keys = [key for key in known if key in present]
    else:
        keys = []
        for name in _listed(wanted, known):
            key = class_key(name if class_key(name) in known else declared.get(name.strip(), name))
            if key not in known:
                advice = f"its labels are: {some(sorted(known.values()))}"
                advice = advice if known else "it has no labels, so leave out -class"
                raise InputError(f"has no label {name.strip()!r}; {advice}", source)
            keys.append(key)
            if name in counts:
                known[key] = name.strip()
    index = {key: place for place, key in enumerate(dict.fromkeys(keys))}
    return tuple(known[key] for key in index), {
        name: index[class_key(name)] for name in used if class_key(name) in index
    }


def require_one_class(names: Sequence[str], user: str) -> None:
    """`user` names what cannot tell classes apart, such as "a Haar cascade"."""
    if len(names) > 1:
        raise InputError(
            f"{user} takes one class and there are several; choose one with -class: {some(names)}"
        )


def _in_counting_order(name: str) -> tuple[int, str]:
    key = class_key(name)
    return len(key) if key.isdecimal() else 1 << 30, key


def _listed(wanted: str | Sequence[str], known: Mapping[str, str]) -> list[str]:
    """The names in "a,b". The longest run of parts that is a known name wins, so names may hold commas."""
    if isinstance(wanted, str):
        parts, names = wanted.split(","), []
        while parts:
            runs = (
                count for count in range(len(parts), 1, -1) if class_key(",".join(parts[:count])) in known
            )
            count = next(runs, 1)
            names.append(",".join(parts[:count]))
            del parts[:count]
        wanted = [name for name in names if name.strip()]
    if not wanted:
        raise InputError("the list of classes is empty; leave it out to read them all")
    return [str(name) for name in wanted]
