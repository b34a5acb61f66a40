"""CPU time of the annotation readers, createsamples, evaluate and each command's start-up."""

from __future__ import annotations

import argparse
import itertools
import json
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import psutil
from timing import describe_machine, print_row, set_threads, side_by_side

import cv_premap
from cv_premap.datasets.annotations import read_annotations
from cv_premap.datasets.images import encode_image, read_image, write_image
from cv_premap.datasets.lists import read_image_list
from cv_premap.datasets.vec import read_vec, write_vec
from cv_premap.evaluation import score_detections

BOXES = [(10 + 20 * index, 20, 40, 100) for index in range(4)]
PARTS = ("readers", "createsamples", "evaluate", "start-up")


def write_data_set(root: Path, count: int) -> None:
    """`count` pictures of four objects each, in every format."""
    for folder in ("images", "labels", "Annotations", "apart/crops"):
        (root / folder).mkdir(parents=True)
    picture = encode_image(np.zeros((200, 200), np.uint8), ".jpg")
    corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>".format
    voc = "".join(
        f"<object><name>a</name><bndbox>{corners(x, y, x + w, y + h)}</bndbox></object>\n"
        for x, y, w, h in BOXES
    )
    yolo = "".join(f"0 {(x + w / 2) / 200} {(y + h / 2) / 200} {w / 200} {h / 200}\n" for x, y, w, h in BOXES)
    size = "<size><width>200</width><height>200</height></size>"
    numbers = " ".join(map(str, itertools.chain(*BOXES)))
    for index in range(count):
        (root / f"images/{index}.jpg").write_bytes(picture)
        os.link(root / f"images/{index}.jpg", root / f"apart/crops/{index}.jpg")
        (root / f"labels/{index}.txt").write_text(yolo)
        (root / f"Annotations/{index}.xml").write_text(f"<annotation>{size}{voc}</annotation>")
    (root / "info.dat").write_text("".join(f"images/{index}.jpg 4 {numbers}\n" for index in range(count)))
    (root / "bg.txt").write_text("".join(f"images/{index}.jpg\n" for index in range(count)))
    rows = (f"{n}.jpg,200,200,a,{x},{y},{x + w},{y + h}\n" for n in range(count) for x, y, w, h in BOXES)
    (root / "boxes.csv").write_text("filename,width,height,class,xmin,ymin,xmax,ymax\n" + "".join(rows))
    coco = {
        "images": [
            {"id": index, "file_name": f"{index}.jpg", "width": 200, "height": 200} for index in range(count)
        ],
        "annotations": [
            {"image_id": index, "category_id": 1, "bbox": box} for index in range(count) for box in BOXES
        ],
    }
    (root / "coco.json").write_text(json.dumps(coco))
    write_vec(root / "a.vec", np.zeros((count, 24, 24), np.uint8))


def time_readers(scratch: Path, large: int) -> None:
    sources = {
        "info.dat": (read_annotations, "info.dat"),
        "folder of crops": (read_annotations, "apart/crops"),
        "PASCAL VOC": (read_annotations, "Annotations"),
        "COCO": (read_annotations, "coco.json"),
        "CSV": (read_annotations, "boxes.csv"),
        "YOLO": (read_annotations, "images"),
        "list of backgrounds": (read_image_list, "bg.txt"),
        ".vec": (read_vec, "a.vec"),
    }
    counts = 100, large
    for count in counts:
        write_data_set(scratch / str(count), count)
    print_row(["Reader", *(f"ms for {count:,} pictures" for count in counts)], header=True)
    for name, (read, source) in sources.items():
        calls = (lambda path=scratch / str(count) / source, read=read: read(path) for count in counts)
        print_row([name, *(1000 * seconds for seconds in side_by_side(*calls, rounds=1))])


def program_seconds(*words: object, rounds: int = 3) -> float:
    """The least CPU time of a whole run of a program."""
    times = []
    for _ in range(rounds):
        before = psutil.Process().cpu_times()
        subprocess.run([str(word) for word in words], check=True, capture_output=True)
        after = psutil.Process().cpu_times()
        times.append(
            after.children_user + after.children_system - before.children_user - before.children_system
        )
    return min(times)


def ours(module: str) -> list[str]:
    return [sys.executable, "-m", f"cv_premap.cli.{module}"]


def time_createsamples(args: argparse.Namespace, scratch: Path) -> None:
    photo = read_image(read_annotations(args.scenes).images[0].path, grey=True) // 2 + 100
    for side in (50, 400):
        write_image(scratch / f"{side}.png", cv2.resize(photo, (side, side), interpolation=cv2.INTER_AREA))
    vec, bg = ["-vec", scratch / "out.vec"], ["-bg", args.backgrounds]
    runs = {
        "100 copies of a 50x50 object": ["-img", scratch / "50.png", *vec, "-num", 100],
        "10,000 copies of it, on backgrounds": ["-img", scratch / "50.png", *vec, *bg, "-num", 10_000],
        "1,000 copies of a 400x400 object": ["-img", scratch / "400.png", *vec, "-num", 1000],
        "500 scenes": ["-img", scratch / "50.png", *bg, "-info", scratch / "info.dat", "-num", 500],
        "500 boxes cut from scenes": ["-info", args.scenes, *vec, "-num", 500],
    }
    print_row(["createsamples", "CPU seconds", "opencv_createsamples"], header=True)
    for name, flags in runs.items():
        peer = program_seconds(args.peer, *flags, rounds=1) if args.peer else "not run"
        print_row([name, program_seconds(*ours("createsamples"), *flags, rounds=1), peer])


def time_evaluate(args: argparse.Namespace) -> None:
    classifier, annotations = cv_premap.CascadeClassifier(args.model), read_annotations(args.scenes)
    annotations.images = annotations.images[: args.count]
    rng = np.random.default_rng(0)
    many = [(rng.uniform(10, 150, (100, 4)), rng.random(100)) for _ in range(5000)]
    runs = {
        f"evaluate, {len(annotations.images)} scenes": lambda: cv_premap.evaluate(classifier, annotations),
        "decoding and detection alone": lambda: [
            classifier.detect(read_image(entry.path), -math.inf) for entry in annotations.images
        ],
        "scoring 500,000 boxes in 5,000 pictures": lambda: score_detections(many, [BOXES] * len(many)),
    }
    print_row(["Evaluation", "CPU seconds"], header=True)
    for name, seconds in zip(runs, side_by_side(*runs.values(), rounds=1), strict=True):
        print_row([name, seconds])


def time_start_up(args: argparse.Namespace, scratch: Path) -> None:
    write_image(scratch / "tiny.png", np.zeros((8, 8), np.uint8))
    (scratch / "tiny.info").write_text("tiny.png 1 0 0 8 8")
    (scratch / "empty.py").touch()
    runs = {
        "python -c 'import cv2'": [sys.executable, "-c", "import cv2"],
        "cv-premap --help": [*ours("main"), "--help"],
        "cv-premap detect, a tiny picture": [*ours("main"), "detect", args.model, scratch / "tiny.png"],
        "cv-premap evaluate, a tiny picture": [*ours("main"), "evaluate", args.model, scratch / "tiny.info"],
        "cv-premap inspect": [*ours("main"), "inspect", args.model],
        "cv-premap run, an empty script": [*ours("main"), "run", scratch / "empty.py"],
        "cv-premap-createsamples --help": [*ours("createsamples"), "--help"],
        "cv-premap-traincascade --help": [*ours("traincascade"), "--help"],
    }
    print_row(["Start-up", "CPU ms"], header=True)
    for name, words in runs.items():
        print_row([name, round(1000 * program_seconds(*words))])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", type=Path, help="an info.dat of whole pictures")
    parser.add_argument("backgrounds", type=Path, help="a list of backgrounds")
    parser.add_argument("--model", default="person")
    parser.add_argument("--peer", type=Path, help="the opencv_createsamples program")
    parser.add_argument("--count", type=int, default=100, help="scenes to evaluate")
    parser.add_argument("--large", type=int, default=20_000, help="pictures in the large data set")
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    args = parser.parse_args()
    print(describe_machine())
    set_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if "readers" in args.only:
            time_readers(scratch, args.large)
        if "createsamples" in args.only:
            time_createsamples(args, scratch)
        if "evaluate" in args.only:
            time_evaluate(args)
        if "start-up" in args.only:
            time_start_up(args, scratch)


if __name__ == "__main__":
    main()
