"""Lists of passwords: in a CSV file, a sheet, JSON, or the tables of a document."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from ragsql.ingest.readers.data import json_values
from ragsql.ingest.readers.document import Document
from ragsql.ingest.readers.errors import Unreadable
from ragsql.ingest.readers.secrets import fields

_TITLE_LINES = 20
_SAMPLE_LOGINS = 2  # A manual may make up so many passwords that look real.
_MAY_BE_OTHER = re.compile(r"pass|(?:has|needs|requires|uses)password")  # A grade, or a yes.
_FILLED = "f1lled"  # In place of a row's values, to test its head alone.
_ACCOUNT = re.compile(
    r".*(user|name|login|account|mail|url|uri|site|host|title|keyid|benutzer|identifiant|usuario)"
)
# In a document's table: what authors make up, and remarks that are no password at all.
_OF_SAMPLES = re.compile(r"(?i)\b(?:demo|test(?:ing)?|sample|example|default|seed(?:ed)?)s?\b")
_SAMPLE = re.compile(
    r"(?i)p[a@4][s$5]{2}|s[e3]cr[e3]t|admin|demo|test|guest|default|123|qwerty|://"
)
_WORD = re.compile(r"[a-z]{3,}")
_REMARK = re.compile(
    r"\d{1,4}([./-])\d\d?\1\d{2,4}|[^@]+@[\w-]+\.[\w.-]+|[A-Z]+(?:_[A-Z\d]+)+|[\[(<].*"
)
_CELL_EDGE = re.compile(r"(?<!\\)\|")
_PASSWORD_MEMBER = re.compile(rf'(?i)(?:{fields.PASSWORDS}|"pass|"pwd)"\s*+:')
_NOT_JSON = re.compile(r"(?m)^[ \t]*+(?://|/\*|#|```).*|,(?=\s*+[]}])")  # As people edit it.


def in_lines(lines: list[str], title_lines: int = _TITLE_LINES) -> bool:
    """Whether one of the first lines is a header, and most of those below it are logins' rows."""
    for number, line in enumerate(lines[: title_lines + 1]):
        for separator in {*line} & {*",;\t|"}:
            header = _cells([line], separator)[0]
            if _is_login((name, _FILLED) for name in header):
                below = _cells(lines[number + 1 :], separator)
                rows = [row for row in below if len(row) > len(header) / 2]
                if 2 * len(rows) >= len(below) and any(
                    _is_login(zip(header, row, strict=False)) for row in rows
                ):
                    return True
    return False


def in_json(text: str) -> bool:
    if _PASSWORD_MEMBER.search(text, 0, fields.HEAD):
        with suppress(Unreadable):
            sections = json_values.read(_NOT_JSON.sub("", text)).sections
            return any(_is_login(row) for section in sections for row in _rows(section.text))
    return False


def in_sheet(text: str) -> bool:
    """If a wide title was taken for the header, the columns' names are among the values."""
    rows = _rows(text)
    values = ["\t".join(value or name for name, value in row) for row in rows]
    return any(map(_is_login, rows)) or in_lines(values)


def in_tables(document: Document) -> bool:
    """Whether its tables hold more real passwords than a manual would, or are most of it."""
    passwords, size = set[str](), 0
    for section in document.sections:
        if any(map(_OF_SAMPLES.search, section.headings[-1:])):
            continue
        for table in (section.text[b.start : b.end] for b in section.blocks if b.header):
            if found := {*_real_passwords(table)}:
                passwords, size = passwords | found, size + len(table)
            if len(passwords) > _SAMPLE_LOGINS:
                return True
    return 2 * size > sum(len(section.text) for section in document.sections)


def _cells(lines: list[str], separator: str) -> list[list[str]]:
    rows: list[list[str]] = []
    with suppress(csv.Error):  # The rows above a quote that is never closed are kept.
        rows += csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return rows or [[]]


def _real_passwords(table: str) -> Iterator[str]:
    """Of a table with bars between its cells. A title, or an empty row, may be above its head."""
    rows = [
        [cell.replace("\\", "").strip(" *`") for cell in _CELL_EDGE.split(line)]
        for line in table[: fields.HEAD].split("\n")
    ]
    heads = (row for row in rows[:_TITLE_LINES] if _is_login((name, _FILLED) for name in row))
    if head := next(heads, None):
        at = next(n for n, name in enumerate(head) if fields.PASSWORD.fullmatch(fields.plain(name)))
        for row in rows:
            if row[at:] and _looks_real(row[at], row) and _is_login(zip(head, row, strict=False)):
                yield row[at]


def _looks_real(password: str, row: list[str]) -> bool:
    """A made-up one often starts with the name of its account or its role."""
    others = _WORD.findall(" ".join(cell for cell in row if cell != password).lower())
    return (
        fields.is_random(password, fields.SHORTEST_PASSWORD)
        and not (fields.PLACEHOLDER.search(password) or _SAMPLE.search(password))
        and not _REMARK.fullmatch(password)
        and not password.lower().startswith(tuple(others))
    )


def _rows(text: str) -> list[list[tuple[str, str]]]:
    """The names and values in a sheet or a JSON list, as its reader has written them."""
    lines = text[: fields.HEAD].split("\n")
    return [[cell.partition(": ")[::2] for cell in line.split(" | ")] for line in lines]


def _is_login(record: Iterable[tuple[str, str]]) -> bool:
    """Whether it has a password, and says what that opens."""
    filled = [
        (fields.plain(name), value.strip()) for name, value in record if len(name.split()) < 4
    ]
    has_account = any(_ACCOUNT.fullmatch(name) and value for name, value in filled)
    return has_account and any(_is_password(name, value) for name, value in filled)


def _is_password(name: str, value: str) -> bool:
    if _MAY_BE_OTHER.fullmatch(name):
        return fields.is_random(value, fields.SHORTEST_PASSWORD)
    return bool(fields.PASSWORD.fullmatch(name) and value and not fields.BLANK.fullmatch(value))
