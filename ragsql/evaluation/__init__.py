"""Measuring a collection's search on questions whose answers are known."""

import json
import statistics
import time
from pathlib import Path

from ragsql.aliases import Progress
from ragsql.database.connection import Database
from ragsql.errors import EmptyCollectionError, Error
from ragsql.evaluation import questions
from ragsql.evaluation.metrics import DEPTH, measure
from ragsql.evaluation.questions import Question
from ragsql.ingest.paths.request import IngestOptions, Request
from ragsql.ingest.readers.document import RecordFields
from ragsql.ingest.syncing import runs
from ragsql.settings import DEFAULT_COLLECTION
from ragsql.storage import statements as sql
from ragsql.storage.collection import Collection
from ragsql.storage.search import Searcher
from ragsql.text import storable

MODES = ("keyword", "dense", "hybrid", "reranked")


def evaluate(
    database: Database, path: str, name: str | None, options: IngestOptions
) -> dict[str, dict[str, float]]:
    source = Path(path).resolve()
    if source.is_dir():
        collection = Collection(database, name or f"eval-{source.name}")
        asked = questions.from_beir(source, "corpus.jsonl")
        ingest_beir(collection, source, options)
    else:
        collection = Collection(database, name or DEFAULT_COLLECTION)
        if not collection.has_documents():
            raise EmptyCollectionError(collection.name)
        rows = collection.rows(sql.list_documents)
        asked = questions.from_file(source, (row["uri"] for row in rows))
    return score(collection, asked, options.get("progress"))


def ingest_beir(collection: Collection, folder: Path, options: IngestOptions) -> None:
    options = {**options, "records": RecordFields("_id", "title", ("text",)), "uri_prefix": ""}
    for problem in runs.run(collection, Request.of(folder / "corpus.jsonl", options)).failed:
        raise Error(f"can't ingest {problem.uri}: {problem.reason}")


def score(
    collection: Collection, asked: list[Question], progress: Progress | None = None
) -> dict[str, dict[str, float]]:
    """The mean of each measure for each mode. The time leaves out embedding the question."""
    embedder = collection.setup().load_embedder()
    measures: dict[str, list[dict[str, float]]] = {mode: [] for mode in MODES}
    times: dict[str, list[float]] = {mode: [] for mode in MODES}
    for done, question in enumerate(asked, 1):
        vector = embedder.embed_query(question.text).tolist()
        for mode in MODES:
            started = time.perf_counter()
            ranking = rank_documents(collection, question.text, vector, mode)
            times[mode].append((time.perf_counter() - started) * 1000)
            measures[mode].append(measure(ranking, question.gains))
        if progress:
            progress(done, len(asked))
    return {
        mode: {key: statistics.fmean(row[key] for row in rows) for key in rows[0]}
        | {
            "median_ms": statistics.median(times[mode]),
            "p95_ms": sorted(times[mode])[int(0.95 * len(rows))],
        }
        for mode, rows in measures.items()
    }


def rank_documents(
    collection: Collection, query: str, vector: list[float] | None, mode: str
) -> list[str]:
    """The ten best documents. A document counts once, at its best hit."""
    for k in (3 * DEPTH // 2, 6 * DEPTH, 100 * DEPTH):
        if mode == "hybrid":
            uris = _hybrid_uris(collection, query, k * 3, vector)
        else:
            kind = "hybrid" if mode == "reranked" else mode
            hits = Searcher(collection.database).search(
                query=query, collection=collection.name, k=k, mode=kind, embedding=vector
            )
            uris = [hit.uri for hit in hits]
        if len(set(uris)) >= DEPTH or len(uris) < k:
            break
    return list(dict.fromkeys(uris))[:DEPTH]


def _hybrid_uris(
    collection: Collection, query: str, k: int, vector: list[float] | None
) -> list[str]:
    embedding = vector and json.dumps(vector)
    ids = collection.database.column(
        *sql.hybrid_search(
            query=storable(query), collection=collection.name, k=k, embedding=embedding
        )
    )
    uris = {row["id"]: row["uri"] for row in collection.rows(sql.list_documents, ids=ids)}
    return [uris[id] for id in ids if id in uris]
