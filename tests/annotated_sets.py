"""One data set written in each of the annotation formats."""

import json

import numpy as np

from cv_premap.datasets.images import write_image

WIDTH, HEIGHT = 128, 64
LABELS = ["cat", "traffic light"]


def write_sets(root, scenes):
    """`scenes` holds a list of (label number, x, y, w, h) for each picture. Returns the sources by format."""
    for folder in ("images", "Annotations", "labels"):
        (root / folder).mkdir(exist_ok=True)
    write_image(root / "images/0.png", np.zeros((HEIGHT, WIDTH), np.uint8))
    picture = (root / "images/0.png").read_bytes()
    for index, objects in enumerate(scenes):
        (root / f"images/{index}.png").write_bytes(picture)
        (root / f"Annotations/{index}.xml").write_text(voc_text(f"{index}.png", objects))
        (root / f"labels/{index}.txt").write_text(yolo_text(objects))
    (root / "classes.txt").write_text("\n".join(LABELS))
    (root / "coco.json").write_text(json.dumps(coco_tree(scenes), indent=1))
    (root / "cats.info").write_text(
        "".join(info_line(index, objects) for index, objects in enumerate(scenes))
    )
    return {
        "info": root / "cats.info",
        "voc": root / "Annotations",
        "coco": root / "coco.json",
        "yolo": root / "images",
    }


def info_line(index, objects):
    boxes = [" ".join(map(str, box)) for label, *box in objects if label == 0]
    return f"images/{index}.png {len(boxes)} {' '.join(boxes)}\n"


def voc_text(name, objects, extra=""):
    lines = [
        f"<object><name>{LABELS[label]}</name>{extra}<bndbox><xmin>{x + 1}</xmin><ymin>{y + 1}</ymin>"
        f"<xmax>{x + w}</xmax><ymax>{y + h}</ymax></bndbox></object>"
        for label, x, y, w, h in objects
    ]
    return "\n".join([f"<annotation><filename>{name}</filename>", *lines, "</annotation>"])


def yolo_text(objects):
    return "".join(
        f"{label} {(x + w / 2) / WIDTH} {(y + h / 2) / HEIGHT} {w / WIDTH} {h / HEIGHT}\n"
        for label, x, y, w, h in objects
    )


def coco_tree(scenes):
    return {
        "images": [{"id": 7 * index, "file_name": f"{index}.png"} for index in range(len(scenes))],
        "categories": [{"id": index + 1, "name": name} for index, name in enumerate(LABELS)],
        "annotations": [
            {"image_id": 7 * index, "category_id": label + 1, "bbox": box, "iscrowd": 0}
            for index, objects in enumerate(scenes)
            for label, *box in objects
        ],
    }
