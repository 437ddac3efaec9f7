"""What a reader is told, and what it gives."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from ragsql.aliases import Json
from ragsql.errors import Error, UsageError

Value = str | float | bool | None


class Figure(str):
    """A number as its sheet shows it, with the value that the sheet holds."""

    __slots__ = ("value",)
    value: float


class Summary(Figure):
    """One that its sheet declares to sum up its column."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    label: str  # What stands before its values in the text. It is empty if the table has no head.
    unit: str | None = None
    type: str = "text"  # Or number, date, timestamp or boolean.
    values: dict[str, Value] = field(default_factory=dict)  # Of the texts that have this type.
    doubt: str | None = None  # Why its numbers or dates stay text, and then the fix.

    def value(self, cell: Any) -> Any:
        """A number as a number, a date as ISO text, and None for `n/a` among those."""
        if isinstance(cell, Figure):
            return cell.value if self.type == "number" else str(cell)
        return self.values.get(cell, cell) if isinstance(cell, str) else cell

    def fits(self, cell: Any) -> bool:
        """Whether a cell has the column's type, or stands for no value."""
        if isinstance(cell, bool):
            return self.type in ("boolean", "text")
        if isinstance(cell, Figure | int | float):
            return self.type in ("number", "text")
        return self.type == "text" or (isinstance(cell, str) and cell in self.values)


@dataclass(frozen=True, slots=True)
class Table:
    """The rows of a CSV file, a sheet or a JSON list."""

    columns: list[Column]
    rows: list[Json]  # Each has its cells as they are written, by column, without the empty ones.
    totals: frozenset[int] = frozenset()  # The places of the rows that only add up others.
    name: str | None = None
    has_semicolons: bool = False  # Between its cells, as where commas are decimal marks.
    doubt: str | None = None  # About a row that may be a total.

    def values(self) -> Iterator[Json]:
        """The rows, with each cell as its column's type has it."""
        columns = {column.name: column for column in self.columns}
        for row in self.rows:
            yield {name: columns[name].value(cell) for name, cell in row.items()}


@dataclass(frozen=True, slots=True)
class Block:
    """A code block or table, as offsets into its section's text. It stays whole where it fits."""

    start: int
    end: int
    header: str = ""  # A table's head lines, repeated in each chunk that starts below them.


@dataclass(frozen=True, slots=True)
class Section:
    """The text under one heading and on one page. No chunk crosses a section's edge."""

    text: str
    headings: tuple[str, ...] = ()
    line: int | None = None  # Where `text` starts in its file, from 1, if the file has lines.
    page: int | None = None
    blocks: tuple[Block, ...] = ()
    anchor: str | None = None  # The id that leads to it, in an HTML page.
    table: Table | None = None  # Each line of the text is then one of its rows.
    signature: Block | None = None  # The line of code that its heading names. It may lie outside.
    is_whole: bool = False  # It is a definition that is short enough to be one parent.


@dataclass(frozen=True, slots=True)
class Document:
    """What a reader makes of a file, or of one record in it."""

    sections: list[Section]
    title: str | None = None  # Only a title that the text gives itself, never the file's name.
    metadata: Json = field(default_factory=dict)
    key: str | None = None  # A record's id within its file.
    warning: str | None = None  # What the reader had to leave out, or could only take as text.
    scans: tuple[int, ...] = ()  # Pages that are pictures, which only OCR can read.
    attachments: tuple["Member", ...] = ()

    @property
    def tables(self) -> list[Table]:
        return [section.table for section in self.sections if section.table]


@dataclass(frozen=True, slots=True)
class Member:
    """A file inside another: in an archive, or attached to a message."""

    path: str
    content: bytes | Error  # Or why it was not read.
    modified: datetime | None = None


@dataclass(frozen=True, slots=True)
class RecordFields:
    """Which fields of a table's row, or of a JSON object, make a document of it."""

    id: str | None = None
    title: str | None = None
    text: tuple[str, ...] = ()
    metadata: tuple[str, ...] = ()
    # How to read the values that could be read in two ways: 03/04/2024, and 1,200. Stored
    # digests hold the repr, so these two join a digest only where they are set.
    date_order: Literal["dmy", "mdy"] | None = field(default=None, repr=False)
    decimal_mark: Literal["point", "comma"] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.date_order not in (None, "dmy", "mdy"):
            raise UsageError(f"date_order can't be {self.date_order!r}", 'Pass "dmy" or "mdy".')
        if self.decimal_mark not in (None, "point", "comma"):
            raise UsageError(
                f"decimal_mark can't be {self.decimal_mark!r}", 'Pass "point" or "comma".'
            )

    @property
    def chosen(self) -> list[str]:
        return [name for name in (self.id, self.title, *self.text, *self.metadata) if name]
