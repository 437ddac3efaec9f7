"""JSON and JSON Lines. Either is read as values one after another, since names get mixed up."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any

from ragsql.aliases import Json
from ragsql.ingest.readers.data import rows
from ragsql.ingest.readers.document import Column, Document, RecordFields, Section, Table
from ragsql.ingest.readers.errors import Unreadable
from ragsql.ingest.readers.files import legible
from ragsql.ingest.readers.metadata import check_depth, too_deep
from ragsql.ingest.readers.text import plain

_VALUE_START = re.compile(r"\S")
_MOST_TABLES = 50  # More lists than this are parts of one structure.


class _Relaxed(Unreadable):
    """The fault is a comment or a trailing comma, which many settings files allow."""


def read(text: str, has_lines: bool = False) -> Document:
    whole, warning = whole_lines(text)
    try:
        values = parse(whole)
    except _Relaxed:
        return plain.read(text)
    is_whole = len(values) == 1 and not ((has_lines or warning) and isinstance(values[0], dict))
    parts = [*_parts("", legible(values[0] if is_whole else values))]
    has_tables = sum(_are_records(value) for _, value in parts) <= _MOST_TABLES
    sections = []
    for are_tables, group in groupby(parts, lambda part: has_tables and _are_records(part[1])):
        if are_tables:
            tables = [_table(name, records) for name, records in group]
            sections += [Section(rows.of_table(table), table=table) for table in tables]
        else:
            lines = rows.text([(name, item)] for name, value in group for item in _items(value))
            sections.append(Section("\n".join(filter(None, lines.split("\n")))))
    return Document([section for section in sections if section.text.strip()], warning=warning)


def read_lines(text: str) -> Document:
    """Here even a lone object is a row."""
    return read(text, has_lines=True)


def records(text: str, fields: RecordFields) -> Table:
    values = legible(parse(text))
    if len(values) == 1:
        values = _unwrap(values[0], fields)
    for number, value in enumerate(values, 1):
        if not isinstance(value, dict):
            raise Unreadable(f"record {number} is not an object", "Give a list of objects.")
    return _table("", values)


def whole_lines(text: str) -> tuple[str, str | None]:
    """The text without a last line that is cut off, as in a log being written, and a warning."""
    above, _, last = text.rstrip().rpartition("\n")
    before = above.rstrip().rpartition("\n")[2]
    if before and last.startswith(("{", "[")) and _is_valid(before) and not _is_valid(last):
        number = above.count("\n") + 2
        return above, f"its last line, {number}, is cut off or broken, so it is left out"
    return text, None


def _is_valid(line: str) -> bool:
    with suppress(Unreadable):
        return bool(parse(line))
    return False


def parse(text: str) -> list[Any]:
    decoder = json.JSONDecoder(strict=False, parse_float=_finite, parse_constant=str)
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


def _finite(text: str) -> float | str:
    return number if math.isfinite(number := float(text)) else text


def _parts(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Each value that is no object, by its path."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _parts(rows.member(name, key.strip()), item)
    else:
        yield name, value


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) and rows.is_nested(value) else [value]


def _are_records(value: Any) -> bool:
    return isinstance(value, list) and {*map(type, value)} == {dict}


def _table(path: str, records: list[Json]) -> Table:
    """An inner object gives a column for each of its members."""
    table: list[Json] = []
    names: dict[str, None] = {}
    for record in records:
        table.append(row := {})
        for name, value in _parts("", record):
            while name in row:
                name += " (again)"
            names[name] = None
            if (cell := value.strip() if isinstance(value, str) else value) not in (None, ""):
                row[name] = cell
    return Table([Column(n, rows.member(path, n)) for n in names], table, name=path or None)


def _unwrap(value: Any, fields: RecordFields) -> list[Any]:
    """The records in a lone value: a list, an API's `{"items": [...]}`, or a record by itself."""
    if isinstance(value, list):
        return value
    if isinstance(value, dict) and value.keys().isdisjoint({fields.id, fields.title, *fields.text}):
        lists = [item for item in value.values() if isinstance(item, list) and rows.is_nested(item)]
        if len(lists) == 1:
            return lists[0]
    return [value]
