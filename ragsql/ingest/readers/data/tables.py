"""CSV and TSV as people save them."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, dropwhile, islice

from ragsql.ingest.readers import limits
from ragsql.ingest.readers.data import grids
from ragsql.ingest.readers.data.heads import SAMPLE_ROWS, Row
from ragsql.ingest.readers.document import Document
from ragsql.ingest.readers.errors import Unreadable

_SEPARATORS = "\t;|,"  # The comma loses a tie, since it is also in prose and in numbers.
_DECLARED_SEPARATOR = re.compile(r'"?sep=(.)"?\n', re.IGNORECASE)  # Excel's hint.
_LINE = re.compile(r".*\n|.+")


def read(text: str) -> Document:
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
    return Document(grids.of_csv(table, has_semicolons=separator == ";"))


def _rows(text: str, separator: str) -> Iterator[Row]:
    """The rows and then an empty one, unless an open quote has swallowed that too."""
    lines = chain((line[0] for line in _LINE.finditer(text)), ["\n"])
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    for cells in reader:
        yield Row([*map(str.strip, cells)], line)
        line = reader.line_num + 1


def _fit(text: str, separator: str) -> int:
    """How many of the first rows a separator splits, and how many of them alike."""
    sample = islice((row for row in _rows(text, separator) if row.filled), SAMPLE_ROWS)
    sizes = [len(row.cells) for row in sample]
    widths = Counter(dropwhile(lambda size: size == 1, sizes))  # From below any title.
    unsplit = widths.pop(1, 0)
    split = widths.total()
    if split <= unsplit or split < min(2, len(sizes)):  # Stray commas in a single column.
        return 0
    return split + max(widths.values())
