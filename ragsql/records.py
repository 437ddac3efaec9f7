"""The plain values that pass between ragsql's layers, and out to its users."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

Json = dict[str, Any]
Progress = Callable[[float, float], None]  # Told how much is done, and how much there is.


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


@dataclass(frozen=True, slots=True)
class Document:
    """What a reader makes of a file, or of one record in it."""

    sections: list[Section]
    title: str | None = None  # Only a title that the text gives itself, never the file's name.
    metadata: Json = field(default_factory=dict)
    key: str | None = None  # A record's id within its file.
    warning: str | None = None  # What the reader had to leave out, or could only take as text.


@dataclass(frozen=True, slots=True)
class RecordFields:
    """Which fields of a CSV, JSON or JSONL record make a document of it."""

    id: str | None = None
    title: str | None = None
    text: tuple[str, ...] = ()
    metadata: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Layout:
    """A collection's row in `ragsql._collections`: its settings, and the names of its tables."""

    name: str
    language: str
    embedder: str
    next_embedder: str | None
    dimensions: int
    wants_weights: bool
    model_id: int | None
    generation: int
    documents: str
    parents: str
    chunks: str
    terms: str
    postings: str
    totals: str
    jobs: str
    vectors: str
    next_vectors: str


@dataclass(frozen=True, slots=True)
class Problem:
    """A file or document that was left out, and why."""

    uri: str
    reason: str


@dataclass(slots=True)
class IngestReport:
    """What a run did, in documents."""

    added: int = 0
    updated: int = 0
    unchanged: int = 0
    deleted: int = 0
    embedded: int = 0  # Chunks that went through the model.
    skipped: list[Problem] = field(default_factory=list)
    failed: list[Problem] = field(default_factory=list)

    def to_dict(self) -> Json:
        return asdict(self)


@dataclass(frozen=True, slots=True)
class Hit:
    """One parent chunk that a search found: a row of `ragsql.hit`."""

    rank: int
    score: float
    hybrid_score: float | None
    dense_score: float | None
    keyword_score: float | None
    signals: dict[str, float]
    uri: str
    title: str | None
    heading: str | None
    page: int | None
    start_line: int | None
    end_line: int | None
    snippet: str
    content: str
    metadata: Json
    collection: str
    document_id: int
    parent_id: int
    chunk_id: int

    @property
    def place(self) -> str:
        """Where to look: `manual.pdf p. 4` or `notes.md:10-18`."""
        return place(self.uri, self.page, self.start_line, self.end_line)

    def to_dict(self) -> Json:
        return asdict(self)


def place(uri: str, page: int | None, start_line: int | None, end_line: int | None) -> str:
    if page is not None:
        return f"{uri} p. {page}"
    if start_line is None:
        return uri
    return f"{uri}:{start_line}" + (f"-{end_line}" if end_line != start_line else "")
