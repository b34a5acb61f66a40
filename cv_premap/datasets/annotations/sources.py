"""Telling which kind of annotations a file or folder holds."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from cv_premap.datasets import layout
from cv_premap.datasets.annotations.assembly import assemble
from cv_premap.datasets.annotations.classes import Wanted
from cv_premap.datasets.annotations.crops import read_crops
from cv_premap.datasets.annotations.discovery import ADVICE, discover
from cv_premap.datasets.annotations.files import LabelFiles
from cv_premap.datasets.annotations.info import Lines, read_info
from cv_premap.datasets.annotations.records import Annotations, Reading, Sheet
from cv_premap.datasets.annotations.search import Search
from cv_premap.datasets.annotations.tables import HEADER_ADVICE
from cv_premap.datasets.annotations.voc import VOC
from cv_premap.datasets.annotations.yolo_settings import Settings, read_settings, settings_in
from cv_premap.datasets.images import is_image_name
from cv_premap.datasets.lists import files_under, read_image_list, read_lines
from cv_premap.datasets.problems import listed
from cv_premap.errors import InputError

_PART_NAMES = {"train": "training", "val": "validation", "test": "test"}


def read_annotations(
    source: str | os.PathLike[str], label: Wanted = None, split: str = "train"
) -> Annotations:
    """The pictures and boxes of a file of labels, or of a folder or list of pictures. See docs/data.md.

    `label` names the classes to read, as "a,b" or a sequence, or is None for all. `split` chooses among the
    parts of a data set that has several. No image is decoded, so boxes wholly outside theirs are left for
    `loading.Loader` to find.
    """
    path = Path(source)
    reader = _Reader(path, label, split)
    reading = reader.read_folder() if path.is_dir() else reader.read_file()
    if part := reader.choose_part({sheet.part for sheet in reading.sheets}):
        reading.sheets = [sheet for sheet in reading.sheets if sheet.part in (part, None)]
    reading.notes[:0] = reader.notes
    if not reading.sheets:
        raise _nothing_in(path, reading.problems)
    annotations = assemble(reading, label, path)
    if not annotations.images:
        raise _nothing_in(path, annotations.problems)
    return annotations


def _nothing_in(path: Path, problems: Sequence[str]) -> InputError:
    causes = f" that can be read:{listed(problems)}" if problems else ""
    return InputError(f"holds no annotated images{causes}", path)


class _Reader:
    def __init__(self, source: Path, label: Wanted, split: str) -> None:
        self._source, self._label, self._split = source, label, layout.part_named(split) or split
        self._files = LabelFiles()
        self.notes: list[str] = []

    def choose_part(self, parts: set[str | None]) -> str | None:
        part = layout.choose_part(parts, self._split)
        if part:
            others = " and ".join(name for key, name in _PART_NAMES.items() if key in parts and key != part)
            self.notes.append(f"only the {_PART_NAMES[part]} pictures are read, not the {others} pictures")
        return part

    def read_file(self) -> Reading:
        path, suffix = self._source, self._source.suffix.lower()
        if suffix in (".yaml", ".yml"):
            return self._follow(read_settings(path))
        if suffix == ".vec" or is_image_name(path):
            raise InputError("expected annotations or a folder, not a .vec file or a single picture", path)
        if suffix in (".xlsx", ".xls", ".ods"):
            raise InputError("workbooks are not read; save the sheet as CSV UTF-8", path)
        if suffix == ".zip":
            raise InputError("archives are not read; unpack it and name the folder", path)
        if reading := self._files.parse(os.fspath(path)):
            if not self._files.find_own_picture(reading):
                self._files.find_listed_pictures(reading, path)
            return reading
        if suffix in (".json", ".xml"):
            raise InputError(f"is in no known format of labels. {ADVICE}", path)
        lines = read_lines(path)
        if reading := self._read_image_set(lines):
            return reading
        if lines and all(is_image_name(text.rstrip("\"'")) and not _has_cells(text) for _, text in lines):
            return self._labels_of(self._listed(path), [])
        if suffix in (".csv", ".tsv"):
            raise InputError(f"its columns are not understood; {HEADER_ADVICE}", path)
        reading = read_info(path, lines)
        self._files.find_listed_pictures(reading, path)
        if len(reading.problems) > len(reading.sheets):
            raise _nothing_in(path, reading.problems)
        return reading

    def read_folder(self) -> Reading:
        folder = os.fspath(self._source)
        if settings := self._settings_of_folder():
            return self._follow(settings)
        if any(
            os.path.basename(path).lower() == "imagesets" for path in self._files.listings.folders(folder)
        ):
            self.notes.append("all the pictures are read; to read one part, name its list in ImageSets/Main")
        part, files, others = self._one_part(files_under(folder))
        pictures = [Sheet(path, self._source, None, [], part=part) for path in files if is_image_name(path)]
        reading = self._labels_of(pictures, [path for path in files if not is_image_name(path)])
        if part:
            labels = [path for path in others if path.lower().endswith((".xml", ".json", ".txt", ".csv"))]
            if reading.are_crops and labels:
                raise InputError(f"its {_PART_NAMES[part]} pictures have no labels like {labels[0]}", folder)
            passed_over = set(map(os.path.abspath, others))
            reading.sheets = [
                sheet for sheet in reading.sheets if os.path.abspath(sheet.picture) not in passed_over
            ]
        return reading

    def _settings_of_folder(self) -> Settings | None:
        """Its data.yaml, which may be further down, since archives often unpack into a folder."""
        listings, home = self._files.listings, os.fspath(self._source)
        for _ in range(3):
            if (settings := settings_in(home, listings)) and settings.parts:
                return settings
            if len(listings.folders(home)) != 1 or any(map(is_image_name, listings.files(home))):
                break
            home = listings.folders(home)[0]
        return None

    def _one_part(self, files: list[str]) -> tuple[str | None, list[str], list[str]]:
        """If subfolders hold several parts: the part to read, its files, and the files of the others."""
        folders = [os.path.dirname(path) for path in files]
        parts = {name: layout.part_named(os.path.relpath(name, self._source)) for name in set(folders)}
        with_pictures = {name for name, path in zip(folders, files, strict=True) if is_image_name(path)}
        part = self.choose_part({parts[name] for name in with_pictures or parts})
        if part is None:
            return None, files, []
        own, others = list[str](), list[str]()
        for folder, path in zip(folders, files, strict=True):
            its_part = parts[folder] or (
                None if is_image_name(path) else layout.part_named(os.path.basename(path))
            )
            (own if its_part in (part, None) else others).append(path)
        return part, own, others

    def _labels_of(self, pictures: list[Sheet], inside: list[str]) -> Reading:
        reading = discover(Search(self._source, pictures, inside, self._files), self._split)
        return reading or read_crops(pictures, self._source, self._label)

    def _listed(self, source: Path) -> list[Sheet]:
        return [
            Sheet(os.fspath(entry.path), entry.origin, entry.line, [])
            for entry in read_image_list(source, notes=self.notes)
        ]

    def _follow(self, settings: Settings) -> Reading:
        """One part of the data set that a data.yaml describes."""
        part = self.choose_part(set(settings.parts)) or next(iter(settings.parts), "")
        if all(places == settings.parts[part] for places in settings.parts.values()):
            self.notes.clear()  # nothing is passed over
        if part != self._split and len(settings.parts) < 2:
            if not part or (part == "train" and not self._source.is_dir()):
                raise InputError(
                    f'has no "{self._split}" entry; name the folder of images instead', settings.file
                )
            self.notes.append(
                f"{settings.file.name} lists only {_PART_NAMES[part]} pictures, so those are read"
            )
        places = settings.places(part, self.notes)
        pictures = [sheet for place in places for sheet in self._listed(Path(place))]
        source = Path(places[0])
        reading = discover(Search(source, pictures, [], self._files), self._split, settings)
        if reading is None:
            raise InputError(f"none of the pictures of {source} has a file of labels", settings.file)
        return reading

    def _read_image_set(self, lines: Lines) -> Reading | None:
        """A list such as ImageSets/Main/train.txt, whose lines name XML files. None for any other list."""
        listings, home = self._files.listings, self._source.absolute().parent
        root = next(
            (folder.parent for folder in (home, home.parent) if folder.name.lower() == "imagesets"), None
        )
        if root is None and any(is_image_name(text.rstrip("\"'")) for _, text in lines[:50]):
            return None
        files: dict[str, str] = {}
        for folder in listings.folders(os.fspath(root or self._source.parent), layout.LABEL_FOLDER):
            for path in files_under(folder):
                if path.lower().endswith(".xml"):
                    files.setdefault(layout.name_key(path[len(folder) + 1 : -4].replace("\\", "/")), path)
        reading = Reading(VOC)
        for line, text in lines:
            name = layout.name_key(text.strip("\"'").replace("\\", "/"))
            # The lists for each class end their lines with a flag.
            plain = re.sub(r"\s+(?:-1|0|1)$", "", name)
            path = files.get(name) or files.get(plain) or files.get(layout.stem_key(plain), "")
            try:
                if not path:
                    raise InputError(f"there is no XML file of labels for {text[:200]!r}", self._source, line)
                one = self._files.parse(path)
                if one is None or not self._files.find_own_picture(one):
                    raise InputError("does not hold the labels of one picture", path)
                reading.absorb(one)
            except InputError as error:
                reading.problems.append(str(error))
        return (
            reading
            if reading.sheets or (root and files and not is_image_name(lines[0][1] if lines else ""))
            else None
        )


def _has_cells(text: str) -> bool:
    """Whether a line that ends with a picture's name is a table's row, with a box before the name."""
    return bool(re.search(r"(?:(?:^|[,;\t])[\d.]+(?=[,;\t])){4}", text))
