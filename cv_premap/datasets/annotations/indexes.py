"""Finding the file that labels many pictures, inside their folder or nearby."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from cv_premap.datasets import layout
from cv_premap.datasets.annotations.files import is_text_name
from cv_premap.datasets.annotations.records import Reading, Sheet
from cv_premap.datasets.annotations.search import Search
from cv_premap.datasets.annotations.sidecars import TREE_SUFFIXES
from cv_premap.datasets.annotations.twins import are_copies, move_to_copy
from cv_premap.datasets.images import is_image_name
from cv_premap.datasets.layout import (
    LABEL_FILE,
    LABEL_FOLDER,
    PICTURE_FOLDER,
    folder_name,
    part_named,
    stem_key,
)
from cv_premap.errors import InputError
from cv_premap.wording import some

_MOST_NEARBY = 200  # files in each folder nearby
_LARGEST_STRANGER = 64 << 20  # bytes in a file nearby whose name does not suggest labels
_MOST_NEIGHBOURS = 12  # a folder with more folders is no one data set


def find_indexes(search: Search) -> dict[str, Reading]:
    """By path. If there is none inside the folder, those nearby are cut down to its pictures."""
    for path in search.inside:
        if is_text_name(path) and search.key(path) not in search.seen:
            _try(search, path)
    indexes = {path: index for path, index in search.indexes.items() if not index.are_detections}
    for path, index in indexes.items():
        search.files.find_listed_pictures(index, Path(path))
    return indexes if indexes or not search.pictures else _nearby_indexes(search)


def choose_index(search: Search, indexes: dict[str, Reading], split: str) -> Reading:
    """The one for the wanted part, or all of them if each has a folder and pictures of its own."""
    parts = {path: part_named(os.path.basename(path)) for path in indexes}
    if part := layout.choose_part(set(parts.values()) - {None}, split):
        indexes = {path: index for path, index in indexes.items() if parts[path] == part}
    pictures = [{search.key(sheet.picture) for sheet in index.sheets} for index in indexes.values()]
    are_batches = len({os.path.dirname(path) for path in indexes}) == len(indexes)
    paths = some([os.path.normpath(path) for path in indexes], 9)
    if not are_batches or len(set().union(*pictures)) < sum(map(len, pictures)):
        raise InputError(f"has several annotation files; name one of them: {paths}", search.source)
    reading = Reading("", notes=[f"the labels are read from {paths}"])
    for index in indexes.values():
        reading.absorb(index)
    return reading


def nearby_files(search: Search, is_wide: bool = False) -> list[str]:
    """The files not yet dealt with in and above the pictures' folder, and in folders of labels there."""
    homes, listings = _homes(search), search.listings
    folders = []
    for home in homes:
        labels = listings.folders(home, LABEL_FOLDER)
        folders += [home, *labels, *(inner for folder in labels for inner in listings.folders(folder))]
    if is_wide and PICTURE_FOLDER.search(folder_name(homes[0])):
        folders += [layout.parent_of(homes[1]), *bare_neighbours(search)]
    paths: dict[str, str] = {}
    for folder in dict.fromkeys(folders):
        others = [path for path in listings.files(folder) if not is_image_name(path)]
        others.sort(key=lambda path: not LABEL_FILE.search(stem_key(path)))
        is_for_labels = LABEL_FOLDER.search(folder_name(folder))
        for path in filter(os.path.isfile, others[:_MOST_NEARBY]):
            is_likely = is_for_labels or LABEL_FILE.search(stem_key(path)) or part_named(stem_key(path))
            if is_likely or os.path.getsize(path) <= _LARGEST_STRANGER:
                paths[search.key(path)] = path
    known = {*map(search.key, (*search.inside, os.fspath(search.source))), *search.seen}
    return [path for key, path in paths.items() if key not in known]


def bare_neighbours(search: Search) -> Iterator[str]:
    """The folders beside the pictures' own that hold no pictures."""
    neighbours = search.listings.folders(_homes(search)[1])
    for folder in neighbours if len(neighbours) <= _MOST_NEIGHBOURS else ():
        if not any(map(is_image_name, search.listings.files(folder))):
            yield folder


def _homes(search: Search) -> list[str]:
    """The folders that hold or lead to the pictures, nearest first."""
    is_folder = search.source.is_dir()
    home = os.fspath(search.source) if is_folder else next(iter(search.by_folder))
    homes = [home, layout.parent_of(home)]
    above = folder_name(homes[1]).lower()
    if PICTURE_FOLDER.search(above) or (above.isalpha() and part_named(above)):
        homes.append(layout.parent_of(homes[1]))
    return homes if is_folder else [*homes, os.fspath(search.source.parent)]


def _try(search: Search, path: str) -> Reading | None:
    try:
        if os.path.isfile(path) and (index := search.files.parse(path)):
            search.indexes[path] = index
    except InputError as error:
        search.errors[path] = error
    return search.indexes.get(path)


def _nearby_indexes(search: Search) -> dict[str, Reading]:
    indexes = {}
    for path in nearby_files(search, is_wide=True):
        index = _try(search, path) if is_text_name(path) or path.lower().endswith(TREE_SUFFIXES) else None
        if index is None or index.are_detections:
            continue
        search.seen.add(search.key(path))
        stems = (stem_key(sheet.picture.replace("\\", "/")) for sheet in index.sheets)
        if not any(
            stem in search.by_stem or layout.without_upload_prefix(stem) in search.by_stem for stem in stems
        ):
            continue
        if not search.files.find_own_picture(index):
            search.files.find_listed_pictures(index, Path(path), list(search.by_folder)[:9])
        ours = [sheet for sheet in index.sheets if search.key(sheet.picture) in search.own]
        if ours := ours or _moved_to_copies(search, index.sheets):
            index.sheets, indexes[path] = ours, index
        elif not any(os.path.isfile(sheet.picture) for sheet in index.sheets):
            search.seen.remove(search.key(path))  # it labels no other pictures either
    return indexes


def _moved_to_copies(search: Search, sheets: Sequence[Sheet]) -> list[Sheet]:
    """The sheets of pictures elsewhere, if ours are copies of those and not of another part."""
    found = ((sheet, search.by_stem.get(stem_key(sheet.picture), [])) for sheet in sheets)
    pairs = [(sheet, paths[0]) for sheet, paths in found if len(paths) == 1]
    paths = [(sheet.picture, copy) for sheet, copy in pairs]
    parts = {part_named(folder_name(os.path.dirname(path))) for pair in paths[:1] for path in pair}
    if len(parts - {None}) > 1 or not are_copies(paths):
        return []
    for sheet, copy in pairs:
        move_to_copy(sheet, copy)
    return [sheet for sheet, _ in pairs]
