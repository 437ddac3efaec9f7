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
_MOST_ARRANGED = 1000  # Lines. Arranging takes the square of their number.


class Word(NamedTuple):
    text: str
    box: Box
    size: float  # Of its line's type, whichever letters it has.
    confidence: float


Paragraph = list[list[Word]]


def scan(paragraphs: list[Paragraph], page: Box, is_whole: bool) -> Scan:
    if sum(map(len, paragraphs)) <= _MOST_ARRANGED:
        paragraphs = _with_headings_moved(_with_rows_joined(paragraphs))
    lines = [[Line(_text(line), _box(line)) for line in paragraph] for paragraph in paragraphs]
    guess = Guess([*_headings(paragraphs)], [*_tables(lines)])
    return Scan(lines, page, guess, is_whole)


def cells(line: list[Word]) -> list[list[Word]]:
    """The parts of a line that wide gaps set apart."""
    found = [line[:1]]
    for before, word in pairwise(line):
        if max(word.box.left - before.box.right, before.box.left - word.box.right) > 2 * word.size:
            found.append([])
        found[-1].append(word)
    return found


def with_strays(paragraphs: list[Paragraph], strays: list[Paragraph]) -> list[Paragraph]:
    """Each follows the last paragraph that starts no lower than itself."""
    tops = [_box(paragraph[0]).top for paragraph in paragraphs]
    places = [(i, 0) for i in range(len(paragraphs))] + [
        (max((i for i, top in enumerate(tops) if top > _box(stray[0]).bottom), default=-1), 1)
        for stray in strays
    ]
    every = paragraphs + strays
    return [every[i] for i in sorted(range(len(every)), key=places.__getitem__)]


def _with_rows_joined(paragraphs: list[Paragraph]) -> list[Paragraph]:
    """Tesseract may read a table column by column, which parts each figure from its label."""
    joined: list[Paragraph] = []
    rows: list[tuple[Box, list[Word], bool]] = []
    prose = _prose(paragraphs)
    for i, paragraph in enumerate(paragraphs):
        if i in prose:
            joined.append(paragraph)
            continue
        is_short = median(map(len, paragraph)) <= _CELL_WORDS
        heads = _box(paragraphs[i + 1][0]) if len(paragraph) == 1 and i + 1 in prose else None
        joined.append([])
        for line in paragraph:
            box = _box(line)
            for place, row, is_row_short in rows:
                is_beside = place.shares_row(box) and not any(w.box.shares_column(box) for w in row)
                heads_column = heads and heads.shares_column(box) and not heads.shares_column(place)
                if is_beside and (is_short or is_row_short) and not heads_column:
                    row += line
                    row.sort(key=lambda word: word.box.left, reverse=_runs_leftwards(row))
                    break
            else:
                joined[-1].append(line)
                rows.append((box, line, is_short))
    return [*filter(None, joined)]


def _with_headings_moved(paragraphs: list[Paragraph]) -> list[Paragraph]:
    """Tesseract takes a short heading under two columns for the end of the first."""
    boxes = [reduce(Box.union, map(_box, paragraph)) for paragraph in paragraphs]
    places = list(map(float, range(len(boxes))))
    for i, (above, box) in enumerate(pairwise(boxes), 1):
        if len(paragraphs[i]) == 1 and above.shares_column(box):
            below = (
                j
                for j, other in enumerate(boxes[i + 1 :], i + 1)
                if other.shares_column(box)
                and abs(box.bottom - other.top) < min(above.bottom - box.top, 2 * box.height)
            )
            places[i] = next(below, i + 0.5) - 0.5
    return [paragraphs[i] for i in sorted(range(len(places)), key=places.__getitem__)]


def _prose(paragraphs: list[Paragraph]) -> set[int]:
    """Those whose lines are mostly unbroken, with a sentence that runs on from one to another."""
    lines = [(i, line) for i, paragraph in enumerate(paragraphs) for line in paragraph]
    running = {
        number
        for (i, line), (j, below) in pairwise(lines)
        if len(line) > 2 and (first := below[0].text[0]).isalpha() and not first.isupper()
        for number in (i, j)
    }
    return {i for i in running if median(len(cells(line)) for line in paragraphs[i]) == 1}


def _runs_leftwards(line: list[Word]) -> bool:
    return any(bidirectional(word.text[0]) in ("R", "AL") for word in line)


def _box(line: list[Word]) -> Box:
    return reduce(Box.union, (word.box for word in line))


def _text(line: list[Word]) -> str:
    text = _GAP.join(" ".join(word.text for word in cell) for cell in cells(line))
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
    split = (line.text.split(_GAP) for paragraph in paragraphs for line in paragraph)
    for width, run in groupby(split, key=len):
        rows = list(run)
        has_figures = [any(map(str.isdigit, "".join(row))) for row in rows]
        if width > 2 and len(rows) > 2 and not has_figures[0] and all(has_figures[1:]):
            yield rows
