"""What a YOLO data set says of itself, in data.yaml or in a list of class names."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cv_premap.datasets import layout
from cv_premap.datasets.annotations.records import MALFORMED, MOST_POINTS
from cv_premap.datasets.images import is_image_name
from cv_premap.datasets.layout import Listings
from cv_premap.datasets.lists import read_lines, read_text
from cv_premap.errors import InputError
from cv_premap.libraries import require

_NAME_LISTS = ("classes.txt", "_classes.txt", "labels.txt", "predefined_classes.txt", ".names", ".labels")
_USUAL_SETTINGS = ("data", "dataset")
_ULTRALYTICS_HOMES = ("~/.config", "~/Library/Application Support", "~/AppData/Roaming")


@dataclass
class Settings:
    names: dict[str, str] = field(default_factory=dict)  # by class number
    point_shape: tuple[int, int] | None = None  # the key points an object, and the numbers a point
    parts: dict[str, list[str]] = field(default_factory=dict)  # folders or lists, for train, val and test
    root: str = ""
    file: Path = field(default_factory=Path)

    def places(self, part: str, notes: list[str]) -> list[str]:
        """The folders and lists of pictures that make up a part."""
        return [self._find(place.replace("\\", "/"), part, notes) for place in self.parts[part]]

    def _find(self, place: str, part: str, notes: list[str]) -> str:
        """Ultralytics starts a relative `path` in the working folder, or else in its folder of data sets."""
        home, root = os.fspath(self.file.parent), os.path.expanduser(self.root.replace("\\", "/"))
        bases = [home]
        if root:
            bases += [
                "",
                *_ultralytics_data_folders(),
                os.path.join(home, "datasets"),
                "datasets",
                "../datasets",
            ]
        # Roboflow writes ../train/images for what is really ./train/images.
        names = dict.fromkeys(
            (place.removeprefix("../"), place) if not root else (place, place.removeprefix("../"))
        )
        for path in (os.path.join(base, root, os.path.expanduser(name)) for base in bases for name in names):
            if os.path.exists(path):
                return os.path.normpath(path)
        written = f"{root}/{place}" if root else place
        words = [word for word in written.split("/") if word not in ("", ".", "..")]
        for tail in ("/".join(words[start:]) for start in range(len(words))):
            path = os.path.join(home, tail)
            if os.path.exists(path) and layout.part_named(tail) == layout.part_named(
                "/".join(place.split("/")[-2:])
            ):
                notes.append(f"{written}, in {self.file.name}, is not there, but found by its tail as {path}")
                return path
        raise InputError(f'its "{part}" entry, {written}, is not there', self.file)


def read_settings(path: Path) -> Settings:
    require("reading a YOLO set's settings", "yaml")
    import yaml

    try:
        # The base loader keeps every value as text, so a class named "no" stays "no".
        tree = yaml.load(read_text(path), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or error
        raise InputError(f"damaged YAML: {problem}", path, mark.line + 1 if mark else None) from None
    if not isinstance(tree, dict):
        raise InputError("not the settings of a YOLO data set", path)
    settings = Settings(point_shape=_point_shape(tree.get("kpt_shape"), path), file=path)
    settings.root = "".join(_texts(tree.get("path")))
    for key, value in tree.items():
        if key.isalpha() and (part := layout.part_named(key.lower())) and (places := _texts(value)):
            settings.parts.setdefault(part, places)
    names = tree.get("names")
    pairs = names.items() if isinstance(names, dict) else enumerate(names if isinstance(names, list) else [])
    settings.names = {str(number): name for number, name in pairs if isinstance(name, str) and name.strip()}
    return settings


def settings_in(folder: str, listings: Listings) -> Settings | None:
    """From data.yaml, or else from other YAML here that lists class names."""
    files = [path for path in listings.files(folder) if path.lower().endswith((".yaml", ".yml"))]
    for path in files:
        if layout.stem_key(path) in _USUAL_SETTINGS:
            return read_settings(Path(path))
    for path in files:
        with suppress(InputError):
            if (settings := read_settings(Path(path))).names:
                return settings
    return None


def settings_near(file: str, listings: Listings, levels: int = 4) -> Settings:
    """From the nearest data.yaml or list of class names, in a label file's folder or above it."""
    folder, names = os.path.dirname(file) or ".", dict[str, str]()
    for _ in range(levels):
        if settings := settings_in(folder, listings):
            return Settings(names or settings.names, settings.point_shape)
        lists = (path for path in listings.files(folder) if is_name_list(path) and path != file)
        if not names and (path := next(lists, None)):
            texts = [text for _, text in read_lines(path)]
            if not any(is_image_name(word) for text in texts[:9] for word in text.split()):
                names = {str(number): text for number, text in enumerate(texts)}
        folder = layout.parent_of(folder)
    return Settings(names)


def is_name_list(path: str) -> bool:
    name = os.path.basename(path).lower()
    return name in _NAME_LISTS or name.endswith(_NAME_LISTS[-2:])


def _texts(value: Any) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, str) and item not in ("", "null", "~", "None")]


def _point_shape(value: Any, path: Path) -> tuple[int, int] | None:
    if not value:
        return None
    with suppress(*MALFORMED):
        count, stride = map(int, value)
        if isinstance(value, list) and 0 < count <= MOST_POINTS and stride in (2, 3):
            return count, stride
    raise InputError(f"kpt_shape must be [points, 2] or [points, 3], with at most {MOST_POINTS} points", path)


def _ultralytics_data_folders() -> list[str]:
    folders = []
    for home in filter(None, (os.environ.get("YOLO_CONFIG_DIR"), *_ULTRALYTICS_HOMES)):
        with suppress(*MALFORMED):
            text = read_text(os.path.expanduser(f"{home}/Ultralytics/settings.json"))
            folders.append(str(json.loads(text)["datasets_dir"]))
    return folders
