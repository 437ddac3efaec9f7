"""A recognised page's rows, tables and headings. Prose keeps the order that Tesseract gave it."""

import re
from collections.abc import Iterator
from functools import reduce
from itertools import groupby, pairwise
from statistics import median
from typing import NamedTuple
from unicodedata import bidirectional

from ragsql.ingest.readers.pdf.guesses import Guess, Table, Title
from ragsql.ingest.readers.pdf.lines import BREAK, Box, Line
from ragsql.ingest.readers.pdf.pictures import Scan

_BROKEN = re.compile(r"(?<=\w)[-\u2010\u00ad]$")
_CELL_WORDS = 4  # On a line, at most.
_GAP = "   "  # Between the cells of a row.
_HEADING_SIZE = 1.35  # Times that of the page's usual text.
_HEADING_WORDS = 12
_MOST_JOINED = 1000  # Lines. Joining takes the square of their number.


class Word(NamedTuple):
    text: str
    box: Box
    size: float  # Of its line's type, whichever letters it has.
    confidence: float


Paragraph = list[list[Word]]


def scan(paragraphs: list[Paragraph], page: Box, is_whole: bool) -> Scan:
    if sum(map(len, paragraphs)) <= _MOST_JOINED:
        paragraphs = _with_rows_joined(paragraphs)
    lines = [[Line(_text(line), _box(line)) for line in paragraph] for paragraph in paragraphs]
    guess = Guess([*_headings(paragraphs)], [*_tables(lines)])
    return Scan(lines, page, guess, is_whole)


def _with_rows_joined(paragraphs: list[Paragraph]) -> list[Paragraph]:
    """Tesseract may read a table column by column, which parts each figure from its label."""
    joined: list[Paragraph] = []
    rows: list[tuple[Box, list[Word], bool]] = []
    for paragraph, following in zip(paragraphs, [*paragraphs[1:], []], strict=True):
        if _is_prose(paragraph):
            joined.append(paragraph)
            continue
        is_short = median(map(len, paragraph)) <= _CELL_WORDS
        heads = _box(following[0]) if len(paragraph) == 1 and _is_prose(following) else None
        joined.append([])
        for line in paragraph:
            box = _box(line)
            for place, row, is_row_short in rows:
                is_beside = place.shares_row(box) and not place.shares_column(box)
                heads_column = heads and heads.shares_column(box) and not heads.shares_column(place)
                if is_beside and (is_short or is_row_short) and not heads_column:
                    is_before = (box.left < row[0].box.left) != _runs_leftwards(row + line)
                    row[:] = line + row if is_before else row + line
                    break
            else:
                joined[-1].append(line)
                rows.append((box, line, is_short))
    return [*filter(None, joined)]


def _is_prose(paragraph: Paragraph) -> bool:
    """Whether a sentence runs on from one of its lines to the next."""
    return any(
        len(line) > 2 and first.isalpha() and not first.isupper()
        for line, below in pairwise(paragraph)
        for first in below[0].text[0]
    )


def _runs_leftwards(line: list[Word]) -> bool:
    return any(bidirectional(word.text[0]) in ("R", "AL") for word in line)


def _box(line: list[Word]) -> Box:
    return reduce(Box.union, (word.box for word in line))


def _text(line: list[Word]) -> str:
    text = line[0].text
    for before, word in pairwise(line):
        gap = max(word.box.left - before.box.right, before.box.left - word.box.right)
        text += (_GAP if gap > 2 * word.size else " ") + word.text
    return _BROKEN.sub(BREAK, text)


def _headings(paragraphs: list[Paragraph]) -> Iterator[Title]:
    """Short paragraphs in large type. Those near the largest are of the top level."""
    usual = median(word.size for paragraph in paragraphs for line in paragraph for word in line)
    large = [
        (text, size)
        for paragraph in paragraphs
        if (size := min(word.size for line in paragraph for word in line)) >= _HEADING_SIZE * usual
        and sum(map(len, paragraph)) <= _HEADING_WORDS
        and (text := " ".join(map(_text, paragraph)))[-1] not in ".,;"
        and _GAP not in text
        and sum(map(str.isalpha, text)) > max(len(text) / 2, 3)
    ]
    largest = max((size for _, size in large), default=0)
    return (Title(text, 1 if size > 0.85 * largest else 2) for text, size in large)


def _tables(paragraphs: list[list[Line]]) -> Iterator[Table]:
    """Runs of rows with as many cells each, in which only those below the first have figures."""
    cells = (line.text.split(_GAP) for paragraph in paragraphs for line in paragraph)
    for width, run in groupby(cells, key=len):
        head, *body = rows = list(run)
        has_figures = [any(map(str.isdigit, "".join(row))) for row in rows]
        if width > 2 and len(body) > 1 and not has_figures[0] and all(has_figures[1:]):
            yield [head, *body]
