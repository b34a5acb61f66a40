import json
import re
import shutil

import numpy as np
import pytest
from annotated_sets import coco_tree, voc_text, write_sets
from hypothesis import given, settings
from hypothesis import strategies as st

from cv_premap.datasets.annotations import read_annotations
from cv_premap.datasets.images import write_image
from cv_premap.datasets.loading import Loader, summarise
from cv_premap.errors import InputError

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
SCENES = [[(0, 4, 6, 20, 30), (1, 50, 8, 10, 12)], [(1, 1, 2, 3, 4)], [(0, -5, 40, 30, 30)]]
CATS = [[[4, 6, 20, 30]], [], [[-5, 40, 30, 30]]]
FORMATS = ["info", "voc", "coco", "yolo"]
FILES = {"info": "cats.info", "voc": "Annotations/0.xml", "coco": "coco.json", "yolo": "labels/0.txt"}


def cats_in(source):
    return read_annotations(source, None if source.suffix == ".info" else "cat")


def boxes_of(annotations):
    return [entry.boxes.tolist() for entry in annotations.images]


@pytest.fixture
def sources(tmp_path):
    return write_sets(tmp_path, SCENES)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("annotations")


objects = st.tuples(
    st.integers(0, 1), st.integers(-9, 99), st.integers(-9, 50), st.integers(1, 80), st.integers(1, 80)
)


@seeded
@given(scenes=st.lists(st.lists(objects, max_size=3), min_size=2, max_size=2))
def test_every_format_gives_the_same_boxes(scratch, scenes):
    scenes = [SCENES[0], *scenes]
    for source in write_sets(scratch, scenes).values():
        annotations = cats_in(source)
        assert boxes_of(annotations) == [[box for label, *box in scene if label == 0] for scene in scenes]
        assert [entry.path for entry in annotations.images] == [scratch / f"images/{n}.png" for n in range(3)]
        assert not annotations.problems and not annotations.are_crops


@pytest.mark.parametrize("kind", FORMATS)
@seeded
@given(place=st.floats(0, 1), dropped=st.integers(0, 6), added=st.text('09-.e \n\0"<>[]{},nanif', max_size=4))
def test_damage_gives_sound_boxes_or_a_message(scratch, kind, place, dropped, added):
    source, path = write_sets(scratch, SCENES)[kind], scratch / FILES[kind]
    text = path.read_text()
    start = int(place * len(text))
    path.write_text(text[:start] + added + text[start + dropped :])
    try:
        annotations = cats_in(source)
    except InputError as error:
        assert scratch.name in str(error)
        return
    for entry in annotations.images:
        Loader().annotated(entry)
        assert np.isfinite(entry.boxes).all() and (entry.boxes[:, 2:] > 0).all()


@pytest.mark.parametrize("kind", ["voc", "coco", "yolo"])
def test_all_classes_are_read_or_those_named(sources, kind):
    every, named = read_annotations(sources[kind]), read_annotations(sources[kind], "Traffic light, cat")
    assert every.names == named.names[::-1] == ("cat", "traffic light")
    assert [entry.labels.tolist() for entry in every.images] == [[0, 1], [1], [0]]
    assert [entry.labels.tolist() for entry in named.images] == [[1, 0], [0], [1]]
    with pytest.raises(InputError, match="no label 'dog'; its labels are: cat, traffic light"):
        read_annotations(sources[kind], "dog")
    assert boxes_of(read_annotations(sources[kind], "CAT")) == CATS


@pytest.mark.parametrize(
    ("kind", "place"),
    [("info", "cats.info:1"), ("voc", "0.xml:3"), ("coco", "coco.json"), ("yolo", "0.txt:2")],
)
def test_bad_boxes_are_named_and_the_rest_kept(tmp_path, kind, place):
    scenes = [[(0, -4, 6, 20, 30), (0, 128, 0, 10, 10), (0, 5, 5, 0, 10)]]
    annotations = cats_in(write_sets(tmp_path, scenes)[kind])
    loader = Loader(problems=annotations.problems)
    for _ in range(2):
        _, entry = loader.annotated(annotations.images[0])
    assert entry.boxes.tolist() == [[-4, 6, 20, 30]]
    empty, outside = loader.problems
    assert empty.endswith("box 5 5 0 10 of 0.png has no area")
    assert outside.endswith(f"{place}: box 128 0 10 10 of 0.png is wholly outside the 128x64 image")
    assert summarise(loader.problems).startswith("2 unreadable images or bad boxes:")


def test_an_unreadable_image_is_named_with_its_line(sources, tmp_path):
    (tmp_path / "images/2.png").write_text("no picture")
    loader = Loader()
    loaded = [loader.annotated(entry) for entry in read_annotations(sources["info"]).images]
    assert [item is None for item in loaded] == [False, False, True]
    assert loader.problems == [
        f"{sources['info']}:3: {tmp_path / 'images/2.png'}: not an image file of a known kind"
    ]


@pytest.mark.parametrize(
    "line",
    [
        "b.png 1 0 0 24",
        "b.png 2 0 0 24 24",
        "b.png 0 0 24 24",
        "b.png",
        "b.png 1 0 0 24 2x",
        "1 2 3 4",
        "b.png,1,0,0,2,2",
    ],
)
def test_a_line_that_cannot_be_parsed_is_named_and_left_out(tmp_path, line):
    (tmp_path / "info.dat").write_text(f"a.png 1 0 0 24 24\n\n{line}\n")
    annotations = read_annotations(tmp_path / "info.dat")
    assert boxes_of(annotations) == [[[0, 0, 24, 24]]]
    assert re.search(r"info\.dat:3: .*x y w h", *annotations.problems)


def test_numbers_may_run_over_lines(tmp_path):
    (tmp_path / "info.dat").write_text("a.png\n2\n1 2 3 4\n5 6 7.5 8\nb.png 0")
    assert boxes_of(read_annotations(tmp_path / "info.dat")) == [[[1, 2, 3, 4], [5, 6, 7.5, 8]], []]


def test_difficult_and_crowd_boxes_are_marked(sources, tmp_path):
    flags = "<difficult>1</difficult><truncated>1</truncated><part><name>head</name></part>"
    (tmp_path / FILES["voc"]).write_text(voc_text("stale name.jpg", SCENES[0], flags))
    tree = coco_tree(SCENES)
    tree["annotations"][0]["iscrowd"] = 1
    sources["coco"].write_text(json.dumps(tree))
    voc, coco = cats_in(sources["voc"]), cats_in(sources["coco"])
    for annotations in (voc, coco):
        assert [entry.ignored.tolist() for entry in annotations.images] == [[True], [], [False]]
    assert voc.images[0].truncated.all() and voc.images[0].path.name == "0.png"


def test_voc_by_root_and_by_image_set(sources, tmp_path):
    (tmp_path / "cascade.xml").write_text("<opencv_storage/>")
    (tmp_path / "ImageSets/Main").mkdir(parents=True)
    (tmp_path / "ImageSets/Main/val.txt").write_text("2  1\n1 -1\n")
    shutil.rmtree(tmp_path / "labels")
    assert boxes_of(cats_in(tmp_path)) == boxes_of(cats_in(tmp_path / "images")) == CATS
    assert boxes_of(cats_in(tmp_path / "ImageSets/Main/val.txt")) == [CATS[2], CATS[1]]


def test_coco_as_it_is_published(sources, tmp_path):
    root = tmp_path / "coco"
    (root / "annotations").mkdir(parents=True)
    shutil.move(tmp_path / "images", root / "val2017")
    shutil.move(sources["coco"], root / "annotations/instances_val2017.json")
    annotations = cats_in(root)
    assert boxes_of(annotations) == CATS
    assert annotations.images[0].path == root / "val2017/0.png"


def test_yolo_by_settings_list_labels_and_number(sources, tmp_path):
    (tmp_path / "labels/1.txt").unlink()
    (tmp_path / "classes.txt").unlink()
    (tmp_path / "data.yaml").write_text(
        "path: /gone\ntrain: ../images\nval: val.txt\nnames:\n  0: cat\n  1: no\n"
    )
    (tmp_path / "val.txt").write_text("./images/2.png\n")
    for source in ("data.yaml", "labels", "images"):
        assert boxes_of(cats_in(tmp_path / source)) == CATS
    assert boxes_of(read_annotations(tmp_path / "data.yaml", "cat", split="val")) == CATS[2:]
    assert boxes_of(read_annotations(tmp_path / "val.txt", "0")) == CATS[2:]


def test_a_yolo_outline_gives_the_box_around_it(sources, tmp_path):
    (tmp_path / FILES["yolo"]).write_text("0 0.25 0.5 0.5 0.25 0.75 0.75\n")
    assert boxes_of(cats_in(sources["yolo"]))[0] == [[32, 16, 64, 32]]


def test_a_folder_of_crops(tmp_path):
    for name, shape in (("p/a.PNG", (9, 7)), ("p/b.jpg", (5, 6)), ("n/c.png", (20, 20))):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        write_image(tmp_path / name, np.zeros(shape, np.uint8))
    for name in ("Thumbs.db", ".DS_Store", "broken.jpg"):
        (tmp_path / "p" / name).write_text("?")
    for crops in (read_annotations(tmp_path / "p"), read_annotations(tmp_path, "p")):
        assert crops.are_crops and boxes_of(crops) == [[[0, 0, 7, 9]], [[0, 0, 6, 5]]]
        assert len(crops.problems) == 1 and "broken.jpg" in crops.problems[0]
    with pytest.raises(InputError, match="backgrounds too"):
        read_annotations(tmp_path)


def test_scenes_beside_their_list_are_not_taken_for_crops(tmp_path):
    write_image(tmp_path / "a.png", np.zeros((50, 50), np.uint8))
    (tmp_path / "info.lst").write_text("a.png 1 1 2 3 4")
    assert boxes_of(read_annotations(tmp_path)) == [[[1, 2, 3, 4]]]


def test_boxes_drawn_on_a_sideways_picture_are_not_used(sources):
    tree = coco_tree(SCENES)
    tree["images"][0].update(width=64, height=128)
    tree["images"][2].update(width=128, height=64)
    sources["coco"].write_text(json.dumps(tree))
    annotations = cats_in(sources["coco"])
    assert [entry.path.name for entry in annotations.images] == ["1.png", "2.png"]
    assert "0.png: is 128x64 but was annotated as 64x128" in annotations.problems[0]
