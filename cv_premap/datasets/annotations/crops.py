"""Pictures that each show one object and nothing else."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from cv_premap.datasets.annotations.records import Annotations, Box, choose_label
from cv_premap.datasets.lists import ListedImage
from cv_premap.errors import InputError

_BACKGROUND_FOLDERS = {
    "n",
    "neg",
    "negative",
    "negatives",
    "negative_images",
    "bg",
    "background",
    "backgrounds",
}


def read_crops(images: Sequence[ListedImage]) -> Annotations:
    annotations = Annotations(are_crops=True)
    for entry in images:
        if size := annotations.measure(entry):
            annotations.add(entry.path, entry.origin, entry.line, [Box(0, 0, *size)])
    return annotations


def read_crop_folder(folder: Path, images: Sequence[ListedImage], label: str | None) -> Annotations:
    """The crops in a folder. Its subfolders serve as labels."""
    depth = len(folder.parts)
    subfolders = {entry.path.parts[depth] for entry in images if len(entry.path.parts) > depth + 1}
    if label is not None:
        chosen = choose_label(subfolders, label, folder)
        annotations = read_crops([entry for entry in images if entry.path.parts[depth] == chosen])
        annotations.label = chosen
        return annotations
    for name in sorted(subfolders):
        if name.lower() in _BACKGROUND_FOLDERS:
            raise InputError(
                f"holds backgrounds too, in {name}/; name the folder of the objects alone", folder
            )
    return read_crops(images)
