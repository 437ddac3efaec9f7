"""Cutting a document into chunks, which are matched, and parents, which are returned."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from ragsql.ingest.readers.document import Block, Document, Section
from ragsql.models.embedders import Embedder
from ragsql.models.embedders.vectors import Vectors, unit

VERSION = 1  # Raise this when the cuts change, and stored documents are cut again.

CHUNK_TOKENS = 128
BLOCK_TOKENS = 256  # A code block or table may take this many, to stay whole.
PREFIX_TOKENS = 64
PARENT_TOKENS = 320

_SMALL_PARENT = 150  # Tokens. It takes a sharp change of subject to end a parent sooner.
_SHARPLY = 0.2
_HELD = 3  # More than any two likenesses differ by.
_LOOKAHEAD = 12  # Characters to read for each token wanted.
_MARGIN = 3  # A word that is cut can take more tokens than it had.
_WORD = re.compile(r"\S")
_LINE, _SPACE = re.compile(r"\n"), re.compile(r"\s|(?<=[，、；])")
_BREAKS = (
    re.compile(r"\n\s*\n"),
    re.compile(r"""[.!?]["'”’)]*\s|[。！？]"""),
    _LINE,
    _SPACE,
)


@dataclass(frozen=True, slots=True)
class Span:
    """A stretch of one section."""

    section: Section
    start: int
    end: int
    start_line: int | None
    end_line: int | None
    prefix: str  # The title and headings, which say what the text is about.
    header: str  # The column names, if it starts inside a table.
    tokens: int

    @property
    def content(self) -> str:
        return self.header + self.section.text[self.start : self.end]

    @property
    def embedded(self) -> str:
        return embedded_text(self.prefix, self.content)


def embedded_text(prefix: str, content: str) -> str:
    """What the model reads. An underline or a table's rule would be a token a character."""
    return re.sub(r"([^\w\s])\1{3,}", r"\1", f"{prefix}\n{content}".strip())


def chunks(document: Document, embedder: Embedder) -> Iterator[Span]:
    """Chunks that together hold all the text, and each fit the model with their prefix."""
    has_text = any(section.text.strip() for section in document.sections)
    for section in document.sections if has_text else [Section(document.title or "")]:
        path = dict.fromkeys(filter(None, (document.title, *section.headings)))
        yield from _Cutter(section, " > ".join(path), embedder).chunks()


def parents(chunks: Sequence[Span], vectors: Vectors) -> Iterator[tuple[Span, range]]:
    """Each parent, with the places of its chunks. Within a section, cuts follow the meaning."""
    for _, group in groupby(range(len(chunks)), key=lambda i: id(chunks[i].section)):
        places = list(group)
        section = range(places[0], places[-1] + 1)
        start = section.start
        while start < section.stop:
            stop = _parent_end(chunks, vectors, section, start)
            yield _joined(chunks[start:stop]), range(start, stop)
            start = stop


def _parent_end(chunks: Sequence[Span], vectors: Vectors, section: range, start: int) -> int:
    """Of the ends within reach, the one where the windows on either side are least alike."""
    if chunks[start].section.is_whole:
        return section.stop
    likeness: dict[int, float] = {}
    tokens = 0
    for end in range(start + 1, section.stop + 1):
        tokens += chunks[end - 1].tokens + 1
        if tokens >= PARENT_TOKENS and likeness:
            break
        if end == section.stop:  # The rest fits, and is cut only at a sharp change.
            if start == section.start or min(likeness.values(), default=1) > 2 * _SHARPLY:
                return end
            break
        before = unit(vectors[max(end - 2, section.start) : end].sum(axis=0))
        after = unit(vectors[end : min(end + 2, section.stop)].sum(axis=0))
        likeness[end] = float(before @ after) + _SHARPLY * (tokens < _SMALL_PARENT)
        likeness[end] += _hold(chunks[end])
    return min(likeness, key=likeness.__getitem__)


def _hold(chunk: Span) -> float:
    """What keeps it with the chunk before: a signature needs its comments, and then its body."""
    signature = chunk.section.signature
    if not signature or chunk.start > signature.end:
        return 0
    return _HELD if chunk.start == signature.end else 2 * _HELD


def _joined(run: Sequence[Span]) -> Span:
    tokens = sum(chunk.tokens for chunk in run)
    return _marked(replace(run[0], end=run[-1].end, end_line=run[-1].end_line, tokens=tokens))


def _marked(parent: Span) -> Span:
    """Only the parent that defines a name is headed by just that name. Its others get `name …`."""
    section, signature = parent.section, parent.section.signature
    if not signature or (signature.start < parent.end and parent.start < signature.end):
        return parent
    *outer, name = section.headings
    return replace(parent, section=replace(section, headings=(*outer, f"{name} …")))


class _Cutter:
    def __init__(self, section: Section, prefix: str, embedder: Embedder) -> None:
        self.section, self.text, self.embedder = section, section.text, embedder
        self.prefix, used = self._shortened(prefix, min(PREFIX_TOKENS, embedder.token_limit // 4))
        self.room = min(BLOCK_TOKENS, embedder.token_limit - used - _MARGIN)

    def chunks(self) -> Iterator[Span]:
        line, end = self.section.line, 0
        while word := _WORD.search(self.text, end):
            # Keep a line's indentation, which matters in code.
            start = self.text.rfind("\n", end, word.start()) + 1
            if start < end or word.start() - start > 80:
                start = word.start()
            header, used = self._header(start)
            cut, tokens = self._cut(start, self.room - used)
            if edge := self._edge(word.start(), cut, is_all=not end and cut == len(self.text)):
                cut, tokens = edge, len(self.embedder.token_starts(self.text[start:edge]))
            first = line and line + self.text.count("\n", end, start)
            end = start + len(self.text[start:cut].rstrip())
            line = first and first + self.text.count("\n", start, end)
            yield Span(self.section, start, end, first, line, self.prefix, header, tokens)

    def _cut(self, start: int, room: int) -> tuple[int, int]:
        """Where the chunk that begins at `start` ends, and how many tokens it has."""
        size = min(CHUNK_TOKENS, room)
        starts, horizon = self._tokens(start, size)
        if horizon == len(self.text) and len(starts) <= size:
            return horizon, len(starts)
        if horizon == len(self.text) and len(starts) < size * 5 // 4:
            size = len(starts) * 2 // 3  # Two fair halves beat a full chunk and a scrap.
        limit = max(starts[size] if len(starts) > size else horizon, start + 1)
        cut = self._break((start + limit) // 2, limit)

        if (block := self._block_around(cut)) and block.start >= start:
            if (tokens := self._count(start, block.end, room)) is not None:
                return block.end, tokens
            if self.text[start : block.start].strip() and self._count(
                block.start, block.end, self.room
            ):
                cut = block.start
        return cut, bisect_left(starts, cut)

    def _edge(self, start: int, cut: int, is_all: bool) -> int | None:
        """Where a signature starts or ends, if that is in a stretch.

        It is a chunk of its own, unless the whole definition is one. Being short, it stands out
        among the many uses of the name.
        """
        signature = None if is_all and self.section.is_whole else self.section.signature
        edges = (signature.start, signature.end) if signature else ()
        return next((edge for edge in edges if start < edge < cut), None)

    def _break(self, first: int, last: int) -> int:
        """The last of the best kind of break in a stretch."""
        for pattern in (_LINE, _SPACE) if self._block_around(last) else _BREAKS:
            if found := [m.end() for m in pattern.finditer(self.text, first, last)]:
                return found[-1]
        return last

    def _tokens(self, start: int, wanted: int) -> tuple[list[int], int]:
        horizon = min(start + wanted * _LOOKAHEAD, len(self.text))
        return [start + i for i in self.embedder.token_starts(self.text[start:horizon])], horizon

    def _count(self, start: int, end: int, room: int) -> int | None:
        """The tokens in a stretch, if they fit."""
        if end - start > room * _LOOKAHEAD:
            return None
        count = len(self.embedder.token_starts(self.text[start:end]))
        return count if count <= room else None

    def _block_around(self, offset: int) -> Block | None:
        before = bisect_left(self.section.blocks, offset, key=lambda block: block.start)
        block = self.section.blocks[before - 1] if before else None
        return block if block and offset < block.end else None

    def _header(self, start: int) -> tuple[str, int]:
        block = self._block_around(start)
        if not block or not block.header:
            return "", 0
        compact = re.sub(r"([-= ])\1+", r"\1", block.header.strip())
        header, used = self._shortened(compact, self.room * 2 // 3)
        return f"{header}\n", used

    def _shortened(self, text: str, tokens: int) -> tuple[str, int]:
        text = text[: tokens * _LOOKAHEAD]
        starts = self.embedder.token_starts(text)
        return (text[: starts[tokens]], tokens) if len(starts) > tokens else (text, len(starts))
