"""Writing data one row a line, so that every chunk has the names of its values."""

from collections.abc import Iterable, Iterator
from typing import Any

from ragsql.ingest.readers import limits
from ragsql.ingest.readers.document import Table
from ragsql.ingest.readers.errors import Unreadable


def text(rows: Iterable[Iterable[tuple[str, Any]]]) -> str:
    """Each row of named values as a line, such as `name: Ada | address.city: London`."""
    lines = []
    size = 0
    for row in rows:
        pairs = []
        for pair in (pair for name, value in row for pair in _pairs(name, value)):
            size += len(pair)
            if size > limits.TEXT_CHARACTERS:
                raise Unreadable(
                    f"its text passes the limit of {limits.TEXT_CHARACTERS:,} characters",
                    "Split it.",
                )
            pairs.append(pair)
        lines.append(" ".join(" | ".join(pairs).split()))
    return "\n".join(lines)


def of_table(table: Table) -> str:
    labels = {column.name: column.label for column in table.columns}
    return text(((labels[name], cell) for name, cell in row.items()) for row in table.rows)


def with_unit(name: str, unit: str | None) -> str:
    return f"{name} ({unit})" if unit and unit not in name.split() else name


def scalar(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value).strip()


def member(name: str, key: str) -> str:
    return f"{name}.{key}" if name else key


def is_nested(values: list[Any]) -> bool:
    return any(isinstance(item, dict | list) for item in values)


def _pairs(name: str, value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _pairs(member(name, key), item)
    elif isinstance(value, list) and is_nested(value):
        for item in value:
            yield from _pairs(name, item)
    elif words := ", ".join(map(scalar, value)) if isinstance(value, list) else scalar(value):
        yield f"{name}: {words}" if name else words
