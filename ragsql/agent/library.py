"""The `search` and `read` tools: a collection, as a model may use it."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import Annotated, Any

from pydantic import Field

from ragsql.agent.passages import Numbering, render
from ragsql.agent.tools import ToolResult
from ragsql.collections import Collection
from ragsql.errors import UsageError
from ragsql.models.chat import Source
from ragsql.records import Hit, Json

PASSAGES = 3  # For each search.

Query = Annotated[str, Field(description="What to look for")]
PathPart = Annotated[str | None, Field(description="Only if asked: part of a file's path")]
Metadata = Annotated[dict[str, Any] | None, Field(description="Only if asked: values to match")]
Reach = Annotated[int, Field(description="Passages on each side", ge=0, le=5)]


class Library:
    def __init__(self, collection: Collection, k: int) -> None:
        self._collection = collection
        self._k = k
        self.numbering = Numbering()

    def search(self, query: Query, path: PathPart = None, metadata: Metadata = None) -> ToolResult:
        """Find passages in the user's documents."""
        hits = find(self._collection, query, self._k, path, metadata)
        if not hits and (path or metadata):
            return ToolResult(
                "No passage matches. Search again with only a query.", hits, failed=True
            )
        return self._result(map(as_source, hits), hits)

    def read(
        self, passage: Annotated[int, Field(description="Its number")], around: Reach = 1
    ) -> ToolResult:
        """Read more of a document, around a passage that search found."""
        source = self.numbering.get(passage)
        if source is None:
            raise UsageError(f"there is no passage {passage}", "Search first.")
        rows = neighbours(self._collection, source.parent_id, around)
        return self._result((Source(number=0, **row) for row in rows), rows)

    def current(self, sources: Sequence[Source]) -> set[Source]:
        """Those of `sources` that the collection still holds, word for word."""
        rows = self._collection.database.rows(
            f"select id, content from {self._collection.layout().parents} where id = any(%s)",
            [list({source.parent_id for source in sources})],
        )
        now = {row["id"]: row["content"] for row in rows}
        return {s for s in sources if s.parent_id in now and now[s.parent_id].startswith(s.content)}

    def _result(self, found: Iterable[Source], artifact: object) -> ToolResult:
        sources = tuple(map(self.numbering.add, found))
        return ToolResult(render(sources) or "No passage matches.", artifact, sources=sources)


def find(
    collection: Collection, query: str, k: int, path: str | None, metadata: Json | None
) -> list[Hit]:
    # A jsonpath string is a JSON string, and flag q takes the pattern as plain text.
    in_path = f'$.uri like_regex {json.dumps(path)} flag "iq"' if path else None
    return collection.search(query, k=k, filter=in_path, metadata=metadata or None)


def neighbours(collection: Collection, parent_id: int, reach: int) -> list[Json]:
    """A parent and those around it, in the document's order."""
    layout = collection.layout()
    rows = collection.database.rows(
        f"""
        select
            document.uri, document.title, near.heading, near.page, near.start_line, near.end_line,
            near.content, near.id as parent_id
        from {layout.parents} as hit
        join {layout.documents} as document on document.id = hit.document_id
        join {layout.parents} as near on near.document_id = hit.document_id
        where hit.id = %(id)s
            and near.position between hit.position - %(reach)s and hit.position + %(reach)s
        order by near.position
        """,
        {"id": parent_id, "reach": reach},
    )
    if not rows:
        raise UsageError("that passage is not in the collection", "Search again.")
    return rows


def as_source(hit: Hit) -> Source:
    shared = (field.name for field in fields(Source) if hasattr(hit, field.name))
    return Source(number=hit.rank, **{name: getattr(hit, name) for name in shared})
