"""The tools `search`, `read` and `list_documents`: a collection, as a model may use it."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from pathlib import PurePosixPath
from typing import Annotated, Any

from pydantic import Field

from ragsql.agent.passages import Numbering, render
from ragsql.agent.tools import ToolResult
from ragsql.agent.window import tokens
from ragsql.aliases import Json
from ragsql.errors import UsageError
from ragsql.filters import Filters
from ragsql.models.chat import Source
from ragsql.settings import WORTH_SHOWING
from ragsql.storage.collection import Collection
from ragsql.storage.hits import Hit
from ragsql.storage.search import Searcher

PASSAGES = 3  # For each search.
LISTED = 30
NOTHING_FITS = "Nothing in the documents fits."

_WHOLE = 1_000_000  # A reach that takes in any document.
_FILE_NAME = re.compile(r"(?<![\w.-])[\w.-]{1,200}\.[a-z][a-z0-9]{0,7}(?![a-z0-9])", re.IGNORECASE)

Query = Annotated[str, Field(description="What to look for")]
PathPart = Annotated[str | None, Field(description="Only if asked: part of a file's path")]
Metadata = Annotated[dict[str, Any] | None, Field(description="Only if asked: values to match")]
Reach = Annotated[int, Field(description="Passages on each side", ge=0, le=5)]


class Library:
    def __init__(
        self,
        collection: Collection,
        k: int,
        scope: Filters,
        quote: Callable[[Iterable[Json]], None],
    ) -> None:
        """The model sees nothing outside `scope`, whatever it asks for.

        `quote` is told of the documents that a result names without giving a passage of them.
        """
        collection.parents([], scope)  # So that a bad one is refused now, and not to the model.
        self._collection, self._k, self._scope, self._quote = collection, k, scope, quote
        self._searcher = Searcher(collection.database, collection.embed_in_sql)
        self.room = 0  # Tokens that one reading may take.

    def begin(self, question: str, history: list[Json], numbering: Numbering) -> None:
        """Starts a turn. `history` is as `find` takes it."""
        self._question, self._history, self._numbering = question, history, numbering
        self.opened: dict[str, int] = {}  # The documents that were named, with their sizes.

    def search(self, query: Query, path: PathPart = None, metadata: Metadata = None) -> ToolResult:
        """Find passages in the user's documents."""
        filters = self._scope.narrowed(path, metadata)
        if named := self._named_in(query, filters):
            return self._from_named(query, named)
        hits = self._hits(query, filters)
        if not hits and (path or metadata):
            return ToolResult(f"{NOTHING_FITS} Search again with only a query.", hits, failed=True)
        if not hits and filters != Filters() and len(listed := self._find(filters)["hits"]) == 1:
            return self._part(self._open(listed[0]), 1, hits)  # As for "Summarise this".
        return self._result(map(as_source, hits), hits)

    def read(
        self,
        document: Annotated[str | None, Field(description="A file's name or title")] = None,
        start: Annotated[int, Field(description="Where to go on from", ge=1)] = 1,
        passage: Annotated[int | None, Field(description="Or a passage's number")] = None,
        around: Reach = 1,
    ) -> ToolResult:
        """Read a whole document, such as to summarise it, or around a passage."""
        if source := self._numbering.get(passage or 0):
            rows = self._collection.around(source.parent_id, around, self._scope)
            return self._result((Source(number=0, **row) for row in rows), rows)
        if not document:
            raise UsageError(f"there is no passage {passage}", "Search first, or name a document.")
        return self._part(self._open(self._only(document)), start)

    def list_documents(
        self,
        words: Annotated[str | None, Field(description="Only those with these words")] = None,
        days: Annotated[
            int | None, Field(description="Only those changed in so many days", ge=0, le=40_000)
        ] = None,
    ) -> ToolResult:
        """List files, such as those that mention something or changed lately."""
        filters = self._scope
        if days is not None:
            since = datetime.now(UTC) - timedelta(days=max(days, 1))
            filters = filters.having(f'$.modified >= "{since:%Y-%m-%d}"')
        by_words = {"query": words, "mode": "keyword", "min_confidence": WORTH_SHOWING}
        found = self._find(filters, distinct="document", **(by_words if words else {}))
        hits = found["hits"]
        self._quote({"uri": hit["uri"], "title": hit["title"]} for hit in hits)
        lines = [f"{hit['uri']} ({hit['title']})" if hit["title"] else hit["uri"] for hit in hits]
        if found["has_more"]:
            lines.append(f"(These are only the first {LISTED}.)")
        return ToolResult("\n".join(lines) or "There are no such documents.", hits)

    def current(self, sources: Sequence[Source]) -> set[Source]:
        """Those of `sources` that the scope still holds, word for word."""
        ids = list({source.parent_id for source in sources})
        rows = self._collection.parents(ids, self._scope)
        now = {row["parent_id"]: row["content"] for row in rows}
        return {s for s in sources if s.parent_id in now and now[s.parent_id].startswith(s.content)}

    def _hits(self, query: str, filters: Filters, **options: object) -> list[Hit]:
        if query == self._question:  # A query that the model wrote stands alone.
            options["history"] = self._history
        options["min_confidence"] = WORTH_SHOWING
        options |= filters.request | {"collection": self._collection.name, "k": self._k}
        return self._searcher.search(query=query, **options)

    def _find(self, filters: Filters, **request: object) -> Json:
        request |= filters.request | {"collection": self._collection.name, "k": LISTED}
        return self._searcher.find(counts=False, **request)

    def _named_in(self, query: str, filters: Filters) -> Json | None:
        """The first passage of the one document whose file name the query holds."""
        if not (endings := _FILE_NAME.findall(query := _folded(query))[:5]):
            return None
        pattern = f"(^|[/ ])({'|'.join(map(re.escape, endings))})$"
        ending_so = filters.having(f'$.uri like_regex {json.dumps(pattern)} flag "i"')
        named = [
            hit for hit in self._find(ending_so)["hits"] if _folded(_name(hit["uri"])) in query
        ]
        # "Annual report.pdf" does not also name report.pdf.
        longest = max((_folded(_name(hit["uri"])) for hit in named), key=len, default="")
        if longest and not _FILE_NAME.search(query.replace(longest, " ")):
            named = [hit for hit in named if _folded(_name(hit["uri"])) == longest]
        return named[0] if len(named) == 1 else None

    def _from_named(self, query: str, first: Json) -> ToolResult:
        """All of it if it fits. Else what the rest of the query finds in it, or its start."""
        parents = self._open(first)
        rest = _folded(query).replace(_folded(_name(first["uri"])), " ")
        is_long = len(self._fitting(parents)) < len(parents)
        hits = self._hits(rest, self._scope, uris=[first["uri"]]) if is_long else []
        if hits:
            note = f"These are {len(hits)} of its {len(parents)} passages. Call read for all."
            return self._result(map(as_source, hits), hits, note)
        return self._part(parents, 1, artifact=hits)

    def _only(self, name: str) -> Json:
        """The first passage of the document that best fits a part of a path, or a title."""
        text = json.dumps(unicodedata.normalize("NFC", name))
        tests = (f'$.{key} like_regex {text} flag "iq"' for key in ("uri", "title"))
        hits: list[Json] = self._find(self._scope.having(" || ".join(tests)))["hits"]
        exact = [hit for hit in hits if _folded(f"/{hit['uri']}").endswith(_folded(f"/{name}"))]
        match [hit for hit in hits if hit["uri"] == name] or exact or hits:
            case [only]:
                return only
            case []:
                raise UsageError(f'there is no document "{name}"', "Call list_documents.")
            case several:
                self._quote({"uri": hit["uri"]} for hit in several)
                raise UsageError(f"name one of: {', '.join(hit['uri'] for hit in several)}")

    def _open(self, first: Json) -> list[Source]:
        rows = self._collection.around(first["parent_id"], _WHOLE, self._scope)
        self.opened[first["uri"]] = len(rows)
        return [Source(number=0, **row) for row in rows]

    def _fitting(self, parents: list[Source]) -> list[Source]:
        sizes = accumulate(tokens(render([parent])) for parent in parents)
        return parents[: max(next((i for i, n in enumerate(sizes) if n > self.room), _WHOLE), 1)]

    def _part(self, parents: list[Source], start: int, artifact: object = None) -> ToolResult:
        if not (part := self._fitting(parents[start - 1 :])):
            raise UsageError(f"it has only {len(parents)} passages")
        end = start + len(part) - 1
        note = f"That was {start} to {end} of {len(parents)}. To go on, read with start={end + 1}."
        rows = [source.to_dict() for source in part] if artifact is None else artifact
        return self._result(part, rows, note * (end < len(parents)))

    def _result(self, found: Iterable[Source], artifact: object, note: str = "") -> ToolResult:
        sources = tuple(map(self._numbering.add, found))
        content = f"{render(sources)}\n{note}".strip() or NOTHING_FITS
        return ToolResult(content, artifact, sources=sources)


def as_source(hit: Hit) -> Source:
    shared = (field.name for field in fields(Source) if hasattr(hit, field.name))
    return Source(number=hit.rank, **{name: getattr(hit, name) for name in shared})


def _name(uri: str) -> str:
    return PurePosixPath(uri).name


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).lower()
