"""A page's plain text, line by line, in the order in which it is drawn."""

import re
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import NamedTuple

import pypdfium2
from pypdfium2 import raw

from ragsql.ingest.readers.files import legible

BREAK = "\x02"  # What PDFium gives for a hyphen at the end of a line.

_LINE = re.compile(rf"\S(?:[^\r\n{BREAK}]*\S)?")
_CONTROL = re.compile(r"[\x00\x01\x03-\x1f\x7f-\x9f\ufffe]")  # Most often a symbol font's bullet.
_BEFORE_POWER = re.compile(r"[0-9](?=(?:\r\n)?([-−0-9]))")
_RIGHT_TO_LEFT = re.compile(r"[\u05d0-\u06ff]{2,}")
_MARGIN = 0.1  # Of the page's height.


class Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float

    @property
    def height(self) -> float:
        return self.top - self.bottom

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def area(self) -> float:
        return self.width * self.height

    def overlap(self, other: "Box") -> "Box | None":
        box = Box(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))
        return box if min(box.width, box.height) > 0 else None

    def moved(self, old: "Box", new: "Box") -> "Box":
        """To where it lies once `old` is stretched over `new`."""
        left, right = (new.left + (x - old.left) * new.width / old.width for x in self[::2])
        bottom, top = (new.bottom + (y - old.bottom) * new.height / old.height for y in self[1::2])
        return Box(left, bottom, right, top)

    def union(self, other: "Box") -> "Box":
        return Box(*map(min, self[:2], other[:2]), *map(max, self[2:], other[2:]))

    def shares_column(self, other: "Box") -> bool:
        return self.left < other.right and other.left < self.right

    def shares_row(self, other: "Box") -> bool:
        overlap = min(self.top, other.top) - max(self.bottom, other.bottom)
        return overlap > min(self.height, other.height) / 2


class Line(NamedTuple):
    text: str
    box: Box


@dataclass(frozen=True)
class Page:
    lines: list[Line]
    box: Box
    is_upright: bool

    def is_in_margin(self, line: Line) -> bool:
        margin = self.box.height * _MARGIN
        return self.is_upright and (
            line.box.bottom > self.box.top - margin or line.box.top < self.box.bottom + margin
        )


def read(pdf: pypdfium2.PdfDocument, index: int) -> Page:
    with closing(pdf[index]) as page:  # What was typed into a form becomes part of the page.
        raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
    with closing(pdf[index]) as page, closing(page.get_textpage()) as text:
        letters = [chr(raw.FPDFText_GetUnicode(text.raw, i)) for i in range(text.count_chars())]
        box = cache(lambda i: Box(*text.get_charbox(i, loose=True)))
        return Page(_lines(letters, box), Box(*page.get_bbox()), page.get_rotation() == 0)


def _lines(letters: list[str], box: Callable[[int], Box]) -> list[Line]:
    plain = "".join(letters)
    _turn_ligatures(letters, plain, box)
    for found in _BEFORE_POWER.finditer(plain):
        if _is_raised(box(found.start(1)), box(found.start())):
            letters[found.start()] += "^"
    lines: list[Line] = []
    for found in _LINE.finditer(plain):
        paired = "".join(letters[found.start() : found.end()]).encode("utf-16", "surrogatepass")
        words = legible(_CONTROL.sub(" ", paired.decode("utf-16", "replace"))).strip()
        line = Line(words, box(found.start()).union(box(found.end() - 1)))
        if lines and _continues(lines[-1].box, line.box):
            before = lines.pop()
            space = " " * (line.box.left - before.box.right > line.box.height / 8)
            line = Line((before.text + space + words).strip(), before.box.union(line.box))
        if line.text:
            lines.append(line)
    return lines


def _continues(before: Box, box: Box) -> bool:
    return before.shares_row(box) and box.left > before.right - box.height / 2


def _is_raised(box: Box, before: Box) -> bool:
    is_beside = abs(box.left - before.right) < before.height / 4
    return is_beside and 0.2 * before.height < box.bottom - before.bottom < before.height


def _turn_ligatures(letters: list[str], plain: str, box: Callable[[int], Box]) -> None:
    """Right-to-left text is reversed as it is read, and some files' ligatures with it.

    No glyph joins an alef to the lam after it, so one that seems to do so shows such a file.
    """
    glyphs = [
        list(places)
        for word in _RIGHT_TO_LEFT.finditer(plain)
        for _, places in groupby(range(*word.span()), key=box)
    ]
    if any(re.fullmatch("[آأإا]ل", plain[glyph[0] : glyph[-1] + 1]) for glyph in glyphs):
        for glyph in glyphs:
            letters[glyph[0] : glyph[-1] + 1] = [plain[place] for place in reversed(glyph)]
