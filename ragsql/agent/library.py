"""ragsql's own tools, for chat and MCP alike: `search`, `read`, `list_documents` and `sql`."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields, replace
from datetime import date
from functools import cached_property
from itertools import accumulate
from typing import Annotated, Any, Literal, Protocol

from pydantic import Field

from ragsql.agent import results
from ragsql.agent.passages import Numbering, file_name, render
from ragsql.agent.scope import Scope
from ragsql.agent.tools import ToolResult
from ragsql.agent.window import tokens
from ragsql.aliases import Json
from ragsql.errors import UsageError
from ragsql.filters import Filters, containing, matching
from ragsql.models.chat import Message, Source
from ragsql.storage.hits import Hit
from ragsql.storage.queries import Result, Table
from ragsql.text import folded

PASSAGES = 3  # For each search.
LISTED = 30
ROWS = 50
ROOM = 20_000  # Some MCP clients refuse a result of over 25,000 tokens.
NOTHING_FITS = "Nothing in the documents fits."
NAMES = ("search", "read", "list_documents", "sql")

_LONGEST_URI = 2000

Path = Annotated[str | None, Field(description="Part of a file's path", max_length=_LONGEST_URI)]
Metadata = Annotated[dict[str, Any] | None, Field(description="Values to match")]
Where = Annotated[str | None, Field(description="A SQL condition on metadata keys or format")]
Since = Annotated[date | None, Field(description="The first day of the documents")]
Until = Annotated[date | None, Field(description="The last day")]
Offset = Annotated[int, Field(description="How many to skip", ge=0, le=1000)]


class Quoter(Protocol):
    """It is told of text that a result has beside its passages."""

    def quote(self, passages: Iterable[Json]) -> None: ...

    def quote_all(self) -> None: ...


class Library:
    """The tools for one turn. They reach nothing outside `scope`, whatever is asked of them."""

    def __init__(
        self,
        scope: Scope,
        k: int = PASSAGES,
        numbering: Numbering | None = None,
        quoter: Quoter | None = None,
    ) -> None:
        self.scope, self.k = scope, k
        self.room = ROOM  # Tokens that one result may take.
        self._numbering, self._quoter = numbering or Numbering(), quoter
        self._opened: dict[str, int] = {}  # The documents that were read, with their sizes.

    def tools(self) -> dict[str, Callable[..., ToolResult]]:
        return {name: getattr(self, name) for name in NAMES}

    def search(
        self,
        query: Annotated[str, Field(description="What to look for")],
        path: Path = None,
        where: Where = None,
        since: Since = None,
        until: Until = None,
        metadata: Metadata = None,
        k: Annotated[int | None, Field(description="How many passages", ge=1, le=50)] = None,
        offset: Offset = 0,
        distinct: Annotated[bool, Field(description="Only each document's best passage")] = False,
        without: Annotated[list[str] | None, Field(description="Words to stay clear of")] = None,
        min_confidence: Annotated[float, Field(description="From 0 to 1", ge=0, le=1)] = 0,
    ) -> ToolResult:
        """Find passages by meaning and by keyword. Give a filter only if the user asks for it."""
        scope = self._narrowed(path, where, metadata).dated((since, until))
        hits = scope.hits(
            query=query,
            k=(k or self.k) if query.strip() else 0,
            offset=offset,
            distinct="document" if distinct else None,
            without=without,
            min_confidence=min_confidence,
        )
        is_narrowed = scope != self.scope
        return self.found(hits, "Search again with only a query." * (is_narrowed and not hits))

    def read(
        self,
        document: Annotated[Path, Field(description="A file's name or title")] = None,
        start: Annotated[int, Field(description="Where to go on from", ge=1)] = 1,
        passage: Annotated[int | None, Field(description="Or a passage's number")] = None,
        parent_id: Annotated[int | None, Field(description="Or a hit's", ge=0, lt=2**63)] = None,
        around: Annotated[int, Field(description="Passages on each side", ge=0, le=5)] = 1,
    ) -> ToolResult:
        """Read a whole document, such as to summarise it, or around a passage."""
        if source := self._numbering.get(passage or 0):
            parent_id = source.parent_id
        if parent_id is not None:
            return self.showing(rows := self.scope.around(parent_id, around), rows)
        if not document:
            raise UsageError("there is no such passage", "Search first, or name a document.")
        self.open(rows := self.text(self._only(document)))
        if not (part := self.fitting(rows[start - 1 :])):
            raise UsageError(f"it has only {len(rows)} passages")
        end = start + len(part) - 1
        note = f"That was {start} to {end} of {len(rows)}. To go on, read with start={end + 1}."
        return self.showing(part, part, note * (end < len(rows)))

    def list_documents(
        self,
        words: Annotated[str | None, Field(description="Only those with all these words")] = None,
        path: Path = None,
        where: Where = None,
        since: Since = None,
        until: Until = None,
        order_by: Annotated[str, Field(description="Such as title or a metadata key")] = "dated",
        order: Literal["descending", "ascending"] = "descending",
        offset: Offset = 0,
        metadata: Metadata = None,
    ) -> ToolResult:
        """List documents, the newest first, and tell how many there are."""
        scope = self._narrowed(path, where, metadata).dated((since, until))
        sort = {"key": order_by, "descending": order == "descending"}
        found = scope.find(query=words, mode="keyword", sort=sort, k=LISTED, offset=offset)
        hits, end = found["hits"], offset + len(found["hits"])
        note = (
            f"Documents in all: {'' if found['counts_exact'] else 'at least '}{found['matches']}."
        )
        note += f" To go on, list with offset={end}." * found["has_more"]
        return self.showing([results.listed(hit, order_by) for hit in hits], hits, note)

    def sql(self, query: Annotated[str, Field(description="One SELECT")]) -> ToolResult:
        """Count, add up, group or rank with PostgreSQL. Never count a table's rows yourself."""
        result = self.run(query)
        if result.mixed:
            raise results.mixing(result.mixed[0])
        return self.computed(result)

    def run(self, query: str) -> Result:
        self._quote_read_by(query)  # Its error may hold their text too.
        try:
            return self.scope.run(query, ROWS)
        finally:
            self._quote_read_by(query)  # For those that came meanwhile.

    def computed(self, result: Result) -> ToolResult:
        records = [dict(zip(result.columns, row, strict=True)) for row in result.rows]
        note = f"These are only the first {ROWS} rows." * result.is_cut
        shown = self.showing(results.computed(result), records, note)
        return replace(shown, warnings=results.repeats(result))

    def within(self, scope: Scope) -> "Library":
        library = Library(scope, self.k, self._numbering, self._quoter)
        library.room = self.room
        return library

    @cached_property
    def tables(self) -> list[Table]:
        return self.scope.tables()

    def tables_of(self, hit: Json) -> list[Table]:
        return self._tables_by_document.get((hit["collection"], hit["uri"]), [])

    def found(self, hits: list[Json], note: str = "") -> ToolResult:
        """A search's result."""
        result = self.showing(hits, [_as(Hit, hit) for hit in hits], note)
        return result if hits else replace(result, content=f"{NOTHING_FITS} {note}".strip())

    def showing(self, passages: Iterable[Json], artifact: object, note: str = "") -> ToolResult:
        """These hits or parents under their numbers, and after them a note of ragsql's own."""
        sources = tuple(self._numbering.add(self._source(passage)) for passage in passages)
        content = f"{render(sources)}\n{note}".strip()
        return ToolResult(content, artifact, sources=sources)

    def text(self, hit: Json) -> list[Json]:
        """All the parents of a hit's document."""
        if hit["parent_id"] is None:
            raise UsageError(f"{hit['uri']} is empty, or no worker has finished it")
        return self.scope.around(hit["parent_id"])

    def open(self, text: list[Json]) -> None:
        """The user now expects all of this document to be read."""
        self._opened[text[0]["uri"]] = len(text)

    def quote(self, hits: Iterable[Json]) -> None:
        """For documents that a turn may name or count without showing a passage of them."""
        if self._quoter:
            self._quoter.quote(map(results.listed, hits))

    def size(self, passages: Iterable[Json]) -> int:
        return sum(self._sizes(passages))

    def fitting(self, passages: list[Json], room: int | None = None) -> list[Json]:
        """The first passages, as many as one result or `room` has room for, and at least one."""
        room = self.room if room is None else room
        return passages[: max(sum(n <= room for n in accumulate(self._sizes(passages))), 1)]

    def partly_read(self, prompt: Iterable[Message]) -> tuple[str, ...]:
        shown = {(s.uri, s.parent_id) for message in prompt for s in message.sources}
        seen = Counter(uri for uri, _ in shown)
        return tuple(
            f"The model saw {seen[uri]} of the {size} passages of {file_name(uri)}."
            for uri, size in self._opened.items()
            if seen[uri] < size
        )

    @cached_property
    def _tables_by_document(self) -> dict[tuple[str, str], list[Table]]:
        held: dict[tuple[str, str], list[Table]] = {}
        for table in self.tables:
            for part in table.parts:
                held.setdefault((part.collection, part.uri), []).append(table)
        return held

    def _source(self, passage: Json) -> Source:
        is_sample = bool(self.tables_of(passage)) and "query" not in passage
        return as_source(passage | {"is_sample": is_sample})

    def _sizes(self, passages: Iterable[Json]) -> Iterator[int]:
        return (tokens(render([as_source(passage)])) + 1 for passage in passages)

    def _narrowed(self, path: str | None, where: str | None, metadata: Json | None) -> Scope:
        in_path = containing("uri", path) if path else None
        return self.scope.having(in_path, Filters.of(where).where, *matching(metadata or {}))

    def _only(self, name: str) -> Json:
        """The first passage of the document that best fits a part of a path, or a title."""
        scope = self.scope.having({"or": [containing("uri", name), containing("title", name)]})
        hits = scope.hits(k=LISTED)
        exact = [hit for hit in hits if folded(f"/{hit['uri']}").endswith(folded(f"/{name}"))]
        match [hit for hit in hits if hit["uri"] == name][:1] or exact or hits:
            case [only]:
                return only
            case []:
                raise UsageError(f'there is no document "{name}"', "Call list_documents.")
            case several:
                self.quote(several)
                raise UsageError(f"name one of: {', '.join(hit['uri'] for hit in several)}")

    def _quote_read_by(self, query: str) -> None:
        if self._quoter:
            names = set(re.findall(r"\w+", folded(query)))
            parts = (part for table in self.tables if table.name in names for part in table.parts)
            self._quoter.quote(map(results.of_part, parts))
            if names & {"documents", "chunks"}:
                self._quoter.quote_all()


def as_source(passage: Json) -> Source:
    """Of a hit or a parent. Its number is its rank, until a `Numbering` gives it one."""
    blank = dict.fromkeys(("title", "heading", "page", "start_line", "end_line"))
    source: Source = _as(Source, blank | passage | {"number": passage.get("rank", 0)})
    return source


def still_held(scope: Scope, sources: Sequence[Source]) -> set[Source]:
    """Those of `sources` that the scope still holds: word for word, unless they were computed."""
    rows = scope.parents(list({source.parent_id for source in sources}))
    now = {row["parent_id"]: row["content"] for row in rows}
    return {s for s in sources if s.parent_id in now and (s.query or s.content in now[s.parent_id])}


def _as(kind: Any, values: Json) -> Any:
    return kind(**{f.name: values[f.name] for f in fields(kind) if f.name in values})
