"""Detections as COCO or YOLO data sets, to be corrected in a labelling tool and trained on."""

from __future__ import annotations

import itertools
import json
import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from cv_premap.arrays import Floats
from cv_premap.datasets.images import write_image
from cv_premap.errors import InputError
from cv_premap.video.results import Result, TextWriter

_VISIBLE = 2  # of a key point; 0 means that it has no place
_SUFFIXES_THAT_TOOLS_READ = ".jpg", ".jpeg", ".png"


class CocoWriter(TextWriter):
    """Labelling tools match a `file_name` with the pictures that they were given. `path` leads us to it.

    The frames of videos are saved in a folder beside `output`, if there is an output.
    """

    def __init__(self, stream: TextIO, names: Sequence[str], output: Path | None) -> None:
        super().__init__(stream, names)
        self._output = output
        self._images: list[str] = []
        self._taken: set[str] = set()
        self._count = self._point_count = 0
        stream.write('{"info": {"description": "Detections by cv-premap"}, "licenses": [],\n"annotations": [')

    def _put(self, result: Result) -> None:
        name, path = _unused(_picture_name(result), self._taken), Path(result.source)
        height, width = result.image.shape[:2]
        image = {"id": len(self._images) + 1, "file_name": name.as_posix(), "width": width, "height": height}
        if self._output:
            if result.frame is not None:
                path = self._output.with_name(f"{self._output.stem}_frames") / name
                path.parent.mkdir(exist_ok=True)
                write_image(path, result.image)
            image["path"] = _relative(path, self._output.parent)
        elif result.frame is None:
            image["path"] = path.absolute().as_posix()
        self._images.append(json.dumps(image))
        for index, row in enumerate(result.rows()):
            self._count += 1
            item = {"id": self._count, "image_id": image["id"], **self._object(result, index, row)}
            self._stream.write(("\n" if self._count == 1 else ",\n") + json.dumps(item))

    def _object(self, result: Result, index: int, row: dict[str, Any]) -> dict[str, Any]:
        box = row["boxes"]
        item = {"category_id": int(result.found.labels[index]) + 1, "bbox": box, "area": box[2] * box[3]}
        item |= {"iscrowd": 0, "segmentation": [], "score": row["scores"]}
        if "ids" in row:
            item["attributes"] = {"track_id": row["ids"]}
        if "angles" in row:
            item["angle"] = row["angles"]
        if "points" in row:
            points = _key_points(row["points"], result)
            self._point_count = len(points)
            item["keypoints"] = [value for x, y, seen in points.tolist() for value in (x, y, int(seen))]
            item["num_keypoints"] = int(np.count_nonzero(points[:, 2]))
        return item

    def finish(self) -> None:
        points = [f"point{number + 1}" for number in range(self._point_count)]
        pose = {"keypoints": points, "skeleton": []} if points else {}
        categories = [
            {"id": number, "name": name, "supercategory": "", **pose}
            for number, name in enumerate(self._names, 1)
        ]
        images = ",\n".join(self._images)
        self._stream.write(f'\n],\n"images": [\n{images}\n],\n"categories": {json.dumps(categories)}}}\n')


class YoloWriter:
    """A folder with images/, labels/, classes.txt and data.yaml. Pictures from elsewhere are copied in."""

    def __init__(self, folder: Path, names: Sequence[str]) -> None:
        self._folder, self._names = folder, names
        for earlier in (folder / "classes.txt", folder / "data.yaml", *folder.glob("labels/*")):
            if earlier.exists():
                raise InputError("already has labels, which may be corrected ones; name a new folder", folder)
        self._images = folder / "images"
        self._images.mkdir(parents=True, exist_ok=True)
        present = (path.relative_to(self._images) for path in self._images.rglob("*"))
        self._taken = {_key(path) for path in present}
        self._point_count = 0
        self._describe()

    def write(self, result: Result) -> None:
        path = (self._folder / "labels" / self._placed(result)).with_suffix(".txt")
        path.parent.mkdir(parents=True, exist_ok=True)
        found, size = result.found, np.array(result.image.shape[1::-1])
        corners = (found.xyxy.reshape(-1, 2, 2) / size).clip(0, 1)
        boxes = np.hstack([corners.mean(axis=1), corners[:, 1] - corners[:, 0]])
        with open(path, "x", encoding="ascii", newline="") as file:
            for index, box in enumerate(boxes):
                words = [str(found.labels[index]), *(f"{value:.6f}" for value in box)]
                if found.points is not None:
                    points = _key_points(found.points[index], result) / (*size, 1)
                    words += [f"{x:.6f} {y:.6f} {seen:.0f}" for x, y, seen in points]
                print(*words, file=file)
        if len(found) and found.points is not None and not self._point_count:
            self._point_count = found.points.shape[1]
            self._describe()

    def finish(self) -> None:
        """The folder is whole after each picture."""

    def _placed(self, result: Result) -> Path:
        """The picture's name in images/."""
        source = Path(result.source)
        if result.frame is None:
            source = source.parent.resolve() / source.name
            if source.is_relative_to(self._images.resolve()):
                return source.relative_to(self._images.resolve())
        name = Path("_".join(_picture_name(result).parts))  # Label Studio does not look into subfolders
        is_readable = name.suffix.lower() in _SUFFIXES_THAT_TOOLS_READ
        name = _unused(name if is_readable else name.with_suffix(".png"), self._taken)
        if result.frame is None and is_readable:
            shutil.copyfile(source, self._images / name)
        else:
            write_image(self._images / name, result.image)
        return name

    def _describe(self) -> None:
        # A string in JSON is also one in YAML.
        names = [
            f"  {label}: {json.dumps(name, ensure_ascii=False)}" for label, name in enumerate(self._names)
        ]
        pose = [f"kpt_shape: [{self._point_count}, 3]"] if self._point_count else []
        files = {
            "data.yaml": ["train: images", "val: images", *pose, "names:", *names],
            "classes.txt": [" ".join(name.splitlines()) for name in self._names],
        }
        for name, lines in files.items():
            (self._folder / name).write_text("\n".join(lines) + "\n", "utf-8", "backslashreplace")


def _picture_name(result: Result) -> Path:
    return result.name if result.frame is None else Path(f"{result.name.stem}_{result.frame:06d}.jpg")


def _key(name: Path) -> str:
    """Labelling tools know a picture by its name without the suffix."""
    return name.with_suffix("").as_posix().casefold()


def _unused(name: Path, taken: set[str]) -> Path:
    numbered = (name.with_stem(f"{name.stem}-{number}") for number in itertools.count(2))
    name = next(each for each in itertools.chain([name], numbered) if _key(each) not in taken)
    taken.add(_key(name))
    return name


def _relative(path: Path, folder: Path) -> str:
    path = path.parent.resolve() / path.name
    try:
        return Path(os.path.relpath(path, folder.resolve())).as_posix()
    except ValueError:  # they are on different Windows drives
        return path.as_posix()


def _key_points(points: Any, result: Result) -> Floats:
    """Rows of x, y and visibility, which are zeros for a point outside the picture."""
    places = np.array(points, np.float64)
    inside = ((places >= 0) & (places <= result.image.shape[1::-1])).all(axis=1, keepdims=True)
    return np.where(inside, np.column_stack([places, np.full(len(places), _VISIBLE)]), 0)
