"""Draw docs/result.jpg again: the face model on a portrait, and the demo's detector on its test scenes.

The portrait of Grace Hopper is a public-domain photo by the US Navy, which comes with matplotlib.
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

import cv2
from matplotlib.cbook import get_sample_data

import cv_premap
from cv_premap.arrays import Image
from cv_premap.cli import demo
from cv_premap.datasets.images import read_image, write_image
from cv_premap.drawing.boxes import contact_sheet

PICTURE = Path(__file__).parents[1] / "docs" / "result.jpg"


def with_detections(model: str | Path, path: str | Path) -> Image:
    image = read_image(path)
    return cv_premap.draw(image, cv_premap.CascadeClassifier(model).detect(image))


def demo_scenes() -> Image:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        demo.run(argparse.Namespace(folder=folder))
        paths = sorted((folder / "test").iterdir())[:4]
        return contact_sheet(
            [with_detections(folder / "model/cascade.xml", path) for path in paths], columns=2
        )


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    scenes = demo_scenes()
    portrait = with_detections("face", get_sample_data("grace_hopper.jpg", asfileobj=False))
    scale = len(scenes) / len(portrait)
    portrait = cv2.resize(portrait, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    write_image(PICTURE, cv2.hconcat([portrait, scenes]))


if __name__ == "__main__":
    main()
