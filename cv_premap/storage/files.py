"""OpenCV's storage container: one named tree as XML, YAML or JSON, perhaps gzipped."""

from __future__ import annotations

import gzip
import io
import json
import os
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers.expat import ErrorString

import cv2

from cv_premap.errors import InputError
from cv_premap.kernels.nodes import Nodes, from_plain_xml
from cv_premap.libraries import require
from cv_premap.storage.atomic import write_atomically
from cv_premap.storage.elements import TYPE_KEY, is_run, plain, scalar_text, to_element, to_tree

FilePath = str | os.PathLike[str]
Source = FilePath | bytes | cv2.FileNode  # bytes are a file's content

MAX_BYTES = 64 << 20  # after gunzip; the largest stock cascade has 2.7 MB
MAX_ENTRIES = 2_000_000  # that one has 75,000

_ROOT = "opencv_storage"
# An unclosed comment runs to the end, so that a file of them takes linear time.
_XML_COMMENT = re.compile(r"<!--[^-]*(?:-->|.*?(?:-->|\Z))", re.DOTALL)
_JSON_COMMENT = re.compile(r"^[ \t]*//.*$", re.MULTILINE)
# The header may be missing, in which case the first key follows any comments.
_YAML_START = re.compile(r"(#.*\n\s*)*(%YAML|---|[\w-]+ *:\s)")
_WEB_PAGE = re.compile(r"<(!doctype\s+html|html|head|body)\b", re.IGNORECASE)


def read_storage(source: Source) -> tuple[str, Any]:
    """The name and tree of a storage file's first entry."""
    entry = read_entry(source)
    return entry.tag, entry_tree(entry, path_of(source))


def read_entry(source: Source) -> Element:
    """A storage file's first entry as elements, whatever its syntax."""
    return parse_entry(source if isinstance(source, cv2.FileNode) else read_content(source), path_of(source))


def read_content(source: FilePath | bytes) -> bytes:
    """A file's bytes, unzipped. They are not checked yet."""
    path = path_of(source)
    try:
        if isinstance(source, bytes):
            data = source
        else:
            with open(source, "rb") as file:
                data = _read_bounded(file, os.fstat(file.fileno()).st_size)
        if data.startswith(b"\x1f\x8b"):
            data = _read_bounded(gzip.GzipFile(fileobj=io.BytesIO(data)), len(data))
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"the gzip data is damaged ({error})", path) from None
    except (OSError, ValueError) as error:
        raise InputError(f"cannot be read ({getattr(error, 'strerror', error)})", path) from None
    if len(data) > MAX_BYTES:
        raise InputError(f"holds more than {MAX_BYTES >> 20} MB, the limit for a model file", path)
    return data


def read_file_object(file: IO[Any]) -> bytes:
    """The rest of an open file, text or binary, for `read_content`."""
    try:
        if isinstance(file.read(0), str):
            return str(file.read(MAX_BYTES + 1)).encode(errors="replace")
        return _read_bounded(file, 0)
    except (OSError, ValueError, EOFError, zlib.error) as error:
        raise InputError(f"the open file cannot be read ({str(error)[:100]})") from None


def parse_entry(content: bytes | cv2.FileNode, path: FilePath | None) -> Element:
    """`read_entry`, for what `read_content` returned. Messages name `path`."""
    try:
        if isinstance(content, cv2.FileNode):
            return to_element("node", _node_tree(content))
        return _parse(content.decode(json.detect_encoding(content), errors="replace"), path)
    except RecursionError:
        raise InputError("its entries are nested too deeply", path) from None


def parse_plain_entry(content: bytes) -> Nodes | None:
    """A far quicker `parse_entry`, for XML as OpenCV writes it. None for anything else."""
    return from_plain_xml(content, _ROOT.encode(), MAX_ENTRIES)


def entry_tree(entry: Element, path: FilePath | None) -> Any:
    """The tree of what `read_entry` returned."""
    try:
        return to_tree(entry)
    except RecursionError:
        raise InputError("its entries are nested too deeply", path) from None


def path_of(source: Source) -> FilePath | None:
    """The file that messages about this source should name."""
    return source if isinstance(source, str | os.PathLike) else None


def write_storage(path: FilePath, name: str, tree: Any) -> None:
    """Write one entry, all or nothing, in the syntax that the extension names (XML if it names none).

    A map's "type_id" key becomes its type. NumPy arrays become sequences, and float32 survives exactly.
    """
    file_name = Path(path).name.lower()
    syntax = Path(file_name.removesuffix(".gz")).suffix
    tree = plain(tree)
    if syntax == ".json":
        text = json.dumps({name: tree}, indent=1, ensure_ascii=False)  # cv2 reads no \u escapes
    elif syntax in (".yml", ".yaml"):
        text = "\n".join(["%YAML:1.0", "---", *_yaml_lines(f"{name}:", tree, "")])
    else:
        root = to_element(_ROOT, {name: tree})
        ElementTree.indent(root)
        text = '<?xml version="1.0"?>\n' + ElementTree.tostring(root, "unicode", short_empty_elements=False)
    data = (text + "\n").encode()
    write_atomically(path, gzip.compress(data, mtime=0) if file_name.endswith(".gz") else data)


def _read_bounded(file: IO[bytes] | gzip.GzipFile, likely_size: int) -> bytes:
    """Stops past the limit. One read reserves all that it asks for, so it asks for about the likely size."""
    piece = min(max(likely_size, 1 << 16), MAX_BYTES + 1)
    pieces = zip(range(MAX_BYTES // piece + 1), iter(lambda: file.read(piece), b""), strict=False)
    return b"".join([data for _, data in pieces])


def _parse(text: str, path: FilePath | None) -> Element:
    start = text.lstrip()[:2048]
    if not start:
        raise InputError("the file is empty", path)
    if len(text) > MAX_ENTRIES and max(text.count("\n"), _entries_in(text)) > MAX_ENTRIES:
        raise InputError(
            f"holds more than {MAX_ENTRIES:,} entries or lines, the limit for a model file", path
        )
    if start.startswith("<"):
        root = _parse_xml(text, path)
    elif start.startswith("{"):
        root = _parse_json(text, path)
    elif _YAML_START.match(start):
        require("reading YAML", "yaml")
        from cv_premap.storage.yaml_elements import parse_yaml

        root = parse_yaml(text, path, MAX_ENTRIES)
    elif start.startswith("version https://git-lfs"):
        raise InputError("this is a Git LFS pointer, not the file itself; run `git lfs pull`", path)
    else:
        raise InputError("this is not an OpenCV storage file (XML, YAML or JSON)", path)
    if len(root) == 0:
        raise InputError("the storage file has no entries", path)
    return root[0]


def _entries_in(text: str) -> int:
    """Roughly, in any of the syntaxes."""
    return sum(map(text.count, "<[{:")) - text.count("</")


def _parse_xml(text: str, path: FilePath | None) -> Element:
    # OpenCV allows "--" in comments, which XML does not.
    bare = _XML_COMMENT.sub("", text)
    start = bare.find(f"<{_ROOT}")
    if _WEB_PAGE.search(bare, 0, 4096 if start < 0 else start):
        raise InputError("this is a saved web page, not the XML itself; download the raw file", path)
    if start < 0:
        raise InputError(f"this XML is not an OpenCV storage file: it has no <{_ROOT}>", path)
    # Starting at the root leaves out any DOCTYPE, and so any entity that could swell.
    lines = map(str.strip, bare[start:].split("\n"))
    try:
        return ElementTree.fromstring(" ".join(lines).replace("> <", "><"))  # far faster with no layout
    except ElementTree.ParseError as error:
        cause = ErrorString(error.code) if f"</{_ROOT}>" in bare else "the file is cut short"
        raise InputError(f"the XML is damaged: {cause}", path, _damaged_line(text)) from None


def _damaged_line(text: str) -> int | None:
    text = _XML_COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
    before, root, rest = text.partition(f"<{_ROOT}")
    try:
        ElementTree.fromstring(root + rest)
    except ElementTree.ParseError as error:
        return before.count("\n") + error.position[0]
    return None


def _parse_json(text: str, path: FilePath | None) -> Element:
    try:
        return to_element(_ROOT, json.loads(_JSON_COMMENT.sub("", text)))
    except ValueError as error:
        cause = getattr(error, "msg", error)
        raise InputError(f"the JSON is damaged: {cause}", path, getattr(error, "lineno", None)) from None


def _node_tree(node: cv2.FileNode) -> Any:
    if node.isMap():
        return {key: _node_tree(node.getNode(key)) for key in node.keys()}  # noqa: SIM118
    if node.isSeq():
        return [_node_tree(node.at(index)) for index in range(node.size())]
    if node.isString():
        return node.string()
    if node.isInt():
        return int(node.real())
    return node.real() if node.isReal() else []


def _yaml_lines(head: str, tree: Any, indent: str) -> Iterator[str]:
    if isinstance(tree, dict) and tree:
        yield indent + head + (f" !!{tree[TYPE_KEY]}" if TYPE_KEY in tree else "")
        for key, value in tree.items():
            if key != TYPE_KEY:
                yield from _yaml_lines(f"{key}:", value, indent + "  ")
    elif not isinstance(tree, dict | list):
        yield f"{indent}{head} {scalar_text(tree)}"
    elif is_run(list(tree)):
        yield f"{indent}{head} [ {', '.join(map(scalar_text, tree))} ]"
    else:
        yield indent + head
        for item in tree:
            yield from _yaml_lines("-", item, indent + "  ")
