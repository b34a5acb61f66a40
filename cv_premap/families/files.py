"""Loading and saving a cascade of any family. This is the one place that lists the families."""

from __future__ import annotations

from xml.etree.ElementTree import Element

from cv_premap.errors import InputError
from cv_premap.families.model_paths import model_path
from cv_premap.families.opencv import file_format as opencv_format
from cv_premap.families.opencv import old_format as opencv_old_format
from cv_premap.families.protocol import Cascade
from cv_premap.storage.files import FilePath, Source, entry_tree, path_of, read_entry, write_storage

__all__ = ["load_cascade", "model_path", "save_cascade"]


def load_cascade(source: Source) -> Cascade:
    """The checked model in a file (by path or name), in a file's content as bytes, or in a cv2.FileNode."""
    path = path_of(source)
    if path is not None:
        source = path = model_path(path)
    entry = read_entry(source)
    try:
        return _from_entry(entry)
    except InputError as error:
        raise InputError(str(error), path) from None


def save_cascade(model: Cascade, path: FilePath, *, old_format: bool = False) -> None:
    """Write the model, all or nothing, in the syntax that the extension names."""
    try:
        tree = model.file_tree(old_format)
    except InputError as error:
        raise InputError(str(error), path) from None
    write_storage(path, "cascade", tree)


def _from_entry(entry: Element) -> Cascade:
    if entry.tag == "params" or entry.find("weakClassifiers") is not None:
        raise InputError("this is a training checkpoint, not a cascade; the trainer's result is cascade.xml")
    if entry.find("formatVersion") is not None:
        from cv_premap.families.premapped import file_format as premapped_format

        return premapped_format.from_tree(entry_tree(entry, None))
    if opencv_old_format.is_old_format(entry):
        return opencv_old_format.from_entry(entry)
    if entry.find("stages") is not None:
        return opencv_format.from_entry(entry)
    raise InputError(f"this is not a cascade: <{entry.tag}> has no <stages>")
