"""Finding labels, pictures and parts in folders as people keep them."""

import json

import numpy as np
import pytest
from annotated_sets import EXPORTS, OBJECTS, objects_in, voc_text, write_files

from cv_premap.cli import createsamples
from cv_premap.datasets.annotations import read_annotations
from cv_premap.datasets.images import write_image
from cv_premap.datasets.lists import read_image_list
from cv_premap.datasets.pictures import read_positives
from cv_premap.datasets.problems import summarise
from cv_premap.datasets.vec import write_vec
from cv_premap.errors import InputError, InputWarning

SIZE, LINE = (200, 100), "0 .25 .5 .1 .2"
SHEET = voc_text("a.png", [(0, 40, 40, 20, 20)])


def paths_in(root, annotations):
    return [entry.path.resolve().relative_to(root).as_posix() for entry in annotations.images]


@pytest.mark.parametrize(
    ("picture", "labels"),
    [
        ("Images/a.png", "Labels/A.TXT"),
        ("IMAGES/train/a.png", "LABELS/Train/a.txt"),
        ("Shots/a.png", "annotations/a.xml"),
        ("Shots/a.png", "Shots_labels/a.png.txt"),
        ("Shots/a.png", "Shots/xml/a.XML"),
        ("images/train/a.png", "Annotations/a.xml"),
        ("Train Images/a.png", "Train Labels/a.txt"),
        ("images/a.png", "labels/0a1b2c3d-a.txt"),
    ],
)
def test_a_pictures_own_file_is_found_from_every_side(tmp_path, picture, labels):
    write_files(tmp_path, {picture: SIZE, labels: SHEET if labels.lower().endswith("xml") else LINE})
    (tmp_path / "list.txt").write_text(picture)
    for source in (tmp_path, (tmp_path / picture).parent, tmp_path / "list.txt"):
        annotations = read_annotations(source)
        assert [entry.boxes.tolist() for entry in annotations.images] == [[[40, 40, 20, 20]]]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("shots/boxes.json", '{"a.png": [[10, 20, 30, 40]]}'),
        ("faces.txt", "shots/a.png\n1\n10 20 30 40 0 0 0 0 0 0\n"),
        ("shots/a.json", '{"objects": [{"corners": [10, 20, 30, 40]}]}'),
        ("label_2/a.txt", "Car 0.00 0 1.85 38.63 18.54 42.81 20.12 1.67"),
        ("marks/a.pts", "10 20\n30 40"),
        ("Labels.xlsx", "PK"),
        ("shots/train.tfrecord", "?"),
        ("shots/result.json", '{"annotations": [{"bbox": [10, 20, 30, 40]'),
        ("shots/a.xml", "<annotation><object>"),
        ("found.csv", "file,x,y,w,h,score\nshots/a.png,10,20,30,40,2.5"),
    ],
)
def test_labels_that_are_not_read_are_named(tmp_path, name, content):
    write_files(tmp_path, {"shots/a.png": SIZE, name: content})
    with pytest.raises(InputError, match=name.rpartition("/")[2]):
        read_annotations(tmp_path / "shots")


def test_crops_stay_crops_among_other_files(tmp_path):
    others = {
        "images/a.png": SIZE,
        "labels/a.txt": LINE,
        "scenes.info": "images/a.png 1 10 20 30 40",
        "bg.txt": "images/a.png",
        "crops/README.txt": "24 crops, 2021, version 3.5; see a.png",
        "crops/kinds.csv": "file,cat,dog,cow,hen\na.png,0,1,0,0",
        "settings.json": "{damaged",
        "cascade.xml": "<opencv_storage/>",
    }
    annotations = read_annotations(write_files(tmp_path, {"crops/a.png": (24, 24), **others}) / "crops")
    assert annotations.are_crops and annotations.summary().endswith("1 picture, each taken as one object")


@pytest.mark.parametrize(
    "settings",
    [
        "train: ../train/images\nval: ../valid/images\ntest: ../test/images",
        "path: /content/gone\ntrain: train/images\nvalidation: valid/images",
        "train: C:\\me\\set\\train\\images\nValid: C:\\me\\set\\valid\\images",
        None,
    ],
)
def test_parts_are_never_merged(tmp_path, settings):
    for part in ("train", "valid", "test"):
        write_files(tmp_path, {f"set/{part}/images/a.png": SIZE, f"set/{part}/labels/a.txt": LINE})
    write_files(tmp_path, {"set/data.yaml": settings} if settings else {})
    for source in (tmp_path, tmp_path / "set"):
        assert paths_in(tmp_path, read_annotations(source)) == ["set/train/images/a.png"]
        assert paths_in(tmp_path, read_annotations(source, split="val")) == ["set/valid/images/a.png"]


def test_a_file_for_each_part(tmp_path):
    row = "a.png,10,20,30,{},cat".format
    files = {"train/a.png": SIZE, "test/a.png": SIZE, "train_labels.csv": row(40), "test_labels.csv": row(50)}
    write_files(tmp_path, files)
    for source, split in (("", "val"), ("test", "train"), ("test_labels.csv", "train")):
        annotations = read_annotations(tmp_path / source, split=split)
        assert paths_in(tmp_path, annotations) == ["test/a.png"]
        assert annotations.images[0].boxes.tolist() == [[10, 20, 20, 30]]


@pytest.mark.parametrize("home", ["", "datasets/", "elsewhere/"])
def test_path_is_resolved_as_ultralytics_does(tmp_path, monkeypatch, home):
    files = {
        f"{home}toy/images/train/a.png": SIZE,
        f"{home}toy/labels/train/a.txt": LINE,
        "cfg/toy.yaml": "path: toy\ntrain: images/train\nnames: {0: cat}",
        "user/Ultralytics/settings.json": json.dumps({"datasets_dir": str(tmp_path / "elsewhere")}),
    }
    monkeypatch.chdir(write_files(tmp_path, files))
    monkeypatch.setenv("YOLO_CONFIG_DIR", str(tmp_path / "user"))
    assert objects_in(read_annotations("cfg/toy.yaml")) == {"a.png": [("cat", 40, 40, 20, 20)]}


@pytest.mark.parametrize(
    "written",
    [
        r"C:\Users\me\set\pos\a b.png",
        "/Users/me/pos/a b.png",
        r"\pos\A B.PNG",
        "data/pos/a b.png",
        "/data/local-files/?d=pos/a%20b.png",
        "https://example.com/pos/a%20b.png?token=1",
        "/data/upload/3/0a1b2c3d-a b.png",
    ],
)
def test_paths_from_another_machine(tmp_path, written):
    files = {"pos/a b.png": SIZE, "neg/a b.png": SIZE, "a.info": f"{written} 1 1 2 3 4", "a.txt": written}
    annotations = read_annotations(write_files(tmp_path, files) / "a.info")
    assert paths_in(tmp_path, annotations) == ["pos/a b.png"] and "tail" in annotations.notes[0]
    with pytest.warns(InputWarning, match="tail"):
        assert read_image_list(tmp_path / "a.txt")[0].path == tmp_path / "pos/a b.png"


def test_a_tail_is_never_a_guess(tmp_path):
    lines = ["D:/x/a.png 0", "one/a.png 0", "one/b.png 0", "D:/train/c.png 0"]
    files = dict.fromkeys(["one/a.png", "two/a.png", "two/b.png", "test/c.png"], SIZE)
    annotations = read_annotations(write_files(tmp_path, {**files, "a.info": "\n".join(lines)}) / "a.info")
    assert [entry.path.is_file() for entry in annotations.images] == [True, False, False]
    assert annotations.images[2].path.as_posix() == "D:/train/c.png"
    assert "a.info:1: D:/x/a.png could be" in annotations.problems[0]


def test_cvats_darknet_export(tmp_path):
    files = {"obj_train_data/a.png": SIZE, "obj_train_data/a.txt": LINE, "obj.names": "cat"}
    write_files(tmp_path, {**files, "train.txt": "data/obj_train_data/a.png"})
    for source in (tmp_path, tmp_path / "train.txt"):
        assert objects_in(read_annotations(source)) == {"a.png": [("cat", 40, 40, 20, 20)]}


def test_image_sets_may_hold_spaces(tmp_path):
    for name in ("my cat", "my cat 1"):
        write_files(tmp_path, {f"JPEGImages/{name}.png": SIZE, f"Annotations/{name}.xml": SHEET})
    write_files(tmp_path, {"ImageSets/Main/a.txt": "my cat 1\nmy cat -1\ngone\n".encode("utf-16")})
    annotations = read_annotations(tmp_path / "ImageSets/Main/a.txt")
    assert list(objects_in(annotations)) == ["my cat 1.png", "my cat.png"]
    assert "a.txt:3: " in annotations.problems[0]


def test_a_folder_that_labelimg_filled_in_two_formats(tmp_path):
    files = {"a.xml": SHEET, "b.txt": LINE, "classes.txt": "Cat", "d.xml": "<annotation"}
    annotations = read_annotations(write_files(tmp_path, files | {f"{n}.png": SIZE for n in "abcd"}))
    assert objects_in(annotations) == {name: [("Cat", 40, 40, 20, 20)] for name in ("a.png", "b.png")}
    assert "d.xml:1: damaged" in annotations.problems[0] and "c.png" in annotations.notes[0]


def test_createsamples_says_what_it_read_and_takes_one_class(tmp_path, capsys):
    write_files(tmp_path, {**dict.fromkeys(OBJECTS, SIZE), "t.csv": EXPORTS["tensorflow.csv"]})
    words = ["-info", str(tmp_path), "-vec", str(tmp_path / "a.vec")]
    assert createsamples.main(words) == 1
    assert "choose one with -class: cat, dog" in capsys.readouterr().err
    assert createsamples.main([*words, "-class", "cat"]) == 0
    assert "CSV, 3 pictures, 3 boxes (cat: 3)" in capsys.readouterr().out


def test_an_empty_vec_is_left_out(tmp_path):
    write_vec(tmp_path / "good.vec", np.zeros((3, 4, 4), np.uint8))
    (tmp_path / "empty.vec").touch()
    labelled = read_positives(tmp_path, None, None)
    assert len(labelled.pictures) == 3 and labelled.problems == [f"{tmp_path / 'empty.vec'}: is empty"]


def test_positives_in_python_may_name_their_classes():
    image, boxes = np.zeros((9, 9), np.uint8), [[1, 1, 2, 2], [3, 3, 2, 2]]
    positives = [(image, boxes, ["dog", "Cat"]), (image, boxes, "cat"), (image, [])]
    labelled = read_positives(positives, None, None)
    assert labelled.names == ("cat", "dog")
    assert [picture.labels.tolist() for picture in labelled.pictures] == [[1, 0], [0, 0], []]
    assert [len(picture.boxes) for picture in read_positives(positives, "dog", None).pictures] == [1, 0, 0]


def test_every_bad_line_is_named_however_many():
    text = summarise([f"set/a.info:{line}: bad" for line in (*range(1, 31), 40)])
    assert text.endswith("and 11 more, in a.info:21-30, a.info:40")


def test_a_kaggle_set_whose_test_pictures_have_no_labels(tmp_path):
    table = 'image_id,width,height,bbox,source\n1,200,100,"[50, 20, 30, 40]",farm'
    write_files(tmp_path, {"train/1.png": SIZE, "test/1.png": SIZE, "train.csv": table})
    for source in ("", "train", "train.csv"):
        assert paths_in(tmp_path, read_annotations(tmp_path / source)) == ["train/1.png"]
    with pytest.raises(InputError, match="test pictures have no labels"):
        read_annotations(tmp_path, split="val")


def test_yolo_in_a_folder_of_any_name(tmp_path):
    annotations = read_annotations(write_files(tmp_path, {"x/a.png": SIZE, "y/a.txt": LINE, "y/b.txt": LINE}))
    assert objects_in(annotations) == {"a.png": [("0", 40, 40, 20, 20)]} and "b.txt" in annotations.notes[0]


@pytest.mark.parametrize(
    ("name", "labels"), [("labels/a.xml", SHEET), ("a.info", "images/a.png 1 40 40 20 20")]
)
def test_a_resized_copy_has_the_labels_of_its_original_but_a_crop_has_not(tmp_path, name, labels):
    write_files(
        tmp_path, {name: labels} | {f"{folder}/a.png": SIZE for folder in ("images", "small", "crops")}
    )
    ramp = np.tile(np.arange(200, dtype=np.uint8), (100, 1))
    for folder, image in (("images", ramp), ("small", ramp[::2, ::2]), ("crops", ramp[:20, :40])):
        write_image(tmp_path / folder / "a.png", image)
    assert read_annotations(tmp_path / "small").images[0].boxes.tolist() == [[20, 20, 10, 10]]
    assert read_annotations(tmp_path / "crops").are_crops


def test_one_file_labels_one_picture(tmp_path):
    write_files(tmp_path, {"pos/a.png": SIZE, "neg/a.png": SIZE, "labels/a.txt": LINE})
    assert [len(entry.boxes) for entry in read_annotations(tmp_path).images] == [0, 1]
    with pytest.raises(InputError, match="could label"):
        read_annotations(write_files(tmp_path, {"more/a.png": SIZE}))


def test_labels_that_give_pictures_by_number_are_noticed(tmp_path):
    write_files(tmp_path, {"img1/000001.png": SIZE, "gt/gt.txt": "1,1,91,48,97,10,0,7,1"})
    with pytest.raises(InputError, match=r"gt\.txt: looks like labels"):
        read_annotations(tmp_path / "img1")
