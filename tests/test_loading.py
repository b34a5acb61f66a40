"""Where a classifier's model may come from, and loading it again."""

import enum
import gzip
import io
import os
import re
import subprocess
import sys

import cv2
import numpy as np
import pytest
from stock_samples import model_arrays, portrait, random_cascade

from cv_premap import CascadeClassifier, CascadeWarning
from cv_premap.families import files
from cv_premap.families.files import load_cascade, save_cascade
from cv_premap.kernels.nodes import from_element
from cv_premap.storage.files import parse_entry, parse_plain_entry


@pytest.fixture
def model():
    return random_cascade(np.random.default_rng(0), "HAAR", (20, 24), depth=2)


@pytest.fixture
def path(tmp_path, model):
    save_cascade(model, tmp_path / "model.xml")
    return tmp_path / "model.xml"


def test_content_as_text_or_from_an_open_file(path, model):
    text = path.read_text()
    one_line = text.replace("\n", " ")
    streams = [io.StringIO(text), io.BytesIO(text.encode()), io.BytesIO(gzip.compress(text.encode()))]
    with path.open() as as_text, path.open("rb") as as_bytes:
        for source in (text, "\ufeff" + text, "\n  " + text, one_line, *streams, as_text, as_bytes):
            assert model_arrays(CascadeClassifier(source).model) == model_arrays(model)
    with pytest.warns(CascadeWarning, match="the open file cannot be read"):
        assert CascadeClassifier(as_text).empty()


@pytest.mark.parametrize("start", ["", "---\n", "# a comment\n\n", "\ufeff"])
def test_yaml_needs_no_header(tmp_path, model, start):
    path = tmp_path / "model.yml"
    save_cascade(model, path)
    path.write_text(start + path.read_text().split("---\n")[1], encoding="utf-8")
    assert model_arrays(CascadeClassifier(path).model) == model_arrays(model)


@pytest.mark.parametrize("source", ["x" * 3000, "x" * 100_000, "<opencv_storage>" + "<a>1</a>" * 9000])
def test_a_failed_load_has_a_short_message(source):
    with pytest.warns(CascadeWarning) as caught:
        CascadeClassifier(source)
    assert len(str(caught[0].message)) < 400


@pytest.mark.parametrize("name", ["scaleFactor", "minNeighbors", "minSize"])
def test_a_wrong_argument_has_a_short_message(model, name):
    for value in (portrait(), list(range(9000)), "x" * 9000, 10**9000):
        with pytest.raises(cv2.error) as caught:
            CascadeClassifier(model).detectMultiScale(portrait(), **{name: value})
        assert len(str(caught.value)) < 160


def test_subclasses_of_int_are_integers(model):
    number = enum.IntEnum("Number", {"ONE": 1, "TWO": 2, "SIDE": 30})
    find, image = CascadeClassifier(model).detectMultiScale, portrait()[::4, ::4]
    expected = find(image, 2, 1, 2, (30, 30))
    assert len(expected)
    np.testing.assert_array_equal(
        find(image, number.TWO, number.ONE, number.TWO, [number.SIDE] * 2), expected
    )


def test_an_unchanged_file_is_parsed_once(path):
    assert CascadeClassifier(path).model is CascadeClassifier(str(path)).model


def test_a_change_of_equal_size_and_time_is_seen(path):
    text, before = path.read_text(), path.stat()
    for height in (24, 25, 24, 26):
        path.write_text(text.replace("<height>24", f"<height>{height}"))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert CascadeClassifier(path).getOriginalWindowSize() == (20, height)
    path.unlink()
    with pytest.warns(CascadeWarning, match="no such file"):
        assert CascadeClassifier(path).empty()


@pytest.mark.parametrize("limit", ["_REMEMBERED_FILES", "_REMEMBERED_BYTES"])
def test_only_the_latest_files_are_remembered(monkeypatch, path, limit):
    data = path.read_bytes()
    monkeypatch.setattr(files, limit, 2 if limit == "_REMEMBERED_FILES" else 2 * len(data) + 9)
    models = [CascadeClassifier(data + b" " * count).model for count in range(3)]
    assert CascadeClassifier(data + b" ").model is models[1]
    assert CascadeClassifier(data).model is not models[0]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("<stages>", "<stages><!-- a -- <b> & c -->"),
        ("<width>20", "<width>2<!-- -->0"),
        ("<width>20", "<width><!-- -->20"),
        ("<width>20", "<width>&#50;0"),
        ("<width>20", "<width><![CDATA[20]]>"),
        ("<width>20", "<extra/><width >+2e1"),
        ("<width>20", '<extra a="b>c">d</extra><width>20'),
    ],
)
def test_other_spellings_of_the_xml(path, model, old, new):
    assert model_arrays(load_cascade(path.read_text().replace(old, new).encode())) == model_arrays(model)


def test_numbers_round_to_float32_as_pythons_do():
    rng = np.random.default_rng(0)
    singles = (rng.normal(size=4000) * 10.0 ** rng.integers(-9, 9, 4000)).astype(np.float32)
    ties = (singles.astype(float) + np.nextafter(singles, np.float32(np.inf))) / 2
    values = np.concatenate([singles, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    words = [f"{value:{form}}" for value in values for form in (".16e", ".8e", ".17g", ".20f")]
    words += ["-2147483648", "2147483647", "-1.", ".5", "1E3", "1e+3", "9" * 30, "1e-999"]
    content = f"<opencv_storage><a>{' '.join(words)}</a></opencv_storage>".encode()
    for entry in (parse_plain_entry(content), from_element(parse_entry(content, None))):
        found, counts = entry.numbers()
        assert counts.tolist() == [len(words)]
        np.testing.assert_array_equal(np.float32(found), np.float32([float(word) for word in words]))
        assert found[-8:-6].tolist() == [-(2**31), 2**31 - 1]


@pytest.mark.parametrize("word", ["-", "1-2", "1e", "1e+", "0x10", "1,5", "1..", ".nanx", "1\0"])
def test_other_words_are_not_numbers(path, word):
    with pytest.raises(ValueError, match=r"not a finite number|XML is damaged"):
        load_cascade(re.sub("(?<=<stageThreshold>)[^<]*", word, path.read_text()).encode())


FORKING = """
import faulthandler, os, sys, threading, time, warnings
import numpy as np, cv_premap
warnings.simplefilter("ignore", DeprecationWarning)

def first_calls():
    for name in (sys.argv[1], "face"):
        cv_premap.CascadeClassifier(name).detectMultiScale(np.zeros((60, 60), np.uint8))

thread, children = threading.Thread(target=first_calls), []
thread.start()
while thread.is_alive() and len(children) < 8 or not children:
    children.append(os.fork())
    if not children[-1]:
        faulthandler.dump_traceback_later(30, exit=True)
        first_calls()
        os._exit(0)
    time.sleep(0.002)
sys.exit(any([os.waitpid(child, 0)[1] for child in children]))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
def test_a_child_forked_during_a_first_call_does_not_hang(path):
    subprocess.run([sys.executable, "-c", FORKING, path], check=True)
