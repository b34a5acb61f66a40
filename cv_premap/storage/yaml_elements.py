"""OpenCV's YAML as elements. OpenCV's own parser can hang or overflow its stack on a damaged file."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from itertools import islice
from xml.etree.ElementTree import Element

import yaml

from cv_premap.errors import InputError
from cv_premap.storage.elements import ITEM

_MAX_DEPTH = 100
_HEADER = re.compile(r"%YAML.*")  # OpenCV 4 writes "%YAML:1.0", which is not YAML


def parse_yaml(text: str, path: str | os.PathLike[str] | None, max_entries: int) -> Element:
    """The first document. Raises RecursionError if it is nested too deeply."""
    events = yaml.parse(_HEADER.sub("", text, count=1), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    events = islice(events, 2, max_entries)  # after the starts of the stream and the document
    try:
        return _element(ITEM, next(events, None), events, 0)
    except yaml.YAMLError as error:
        mark, cause = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        cause = cause or str(error).splitlines()[0]
        raise InputError(f"the YAML is damaged: {cause}", path, mark and mark.line + 1) from None


def _element(tag: str, start: yaml.Event | None, events: Iterator[yaml.Event], depth: int) -> Element:
    if depth > _MAX_DEPTH:
        raise RecursionError
    element = Element(tag)
    if isinstance(start, yaml.ScalarEvent):
        element.text = json.dumps(start.value) if start.style else start.value
    elif isinstance(start, yaml.CollectionStartEvent):
        _fill(element, isinstance(start, yaml.MappingStartEvent), events, depth)
    return element


def _fill(element: Element, is_map: bool, events: Iterator[yaml.Event], depth: int) -> None:
    for event in events:
        if isinstance(event, yaml.CollectionEndEvent):
            break
        if not is_map:
            element.append(_element(ITEM, event, events, depth + 1))
        elif isinstance(event, yaml.ScalarEvent):
            element.append(_element(event.value, next(events, None), events, depth + 1))
        else:
            raise yaml.YAMLError("a key is not a name")
    else:
        raise yaml.YAMLError("there are too many entries")
    words = [item.text or "" for item in element]
    if not is_map and all(word and word[0] != '"' and " " not in word for word in words):
        element[:] = []
        element.text = " ".join(words)  # as XML holds a run
