"""Reading one file of labels, whatever its format, and finding the pictures that it names."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from cv_premap.datasets import layout
from cv_premap.datasets.annotations import info
from cv_premap.datasets.annotations.json_formats import LABELME, read_json
from cv_premap.datasets.annotations.records import Reading
from cv_premap.datasets.annotations.tables import read_table
from cv_premap.datasets.annotations.voc import VOC
from cv_premap.datasets.annotations.xml_formats import read_xml
from cv_premap.datasets.annotations.yolo_settings import settings_near
from cv_premap.datasets.images import is_image_name
from cv_premap.datasets.layout import PICTURE_FOLDER, Listings, name_key, stem_key
from cv_premap.datasets.lists import lines_of, read_text
from cv_premap.datasets.paths import find_pictures

_TEXT_SUFFIXES = (".txt", ".csv", ".tsv", ".dat", ".lst", ".info", ".idx", ".list")
_NAMES_TRIED = 20


def is_text_name(path: str) -> bool:
    """Whether a file may be a list or a table. Tutorials often give those no extension."""
    name = os.path.basename(path).lower()
    return name.endswith(_TEXT_SUFFIXES) or "." not in name


class LabelFiles:
    """Reads the label files of one data set, listing each of its folders once."""

    def __init__(self) -> None:
        self.listings = Listings()
        self._pictures: dict[str, dict[str, str]] = {}

    def parse(self, path: str) -> Reading | None:
        """None if the file is in no known format. Its pictures are still named as it writes them."""
        source, suffix = Path(path), path.rpartition(".")[2].lower()
        if suffix == "json":
            return read_json(source)
        if suffix == "xml":
            return read_xml(source)
        text = read_text(source)
        lines = lines_of(text)
        if info.is_info(source, lines):
            return info.read_info(source, lines)
        if info.is_corner_text(lines):
            return info.read_corner_text(source, lines, settings_near(path, self.listings, 1).names)
        return read_table(source, text)

    def find_own_picture(self, reading: Reading) -> bool:
        """If a file labels one picture, finds that beside it or in the usual folders; else returns False."""
        if len(reading.sheets) != 1:
            return False
        sheet = reading.sheets[0]
        path = os.fspath(sheet.origin)
        name = name_key(sheet.picture.replace("\\", "/").rpartition("/")[2])
        stem = stem_key(path)
        if reading.format not in (VOC, LABELME) and stem_key(name) != stem:
            return False
        folder = os.path.dirname(path) or "."
        pictures = self.pictures_near(folder)
        # Files get renamed in pairs, which leaves the name inside stale, so the file's own name comes first.
        key = f"{stem}.{name.rpartition('.')[2]}"
        found = pictures.get(key) or pictures.get(stem) or pictures.get(layout.without_upload_prefix(stem))
        if not found:
            written = sheet.picture.replace("\\", "/").replace("\0", "") or f"{sheet.origin.stem}.jpg"
            found = os.path.normpath(os.path.join(folder, written))
            if not os.path.isfile(found):
                beside = os.path.join(folder, os.path.basename(written))
                found = pictures.get(name) or pictures.get(stem_key(name)) or beside
        sheet.picture = found
        return True

    def pictures_near(self, folder: str) -> dict[str, str]:
        """The pictures that a folder of labels may go with, by name and by stem. The likelier folder wins."""
        if folder not in self._pictures:
            pictures: dict[str, str] = {}
            for place in (
                folder,
                *self.listings.counterparts(folder, PICTURE_FOLDER),
                layout.parent_of(folder),
            ):
                for path in filter(is_image_name, self.listings.files(place)):
                    name = name_key(os.path.basename(path))
                    pictures.setdefault(name, path)
                    pictures.setdefault(name.rpartition(".")[0], path)
            self._pictures[folder] = pictures
        return self._pictures[folder]

    def find_listed_pictures(self, reading: Reading, source: Path, hints: Sequence[str] = ()) -> None:
        """Finds the pictures of a file that labels many. `hints` are tried after the usual folders."""
        names = [sheet.picture for sheet in reading.sheets]
        is_list = reading.format == info.INFO
        found = find_pictures(names, source, [] if is_list else self._usual_folder(source, names, hints))
        for sheet in reading.sheets:
            if sheet.picture in found.ambiguous:
                reading.leave_out(found.ambiguous[sheet.picture], source, sheet.line)
        reading.sheets = [sheet for sheet in reading.sheets if sheet.picture not in found.ambiguous]
        for sheet in reading.sheets:
            sheet.picture = found.paths[sheet.picture]
        reading.notes += found.notes

    def _places_in(self, base: str, stem: str) -> list[str]:
        """Where the pictures of a file with this stem may be in a folder. Those named after it come first."""
        part, words = layout.part_named(stem), {name_key(stem), *re.split(r"[-_. ]", name_key(stem))}
        general = self.listings.folders(base, PICTURE_FOLDER)
        own, same_part = list[str](), list[str]()
        for path in (path for folder in (base, *general) for path in self.listings.folders(folder)):
            name = name_key(os.path.basename(path))
            if name in words or (part and layout.part_named(name) == part and name.count("_") < 2):
                (own if name in words else same_part).extend(
                    [path, *self.listings.folders(path, PICTURE_FOLDER)]
                )
        general = [
            path for path in general if not part or layout.part_named(os.path.basename(path)) in (None, part)
        ]
        return [*own, base, *same_part, *general, os.path.join(base, "data")]

    def _usual_folder(self, source: Path, names: Sequence[str], hints: Sequence[str]) -> list[str]:
        """The usual place that holds most of the pictures: instances_val2017.json goes with val2017/."""
        home = os.fspath(source.parent)
        parent = layout.parent_of(home)
        places = [*self._places_in(home, source.stem), *self._places_in(parent, source.stem)]
        places += hints
        distinct = list(dict.fromkeys(names))
        tried = [name.replace("\\", "/") for name in distinct[:: len(distinct) // _NAMES_TRIED + 1]]

        def hits(place: str) -> int:
            paths = (os.path.join(place, name) for name in tried)
            return sum(any(os.path.isfile(path + end) for end in ("", ".jpg", ".png")) for path in paths)

        best = max(dict.fromkeys(places), key=hits)
        return [best] if hits(best) else []
