"""Damages small files of each kind at random, reads them, and detects with the models that still load.

    python tools/check_builds.py sanitizers --run tools/fuzz.py --seconds 120 --faults /tmp/faults

A fault is a warning, any error but InputError, or a slow case. The first input of each kind of fault is
kept in --faults. So is the input in hand, under running/, in case the process dies.
"""

from __future__ import annotations

import argparse
import dataclasses
import json
import math
import random
import re
import shutil
import sys
import time
import traceback
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
from commands import CHECKOUT

from cv_premap import CascadeClassifier, InputError, Tracker, draw, setNumThreads
from cv_premap.datasets.annotations import read_annotations
from cv_premap.datasets.images import image_size, read_alpha, read_image, write_image
from cv_premap.datasets.lists import read_image_list
from cv_premap.datasets.vec import read_vec, write_vec
from cv_premap.engine.framing import SquareFraming
from cv_premap.engine.reduction import Reduction
from cv_premap.families.files import load_cascade, save_cascade

sys.path.append(str(CHECKOUT / "tests"))
from annotated_sets import EXPORTS, OBJECTS, write_files, write_sets
from premap_twin import random_model, texture
from refiner_twin import two_step_model
from stock_samples import random_cascade

Seeds = dict[Path, Callable[[Path], object]]  # a file, and what reads it

SLOW_SECONDS = 20
PICTURE = texture(0, 140, 150)
NUMBER = re.compile(rb"(?<![\w.])-?\d+\.?\d*(?:e[-+]?\d+)?")
EDGES = [
    *(
        str(sign * (2**power + nudge))
        for power in (0, 1, 3, 5, 8, 10, 15, 16, 31, 63)
        for nudge in (-1, 0)
        for sign in (1, -1)
    ),
    *(
        "0.0625",
        "1.01",
        "0.5",
        "1e15",
        "-1e15",
        "1e30",
        "3e38",
        "-3e38",
        "1e308",
        "1e999",
        "1e-45",
        "9" * 5000,
    ),
]
WORDS = [
    *"<>/\"'[]{}:,-&*!#% \n\0\\",
    "null",
    "true",
    "NaN",
    ".Inf",
    "[]",
    "{}",
    '"x"',
    "<_>",
    "</_>",
    "\ufeff",
    "\\ud800",
    "²",
]


def mutate(data: bytes, rng: random.Random) -> bytes:
    """Mostly changes numbers, since a file has to parse before it can reach a kernel."""
    for _ in range(rng.choice([1, 1, 1, 2, 3, 6])):
        data = (
            change_number(data, rng)
            if rng.random() < 0.7 and NUMBER.search(data)
            else change_bytes(data, rng)
        )
    return data


def change_number(data: bytes, rng: random.Random) -> bytes:
    # Picking a line first gives settings as much attention as long tables.
    lines = data.split(b"\n")
    index = rng.choice([index for index, line in enumerate(lines) if NUMBER.search(line)])
    found = rng.choice(list(NUMBER.finditer(lines[index])))
    old = float(found[0][:30].rstrip(b"e+-"))
    near = [f"{value:.9g}" for value in (old + 1, old - 1, -old, old * 2, old // 2, old * 40)]
    new = rng.choice(rng.choice([near, near, EDGES, EDGES, WORDS]))
    lines[index] = found.string[: found.start()] + new.encode() + found.string[found.end() :]
    return b"\n".join(lines)


def change_bytes(data: bytes, rng: random.Random) -> bytes:
    start = rng.randrange(rng.choice([len(data), min(len(data), 64)]) + 1)
    end = start + rng.choice([1, 1, 2, 4, 30, 500, len(data)])
    if rng.random() < 0.4:  # whole lines
        start, end = data.rfind(b"\n", 0, start) + 1, data.find(b"\n", end) + 1 or len(data)
    piece = data[start:end]
    options = [
        b"",
        piece * 2,
        piece * 33,
        rng.choice(WORDS).encode(),
        rng.randbytes(len(piece)),
        b"\xff" * len(piece),
    ]
    return (data[:start] + rng.choice(options) + data[end:])[:200_000]


def load_and_detect(path: Path) -> None:
    classifier = CascadeClassifier(load_cascade(path))
    image = PICTURE[: random.randrange(1, 141), : random.randrange(1, 151)]
    image = random.choice([image, image[..., 0], (image > 128) * np.uint8(255)]).copy()
    found = classifier.detect(image, -math.inf, random.choice([None, None, (9, 9)]))
    assert (found.boxes >= 0).all() and not np.isnan(found.scores).any()
    classifier.detectMultiScale3(image, random.choice([1.2, 3]), random.randrange(3))
    tracker = Tracker(classifier)
    for shift in range(random.choice([0, 3])):
        draw(image, tracker.update(np.roll(image, 2 * shift, axis=1)))


def model_seeds(folder: Path, models: list) -> Seeds:
    paths = {
        folder / f"{index}{copy}.{syntax}": model
        for index, model in enumerate(models)
        for copy, syntax in enumerate(["xml", "xml", "xml", "yml", "json"])
    }
    for path, model in paths.items():
        save_cascade(model, path)
    return dict.fromkeys(paths, load_and_detect)


def opencv(folder: Path) -> Seeds:
    rng = np.random.default_rng(0)
    models = [
        random_cascade(rng, kind, window, depth, whole_weights=depth == 1, stages=2)
        for kind in ("HAAR", "LBP", "HOG")
        for window, depth in (((12, 16), 1), ((24, 20), 3), ((70, 50), 1))
    ]
    save_cascade(models[1], folder / "old.xml", old_format=True)
    save_cascade(models[3], folder / "packed.xml.gz")
    return model_seeds(folder, models) | dict.fromkeys(
        [folder / "old.xml", folder / "packed.xml.gz"], load_and_detect
    )


def premapped(folder: Path) -> Seeds:
    models = [
        random_model(1, "MIM", "COLOUR", [(6, 9), (2, 2)], 4),
        random_model(2, "CSM", "HOG", [(17, 16)], 4),
        random_model(3, "MIM", "GREY", [(5, 4)], 4, "COV"),
        random_model(5, "CSM", "GREY", [(16, 16), (3, 9)], 4, "COV"),
    ]
    return model_seeds(folder, [dataclasses.replace(model, scale_step=1.5) for model in models])


def refiner(folder: Path) -> Seeds:
    plain = two_step_model(2, ["face"], 0, False, channels="GREY", grids=[(4, 4)], count=4)
    models = [
        two_step_model(1, grids=[(3, 5)], count=4),
        dataclasses.replace(plain, square_framing=SquareFraming(1.1, 0.1), reduction=Reduction(2.0)),
    ]
    return model_seeds(folder, models)


def vec(folder: Path) -> Seeds:
    for name in ("sized", "unsized"):
        write_vec(folder / f"{name}.vec", PICTURE[:12, :6, 0].reshape(3, 4, 6))
    return {folder / "sized.vec": lambda path: read_vec(path, (6, 4)), folder / "unsized.vec": read_vec}


def annotations(folder: Path) -> Seeds:
    sources = write_sets(folder, [[(0, 4, 5, 30, 40), (1, 50, 8, 20, 20)], [], [(0, 100, 30, 28, 34)]])
    (folder / "list.txt").write_text("images/0.png\n# a comment\nimages/1.png\n")
    files = {
        "cats.info": "info",
        "coco.json": "coco",
        "Annotations/0.xml": "voc",
        "labels/0.txt": "yolo",
        "classes.txt": "yolo",
    }
    seeds = {
        folder / name: lambda _, kind=kind: read_annotations(sources[kind], None if kind == "info" else "cat")
        for name, kind in files.items()
    }
    seeds[folder / "list.txt"] = lambda path: read_image_list(path, notes=[])
    shapes = [
        {"label": "cat", "shape_type": kind, "points": [[1, 2], [9, 8]]} for kind in ("circle", "rectangle")
    ]
    exports = EXPORTS | {
        "a.json": json.dumps({"shapes": shapes, "imagePath": "a.png", "imageWidth": 400, "imageHeight": 200}),
        "a.txt": "0 .3 .5 .1 .5 .3 .4 2 0 0 0\n1 .3 .5 .1 .5 .3 .4 2 .3 .5 1",
        "b 2.txt": "0 .25 .25 .35 .25 .3 .5 .35 .75 .25 .75",
        "data.yaml": "path: .\ntrain: [images]\nval: images\nnames: {0: cat}\nkpt_shape: [2, 3]",
    }
    for index, (name, text) in enumerate(exports.items()):
        # Each has a folder of its own, so that it is read both when it is named and when it is come upon.
        files = {f"images/{picture}": (200, 100) for picture in OBJECTS}
        root = write_files(folder / f"export{index}/set", files | {name: text})
        seeds[root / name] = lambda path: read_annotations(random.choice([path, path.parent]))
    return seeds


def images(folder: Path) -> Seeds:
    def read(path: Path) -> None:
        random.choice([image_size, read_alpha, read_image, lambda path: read_image(path, grey=True)])(path)

    paths = [folder / f"picture.{suffix}" for suffix in ("png", "jpg", "bmp", "ppm", "tif", "webp")]
    for path in paths:
        write_image(path, PICTURE[:9, :12])
    return dict.fromkeys(paths, read)


TARGETS = {target.__name__: target for target in (opencv, premapped, refiner, vec, annotations, images)}


def outcome_of(read: Callable[[Path], object], path: Path) -> str:
    """The kind of fault, or else whether the file was read or refused."""
    start, outcome = time.process_time(), "read"
    try:
        read(path)
    except InputError:
        outcome = "refused"
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        place = ([frame for frame in frames if "cv_premap" in frame.filename] or frames)[-1]
        outcome = f"{type(error).__name__}-{Path(place.filename).stem}-{place.lineno}"
    return "slow" if time.process_time() - start > SLOW_SECONDS else outcome


def fuzz(name: str, seconds: float, faults: Path) -> bool:
    folder, rng = faults / "running", random.Random(random.random())
    folder.mkdir(parents=True, exist_ok=True)
    seeds = [(path, path.read_bytes(), read) for path, read in TARGETS[name](folder).items()]
    counts: dict[str, int] = {}
    end = time.process_time() + seconds
    while time.process_time() < end:
        path, data, read = rng.choice(seeds)
        path.write_bytes(mutate(data, rng))
        outcome = outcome_of(read, path)
        if outcome not in (*counts, "read", "refused"):
            shutil.copy(path, faults / f"{outcome}-{path.name}")
        counts[outcome] = counts.get(outcome, 0) + 1
        path.write_bytes(data)
    shutil.rmtree(folder)
    print(name, counts, flush=True)
    return set(counts) <= {"read", "refused"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--seconds", type=float, default=120, help="of CPU time, for each target")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--faults", type=Path, required=True, metavar="FOLDER")
    args = parser.parse_args()
    random.seed(args.seed)
    setNumThreads(1)
    warnings.simplefilter("error")
    clean = [fuzz(name, args.seconds, args.faults) for name in args.targets]
    sys.exit(not all(clean))


if __name__ == "__main__":
    main()
