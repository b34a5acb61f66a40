"""Telling which kind of annotations a file or folder holds."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from cv_premap.datasets.annotations import voc, yolo
from cv_premap.datasets.annotations.classes import Wanted, choose_classes
from cv_premap.datasets.annotations.coco import read_coco
from cv_premap.datasets.annotations.crops import read_crop_folder, read_crops
from cv_premap.datasets.annotations.info import read_info
from cv_premap.datasets.annotations.records import Annotations
from cv_premap.datasets.images import is_image_name
from cv_premap.datasets.lists import ListedImage, files_under, read_bytes, read_image_list, read_lines
from cv_premap.errors import InputError

_INFO_NAMES = ("info.dat", "info.lst", "info.txt")


def read_annotations(
    source: str | os.PathLike[str], label: Wanted = None, split: str = "train"
) -> Annotations:
    """The images and boxes of an info.dat, a folder of crops, or a PASCAL VOC, COCO or YOLO data set.

    `label` names the classes to read, as "a,b" or a sequence, or is None for all.
    `split` chooses among the parts of a YOLO data.yaml.
    No image is decoded, so boxes wholly outside theirs are left for `formats.loading.Loader` to find.
    """
    path = Path(source)
    annotations = _read_folder(path, label) if path.is_dir() else _read_file(path, label, split)
    if not annotations.images:
        first = f" that can be read; the first is {annotations.problems[0]}" if annotations.problems else ""
        raise InputError(f"holds no annotated images{first}", path)
    return annotations


def _read_file(path: Path, label: Wanted, split: str) -> Annotations:
    suffix = path.suffix.lower()
    if suffix == ".json":
        return read_coco(path, label)
    if suffix == ".xml":
        return voc.read_voc(path, [os.fspath(path)], label)
    if suffix in (".yaml", ".yml"):
        return yolo.read_yolo_settings(path, label, split)
    if suffix == ".vec" or is_image_name(path):
        raise InputError("expected annotations or a folder, not a .vec file or a single picture", path)
    lines = read_lines(path)
    if xml_files := voc.image_set_files(path, lines):
        return voc.read_voc(path, xml_files, label)
    only_paths = bool(lines) and all(is_image_name(text.rstrip("\"'")) for _, text in lines)
    images = read_image_list(path) if only_paths else []
    if labelled := _read_if_yolo(path, images, label):
        return labelled
    choose_classes((), label, path)
    return read_crops(images) if only_paths else read_info(path, lines)


def _read_folder(folder: Path, label: Wanted) -> Annotations:
    files = files_under(folder)
    annotations = voc.read_voc(folder, _ending_in(".xml", files), label)
    if annotations.images:
        return annotations
    images = [ListedImage(Path(path), folder, None) for path in files if is_image_name(path)]
    if not images and (mirror := yolo.images_folder(folder)):
        images = read_image_list(mirror)
    if labelled := _read_if_yolo(folder, images, label):
        return labelled
    if sheets := voc.sheets_for(folder, files):
        return voc.read_voc(folder, sheets, label)
    indexes = [path for path in files if _is_index(path)]
    if len(indexes) > 1:
        names = ", ".join(os.path.relpath(path, folder) for path in indexes[:5])
        raise InputError(f"holds several annotation files; name one of them: {names}", folder)
    return (
        _read_file(Path(indexes[0]), label, "train") if indexes else read_crop_folder(folder, images, label)
    )


def _read_if_yolo(source: Path, images: Sequence[ListedImage], label: Wanted) -> Annotations | None:
    files = [yolo.label_file(entry.path) for entry in images]
    return yolo.read_yolo(source, images, files, label) if any(files) else None


def _ending_in(suffix: str, paths: Sequence[str]) -> list[str]:
    return [path for path in paths if path.lower().endswith(suffix)]


def _is_index(path: str) -> bool:
    """Whether a file annotates the pictures near it, which then must not be taken for crops."""
    name = os.path.basename(path).lower()
    if not name.endswith(".json"):
        return name in _INFO_NAMES or name.endswith(".info")
    data = read_bytes(path)
    if b'"shapes"' in data and b'"imagePath"' in data:
        raise InputError("LabelMe's format is not read; export it as COCO, PASCAL VOC or YOLO", path)
    return b'"annotations"' in data
