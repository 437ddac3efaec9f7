"""From a file's definitions to its sections, which between them hold each of its lines once."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ragsql.ingest.readers import limits
from ragsql.ingest.readers.document import Block, Section
from ragsql.ingest.readers.outline import label, line_starts

WHOLE_CHARACTERS = 1500  # About as many as a full parent of prose has.

_WORD = re.compile(r"\b(?!end\b)\w")  # Lines with none only close what is above them.


@dataclass(slots=True)
class Definition:
    """Its lines count from 0."""

    path: tuple[str, ...]  # The names of those around it, and then its own.
    first: int  # With its comments.
    last: int
    opening: int  # Where its code starts.
    name_line: int
    other_names: list[str] = field(default_factory=list)  # As in `a = b = function () {}`.
    inner: list["Definition"] = field(default_factory=list)

    def names_within(self) -> Iterator[str]:
        yield from self.other_names
        for definition in self.inner:
            yield definition.path[-1]
            yield from definition.names_within()


@dataclass(frozen=True, slots=True)
class _Piece:
    start: int
    end: int
    headings: tuple[str, ...]
    name_line: int
    is_whole: bool = False


def sections(text: str, file: Definition) -> list[Section]:
    starts = line_starts(text)
    pieces: list[_Piece] = []
    for piece in _pieces(file, starts):
        if _WORD.search(text, piece.start, piece.end) or not pieces:
            pieces.append(piece)
        else:
            pieces[-1] = replace(pieces[-1], end=piece.end)
    return list(_sections(text, pieces, starts))


def _pieces(definition: Definition, starts: list[int]) -> Iterator[_Piece]:
    """A definition that fits is one piece. Another is cut around those within it."""
    start, end = starts[definition.first], starts[definition.last + 1]
    if definition.path and end - start <= WHOLE_CHARACTERS + 1:
        headings = _headings(definition.path, [*definition.names_within()])
        if len(headings[-1]) <= limits.HEADING_CHARACTERS:
            yield _Piece(start, end, headings, definition.name_line, is_whole=True)
            return
    headings = tuple(map(label, _headings(definition.path, definition.other_names)))
    for inner in definition.inner:
        yield _Piece(start, starts[inner.first], headings, definition.name_line)
        yield from _pieces(inner, starts)
        start = starts[inner.last + 1]
    yield _Piece(start, end, headings, definition.name_line)


def _headings(path: tuple[str, ...], others: list[str]) -> tuple[str, ...]:
    """The last lists what else the piece defines, as in `Cart {add, total}`."""
    listed = ", ".join(name for name in dict.fromkeys(others) if name != path[-1])
    return (*path[:-1], f"{path[-1]} {{{listed}}}") if listed else path


def _sections(text: str, pieces: list[_Piece], starts: list[int]) -> Iterator[Section]:
    line = 1
    for piece in pieces:
        lines = text[piece.start : piece.end]
        blank = lines.rfind("\n", 0, len(lines) - len(lines.lstrip())) + 1
        if code := lines[blank:].rstrip():
            start = piece.start + blank
            name = starts[piece.name_line : piece.name_line + 2]
            yield Section(
                code,
                piece.headings,
                line + lines.count("\n", 0, blank),
                blocks=(Block(0, len(code)),),  # So it is cut between lines, not sentences.
                signature=Block(name[0] - start, name[1] - start) if piece.headings else None,
                is_whole=piece.is_whole,
            )
        line += lines.count("\n")
