"""Loading and saving a cascade of any family. This is the one place that lists the families."""

from __future__ import annotations

from typing import NamedTuple
from xml.etree.ElementTree import Element

import cv2

from cv_premap import kernels
from cv_premap.errors import InputError
from cv_premap.families.model_paths import model_path
from cv_premap.families.opencv import file_format as opencv_format
from cv_premap.families.opencv import old_format as opencv_old_format
from cv_premap.families.protocol import Cascade, Detector
from cv_premap.forks import first_use
from cv_premap.kernels.nodes import Nodes, from_element
from cv_premap.storage.files import (
    FilePath,
    Source,
    entry_tree,
    parse_entry,
    parse_plain_entry,
    path_of,
    read_content,
    write_storage,
)

__all__ = ["detector_of", "forget_loaded", "load_cascade", "load_detector", "model_path", "save_cascade"]

# So many of the files loaded last are remembered, as long as they hold no more than this in all.
_REMEMBERED_FILES = 32
_REMEMBERED_BYTES = 32 << 20


class _Loaded(NamedTuple):
    content: bytes
    instruction_set: str
    detector: Detector


# The latest comes first. The list is replaced and never changed, so threads and forks need no lock.
_remembered: list[_Loaded] = []


def load_cascade(source: Source) -> Cascade:
    """The checked model in a file (by path or name), in a file's content as bytes, or in a cv2.FileNode."""
    content, path = _read(source)
    with first_use:
        return _parse(content, path)


def load_detector(source: Source) -> Detector:
    """The detector of `load_cascade`'s model, which is made only once for a file that is loaded often.

    The file is read every time and known by its content, as its size and time can miss a change.
    """
    global _remembered
    content, path = _read(source)
    if isinstance(content, cv2.FileNode):
        return detector_of(load_cascade(content))
    earlier, key = _remembered, (content, kernels.active())
    latest = next((known for known in earlier if known[:2] == key), None)
    if latest is None:
        with first_use:
            latest = _Loaded(*key, _parse(content, path).detector())
    recent = [latest, *(known for known in earlier if known is not latest)][:_REMEMBERED_FILES]
    while sum(len(known.content) for known in recent) > _REMEMBERED_BYTES:
        recent.pop()
    _remembered = recent
    return latest.detector


def detector_of(model: Cascade) -> Detector:
    with first_use:
        return model.detector()


def forget_loaded() -> None:
    """Makes the next load of every file a first one."""
    global _remembered
    _remembered = []


def save_cascade(model: Cascade, path: FilePath, *, old_format: bool = False) -> None:
    """Write the model, all or nothing, in the syntax that the extension names."""
    try:
        tree = model.file_tree(old_format)
    except InputError as error:
        raise InputError(str(error), path) from None
    write_storage(path, "cascade", tree)


def _read(source: Source) -> tuple[bytes | cv2.FileNode, FilePath | None]:
    """The content, and the file that messages should name."""
    if isinstance(source, cv2.FileNode):
        return source, None
    path = path_of(source)
    if path is not None:
        source = path = model_path(path)
    return read_content(source), path


def _parse(content: bytes | cv2.FileNode, path: FilePath | None) -> Cascade:
    entry = parse_plain_entry(content) if isinstance(content, bytes) else None
    element = None
    if entry is None or entry.has("formatVersion"):
        element = parse_entry(content, path)
        entry = from_element(element)
    try:
        return _from_entry(entry, element)
    except InputError as error:
        raise InputError(str(error), path) from None


def _from_entry(entry: Nodes, element: Element | None) -> Cascade:
    """`element` is the same entry, which only a pre-mapped model needs in that form."""
    if entry.tag == "params" or entry.has("weakClassifiers"):
        raise InputError("this is a training checkpoint, not a cascade; the trainer's result is cascade.xml")
    if element is not None and entry.has("formatVersion"):
        from cv_premap.families.premapped import file_format as premapped_format

        return premapped_format.from_tree(entry_tree(element, None))
    if opencv_old_format.is_old_format(entry):
        return opencv_old_format.from_entry(entry)
    if entry.has("stages"):
        return opencv_format.from_entry(entry)
    raise InputError(f"this is not a cascade: <{entry.tag[:40]}> has no <stages>")
