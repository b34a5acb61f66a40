"""Names for cameras and streams that give away none of their secrets.

A password or key can be anywhere in an address, under any name or none. So nothing is searched for and
removed. Only the parts that are known to be harmless are kept.
"""

from __future__ import annotations

import itertools
import os
import re

HIDDEN = "***"
_URL = re.compile(r"\b([a-z][a-z\d+]+):(?://|[/\\](?=\S*[@?=]))(\S*)", re.IGNORECASE)
_ADDRESS = re.compile(r"(?:[^/?#]*@)?([\w.-]*|\[[\da-f:.]+\])(:\d{1,5})?([/?#][^@]*)?", re.IGNORECASE)
_PIPELINE = re.compile(r"\s*(\w+)(?:\s+[\w-]+\s*=|\s*!\s*\w+.*sink)", re.DOTALL)
_WORDS = (
    "av|avi|axis|bin|cam|camera|cgi|ch|channel|channels|feed|flv|h|hls|index|isapi|jpeg|jpg|live|m3u8|main|"
    "media|mjpeg|mjpg|mkv|mp4|onvif|playlist|preview|profile|realmonitor|sdp|stream|streaming|sub|ts|video"
)
_PLAIN_PART = re.compile(rf"(?:(?:{_WORDS}|\d{{1,3}}(?!\d))[_.-]?){{0,6}}", re.IGNORECASE)
_CHANNEL = re.compile(r"[?&](channel=\d{1,3})(?:&|$)")


def is_url(text: str) -> bool:
    return _URL.match(text) is not None


def is_pipeline(text: str) -> bool:
    return "!" in text and _PIPELINE.match(text) is not None


def source_name(source: str | int) -> str:
    """What to call a source in messages and results."""
    if isinstance(source, int):
        return f"camera {source}"
    if os.path.exists(source):
        return source
    if element := _PIPELINE.match(source):
        return f"{element[1]} pipeline"
    if " ! " in source:
        return "pipeline"
    if url := _URL.search(source):
        return _url_name(url[1], source[url.start(2) :])
    # An address that lacks its scheme.
    return HIDDEN if re.search(r":.*@|[?&;].*=|(pass|pw|token|key)\w*=", source, re.IGNORECASE) else source


def without_secrets(message: str) -> str:
    """A message with each address in it shortened to its name."""

    def shortened(url: re.Match[str]) -> str:
        rest = url[2].rstrip(":,'\"")
        return _url_name(url[1], rest) + url[2][len(rest) :]

    return _URL.sub(shortened, message)


def _url_name(scheme: str, rest: str) -> str:
    address = _ADDRESS.fullmatch(rest)
    if address is None:  # an @ further on leaves it open where the password ends
        return f"{scheme}://{HIDDEN}"
    host, port, tail = address.groups("")
    path = tail.partition("?")[0]
    kept = "/".join(itertools.takewhile(_PLAIN_PART.fullmatch, path.split("/")))
    if kept != path:
        kept += f"/{HIDDEN}"
    channel = _CHANNEL.search(tail)
    return f"{scheme}://{host}{port}{kept}{f'?{channel[1]}' if channel else ''}"
