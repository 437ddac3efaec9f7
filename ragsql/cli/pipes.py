"""Hits as other programs read them."""

import os
from collections.abc import Iterator
from urllib.parse import unquote_to_bytes, urlsplit

from ragsql.aliases import Json
from ragsql.cli.output import short_place
from ragsql.text import printable


def paths(hits: list[Json]) -> list[str]:
    """A file that gives many documents is named once."""
    return list(dict.fromkeys(map(_path, hits)))


def lines(hits: list[Json]) -> Iterator[str]:
    """The first line of each hit's best chunk that has a matching word, as grep would print it."""
    for hit in hits:
        content = hit["content"]
        start = max(content.find(hit["snippet"]), 0)
        marks = (
            first for first, _ in hit["highlights"] if start <= first < start + len(hit["snippet"])
        )
        above = content.count("\n", 0, next(marks, start))
        number = min(hit["start_line"] + above, hit["end_line"]) if hit["start_line"] else 1
        text = content.split("\n")[above].strip()
        yield f"{_path(hit)}:{number}:{printable(text)}"


def file_of(link: str | None) -> str | None:
    parts = urlsplit(link or "")
    return os.fsdecode(unquote_to_bytes(parts.path)) if parts.scheme == "file" else None


def _path(hit: Json) -> str:
    """Its file, whatever its uri's prefix, or else its uri."""
    place = printable(short_place(file_of(hit["link"]) or hit["uri"])).replace("\n", " ")
    return f"./{place}" if place.startswith("-") else place
