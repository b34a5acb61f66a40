"""Finding the labels of a folder or a list of pictures."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from cv_premap.datasets import layout
from cv_premap.datasets.annotations.assembly import differ_in_scale_alone
from cv_premap.datasets.annotations.classes import some
from cv_premap.datasets.annotations.files import TEXT_SUFFIXES, LabelFiles
from cv_premap.datasets.annotations.records import Reading, Sheet
from cv_premap.datasets.annotations.unread import LabelSniffer
from cv_premap.datasets.annotations.yolo import read_yolo
from cv_premap.datasets.annotations.yolo_settings import Settings, is_name_list, settings_near
from cv_premap.datasets.images import image_size, is_image_name
from cv_premap.datasets.layout import LABEL_FOLDER, PICTURE_FOLDER, name_key, stem_key
from cv_premap.datasets.problems import counted
from cv_premap.errors import InputError

ADVICE = "Export the labels as COCO, PASCAL VOC, YOLO or CSV, and name that file or folder."
_TREE_SUFFIXES = (".xml", ".json")
_MOST_NEARBY = 200  # files in each folder nearby
_LARGEST_STRANGER = 64 << 20  # bytes in a file nearby whose name does not suggest labels
_MOST_NEIGHBOURS = 12  # a folder with more folders is no one data set


class Discovery:
    """The search for the labels of some `pictures`. `inside` are the other files in the named folder.

    Files for each picture come first, then a file that labels many inside the folder, then one nearby.
    """

    def __init__(
        self, source: Path, pictures: Sequence[Sheet], inside: Sequence[str], split: str, files: LabelFiles
    ) -> None:
        self._source, self._pictures, self._inside, self._split = source, pictures, inside, split
        self._files, self._listings = files, files.listings
        self._working_folder = os.getcwd()
        self._keys: dict[str, str] = {}
        self._by_folder: dict[str, list[str]] = {}
        for sheet in pictures:
            self._by_folder.setdefault(os.path.dirname(sheet.picture) or ".", []).append(sheet.picture)
        self._own = {self._key(sheet.picture): sheet for sheet in pictures}
        self._seen: set[str] = set()  # the files that have been dealt with
        self._indexes: dict[str, Reading] = {}  # the files that label many pictures
        self._with_text: set[str] = set()  # the pictures that have a YOLO file, even an unreadable one
        self._errors: dict[str, InputError] = {}

    def read(self, settings: Settings | None = None) -> Reading | None:
        """None if there are no labels. `settings` are those of a YOLO data set that lists these pictures."""
        reading = Reading("")
        has_trees = any(path.lower().endswith(_TREE_SUFFIXES) for path in self._inside)
        if has_trees:
            self._add_trees(reading)
        self._add_yolo(reading, settings)
        if not has_trees and not (settings and reading.sheets) and len(reading.sheets) < len(self._pictures):
            self._add_trees(reading)
        if not (settings and reading.sheets) and 2 * _labelled(reading) <= len(self._pictures):
            index = self._read_index(is_needed=not reading.sheets)
            if index and (not reading.sheets or _labelled(index) > _labelled(reading)):
                reading = index
        if not reading.sheets and not reading.problems:
            self._refuse_unread()
            return None
        self._account_for_the_rest(reading)
        return reading

    def _key(self, path: str) -> str:
        if path not in self._keys:
            self._keys[path] = os.path.normpath(os.path.join(self._working_folder, path))
        return self._keys[path]

    def _sidecars(self, suffixes: tuple[str, ...]) -> dict[str, str]:
        """Each picture's own label file: in a folder of labels that goes with its folder, or beside it."""
        found = {}
        for folder, pictures in self._by_folder.items():
            places = self._listings.counterparts(folder, LABEL_FOLDER)
            homes = [place for place in places if not self._belongs_elsewhere(place, pictures)]
            # Ultralytics reads labels/ in place of any text beside the pictures, which may be captions.
            mirrors = [place for place in homes[:1] if "labels" in Path(place.lower()).parts]
            files: dict[str, str] = {}
            for place in (*mirrors, folder, *homes):
                named = [path for path in self._listings.files(place) if path.lower().endswith(suffixes)]
                stems = [stem_key(path) for path in named]
                for stem, path in zip(
                    [*stems, *map(layout.without_upload_prefix, stems)], named * 2, strict=True
                ):
                    files.setdefault(stem, path)
            for picture in pictures if files else ():
                name = name_key(os.path.basename(picture))
                if path := files.get(name) or files.get(name.rpartition(".")[0], ""):
                    found[picture] = path
        return found

    def _belongs_elsewhere(self, labels: str, pictures: Sequence[str]) -> bool:
        """Whether labels/1.txt is for images/1.jpg, of which our 1.jpg is a crop or a mere namesake."""
        near = self._files.pictures_near(labels)
        twins = ((path, near.get(stem_key(path), path)) for path in pictures[:: len(pictures) // 8 + 1])
        try:
            return any(
                not os.path.samefile(own, twin)
                and not differ_in_scale_alone(image_size(own), image_size(twin))
                for own, twin in twins
                if os.path.dirname(own) != os.path.dirname(twin)
            )
        except (InputError, OSError):
            return False

    def _add_trees(self, reading: Reading) -> None:
        """XML and JSON files that label one picture each."""
        beside = [self._sidecars((suffix,)) for suffix in _TREE_SUFFIXES]
        owners = {self._key(path): (path, picture) for files in beside for picture, path in files.items()}
        inside = [path for path in self._inside if path.lower().endswith(_TREE_SUFFIXES)]
        paths = {self._key(path): path for path in (*inside, *(path for path, _ in owners.values()))}
        done = {sheet.picture: reading.format for sheet in reading.sheets}
        for key, path in sorted(paths.items(), key=lambda item: not item[0].lower().endswith(".xml")):
            owner = owners[key][1] if key in owners else None
            try:
                one = self._files.parse(path)
            except InputError as error:
                if owner or (not self._pictures and path.lower().endswith(".xml")):
                    reading.problems.append(str(error))
                else:
                    self._errors[path] = error
                continue
            if one and not self._files.find_own_picture(one):
                self._indexes[path] = one
            elif one:
                self._seen.add(key)
                sheet = one.sheets[0]
                if owner and self._key(sheet.picture) not in self._own:
                    sheet.picture = owner
                if done.setdefault(sheet.picture, one.format) == one.format:
                    reading.absorb(one)
        if self._pictures:
            self._find_strays(reading.sheets)

    def _by_stem(self) -> dict[str, list[str]]:
        stems: dict[str, list[str]] = {}
        for sheet in self._pictures:
            stems.setdefault(stem_key(sheet.picture), []).append(sheet.picture)
        return stems

    def _find_strays(self, sheets: Iterable[Sheet]) -> None:
        """Gives a sheet whose picture is in no usual place the only one of that name in the folder."""
        strays = [sheet for sheet in sheets if self._key(sheet.picture) not in self._own]
        stems = self._by_stem() if strays else {}
        for sheet in strays:
            paths = stems.get(stem_key(sheet.origin.name)) or stems.get(stem_key(sheet.picture), [])
            if len(paths) == 1 and not os.path.isfile(sheet.picture):
                sheet.picture = paths[0]

    def _add_yolo(self, reading: Reading, settings: Settings | None) -> None:
        files = {
            picture: path for picture, path in self._sidecars((".txt",)).items() if not is_name_list(path)
        }
        texts = [path for path in self._inside if path.lower().endswith(".txt") and not is_name_list(path)]
        for path in () if self._pictures else texts:
            near, stem = self._files.pictures_near(os.path.dirname(path) or "."), stem_key(path)
            if picture := near.get(stem) or near.get(layout.without_upload_prefix(stem)):
                files[picture] = path
        if self._pictures and not files and not reading.sheets:  # in a folder with an unusual name
            stems = self._by_stem()
            files = {paths[0]: path for path in texts if len(paths := stems.get(stem_key(path), [])) == 1}
        if not self._pictures:
            self._adopt_neighbours(files)
        self._seen.update(map(self._key, files.values()))
        homes = {os.path.dirname(path) for path in files.values()} - self._by_folder.keys()
        strays = [
            path for path in texts if os.path.dirname(path) in homes and self._key(path) not in self._seen
        ]
        if strays:
            reading.notes.append(
                f"not used: {counted(len(strays), 'file')} with no picture, such as {strays[0]}"
            )
        if reading.sheets:
            done = {self._key(sheet.picture) for sheet in reading.sheets}
            files = {picture: path for picture, path in files.items() if self._key(picture) not in done}
        if not files:
            return
        # Exports that were copied into one folder number their classes each in its own way.
        groups: dict[str, dict[str, str]] = {}
        for picture, path in files.items():
            groups.setdefault("" if settings else os.path.dirname(path), {})[picture] = path
        for group in groups.values():
            reading.absorb(
                read_yolo(group, settings or settings_near(next(iter(group.values())), self._listings))
            )
        self._with_text = {self._key(picture) for picture in files}

    def _adopt_neighbours(self, files: dict[str, str]) -> None:
        """A folder of labels stands for all of the folder of pictures that it mirrors."""
        folders = {(os.path.dirname(picture), os.path.dirname(path)) for picture, path in files.items()}
        for pictures, labels in sorted(folders):
            if layout.part_named(layout.folder_name(pictures)) == layout.part_named(
                layout.folder_name(labels)
            ):
                for path in filter(is_image_name, self._listings.files(pictures or ".")):
                    self._own[self._key(path)] = Sheet(path, self._source, None, [])

    def _read_index(self, is_needed: bool) -> Reading | None:
        for path in self._inside:
            if path.lower().endswith(TEXT_SUFFIXES) and self._key(path) not in self._seen:
                self._try_index(path)
        indexes = {path: index for path, index in self._indexes.items() if not index.are_detections}
        for path, index in indexes.items():
            self._files.find_listed_pictures(index, Path(path))
        if is_needed:
            self._raise_for_damaged(is_inside=True)
        if not indexes and self._pictures:
            indexes = self._nearby_indexes()
            if is_needed:
                self._raise_for_damaged(is_inside=False)
        return self._choose(indexes, is_needed) if indexes else None

    def _try_index(self, path: str) -> Reading | None:
        try:
            if os.path.isfile(path) and (index := self._files.parse(path)):
                self._indexes[path] = index
        except InputError as error:
            self._errors[path] = error
        return self._indexes.get(path)

    def _raise_for_damaged(self, is_inside: bool) -> None:
        for path, error in self._errors.items():
            if self._sniffer().looks_like_labels(path, is_inside):
                raise error

    def _sniffer(self) -> LabelSniffer:
        return LabelSniffer(sheet.picture for sheet in self._pictures)

    def _homes(self) -> list[str]:
        """The folders that hold or lead to the pictures, nearest first."""
        home = (
            os.fspath(self._source)
            if self._source.is_dir()
            else os.path.dirname(self._pictures[0].picture) or "."
        )
        homes = [home, layout.parent_of(home)]
        names = [layout.folder_name(folder) for folder in homes]
        if PICTURE_FOLDER.search(names[1]) or any(
            name.lower() == layout.part_named(name) for name in names[1:]
        ):
            homes.append(layout.parent_of(homes[1]))
        return homes if self._source.is_dir() else [*homes, os.fspath(self._source.parent)]

    def _nearby(self) -> list[str]:
        folders = []
        for home in self._homes():
            labels = self._listings.folders(home, LABEL_FOLDER)
            folders += [
                home,
                *labels,
                *(inner for folder in labels for inner in self._listings.folders(folder)),
            ]
        known = {*map(self._key, (*self._inside, os.fspath(self._source))), *self._seen}
        paths: dict[str, str] = {}
        for folder in dict.fromkeys(folders):
            others = [path for path in self._listings.files(folder) if not is_image_name(path)]
            others.sort(
                key=lambda path: not layout.LABEL_FILE.search(os.path.basename(path).rpartition(".")[0])
            )
            is_for_labels = LABEL_FOLDER.search(layout.folder_name(folder))
            for path in filter(os.path.isfile, others[:_MOST_NEARBY]):
                name = os.path.basename(path)
                is_likely = is_for_labels or layout.LABEL_FILE.search(name) or layout.part_named(name)
                if is_likely or os.path.getsize(path) <= _LARGEST_STRANGER:
                    paths[self._key(path)] = path
        return [path for key, path in paths.items() if key not in known]

    def _nearby_indexes(self) -> dict[str, Reading]:
        """The files nearby that label some of the pictures, cut down to those."""
        indexes, stems = {}, {stem_key(sheet.picture) for sheet in self._pictures}
        for path in self._nearby():
            index = (
                self._try_index(path) if path.lower().endswith((*TEXT_SUFFIXES, *_TREE_SUFFIXES)) else None
            )
            if index is None or index.are_detections:
                continue
            self._seen.add(self._key(path))
            named = (stem_key(sheet.picture.replace("\\", "/")) for sheet in index.sheets)
            if not any(stem in stems or layout.without_upload_prefix(stem) in stems for stem in named):
                continue
            if not self._files.find_own_picture(index):
                self._files.find_listed_pictures(index, Path(path), list(self._by_folder)[:9])
            ours = [sheet for sheet in index.sheets if self._key(sheet.picture) in self._own]
            if ours:
                index.sheets, indexes[path] = ours, index
            elif not any(os.path.isfile(sheet.picture) for sheet in index.sheets):
                self._seen.remove(self._key(path))  # it labels no other pictures either
        return indexes

    def _choose(self, indexes: dict[str, Reading], is_needed: bool) -> Reading | None:
        reading = Reading("")
        parts = {path: layout.part_named(os.path.basename(path)) for path in indexes}
        if part := layout.choose_part(set(parts.values()), self._split):
            indexes = {path: index for path, index in indexes.items() if parts[path] == part}
        pictures = [{self._key(sheet.picture) for sheet in index.sheets} for index in indexes.values()]
        are_batches = len({os.path.dirname(path) for path in indexes}) == len(indexes)
        if not are_batches or len(set().union(*pictures)) < sum(map(len, pictures)):
            if not is_needed:
                return None
            raise InputError(
                f"has several annotation files; name one of them: {some(list(indexes), 9)}", self._source
            )
        for index in indexes.values():
            reading.absorb(index)
        reading.notes.insert(0, f"the labels are read from {some(list(indexes), 9)}")
        return reading

    def _refuse_unread(self) -> None:
        if not self._pictures:
            return
        sniffer = self._sniffer()
        inside = dict.fromkeys(path for path in self._inside if self._key(path) not in self._seen)
        for path in (*inside, *self._nearby(), *self._namesakes(sniffer)):
            if sniffer.is_named_for_a_picture(path) and path not in inside:
                pictures = next(iter(self._by_folder.values()))
                if self._belongs_elsewhere(os.path.dirname(path) or ".", pictures):
                    continue
            if sniffer.looks_like_labels(path, is_inside=path in inside):
                raise InputError(
                    f"looks like labels for the pictures of {self._source}, but is not read. {ADVICE} "
                    "If each picture is really one object, move this file away",
                    path,
                )

    def _namesakes(self, sniffer: LabelSniffer) -> Iterator[str]:
        """Some files from each neighbouring folder that holds no pictures, but a file for most of ours."""
        neighbours = self._listings.folders(self._homes()[1])
        for folder in neighbours if len(neighbours) <= _MOST_NEIGHBOURS else ():
            files = self._listings.files(folder)
            named = list(filter(sniffer.is_named_for_a_picture, files))
            if 2 * len(named) > len(self._pictures) and not any(map(is_image_name, files)):
                yield from named[:3]

    def _account_for_the_rest(self, reading: Reading) -> None:
        done = {self._key(sheet.picture) for sheet in reading.sheets} | self._with_text
        rest = [sheet for key, sheet in self._own.items() if key not in done]
        if rest and reading.sheets:
            example = os.path.basename(rest[0].picture)
            which = f"{counted(len(rest), 'picture')} with no labels, such as {example}"
            is_yolo = reading.format == "YOLO"  # which writes no file for a picture with no object
            reading.notes.append(f"{'taken to show no object' if is_yolo else 'not used'}: {which}")
            reading.sheets += rest if is_yolo else []
        if "YOLO" in reading.format:
            place = {key: index for index, key in enumerate(self._own)}
            reading.sheets.sort(key=lambda sheet: place.get(self._key(sheet.picture), 0))


def _labelled(reading: Reading) -> int:
    return len({sheet.picture for sheet in reading.sheets})
