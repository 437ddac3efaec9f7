"""Cutting, embedding and storing drafts."""

import hashlib
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

import numpy as np
from pgvector import HalfVector
from psycopg.types.json import Jsonb

from ragsql import chunking, embedders
from ragsql.chunking import Passage
from ragsql.collections import Collection
from ragsql.database.connection import Cursor
from ragsql.database.copying import copy
from ragsql.embedders.vectors import Vectors
from ragsql.errors import UnavailableError
from ragsql.ingest.drafts import Draft
from ragsql.records import IngestReport, Json, Problem

_EMBED_AT_ONCE = 128  # Chunks between two reports of progress.
_PARENTS_AT_ONCE = 1000
_LARGE_CHANGE = 1000  # Chunks.


@dataclass(frozen=True)
class Embedded:
    draft: Draft
    children: list[Passage]
    vectors: Vectors


def tally(report: IngestReport, outcomes: Sequence[str | Problem]) -> None:
    report.added += outcomes.count("added")
    report.updated += outcomes.count("updated")
    report.unchanged += outcomes.count("unchanged")
    report.failed += [outcome for outcome in outcomes if isinstance(outcome, Problem)]


def text_digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()


class Store:
    """Writes to one collection with the embedder that it had when the store was made."""

    def __init__(self, collection: Collection) -> None:
        self.database, self.name = collection.database, collection.name
        self.database.rows("select from ragsql._writable(%s)", [self.name])
        self.layout = collection.layout()
        self.embedded = self._written = 0
        self._model = threading.Lock()  # One batch at a time keeps all the cores busy.

    def cut(self, draft: Draft) -> list[Passage]:
        return list(chunking.children(draft.document, embedders.load(self.layout.embedder)))

    def embed(
        self,
        batch: Sequence[tuple[Draft, list[Passage]]],
        advance: Callable[[int], None] = lambda chunks: None,
    ) -> list[Embedded]:
        children = [child for _, cut in batch for child in cut]
        # In half precision at once, so that new and reused vectors give the same parents.
        vectors = np.empty((len(children), self.layout.dimensions), np.float16)
        with self._model:
            for start in range(0, len(children), _EMBED_AT_ONCE):
                texts = [child.embedded for child in children[start : start + _EMBED_AT_ONCE]]
                vectors[start : start + len(texts)] = self._vectors(texts)
                advance(len(texts))
        parts = np.split(vectors, np.cumsum([len(cut) for _, cut in batch]))
        return [Embedded(*item, part) for item, part in zip(batch, parts, strict=False)]

    @contextmanager
    def transaction(self) -> Iterator[Cursor]:
        with self.database.transaction() as cursor:
            self.begin(cursor)
            yield cursor

    def begin(self, cursor: Cursor) -> None:
        """Keeps the collection on this store's embedder until the transaction ends."""
        cursor.execute("select generation from ragsql._writing(%s)", [self.name])
        if cursor.fetchall()[0]["generation"] != self.layout.generation:
            raise UnavailableError(
                f'collection "{self.name}" has moved to another embedder', "Run this again."
            )

    def write(self, cursor: Cursor, batch: Sequence[Embedded]) -> list[str]:
        """What became of each document: "added", "updated" or "unchanged"."""
        outcomes, written = [], []
        # In one order, so that two writers can't each hold a document that the other wants.
        for item in sorted(batch, key=lambda item: item.draft.uri):
            row = self._put(cursor, item.draft)
            if row["id"] is None:
                outcomes.append("unchanged")
            else:
                outcomes.append("added" if row["id"] == row["revision"] else "updated")
                written.append((row["id"], item))

        parents = (parent for id, item in written for parent in _parents(id, item))
        vectors = (
            pair for _, item in written for pair in zip(item.children, item.vectors, strict=True)
        )
        while some := list(islice(parents, _PARENTS_AT_ONCE)):
            chunks = cursor.execute(
                "select * from ragsql._add_parents(ragsql._collection(%s), %s)",
                [self.name, Jsonb(some)],
            ).fetchall()
            rows = (
                (*ids.values(), self.layout.generation, text_digest(child.embedded), vector)
                for ids, (child, vector) in zip(chunks, vectors, strict=False)
            )
            copy(cursor, self.layout.vectors, rows)
            self._written += len(chunks)
        return outcomes

    def tidy(self, after_writes: int = 16) -> bool:
        """Keeps the keyword index compact. Returns whether there was enough to do."""
        tidied = self.database.value("select ragsql._tidy(%s, %s)", [self.name, after_writes])
        if tidied:
            self.database.vacuum([self.layout.terms, self.layout.postings, self.layout.totals])
        return bool(tidied)

    def finish(self) -> None:
        """After a large change, a search should not have to wait for autovacuum."""
        self.tidy(after_writes=4)
        if self._written >= _LARGE_CHANGE:
            layout = self.layout
            self.database.vacuum([layout.documents, layout.parents, layout.chunks])

    def _vectors(self, texts: list[str]) -> list[Vectors]:
        """Only a text that the collection has never seen goes through the model."""
        digests = [text_digest(text) for text in texts]
        rows = self.database.rows(
            f"""select digest, (select embedding::text from {self.layout.vectors} as v
                                where v.digest = wanted.digest limit 1)
                from unnest(%s::bytea[]) as wanted(digest)""",
            [digests],
        )
        known = {
            row["digest"]: HalfVector.from_text(row["embedding"]).to_numpy()
            for row in rows
            if row["embedding"]
        }
        if new := {key: text for key, text in zip(digests, texts, strict=True) if key not in known}:
            vectors = embedders.load(self.layout.embedder).embed_documents(list(new.values()))
            if vectors.shape[1] != self.layout.dimensions:
                raise UnavailableError(
                    f"{self.layout.embedder} now gives {vectors.shape[1]} dimensions, "
                    f"not {self.layout.dimensions}",
                    f"Run: ragsql collections reembed -c {self.name} --embedder NAME",
                )
            known.update(zip(new, vectors, strict=True))
            self.embedded += len(new)
        return [known[digest] for digest in digests]

    def _put(self, cursor: Cursor, draft: Draft) -> Json:
        return cursor.execute(
            """select id, revision from ragsql._put(
                   ragsql._collection(%(name)s), uri => %(uri)s, title => %(title)s,
                   metadata => %(metadata)s, content => %(content)s, digest => %(digest)s,
                   source_digest => %(source_digest)s, file_uri => %(file_uri)s,
                   file_path => %(file_path)s)""",
            vars(draft)
            | {
                "name": self.name,
                "digest": draft.digest,
                "metadata": Jsonb(draft.document.metadata),
            },
        ).fetchall()[0]


def _parents(document_id: int, item: Embedded) -> Iterator[Json]:
    for position, (parent, places) in enumerate(chunking.parents(item.children, item.vectors), 1):
        yield _row(parent, position) | {
            "document_id": document_id,
            "page": parent.section.page,
            "heading": " > ".join(parent.section.headings) or None,
            "prefix": parent.prefix,
            "chunks": [_row(item.children[place], place + 1) for place in places],
        }


def _row(passage: Passage, position: int) -> Json:
    return {
        "position": position,
        "start_line": passage.start_line,
        "end_line": passage.end_line,
        "content": passage.content,
    }
