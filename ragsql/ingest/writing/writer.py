"""Cutting, embedding and storing drafts."""

import hashlib
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from pgvector import HalfVector
from psycopg.types.json import Jsonb

from ragsql.aliases import Json
from ragsql.database.cursors import Cursor
from ragsql.errors import Error, UnavailableError
from ragsql.ingest.report import IngestReport, Problem
from ragsql.ingest.writing import chunking, tables, versions
from ragsql.ingest.writing.chunking import Span
from ragsql.ingest.writing.drafts import Draft
from ragsql.ingest.writing.indexes import Upkeep
from ragsql.models.embedders import or_raise
from ragsql.models.embedders.vectors import Vectors
from ragsql.storage import statements as sql
from ragsql.storage.collection import Collection

_EMBED_AT_ONCE = 128  # Chunks between two reports of progress.
_PARENTS_AT_ONCE = 1000


@dataclass(frozen=True)
class Embedded:
    draft: Draft
    chunks: list[Span]
    vectors: Vectors


def tally(report: IngestReport, outcomes: Sequence[str | Problem]) -> None:
    report.added += outcomes.count("added")
    report.updated += outcomes.count("updated")
    report.unchanged += outcomes.count("unchanged")
    report.failed += [outcome for outcome in outcomes if isinstance(outcome, Problem)]


def text_digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()


class Writer:
    """Writes to one collection, as it was named and embedded when the writer was made."""

    def __init__(self, collection: Collection) -> None:
        self.setup = collection.setup()
        self.collection = collection.pinned(self.setup)
        self.embedded = self.written = 0
        self.upkeep = Upkeep(self.collection)
        self._model = threading.Lock()  # One batch at a time keeps all the cores busy.

    def cut(self, draft: Draft) -> list[Span]:
        return list(chunking.chunks(draft.document, self.setup.load_embedder()))

    def embed(self, batch: Sequence[tuple[Draft, list[Span]]]) -> list[Embedded]:
        return [or_raise(result) for result in list(self.embed_each(batch))]

    def embed_each(
        self,
        batch: Sequence[tuple[Draft, list[Span]]],
        advance: Callable[[int], None] = lambda chunks: None,
    ) -> Iterator[Embedded | Error]:
        """Each document as soon as it has its vectors, or the error if a text of its is at fault.

        `advance` is also called during a wait, which it can end by raising.
        """

        def results() -> Iterator[Vectors | Error]:
            texts = (chunk.embedded for _, cut in batch for chunk in cut)
            while some := list(islice(texts, _EMBED_AT_ONCE)):
                yield from self._vectors(some, lambda: advance(0))
                advance(len(some))

        with self._model:
            coming = results()
            for draft, cut in batch:
                own = list(islice(coming, len(cut)))
                fault = next((result for result in own if isinstance(result, Error)), None)
                yield fault or Embedded(draft, cut, np.array(own, np.float16))
            next(coming, None)  # For the last report of progress.

    def store(self, batch: Sequence[Embedded]) -> list[str]:
        with self.collection.database.transaction() as cursor:
            return self.write(cursor, batch)

    def write(self, cursor: Cursor, batch: Sequence[Embedded]) -> list[str]:
        """What became of the documents: "added", "updated" or "unchanged"."""
        items = {item.draft.uri: item for item in batch}
        putting = sql.put_documents(
            c=self.collection.key,
            generation=self.setup.generation,
            documents=Jsonb([_document(item.draft) for item in batch]),
            contents=[item.draft.content for item in batch],
        )
        rows = cursor.rows(*putting)
        written = [(row["id"], items[row["uri"]]) for row in rows if row["id"]]

        cuts = {id: [*chunking.parents(item.chunks, item.vectors)] for id, item in written}
        parents = (parent for id, item in written for parent in _parents(id, item, cuts[id]))
        embedded = (
            pair for _, item in written for pair in zip(item.chunks, item.vectors, strict=True)
        )
        while some := list(islice(parents, _PARENTS_AT_ONCE)):
            count = sum(len(parent["chunks"]) for parent in some)
            chunks, vectors = zip(*islice(embedded, count), strict=True)
            cursor.execute(
                *sql.add_embedded_parents(
                    c=self.collection.key,
                    parents=Jsonb(some),
                    digests=[text_digest(chunk.embedded) for chunk in chunks],
                    embeddings=np.array(vectors),
                )
            )
            self.written += count
        for id, cut in cuts.items():
            tables.write(cursor, self.collection.key, id, [parent for parent, _ in cut])
        return [row["outcome"] for row in rows]

    def _vectors(self, texts: list[str], check: Callable[[], None]) -> Iterator[Vectors | Error]:
        """Only a text that the collection has never seen goes through the model."""
        digests = [text_digest(text) for text in texts]
        known: dict[bytes, Vectors | Error] = {
            row["digest"]: HalfVector.from_binary(row["embedding"]).to_numpy()
            for row in self.collection.rows(
                sql.known_vectors, generation=self.setup.generation, digests=digests
            )
        }
        new = {key: text for key, text in zip(digests, texts, strict=True) if key not in known}
        coming = self.setup.load_embedder().embed_each(
            [*new.values()], self.setup.dimensions, check
        )
        for digest in digests:
            if digest not in known:
                result = next(coming)
                known[digest] = result if isinstance(result, Error) else self._accept(result)
            yield known[digest]

    def _accept(self, vector: Vectors) -> Vectors:
        if len(vector) != self.setup.dimensions:
            raise UnavailableError(
                f"{self.setup.embedder} now gives {len(vector)} dimensions, "
                f"not {self.setup.dimensions}",
                f"Run: ragsql collections reembed {self.collection.flag} --embedder NAME",
            )
        self.embedded += 1
        # In half precision at once, so that new and reused vectors give the same parents.
        return vector.astype(np.float16)


def _document(draft: Draft) -> Json:
    return versions.today(draft.uri, draft.file_uri, draft.is_row) | {
        "uri": draft.uri,
        "title": draft.title,
        "metadata": draft.document.metadata,
        "digest": f"\\x{draft.digest.hex()}",
        "file_uri": draft.file_uri,
        "modified": draft.modified and draft.modified.isoformat(),
        "job": draft.job,
        "language": draft.language,
        "stale_reason": draft.stale_reason,
    }


def _parents(document_id: int, item: Embedded, cut: list[tuple[Span, range]]) -> Iterator[Json]:
    for position, (parent, places) in enumerate(cut, 1):
        yield _row(parent, position) | {
            "document_id": document_id,
            "page": parent.section.page,
            "heading": " > ".join(parent.section.headings) or None,
            "anchor": parent.section.anchor,
            "prefix": parent.prefix,
            "chunks": [_row(item.chunks[place], place + 1) for place in places],
        }


def _row(span: Span, position: int) -> Json:
    return {
        "position": position,
        "start_line": span.start_line,
        "end_line": span.end_line,
        "content": span.content,
    }
