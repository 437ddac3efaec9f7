"""Making one document of each record in a list."""

from typing import Any

from ragsql.aliases import Json
from ragsql.ingest.readers.data import columns, rows
from ragsql.ingest.readers.document import Document, RecordFields, Section
from ragsql.ingest.readers.errors import Skipped, Unreadable
from ragsql.ingest.readers.files import normalise
from ragsql.ingest.readers.metadata import check_metadata
from ragsql.ingest.readers.outline import label

_MISSING = object()


def documents(records: list[Json], fields: RecordFields) -> list[Document]:
    if not records:
        raise Skipped("empty")
    for name in fields.chosen:
        if all(_get(record, name, _MISSING) is _MISSING for record in records):
            known = label(", ".join(dict.fromkeys(key for record in records for key in record)))
            raise Unreadable(f'no record has the field "{name}"', f"Choose among: {known}.")
    return [
        _document(record, fields, key)
        for record, key in zip(records, _keys(records, fields.id), strict=True)
    ]


def _keys(records: list[Json], field: str | None) -> list[str]:
    numbers: dict[str, int] = {}
    for number, record in enumerate(records, 1):
        key = _text(_get(record, field)) if field else str(number)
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


def _document(record: Json, fields: RecordFields, key: str) -> Document:
    title = _text(_get(record, fields.title)) if fields.title else ""
    if fields.text:
        text = "\n\n".join(filter(None, (_text(_get(record, name)) for name in fields.text)))
    else:
        text = _text({name: value for name, value in record.items() if name not in fields.chosen})
    text = text or title
    metadata = {name: columns.settled(_get(record, name), fields) for name in fields.metadata}
    return Document(
        [Section(text)] if text else [],
        label(title) or None,
        check_metadata({k: v for k, v in metadata.items() if v not in (None, "")}),
        key,
    )


def _get(record: Json, name: str, default: Any = None) -> Any:
    """A field, or what a dotted name such as `author.name` leads to."""
    if name in record:
        return record[name]
    head, _, rest = name.partition(".")
    inner = record.get(head)
    return _get(inner, rest, default) if isinstance(inner, dict) else default


def _text(value: Any) -> str:
    return (normalise(value) if isinstance(value, str) else rows.text([("", value)])).strip()
