"""What a search returns."""

from dataclasses import asdict, dataclass

from ragsql.aliases import Json
from ragsql.text import place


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
    confidence: float

    @property
    def place(self) -> str:
        """Where to look: `manual.pdf p. 4` or `notes.md:10-18`."""
        return place(self.uri, self.page, self.start_line, self.end_line)

    def to_dict(self) -> Json:
        return asdict(self)


class Hits(list[Hit]):
    """A list of hits, with the `warnings` that `find` would give."""

    warnings: tuple[str, ...] = ()
