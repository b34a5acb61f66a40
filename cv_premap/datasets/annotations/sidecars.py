"""Finding and reading the files that label one picture each: VOC's XML, LabelMe's JSON and YOLO's text."""

from __future__ import annotations

import os
from pathlib import Path

from cv_premap.datasets import layout
from cv_premap.datasets.annotations.records import Reading, Sheet
from cv_premap.datasets.annotations.search import Search
from cv_premap.datasets.annotations.twins import move_to_copy
from cv_premap.datasets.annotations.yolo import read_yolo
from cv_premap.datasets.annotations.yolo_settings import Settings, is_name_list, settings_near
from cv_premap.datasets.images import is_image_name
from cv_premap.datasets.layout import folder_name, name_key, part_named, stem_key, without_upload_prefix
from cv_premap.errors import InputError
from cv_premap.wording import counted

TREE_SUFFIXES = (".xml", ".json")


def add_trees(search: Search, reading: Reading) -> None:
    """Adds XML and JSON files. Those that label many pictures are left in `search.indexes`."""
    beside = [_sidecars(search, suffix) for suffix in TREE_SUFFIXES]
    owners = {search.key(path): (path, picture) for files in beside for picture, path in files.items()}
    inside = [path for path in search.inside if path.lower().endswith(TREE_SUFFIXES)]
    paths = {search.key(path): path for path in (*inside, *(path for path, _ in owners.values()))}
    formats = {sheet.picture: reading.format for sheet in reading.sheets}
    for key, path in sorted(paths.items(), key=lambda item: not item[0].lower().endswith(".xml")):
        owner = owners[key][1] if key in owners else None
        try:
            one = search.files.parse(path)
        except InputError as error:
            if owner or (not search.pictures and path.lower().endswith(".xml")):
                reading.problems.append(str(error))
            else:
                search.errors[path] = error
            continue
        if one and not search.files.find_own_picture(one):
            search.indexes[path] = one
        elif one:
            search.seen.add(key)
            sheet = one.sheets[0]
            if search.pictures and search.key(sheet.picture) not in search.own:
                _bring_home(search, sheet, owner)
            if formats.setdefault(sheet.picture, one.format) == one.format:
                reading.absorb(one)


def _bring_home(search: Search, sheet: Sheet, owner: str | None) -> None:
    """For a sheet whose picture was not found among ours in the usual places."""
    paths = search.by_stem.get(stem_key(sheet.origin.name)) or search.by_stem.get(stem_key(sheet.picture), [])
    if owner:
        move_to_copy(sheet, owner)
    elif len(paths) == 1 and not os.path.isfile(sheet.picture):
        sheet.picture = paths[0]


def add_yolo(search: Search, reading: Reading, settings: Settings | None) -> set[str]:
    """Adds the pictures that have no labels yet. Returns the keys of those with a file, even a bad one."""
    texts = [path for path in search.inside if path.lower().endswith(".txt") and not is_name_list(path)]
    if search.pictures:
        files = {
            picture: path for picture, path in _sidecars(search, ".txt").items() if not is_name_list(path)
        }
        if not files and not reading.sheets:  # they may be in a folder with an unusual name
            files = {
                paths[0]: path for path in texts if len(paths := search.by_stem.get(stem_key(path), [])) == 1
            }
    else:
        files = _pictures_for(search, texts)
    search.seen.update(map(search.key, files.values()))
    homes = {os.path.dirname(path) for path in files.values()} - search.by_folder.keys()
    strays = [
        path for path in texts if os.path.dirname(path) in homes and search.key(path) not in search.seen
    ]
    if strays:
        reading.notes.append(f"not used: {counted(len(strays), 'file')} with no picture, such as {strays[0]}")

    done = {search.key(sheet.picture) for sheet in reading.sheets} if files else set()
    # Exports that were copied into one folder number their classes each in its own way.
    groups: dict[str, dict[str, str]] = {}
    for picture, path in files.items():
        if search.key(picture) not in done:
            groups.setdefault("" if settings else os.path.dirname(path), {})[picture] = path
    for group in groups.values():
        reading.absorb(
            read_yolo(group, settings or settings_near(next(iter(group.values())), search.listings))
        )
    return set(map(search.key, files))


def _pictures_for(search: Search, texts: list[str]) -> dict[str, str]:
    """A folder of labels stands for all of the folder of pictures that it mirrors."""
    files = {}
    for path in texts:
        near, stem = search.files.pictures_near(os.path.dirname(path) or "."), stem_key(path)
        if picture := near.get(stem) or near.get(without_upload_prefix(stem)):
            files[picture] = path
    for pictures, labels in sorted(
        {(os.path.dirname(key), os.path.dirname(path)) for key, path in files.items()}
    ):
        if part_named(folder_name(pictures)) == part_named(folder_name(labels)):
            for path in filter(is_image_name, search.listings.files(pictures or ".")):
                search.own[search.key(path)] = Sheet(path, search.source, None, [])
    return files


def _sidecars(search: Search, suffix: str) -> dict[str, str]:
    """Each picture's own file: in a folder of labels that goes with its folder, or beside it."""
    claims: dict[str, list[str]] = {}
    for folder, pictures in search.by_folder.items():
        files = _files_by_stem(search, folder, suffix)
        for picture in pictures if files else ():
            name = name_key(os.path.basename(picture))
            if path := files.get(name) or files.get(name.rpartition(".")[0], ""):
                claims.setdefault(path, []).append(picture)
    for path, pictures in claims.items():
        if len(pictures) > 1 and len(set(map(os.path.dirname, pictures))) > 1:
            usual = search.files.pictures_near(os.path.dirname(path) or ".").get(stem_key(pictures[0]), path)
            claims[path] = [picture for picture in pictures if search.key(picture) == search.key(usual)]
            if not claims[path]:
                raise InputError(
                    f"could label {pictures[0]} or {pictures[1]}; name one of their folders", path
                )
    return {picture: path for path, pictures in claims.items() for picture in pictures}


def _files_by_stem(search: Search, folder: str, suffix: str) -> dict[str, str]:
    homes = search.listings.counterparts(folder, layout.LABEL_FOLDER)
    if layout.BACKGROUND_FOLDER.fullmatch(folder_name(folder)):
        homes = [place for place in homes if folder_name(place) == folder_name(folder)]
    # Ultralytics reads labels/ in place of any text beside the pictures, which may be captions.
    mirrors = [place for place in homes[:1] if "labels" in Path(place.lower()).parts]
    files: dict[str, str] = {}
    for place in dict.fromkeys((*mirrors, folder, *homes)):
        named = [path for path in search.listings.files(place) if path.lower().endswith(suffix)]
        if named and (place == folder or not search.belongs_elsewhere(place, search.by_folder[folder])):
            stems = [stem_key(path) for path in named]
            for stem, path in zip([*stems, *map(without_upload_prefix, stems)], named * 2, strict=True):
                files.setdefault(stem, path)
    return files
