"""Finding the labels of a folder or a list of pictures."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator

from cv_premap.datasets.annotations.indexes import bare_neighbours, choose_index, find_indexes, nearby_files
from cv_premap.datasets.annotations.records import Reading, Sheet
from cv_premap.datasets.annotations.search import Search
from cv_premap.datasets.annotations.sidecars import TREE_SUFFIXES, add_trees, add_yolo
from cv_premap.datasets.annotations.unread import LabelSniffer
from cv_premap.datasets.annotations.yolo_settings import Settings
from cv_premap.datasets.layout import BACKGROUND_FOLDER, folder_name, stem_key
from cv_premap.errors import InputError
from cv_premap.wording import counted

ADVICE = "Export the labels as COCO, PASCAL VOC, YOLO or CSV, and name that file or folder."


def discover(search: Search, split: str, settings: Settings | None = None) -> Reading | None:
    """None if there are no labels. `settings` are those of a YOLO data set that lists these pictures.

    Files for each picture come first, then a file that labels many inside the folder, then one nearby.
    """
    reading = Reading("")
    has_trees = any(path.lower().endswith(TREE_SUFFIXES) for path in search.inside)
    if has_trees:
        add_trees(search, reading)
    with_text = add_yolo(search, reading, settings)
    if not (settings and reading.sheets):
        if not has_trees and len(reading.sheets) < len(search.pictures):
            add_trees(search, reading)
        if 2 * _labelled(reading) <= len(search.pictures):
            reading = _or_an_index(search, reading, split)
    if not reading.sheets and not reading.problems:
        if search.pictures:
            _refuse_unread(search)
        return None
    if reading.sheets:
        _account_for_the_rest(search, reading, with_text)
    return reading


def _labelled(reading: Reading) -> int:
    return len({sheet.picture for sheet in reading.sheets})


def _sniffer(search: Search) -> LabelSniffer:
    return LabelSniffer((sheet.picture for sheet in search.pictures), os.fspath(search.source))


def _or_an_index(search: Search, reading: Reading, split: str) -> Reading:
    """A file that labels many pictures wins if it labels more of them."""
    indexes = find_indexes(search)
    if reading.sheets and all(_labelled(index) <= _labelled(reading) for index in indexes.values()):
        return reading
    sniffer, inside = _sniffer(search), set(search.inside)
    for path, error in search.errors.items():
        if sniffer.looks_like_labels(path, path in inside):
            raise error
    return choose_index(search, indexes, split) if indexes else reading


def _refuse_unread(search: Search) -> None:
    sniffer = _sniffer(search)
    inside = dict.fromkeys(path for path in search.inside if search.key(path) not in search.seen)
    pictures = next(iter(search.by_folder.values()))
    is_foreign = functools.cache(lambda folder: search.belongs_elsewhere(folder or ".", pictures))
    for path in (*inside, *nearby_files(search), *_namesakes(search, sniffer)):
        if path not in inside and sniffer.is_named_for_a_picture(path) and is_foreign(os.path.dirname(path)):
            continue
        if sniffer.looks_like_labels(path, path in inside):
            raise InputError(
                f"looks like labels for the pictures of {search.source}, but is not read. {ADVICE} "
                "If each picture is really one object, move this file away",
                path,
            )


def _namesakes(search: Search, sniffer: LabelSniffer) -> Iterator[str]:
    """Some files from each neighbouring folder that has one for most of the pictures."""
    for folder in bare_neighbours(search):
        named = list(filter(sniffer.is_named_for_a_picture, search.listings.files(folder)))
        if 2 * len(named) > len(search.pictures):
            yield from named[:3]


def _account_for_the_rest(search: Search, reading: Reading, with_text: set[str]) -> None:
    """YOLO writes no file for a picture with no object. In other formats such a picture was not labelled."""
    if not search.own:
        return
    done = {search.key(sheet.picture) for sheet in reading.sheets} | with_text
    rest = [sheet for key, sheet in search.own.items() if key not in done]
    stems = set(map(stem_key, done)) if rest else set()
    empty, unused = list[Sheet](), list[Sheet]()
    for sheet in rest:
        # A namesake of a labelled picture may well be a preview of it, with its objects in view.
        is_namesake = stem_key(sheet.picture) in stems and not BACKGROUND_FOLDER.fullmatch(
            folder_name(os.path.dirname(sheet.picture))
        )
        is_empty = reading.format == "YOLO" and (sheet.line is not None or not is_namesake)
        (empty if is_empty else unused).append(sheet)
    for fate, sheets in (("taken to show no object", empty), ("not used", unused)):
        if sheets:
            example = os.path.basename(sheets[0].picture)
            reading.notes.append(
                f"{fate}: {counted(len(sheets), 'picture')} with no labels, such as {example}"
            )
    if "YOLO" in reading.format:
        place = {key: index for index, key in enumerate(search.own)}
        reading.sheets = sorted(
            reading.sheets + empty, key=lambda sheet: place.get(search.key(sheet.picture), 0)
        )
