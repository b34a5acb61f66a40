"""What the steps of one search for labels share."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from pathlib import Path

from cv_premap.datasets.annotations.files import LabelFiles
from cv_premap.datasets.annotations.records import Reading, Sheet
from cv_premap.datasets.annotations.twins import are_copies
from cv_premap.datasets.layout import stem_key
from cv_premap.errors import InputError


class Search:
    """For the labels of the `pictures` of a folder or list. `inside` are the other files in that folder."""

    def __init__(
        self, source: Path, pictures: Sequence[Sheet], inside: Sequence[str], files: LabelFiles
    ) -> None:
        self.source, self.pictures, self.inside = source, pictures, inside
        self.files, self.listings = files, files.listings
        working_folder = os.getcwd()
        # One spelling for each file, however its path was reached.
        self.key = functools.cache(lambda path: os.path.normpath(os.path.join(working_folder, path)))
        self.own = {self.key(sheet.picture): sheet for sheet in pictures}
        self.by_folder: dict[str, list[str]] = {}
        for sheet in pictures:
            self.by_folder.setdefault(os.path.dirname(sheet.picture) or ".", []).append(sheet.picture)
        self.seen: set[str] = set()  # the keys of the files that have been dealt with
        self.indexes: dict[str, Reading] = {}  # the files that label many pictures
        self.errors: dict[str, InputError] = {}  # damaged files, which may or may not be labels

    @functools.cached_property
    def by_stem(self) -> dict[str, list[str]]:
        stems: dict[str, list[str]] = {}
        for sheet in self.pictures:
            stems.setdefault(stem_key(sheet.picture), []).append(sheet.picture)
        return stems

    def belongs_elsewhere(self, labels: str, pictures: Sequence[str]) -> bool:
        """Whether labels/1.txt is for images/1.jpg, of which our 1.jpg is a crop or a mere namesake."""
        near = self.files.pictures_near(labels)
        pairs = ((path, near.get(stem_key(path), path)) for path in pictures[:: len(pictures) // 20 + 1])
        return not are_copies(
            [pair for pair in pairs if len({os.path.dirname(self.key(path)) for path in pair}) > 1]
        )
