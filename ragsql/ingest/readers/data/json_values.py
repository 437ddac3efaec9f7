"""JSON and JSON Lines. Either is read as values one after another, since names get mixed up."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from ragsql.aliases import Json
from ragsql.ingest.readers.data import rows
from ragsql.ingest.readers.document import Document, RecordFields, Section
from ragsql.ingest.readers.errors import Unreadable
from ragsql.ingest.readers.metadata import check_depth, too_deep
from ragsql.ingest.readers.text import plain

_VALUE_START = re.compile(r"\S")


class _Relaxed(Unreadable):
    """The fault is a comment or a trailing comma, which many settings files allow."""


def read(text: str) -> Document:
    try:
        values = parse(text)
    except _Relaxed:
        return plain.read(text)
    lines = rows.text(_rows("", values[0] if len(values) == 1 else values))
    return Document([Section(lines)] if lines.strip() else [])


def records(text: str, fields: RecordFields, warn: Callable[[str], None]) -> list[Json]:
    values = parse(text)
    if len(values) == 1:
        values = _unwrap(values[0], fields)
    for number, value in enumerate(values, 1):
        if not isinstance(value, dict):
            raise Unreadable(f"record {number} is not an object", "Give a list of objects.")
    return values


def parse(text: str) -> list[Any]:
    decoder = json.JSONDecoder(strict=False)
    values = []
    end = 0
    try:
        while start := _VALUE_START.search(text, end):
            value, end = decoder.raw_decode(text, start.start())
            values.append(value)
    except json.JSONDecodeError as error:
        relaxed = re.match(r"//|/\*|,\s*[]}]", text[error.pos :]) or (
            text[: error.pos].rstrip().endswith(",") and text.startswith(("]", "}"), error.pos)
        )
        raise (_Relaxed if relaxed else Unreadable)(
            f"invalid JSON at line {error.lineno}, column {error.colno} ({error.msg})"
        ) from error
    except RecursionError:
        raise too_deep("JSON") from None
    except ValueError as error:
        raise Unreadable("a number has too many digits", "Put it in quotes.") from error
    _check_nesting(values)
    return values


def _check_nesting(level: list[Any]) -> None:
    depth = 0
    while level := [value for value in level if isinstance(value, dict | list)]:
        depth += 1
        check_depth(depth, "JSON")
        level = [item for v in level for item in (v.values() if isinstance(v, dict) else v)]


def _rows(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """A row for each item of a list of objects, and for each value outside such lists."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _rows(rows.member(name, key), item)
    elif isinstance(value, list) and rows.is_nested(value):
        yield from ((name, item) for item in value)
    else:
        yield name, value


def _unwrap(value: Any, fields: RecordFields) -> list[Any]:
    """The records in a lone value: a list, an API's `{"items": [...]}`, or a record by itself."""
    if isinstance(value, list):
        return value
    if isinstance(value, dict) and value.keys().isdisjoint({fields.id, fields.title, *fields.text}):
        lists = [item for item in value.values() if isinstance(item, list) and rows.is_nested(item)]
        if len(lists) == 1:
            return lists[0]
    return [value]
