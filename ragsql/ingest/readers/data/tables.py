"""CSV and TSV as people save them, and the sheets of a workbook."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, dropwhile, islice, zip_longest

from ragsql.aliases import Json
from ragsql.ingest.readers import limits
from ragsql.ingest.readers.data import columns, rows
from ragsql.ingest.readers.document import Document, RecordFields, Section
from ragsql.ingest.readers.errors import Unreadable
from ragsql.text import storable

_SEPARATORS = "\t;|,"  # The comma loses a tie, since it is also in prose and in numbers.
_DECLARED_SEPARATOR = re.compile(r'"?sep=(.)"?\n', re.IGNORECASE)  # Excel's hint.
_LINE = re.compile(r".*\n|.+")
_TOTAL = re.compile(r"(?i)(grand |sub-? ?)?(totals?|sum)\W*")
_SAMPLE_ROWS = 50


@dataclass(frozen=True, slots=True)
class Row:
    cells: list[str]
    line: int | None = None

    @property
    def filled(self) -> list[int]:
        return [column for column, cell in enumerate(self.cells) if cell.strip()]

    @property
    def words(self) -> str:
        return " | ".join(" ".join(self.cells[column].split()) for column in self.filled)


def read(text: str) -> Document:
    return Document(sections(_parse(text)[0]))


def records(text: str, fields: RecordFields, warn: Callable[[str], None]) -> list[Json]:
    """The rows by column name, with typed values in the columns that are only metadata."""
    parsed, separator = _parse(text)
    _, header, body = _split(parsed)
    kept = [row for row in body if not _is_total(row, header, body[:-1] if row is body[-1] else [])]
    if len(kept) < len(body):
        total = next(row for row, other in zip_longest(body, kept) if row is not other)
        warn(f"line {total.line} is a total, so it is no record")
    worded = {name for name in (fields.id, fields.title, *fields.text) if name}
    # A column answers to its name in any letter case, unless another has the very name.
    chosen = {name.casefold(): name for name in {*worded, *fields.metadata} - {*header.cells}}
    header = Row([chosen.get(cell.strip().casefold(), cell) for cell in header.cells])
    table = list(_named(header, kept))
    for name in sorted(set(fields.metadata) - worded):
        having = [record for record in table if record.get(name)]
        values, doubt = columns.typed([record[name] for record in having], fields, separator == ";")
        if doubt:
            warn(f'in the column "{name}", {doubt}')
        for record, value in zip(having, values, strict=True):
            record[name] = value
    return table


def sections(table: list[Row], headings: tuple[str, ...] = ()) -> list[Section]:
    """Whatever stands above the header, then the rows."""
    above, header, body = _split(table)
    if not {*header.filled} <= {column for row in body for column in row.filled}:
        above.append(header)  # Rows name only the columns that they fill.
    parts = [
        (storable("\n".join(row.words for row in above)), above),
        (rows.text(("", record) for record in _named(header, body)), body),
    ]
    return [Section(text, headings, _first_line(part)) for text, part in parts if text.strip()]


def _first_line(table: list[Row]) -> int | None:
    """Lines are counted on from a section's first, which is only true if no row is out of step."""
    first = table[0].line
    return first if first and table[-1].line == first + len(table) - 1 else None


def _parse(text: str) -> tuple[list[Row], str]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.FILE_BYTES))
    if declared := _DECLARED_SEPARATOR.match(text):
        separator, text = declared[1], text[declared.end() - 1 :]
    else:
        separator = max(_SEPARATORS, key=lambda candidate: _fit(text[: limits.MB], candidate))
    *table, last = _rows(text, separator)
    if last.cells:
        raise Unreadable(
            f"a quote in the row at line {last.line} is never closed",
            'Close it, and write a quote inside a value as "".',
        )
    return table, separator


def _rows(text: str, separator: str) -> Iterator[Row]:
    """The rows and then an empty one, unless an open quote has swallowed that too."""
    lines = chain((line[0] for line in _LINE.finditer(text)), ["\n"])
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    for cells in reader:
        yield Row(cells, line)
        line = reader.line_num + 1


def _fit(text: str, separator: str) -> int:
    """How many of the first rows a separator splits, and how many of them alike."""
    sample = islice((row for row in _rows(text, separator) if row.filled), _SAMPLE_ROWS)
    sizes = [len(row.cells) for row in sample]
    widths = Counter(dropwhile(lambda size: size == 1, sizes))  # From below any title.
    unsplit = widths.pop(1, 0)
    split = widths.total()
    if split <= unsplit or split < min(2, len(sizes)):  # Stray commas in a single column.
        return 0
    return split + max(widths.values())


def _split(table: list[Row]) -> tuple[list[Row], Row, list[Row]]:
    """The rows above the header, the header and the rows below it, without the empty ones."""
    table = [row for row in table if any(map(str.strip, row.cells))] or [Row([])]
    sample = [row.filled for row in table[:_SAMPLE_ROWS]]
    ends = Counter(filled[-1] for filled in sample if len(filled) > 1)
    usual_end = max(ends, key=lambda end: (ends[end], end), default=0)
    # A title, or a note such as "Exported:, Monday", stops short of the table's right edge.
    headers = (
        number
        for number, filled in enumerate(sample)
        if len(filled) > 1 and (filled[-1] >= usual_end or len(filled) > max(2, usual_end / 2))
    )
    header = next(headers, 0)
    return table[:header], table[header], table[header + 1 :]


def _named(header: Row, body: list[Row]) -> Iterator[Json]:
    """The rows as records. No value is lost to a name that is missing or repeated."""
    margin = min((row.filled[0] for row in (header, *body[:_SAMPLE_ROWS]) if row.filled), default=0)
    names: dict[str, None] = {}
    for column in range(max(len(row.cells) for row in (header, *body))):
        name = " ".join(header.cells[column].split()) if column < len(header.cells) else ""
        numbered = f"column {column + 1 - margin}"
        names[f"{name} ({numbered})" if name in names else name or numbered] = None
    for row in body:
        yield dict(zip(names, map(str.strip, row.cells), strict=False))


def _is_total(row: Row, header: Row, above: list[Row]) -> bool:
    """One with gaps that says so or, in any language, one whose figures add up the rows above."""
    if len(row.filled) >= len(header.filled) and len(header.filled) > 2:
        return False
    return bool(_TOTAL.fullmatch(row.cells[row.filled[0]].strip())) or (
        len(above) > 1
        and len(row.filled) < min(len(other.filled) for other in above)
        and not row.cells[0].strip().isdigit()
        and any(_adds_up([*above, row], row.filled[-1], point) for point in ".,")
    )


def _adds_up(table: list[Row], column: int, point: str) -> bool:
    *parts, total = (columns.number("".join(r.cells[column : column + 1]), point) for r in table)
    return bool(total) and round(sum(part or 0 for part in parts) - (total or 0), 2) == 0
