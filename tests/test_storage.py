import gzip

import cv2
import numpy as np
import pytest

from cv_premap.errors import InputError
from cv_premap.storage import files as storage
from cv_premap.storage.files import read_storage, write_storage

NAMES = ["a.xml", "a.yml", "a.yaml", "a.json", "a.xml.gz", "a.YML.gz", "a.json.gz", "a"]
TREE = {
    "word": "HAAR",
    "text": "two words, <one> & 1",
    "digits": "12",
    "whole": -3,
    "real": 1e-05,
    "run": [1, -2.5, 3],
    "none": [],
    "maps": [{"a": 1}, {"a": [1, 2], "b": {"c": "d"}}],
    "runs": [[1, 2], [3, 4]],
}
XML = '<?xml version="1.0"?>\n<opencv_storage>\n<top>\n<a>1. -2 3e-1</a><b>x</b></top>\n</opencv_storage>\n'


@pytest.mark.parametrize("name", NAMES)
def test_a_tree_survives_and_cv2_reads_it(tmp_path, name):
    write_storage(tmp_path / name, "top", TREE)
    assert read_storage(tmp_path / name) == ("top", TREE)
    assert read_storage((tmp_path / name).read_bytes()) == ("top", TREE)
    theirs = cv2.FileStorage(str(tmp_path / name), cv2.FILE_STORAGE_READ)
    assert read_storage(theirs.getFirstTopLevelNode())[1] == TREE


@pytest.mark.parametrize("name", NAMES[:4])
def test_float32_survives_exactly(tmp_path, name):
    bits = np.random.default_rng(0).integers(0, 2**32, 3000, dtype=np.uint32)
    values = np.append(bits.view(np.float32), np.float32([-0.0, 7.038531e-26, 1e9, np.inf, -np.inf]))
    values = values[~np.isnan(values)]
    write_storage(tmp_path / name, "top", {"values": values})
    assert np.float32(read_storage(tmp_path / name)[1]["values"]).tobytes() == values.tobytes()


@pytest.mark.parametrize(
    "data",
    [
        XML.encode(),
        XML.encode("utf-8-sig"),
        XML.encode("utf-16"),
        ("\n\n  " + XML).encode(),
        XML.replace("\n", "\r\n").encode(),
        XML.split("\n", 1)[1].encode(),
        XML.replace("<top>", "<!-- a -- b <html> \xe9 ---><top>").encode("latin-1"),
        gzip.compress(XML.encode()),
        b'{\n// a comment\n"top": {"a": [1.0, -2, 0.3], "b": "x"}}',
    ],
)
def test_files_as_people_save_them(data):
    assert read_storage(data) == ("top", {"a": [1.0, -2, 0.3], "b": "x"})


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b" \n", "empty"),
        (b"\n\n<!DOCTYPE html>\n<html><body>&lt;opencv_storage&gt;", "saved web page"),
        (b"<annotation></annotation>", "no <opencv_storage>"),
        (b"<opencv_storage></opencv_storage>", "no entries"),
        (XML[:60].encode(), "cut short"),
        (XML.replace("</b>", "</c>").encode(), r"bad.xml:4: the XML is damaged: mismatched tag"),
        (b'<!DOCTYPE a [<!ENTITY e "x">]><opencv_storage><a>&e;</a></opencv_storage>', "undefined entity"),
        (b"<opencv_storage>" + b"<a>" * 5000 + b"</a>" * 5000 + b"</opencv_storage>", "nested too deeply"),
        (b'{"a": ' + b"[" * 100_000, "nested too deeply"),
        (b"%YAML:1.0\na: " + b"[\n  " * 100_000, "nested too deeply"),
        (b"%YAML:1.0\na:\n  " + b"- " * 100_000, "nested too deeply"),
        (b"%YAML:1.0\na: [1, 2\n", "YAML is damaged"),
        (b'{"a":\n[1,}', "bad.xml:2: the JSON is damaged"),
        (gzip.compress(XML.encode())[:-12], "gzip data is damaged"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"\x89PNG\r\n", "not an OpenCV storage file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_named_with_the_cause(tmp_path, data, cause):
    (tmp_path / "bad.xml").write_bytes(data)
    with pytest.raises(InputError, match=cause) as caught:
        read_storage(tmp_path / "bad.xml")
    assert "bad.xml" in str(caught.value)


def test_limits():
    with pytest.raises(InputError, match="more than 64 MB"):
        read_storage(gzip.compress(bytes(1 << 20)) * 2000)
    with pytest.raises(InputError, match="more than 2,000,000 entries"):
        read_storage(b"<opencv_storage>" + b"<_/>" * storage.MAX_ENTRIES)
