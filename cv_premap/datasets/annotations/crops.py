"""Pictures that each show one object and nothing else."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from cv_premap.datasets.annotations.classes import Wanted, choose_classes
from cv_premap.datasets.annotations.records import Box, Reading, Sheet
from cv_premap.datasets.layout import BACKGROUND_FOLDER, part_named
from cv_premap.errors import InputError
from cv_premap.wording import some


def read_crops(pictures: Sequence[Sheet], source: Path, label: Wanted) -> Reading:
    """The subfolders of a folder serve as classes, if any are asked for."""
    reading = Reading("crops", are_crops=True)
    classes = [""] * len(pictures)
    if source.is_dir() and pictures:
        classes = _subfolders(pictures, source)
    subfolders = sorted(set(classes) - {""})
    if label is not None:
        chosen = choose_classes(subfolders, label, source)[1]
    else:
        for name in filter(BACKGROUND_FOLDER.fullmatch, subfolders):
            raise InputError(
                f"holds backgrounds too, in {name}/; name the folder of the objects alone", source
            )
        if len(subfolders) > 1:
            reading.notes.append(
                f"the subfolders are one class, unless they are named with -class: {some(subfolders, 9)}"
            )
    whole = Box(0, 0, 1, 1)
    for sheet, name in zip(pictures, classes, strict=True):
        if label is None or name in chosen:
            sheet.boxes, sheet.in_fractions = [whole if label is None else whole._replace(name=name)], True
            reading.sheets.append(sheet)
    return reading


def _subfolders(pictures: Sequence[Sheet], source: Path) -> list[str]:
    """The first folder below the source that each picture is in, passing over the folder of its part."""
    folders = [os.path.dirname(sheet.picture) for sheet in pictures]
    names = {}
    for folder, sheet in dict(zip(folders, pictures, strict=True)).items():
        below = Path(os.path.relpath(folder or ".", source)).parts
        names[folder] = next((name for name in below if not sheet.part or part_named(name) != sheet.part), "")
    return [names[folder] for folder in folders]
