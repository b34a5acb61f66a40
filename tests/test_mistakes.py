import base64
import re

import cv2
import numpy as np
import pytest
from annotated_sets import one_picture

from cv_premap import Detections
from cv_premap.datasets.annotations.records import Box
from cv_premap.datasets.images import write_image
from cv_premap.errors import InputError
from cv_premap.evaluation import score_detections
from cv_premap.evaluation.mistakes import worst_mistakes

NAMES = "<script>cat", "dog"
GREEN = 20, 200, 20


def box(column, size=20):
    return [40 * column, 10, size, size]


@pytest.fixture
def report(tmp_path):
    write_image(tmp_path / "a&b.png", np.full((50, 300, 3), GREEN, np.uint8))
    objects = [Box(*box(n), name=NAMES[n != 1]) for n in range(5)]
    truth = one_picture(tmp_path / "a&b.png", objects, declared=dict(enumerate(NAMES)))
    boxes = [box(0), box(6), box(1), box(0), box(2, 12), box(3), box(5)]
    return score_detections([Detections(boxes, [9, 8, 7, 6, 5, 2, 1], [1] * 7, NAMES)], truth, threshold=4)


def test_each_mistake_is_explained_and_the_worst_come_first(report):
    misses, alarms = worst_mistakes(report.scenes, (4, 4))
    assert [mistake.caption for mistake in misses] == [
        "<script>cat: taken for dog",
        "dog: the nearest box has IoU 0.36",
        "dog: no box near it",
        "dog 2: under the threshold",
    ]
    assert [mistake.caption for mistake in alarms] == [
        "dog 8: no label here",
        "dog 7: labelled <script>cat",
        "dog 6: a second box on one object",
        "dog 5: the nearest label has IoU 0.36",
    ]


def test_the_page_is_whole_in_colour_and_keeps_names_as_text(report, tmp_path):
    report.save_mistakes(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "<script" not in page and "&lt;script&gt;cat" in page and "a&amp;b.png" in page
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert len(sources) == 8 and all(source.startswith("data:image/") for source in sources)
    tile = cv2.imdecode(np.frombuffer(base64.b64decode(sources[0].split(",")[1]), np.uint8), cv2.IMREAD_COLOR)
    assert tile[112, 112].tolist() == pytest.approx(GREEN, abs=5)


def test_each_threshold_shows_as_many_mistakes_as_its_row_counts(report, tmp_path):
    report.save_mistakes(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    rows = re.findall(r'id="(t\d+)".*%</td><td>(\d+)</td><td>(\d+)</td>', page)
    assert len(rows) == 2
    for name, *counts in rows:
        halves = page.split('id="false-alarms"')
        assert [str(len(re.findall(rf'<figure class="[^"]*\b{name}\b', half))) for half in halves] == counts


def test_plain_boxes_need_their_pictures_to_be_given():
    report = score_detections([((), ())], [[box(0)]])
    with pytest.raises(InputError, match="name their pictures"):
        worst_mistakes(report.scenes, (0, 0))
    misses, alarms = worst_mistakes(
        report.scenes, (0, 0), read=lambda _: ("grey", np.zeros((50, 50), np.uint8))
    )
    assert (len(misses), len(alarms)) == (1, 0)


def test_a_name_cannot_reverse_or_restyle_the_text_after_it(tmp_path):
    names = "a\u202eb", "c\x1b[8m", "\u0645\u06cc\u200c\u0634\u0648\u062f"
    write_image(tmp_path / "a.png", np.zeros((50, 300), np.uint8))
    truth = one_picture(tmp_path / "a.png", [Box(*box(n), name=name) for n, name in enumerate(names)])
    report = score_detections([Detections([box(0)], [1], [1], names)], truth, threshold=0)
    report.save_mistakes(tmp_path / "page.html")
    for text in (str(report), truth.summary(), (tmp_path / "page.html").read_text("utf-8")):
        assert not {"\u202e", "\x1b"} & set(text)
        assert r"a\u202eb" in text and names[2] in text
