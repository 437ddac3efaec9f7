"""Making one document of each row of a table."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from ragsql.aliases import Json
from ragsql.ingest.readers.data import rows
from ragsql.ingest.readers.document import Column, Document, RecordFields, Section, Table
from ragsql.ingest.readers.errors import Skipped, Unreadable
from ragsql.ingest.readers.files import normalise
from ragsql.ingest.readers.metadata import check_metadata
from ragsql.ingest.readers.outline import label

_GROUPED_BY_A_DOT = re.compile(r"[^\w]{0,4}[1-9][0-9]{0,2}\.[0-9]{3}[^\w]{0,4}")
_WHOLE_NUMBER = re.compile(r"(-?[0-9]+)(?:[.,]0{1,2})?")


class _Fields:
    """The columns of one table that the chosen fields stand for."""

    def __init__(self, table: Table, fields: RecordFields) -> None:
        self.columns = {column.name: column for column in table.columns}
        self.named = {field: [*self._named(field, fields, table)] for field in fields.chosen}
        self.chosen = {column.name for columns in self.named.values() for column in columns}

    def _named(self, field: str, fields: RecordFields, table: Table) -> Iterator[Column]:
        """Its very name, then others such as `First Name` for `first_name`, or its members."""
        if field in self.columns:
            yield self.columns[field]
        for name, column in self.columns.items():
            if name.startswith(f"{field}.") or (
                _loosely(name) == _loosely(field)
                and name not in fields.chosen
                and not any(field in row and name in row for row in table.rows)
            ):
                yield column


def _loosely(name: str) -> str:
    return " ".join(name.casefold().replace("_", " ").split())


@dataclass(frozen=True, slots=True)
class _Record:
    row: Json
    fields: _Fields

    def get(self, field: str, is_typed: bool = False) -> Any:
        members: Json = {}
        for column in self.fields.named[field]:
            if (cell := self.row.get(column.name)) is None:
                continue
            if is_typed and (cell := column.value(cell)) is None:
                continue
            if not column.name.startswith(f"{field}."):
                return cell
            _put(members, column.name.removeprefix(f"{field}."), cell)
        return members or None

    def text(self, field: str | None) -> str:
        value = self.get(field) if field else None
        return (normalise(value) if isinstance(value, str) else rows.text([[("", value)]])).strip()

    @property
    def other_fields(self) -> str:
        columns, chosen = self.fields.columns, self.fields.chosen
        return rows.text([[(columns[n].label, v) for n, v in self.row.items() if n not in chosen]])


def has_any(table: Table, fields: RecordFields) -> bool:
    return bool(_Fields(table, fields).chosen)


def documents(tables: list[Table], fields: RecordFields) -> list[Document]:
    """Of the tables that have all the fields. The first document has the warnings."""
    if not any(table.rows for table in tables):
        raise Skipped("empty")
    records, warnings = list[_Record](), list[str]()
    found = [(table, _Fields(table, fields)) for table in tables]
    for table, own in found:
        if lacking := [field for field, columns in own.named.items() if not columns]:
            name = table.name or label(", ".join(own.columns))
            warnings.append(f'the table "{name}" has no "{lacking[0]}", so it is left out')
            continue
        records += [_Record(row, own) for n, row in enumerate(table.rows) if n not in table.totals]
        for n in sorted(table.totals)[:3]:
            total = label(" | ".join(table.rows[n].values()))
            warnings.append(f'"{total}" is a total, so it is no record')
        filtered = [column for field in fields.metadata for column in own.named[field]]
        _refuse_misleading(table, filtered)
        warnings += doubts(table, filtered)
    if not records:
        best = max((own for _, own in found), key=lambda own: len(own.chosen))
        field = next(field for field, columns in best.named.items() if not columns)
        known = label(", ".join(best.columns))
        raise Unreadable(f'no record has the field "{field}"', f"Choose among: {known}.")
    first, *rest = (
        _document(record, fields, key)
        for record, key in zip(records, _keys(records, fields.id), strict=True)
    )
    return [replace(first, warning="; ".join(warnings) or None), *rest]


def doubts(table: Table, columns: list[Column]) -> list[str]:
    """Each is one clause, so that several can be joined."""
    found = [table.doubt] if table.doubt else []
    return found + [f"{cause} ({fix[0].lower()}{fix[1:-1]})" for _, cause, fix in _doubted(columns)]


def _doubted(columns: list[Column]) -> Iterator[tuple[str, str, str]]:
    for column in columns:
        if column.doubt:
            cause, _, fix = column.doubt.rpartition(". ")
            yield column.name, f'in the column "{label(column.name)}", {cause}', fix


def _refuse_misleading(table: Table, columns: list[Column]) -> None:
    """A filter refuses a text such as 1,250 by itself, but would take 1.250 for a decimal."""
    for name, cause, fix in _doubted(columns):
        if any(_GROUPED_BY_A_DOT.fullmatch(str(row.get(name))) for row in table.rows):
            raise Unreadable(cause, fix)


def _keys(records: list[_Record], field: str | None) -> list[str]:
    keys = [record.text(field) if field else str(n) for n, record in enumerate(records, 1)]
    # A program that keeps ids as floats writes 1 as 1.0. Beside 1.1, it would be a clause's number.
    whole = [found[1] for key in keys if (found := _WHOLE_NUMBER.fullmatch(key))]
    numbers: dict[str, int] = {}
    for number, key in enumerate(whole if len({*whole}) == len(keys) else keys, 1):
        if not key:
            raise Unreadable(
                f'record {number} has no "{field}"', "Fill it in, or choose another field as id."
            )
        if numbers.setdefault(key, number) != number:
            raise Unreadable(
                f'records {numbers[key]} and {number} have the same id, "{label(key)}"',
                "Choose a field that is unique as id.",
            )
    return list(numbers)


def _document(record: _Record, fields: RecordFields, key: str) -> Document:
    title = record.text(fields.title)
    texts = map(record.text, fields.text) if fields.text else [record.other_fields]
    text = "\n\n".join(filter(None, texts)) or title
    metadata = {field: record.get(field, is_typed=True) for field in fields.metadata}
    return Document(
        [Section(text)] if text else [],
        label(title) or None,
        check_metadata({field: value for field, value in metadata.items() if value is not None}),
        key,
    )


def _put(members: Json, path: str, value: Any) -> None:
    head, dot, rest = path.partition(".")
    if dot and isinstance(inner := members.setdefault(head, {}), dict):
        _put(inner, rest, value)
    else:
        members[path] = value
