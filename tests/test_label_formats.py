"""The same three pictures, labelled as each tool exports them."""

import json

import numpy as np
import pytest
from annotated_sets import EXPORTS, OBJECTS, objects_in, write_files

from cv_premap.datasets.annotations import read_annotations
from cv_premap.errors import InputError

PICTURES = dict.fromkeys(OBJECTS, (200, 100))


def read(root, name, text, **options):
    return read_annotations(write_files(root, {**PICTURES, name: text}) / name, **options)


@pytest.mark.parametrize("name", EXPORTS)
@pytest.mark.parametrize(
    ("labels", "pictures", "named"),
    [
        ("", "", "file"),
        ("", "", ""),
        ("", "images/", ""),
        ("", "Shots/", "Shots"),
        ("ANNOTATIONS/", "Images/", "Images"),
        ("annotations/", "Shots/", "file"),
    ],
)
def test_every_export_in_every_place(tmp_path, name, labels, pictures, named):
    write_files(tmp_path, {pictures + picture: size for picture, size in PICTURES.items()})
    write_files(tmp_path, {labels + name: EXPORTS[name], labels + "_classes.txt": "cat\ndog"})
    annotations = read_annotations(tmp_path / (labels + name if named == "file" else named))
    assert objects_in(annotations) == OBJECTS
    assert not annotations.problems and not annotations.are_crops
    assert all(entry.path.is_file() for entry in annotations.images)
    assert annotations.summary().endswith("3 pictures, 4 boxes (cat: 3, dog: 1)")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "sep=;\r\nFile Name;Label;X Min;Y Min;X Max;Y Max\r\na.png;cat;10,5;20;40,5;60\r\n;;;;;\r\n",
        "My labels\t\t\n\nIMAGE\tCLASS\tLEFT\tTOP\tWIDTH\tHEIGHT\na.png\tcat\t10.5\t20\t30\t40\n",
        ',image_id,width,height,bbox,class\n0,a,200,100,"[10.5, 20, 30, 40]",cat\n'.replace("bbox", "xywh"),
        "ImageID,LabelName,XMin,XMax,YMin,YMax\na,cat,0.0525,0.2025,0.2,0.6\n",
        "file | label | x_center | y_center | w | h\na.png | cat | 25.5 | 40 | 30 | 40\n",
        "image class x1 y1 x2 y2\na.png cat 10.5 20 40.5 60\n",
        "image,class,x0,y0,x1,y1\na.png,cat,10.5,20,40.5,60\n",
        "image,class,x,y,width,height\na.png,cat,10.5,20,30,40\n",
        "Exported boxes,,,,,\na.png,10.5,20,40.5,60,cat\n",
    ],
)
def test_tables_as_spreadsheets_save_them(tmp_path, text, encoding):
    annotations = read(tmp_path, "t.csv", text.encode(encoding))
    assert objects_in(annotations) == {"a.png": [("cat", 10.5, 20, 30, 40)]}
    assert not annotations.problems


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('image,bbox\na.png,"[10, 20, 30, 40]"', "x, y, w, h or two corners"),
        ("image,x,y,w,h\na.png,.1,.2,.3,.4", "a corner or the centre"),
        ("a.png,50,60,30,20,cat\n" * 9, "not two corners"),
        ("a.png,1,10,20,30,40", "a count or an edge"),
        ("name,p,q,r,s,kind\na.png,10,20,30,40,cat", "columns are not understood"),
    ],
)
def test_an_ambiguous_table_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, "t.csv", text)


def test_rows_with_no_box_bad_rows_and_a_column_of_parts(tmp_path):
    text = "file,class,xmin,ymin,xmax,ymax,split\na.png,cat,1,2,3,4,train\nb 2.png,,,,,,train\n"
    text += "c.png,cat,1,2,3,4,test\na.png,cat,1,2,x,4,train\na.png,,5,6,7,8,train\n"
    annotations = read(tmp_path, "t.csv", text)
    assert objects_in(annotations) == {"a.png": [("cat", 1, 2, 2, 2)], "b 2.png": []}
    assert ["t.csv:5: " in annotations.problems[0], "t.csv:6: " in annotations.problems[1]] == [True, True]
    assert list(objects_in(read(tmp_path, "t.csv", text, split="val"))) == ["c.png"]


def test_labelme_shapes(tmp_path):
    shapes = [
        {"label": "cat", "shape_type": "rectangle", "points": [[40, 60], [10, 20]]},
        {"label": "cat", "shape_type": "circle", "points": [[50, 50], [53, 54]]},
        {"label": "cat", "points": [[1, 2], [9, 3], [4, 8]]},
        {"label": "nose", "shape_type": "point", "points": [[1, 2]]},
        {"label": "cat", "shape_type": "rectangle", "points": []},
    ]
    sheet = json.dumps({"shapes": shapes, "imagePath": "..\\old\\renamed.png"})
    write_files(tmp_path, {"img/a.png": (200, 100), "json/a.json": sheet})
    for source in ("", "img", "json", "json/a.json"):
        annotations = read_annotations(tmp_path / source)
        assert objects_in(annotations) == {
            "a.png": [("cat", 10, 20, 30, 40), ("cat", 45, 45, 10, 10), ("cat", 1, 2, 8, 6)]
        }
        assert "shape 5" in annotations.problems[0] and "points and lines" in annotations.notes[0]


def test_cvat_turned_boxes_and_tracks(tmp_path):
    box = '<box frame="{}" outside="{}" xtl="10" ytl="20" xbr="50" ybr="40" rotation="90"/>'.format
    text = f'<annotations><track label="cat">{box(7, 0)}{box(8, 1)}</track></annotations>'
    write_files(tmp_path, {"annotations.xml": text, "images/frame_000007.PNG": (200, 100)})
    assert objects_in(read_annotations(tmp_path)) == {"frame_000007.PNG": [("cat", 20, 10, 20, 40)]}


def test_imglab_parts_and_ignored_boxes(tmp_path):
    box = "<box left='1' top='2' width='30' height='40' {}>{}</box>".format
    boxes = box("", "<part name='1' x='7' y='8'/><part name='0' x='5' y='6'/>") + box("ignore='1'", "")
    text = f"<dataset><images><image file='a.png'>{boxes}</image></images></dataset>"
    annotations = read(tmp_path, "t.xml", text)
    assert annotations.names == () and annotations.images[0].ignored.tolist() == [False, True]
    np.testing.assert_array_equal(annotations.images[0].points, [[[5, 6], [7, 8]], [[np.nan] * 2] * 2])


def test_coco_key_points_are_scaled_with_their_boxes_and_an_empty_bbox_is_left_out(tmp_path):
    tree = {
        "images": [{"id": 1, "file_name": "a.png", "width": 400, "height": 201}],
        "categories": [{"id": 0, "name": "all"}, {"id": 1, "name": "Cat "}, {"id": 2, "name": "cat"}],
        "annotations": [
            {"image_id": 1, "category_id": 1, "bbox": [20, 0, 60, 201], "keypoints": [30, 0, 2, 9, 9, 0]},
            {"image_id": 1, "category_id": 1, "bbox": []},
            {"image_id": 1, "category_id": 2, "bbox": [2, 0, 4, 201]},
        ],
    }
    annotations = read(tmp_path, "c.json", json.dumps(tree))
    assert objects_in(annotations) == {"a.png": [("Cat", 10, 0, 30, 100), ("Cat", 1, 0, 2, 100)]}
    np.testing.assert_array_equal(annotations.images[0].points[0], [[15, 0], [np.nan, np.nan]])
    assert "annotations[1]" in annotations.problems[0] and "scaled" in annotations.notes[0]


@pytest.mark.parametrize(
    ("size", "cause"), [("100,200", "EXIF"), ("200,200", "stretched"), ("20,10", "beyond the recorded size")]
)
def test_other_differences_of_size_are_faults(tmp_path, size, cause):
    annotations = read(tmp_path, "t.csv", f"a.png,{size},cat,20,20,40,60\nc.png,200,100,cat,10,20,40,60")
    assert list(objects_in(annotations)) == ["c.png"] and cause in annotations.problems[0]


def test_lines_that_name_one_picture_are_merged(tmp_path):
    lines = ["a.png 1 1 2 3 4", "c.png 0", f"{tmp_path}/a.png 1 5 6 7 8", ".\\a.png 1 1 2 3 4"]
    assert objects_in(read(tmp_path, "info.dat", "\n".join(lines))) == {
        "a.png": [("", 1, 2, 3, 4), ("", 5, 6, 7, 8)],
        "c.png": [],
    }


def test_class_names_may_hold_commas(tmp_path):
    text = 'file,class,xmin,ymin,xmax,ymax\na.png,"Bus, red",1,2,3,4\na.png,bus,1,2,3,5\na.png,van,1,2,3,6'
    assert read(tmp_path, "t.csv", text, label="van,bus, red").names == ("van", "Bus, red")
    assert read(tmp_path, "t.csv", text, label=["BUS", "van"]).images[0].labels.tolist() == [0, 1]


def yolo(root, line, settings=""):
    files = {"y/a.png": (400, 200), "y/a.txt": line, "data.yaml": f"train: y\nnames: [car]\n{settings}"}
    return read_annotations(write_files(root, files))


BOX, FIVE_POINTS = "0 .3 .5 .1 .5", " .28 .3 .32 .3 .3 .4 .28 .6 .32 .6"


@pytest.mark.parametrize(
    ("line", "settings", "points"),
    [
        (BOX + " .9", "", None),
        (BOX + " .3 .4 2 0 0 0", "", [[120, 80], [np.nan, np.nan]]),
        (BOX + " .3 .4 1 .3 .5 1", "kpt_shape: [2, 3]", [[120, 80], [120, 100]]),
        (BOX + " .3 .4 0 0", "kpt_shape: [2, 2]", [[120, 80], [np.nan, np.nan]]),
        ("0 .25 .25 .35 .25 .35 .75 .25 .75", "", None),
        ("0 .25 .25 .35 .25 .3 .5 .35 .75 .25 .75", "", None),
        ("0 0,3 0,5 0,1 0,5", "", None),
    ],
)
def test_yolo_extra_columns(tmp_path, line, settings, points):
    annotations = yolo(tmp_path, line, settings)
    assert objects_in(annotations) == {"a.png": [("car", 100, 50, 40, 100)]}
    if points:
        np.testing.assert_allclose(annotations.images[0].points, [points])
    else:
        assert annotations.images[0].points is None


@pytest.mark.parametrize(
    ("line", "settings", "message"),
    [
        (BOX + " .9 3", "", "ambiguous"),
        (BOX + " .9 1", "", "ambiguous"),
        (BOX + FIVE_POINTS, "", "ambiguous"),
        ("0 .25 .25 .35 .25 .35 .75 .25 .75 .91", "", "ambiguous"),
        (BOX + FIVE_POINTS, "kpt_shape: [4, 3]", "needs 12"),
        ("0 120 100 40 100", "", "in pixels"),
    ],
)
def test_yolo_refuses_what_it_would_have_to_guess(tmp_path, line, settings, message):
    with pytest.raises(InputError, match=rf"(?s)a\.txt:1: .*{message}.*a\.txt:3: "):
        yolo(tmp_path, f"{line}\n{BOX}\n{line}", settings)
