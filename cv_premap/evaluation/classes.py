"""Deciding which of a model's classes answer for which of a data set's."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from cv_premap.datasets.annotations.classes import class_key
from cv_premap.errors import InputError


class ClassPair(NamedTuple):
    name: str
    found: Sequence[int]  # labels of the model
    true: Sequence[int]  # labels of the data set


def pair_classes(model_names: Sequence[str], true_names: Sequence[str]) -> list[ClassPair]:
    """The classes that both sides name, in any case.

    Names do not matter where the data set has none, or where each side has only one.
    """
    if not true_names:
        name = model_names[0] if len(model_names) == 1 else "object"
        return [ClassPair(name, range(len(model_names)), [0])]
    if len(model_names) == len(true_names) == 1:
        return [ClassPair(true_names[0], [0], [0])]
    wanted = [_label_of(name, model_names) for name in true_names]
    pairs = [
        ClassPair(name, [label], [index for index, match in enumerate(wanted) if match == label])
        for label, name in enumerate(model_names)
        if label in wanted
    ]
    if not pairs:
        remedy = "; choose one with --class" if len(model_names) == 1 else ""
        raise InputError(
            f"the model finds {', '.join(model_names)}, but the labels are {', '.join(true_names)}{remedy}"
        )
    return pairs


def _label_of(name: str, names: Sequence[str]) -> int | None:
    if name in names:
        return names.index(name)
    return next((label for label, other in enumerate(names) if class_key(other) == class_key(name)), None)
