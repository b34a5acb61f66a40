"""One data set written in each of the annotation formats."""

import json

import numpy as np

from cv_premap.datasets.annotations.assembly import assemble
from cv_premap.datasets.annotations.records import Reading, Sheet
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


def write_files(root, files):
    """Each value is text, bytes, or the size of a blank picture."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, tuple):
            write_image(path, np.zeros(content[::-1], np.uint8))
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def objects_in(annotations):
    """The class name and box of each object, by the name of its picture."""
    names = annotations.names or [""]
    return {
        entry.path.name: [
            (names[label], *box)
            for label, box in zip(entry.labels, entry.boxes.round(6).tolist(), strict=True)
        ]
        for entry in annotations.images
    }


# Three pictures of 200x100, and the one file in which each tool would export their labels.
OBJECTS = {
    "a.png": [("cat", 10, 20, 30, 40), ("dog", 100, 10, 60, 50)],
    "b 2.png": [("cat", 120, 50, 20, 30)],
    "c.png": [("cat", 0, 0, 200, 25)],
}


def _each(picture, box, between=""):
    return "".join(
        picture.format(
            file=file,
            boxes=between.join(
                box.format(file=file, name=name, n=int(name == "dog"), x=x, y=y, w=w, h=h, r=x + w, b=y + h)
                for name, x, y, w, h in objects
            ),
        )
        for file, objects in OBJECTS.items()
    )


def _records(picture, box):
    return [picture(file, [box(*item) for item in objects]) for file, objects in OBJECTS.items()]


def _percentages(name, x, y, w, h):
    return {"x": x / 2, "y": y, "width": w / 2, "height": h, "rectanglelabels": [name]}


_VGG = _records(
    lambda file, regions: (f"{file}123", {"filename": file, "regions": regions}),
    lambda name, x, y, w, h: {
        "shape_attributes": {"name": "rect", "x": x, "y": y, "width": w, "height": h},
        "region_attributes": {"animal": name},
    },
)
EXPORTS = {
    "tensorflow.csv": "filename,width,height,class,xmin,ymin,xmax,ymax\n"
    + _each("{boxes}", "{file},200,100,{name},{x},{y},{r},{b}\n"),
    "retinanet.csv": _each("{boxes}", "{file},{x},{y},{r},{b},{name}\n"),
    "makesense.csv": _each("{boxes}", "{name},{x},{y},{w},{h},{file},200,100\n"),
    "makesense-headed.csv": "label_name,bbox_x,bbox_y,bbox_width,bbox_height,"
    "image_name,image_width,image_height\n" + _each("{boxes}", "{name},{x},{y},{w},{h},{file},200,100\n"),
    "_annotations.txt": _each("{file} {boxes}\n", "{x},{y},{r},{b},{n}", " "),
    "cvat.xml": "<annotations><version>1.1</version>{}</annotations>".format(
        _each(
            '<image name="{file}" width="200" height="100">{boxes}</image>\n',
            '<box label="{name}" occluded="0" xtl="{x}" ytl="{y}" xbr="{r}" ybr="{b}"/>',
        )
    ),
    "imglab.xml": "<dataset><images>{}</images></dataset>".format(
        _each(
            "<image file='{file}'>{boxes}</image>\n",
            "<box top='{y}' left='{x}' width='{w}' height='{h}'><label>{name}</label></box>",
        )
    ),
    "create-ml.json": json.dumps(
        _records(
            lambda file, boxes: {"image": file, "annotations": boxes},
            lambda name, x, y, w, h: {
                "label": name,
                "coordinates": {"x": x + w / 2, "y": y + h / 2, "width": w, "height": h},
            },
        )
    ),
    "label-studio.json": json.dumps(
        _records(
            lambda file, boxes: {
                "data": {"image": f"/data/upload/1/0a1b2c3d-{file}"},
                "annotations": [{"result": boxes}],
            },
            lambda *item: {"original_width": 200, "original_height": 100, "value": _percentages(*item)},
        )
    ),
    "label-studio-min.json": json.dumps(
        _records(lambda file, boxes: {"image": file, "annotation_id": 1, "label": boxes}, _percentages)
    ),
    "vgg.json": json.dumps(dict(_VGG)),
}


def one_picture(path, boxes, **fields):
    """`Annotations` of these `Box`es, without any file of labels."""
    reading = Reading("test", [Sheet(str(path), path.parent, None, boxes)], **fields)
    return assemble(reading, None, path.parent)
