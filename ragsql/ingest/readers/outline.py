"""Cutting a text into sections, once a reader has found its headings and blocks."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ragsql.ingest.readers import files, limits
from ragsql.ingest.readers.document import Block, Section


@dataclass(frozen=True, slots=True)
class Heading:
    start: int
    end: int
    level: int
    text: str


@dataclass(frozen=True, slots=True)
class Outline:
    """A text with its headings and blocks, each in order and as offsets into the text."""

    text: str
    headings: Sequence[Heading] = field(default_factory=list)
    blocks: Sequence[Block] = field(default_factory=list)

    @property
    def title(self) -> str | None:
        """The first heading, if it is a top one that either opens the text or has no equal."""
        if not self.headings or self.headings[0].level > 1:
            return None
        first, *rest = self.headings
        if self.text[: first.start].strip() and any(other.level == 1 for other in rest):
            return None
        return first.text

    def sections(
        self, line: int | None = None, page: int | None = None, path: list[Heading] | None = None
    ) -> list[Section]:
        """Slices of the text, which starts at `line`. One `path` carries headings across pages."""
        sections = []
        counted = 0
        for start, end, headings in self._spans([] if path is None else path):
            text = self.text[start:end].rstrip()
            blank = text.rfind("\n", 0, len(text) - len(text.lstrip())) + 1
            text, start = text[blank:], start + blank
            if line is not None:
                line += self.text.count("\n", counted, start)
                counted = start
            if text:
                sections.append(Section(text, headings, line, page, self._blocks(start, len(text))))
        return sections

    def _spans(self, path: list[Heading]) -> list[tuple[int, int, tuple[str, ...]]]:
        """Cut after each body, so that a heading without one joins the section that follows."""
        spans = []
        start = 0
        for body, end, headings in self._bodies(path):
            if self.text[body:end].strip():
                spans.append((start, end, headings))
                start = end
        if not spans:
            return [(0, len(self.text), headings)]
        start, _, headings = spans.pop()  # Last headings have nothing to join but what went before.
        return [*spans, (start, len(self.text), headings)]

    def _bodies(self, path: list[Heading]) -> Iterator[tuple[int, int, tuple[str, ...]]]:
        start = 0
        for heading in self.headings:
            yield start, heading.start, tuple(above.text for above in path)
            path[:] = [*(above for above in path if above.level < heading.level), heading]
            start = heading.end
        yield start, len(self.text), tuple(above.text for above in path)

    def _blocks(self, start: int, length: int) -> tuple[Block, ...]:
        first = bisect_left(self.blocks, start, key=lambda block: block.start)
        last = bisect_left(self.blocks, start + length, key=lambda block: block.start)
        return tuple(
            Block(block.start - start, min(block.end - start, length), block.header)
            for block in self.blocks[first:last]
        )


def label(text: str) -> str:
    """A heading or title on one line of bounded length."""
    return " ".join(files.legible(text).split())[: limits.HEADING_CHARACTERS].rstrip()


def listed(pages: Sequence[int]) -> str:
    return ", ".join(map(str, pages[:10])) + (" and more" if pages[10:] else "")


def line_starts(text: str) -> list[int]:
    """The offset of each line, and last of the place where one more would start."""
    starts = [0]
    for line in text.split("\n"):
        starts.append(starts[-1] + len(line) + 1)
    return starts
