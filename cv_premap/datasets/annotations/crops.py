"""Pictures that each show one object and nothing else."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from cv_premap.datasets.annotations.classes import Wanted, choose_classes
from cv_premap.datasets.annotations.records import Annotations, Box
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


def read_crops(images: Sequence[ListedImage], labels: Sequence[int] = ()) -> Annotations:
    annotations = Annotations(are_crops=True)
    for index, entry in enumerate(images):
        if size := annotations.measure(entry):
            annotations.add(
                entry.path, entry.origin, entry.line, [Box(0, 0, *size, label=labels[index] if labels else 0)]
            )
    return annotations


def read_crop_folder(folder: Path, images: Sequence[ListedImage], label: Wanted) -> Annotations:
    """The crops in a folder. Its subfolders serve as labels."""
    depth = len(folder.parts)
    subfolders = {entry.path.parts[depth] for entry in images if len(entry.path.parts) > depth + 1}
    if label is not None:
        names, labels = choose_classes(subfolders, label, folder)
        chosen = [entry for entry in images if entry.path.parts[depth] in labels]
        annotations = read_crops(chosen, [labels[entry.path.parts[depth]] for entry in chosen])
        annotations.names = names
        return annotations
    for name in sorted(subfolders):
        if name.lower() in _BACKGROUND_FOLDERS:
            raise InputError(
                f"holds backgrounds too, in {name}/; name the folder of the objects alone", folder
            )
    return read_crops(images)
