"""Measuring a collection's search on questions whose answers are known."""

import json
import logging
import statistics
import time
from collections.abc import Iterable
from pathlib import Path

from ragsql.aliases import Json, Progress
from ragsql.database.connection import Database
from ragsql.errors import EmptyCollectionError, Error
from ragsql.evaluation import questions
from ragsql.evaluation.metrics import DEPTH, measure
from ragsql.evaluation.questions import Question
from ragsql.evaluation.results import Evaluation
from ragsql.ingest.paths.request import IngestOptions, Request
from ragsql.ingest.readers.document import RecordFields
from ragsql.ingest.syncing import runs
from ragsql.settings import DEFAULT_COLLECTION, WORTH_SHOWING
from ragsql.storage import statements as sql
from ragsql.storage.collection import Collection
from ragsql.storage.search import Searcher
from ragsql.text import storable

log = logging.getLogger(__name__)

MODES = ("keyword", "dense", "hybrid", "reranked")


def evaluate(database: Database, path: str, name: str | None, options: IngestOptions) -> Evaluation:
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
        _warn_of(name for question in asked for name in question.missing)
    return score(collection, asked, options.get("progress"))


def ingest_beir(collection: Collection, folder: Path, options: IngestOptions) -> None:
    options = {**options, "records": RecordFields("_id", "title", ("text",)), "uri_prefix": ""}
    for problem in runs.run(collection, Request.of(folder / "corpus.jsonl", options)).failed:
        raise Error(f"can't ingest {problem.uri}: {problem.reason}")


def score(
    collection: Collection, asked: list[Question], progress: Progress | None = None
) -> Evaluation:
    """The time leaves out embedding the question. Those that should find nothing are in no mean."""
    embedder = collection.setup().load_embedder()
    measures: dict[str, list[dict[str, float]]] = {mode: [] for mode in MODES}
    times: dict[str, list[float]] = {mode: [] for mode in MODES}
    outcomes = []
    for done, question in enumerate(asked, 1):
        vector = embedder.embed_query(question.text).tolist()
        for mode in MODES:
            started = time.perf_counter()
            found = _best_documents(collection, question.text, vector, mode)
            times[mode].append((time.perf_counter() - started) * 1000)
            if not question.should_find_nothing:
                measures[mode].append(measure(list(found), question.gains))
            if mode == "reranked":
                outcomes.append(_outcome(question, found))
        if progress:
            progress(done, len(asked))
    return Evaluation({mode: _summary(measures[mode], times[mode]) for mode in MODES}, outcomes)


def rank_documents(
    collection: Collection, query: str, vector: list[float] | None, mode: str
) -> list[str]:
    """The ten best documents. A document counts once, at its best hit."""
    return list(_best_documents(collection, query, vector, mode))


def _best_documents(
    collection: Collection, query: str, vector: list[float] | None, mode: str
) -> dict[str, float]:
    """Each has the best confidence of its hits, of which the hybrid stage tells none."""
    for k in (3 * DEPTH // 2, 6 * DEPTH, 100 * DEPTH):
        if mode == "hybrid":
            hits = [(uri, 0.0) for uri in _hybrid_uris(collection, query, k * 3, vector)]
        else:
            kind = "hybrid" if mode == "reranked" else mode
            found = Searcher(collection.database).search(
                query=query, collection=collection.name, k=k, mode=kind, embedding=vector, log=False
            )
            hits = [(hit.uri, hit.confidence) for hit in found]
        best: dict[str, float] = {}
        for uri, confidence in hits:
            best[uri] = max(confidence, best.get(uri, 0))
        if len(best) >= DEPTH or len(hits) < k:
            break
    return dict(list(best.items())[:DEPTH])


def _outcome(question: Question, found: dict[str, float]) -> Json:
    confidence = max(found.values(), default=0.0)
    ndcg = measure(list(found), question.gains)["ndcg@10"]
    return {
        "question": question.text,
        "documents": list(question.gains),
        "missing": list(question.missing),
        "should_find_nothing": question.should_find_nothing,
        "origin": question.origin,
        "rank": next((n for n, uri in enumerate(found, 1) if uri in question.gains), None),
        "ndcg@10": None if question.should_find_nothing else ndcg,
        "is_confident": any(found.get(uri, 0) >= WORTH_SHOWING for uri in question.gains),
        "found_nothing": confidence < WORTH_SHOWING,
        "confidence": confidence,
        "found": list(found),
    }


def _summary(measures: list[dict[str, float]], times: list[float]) -> dict[str, float]:
    means = {key: statistics.fmean(row[key] for row in measures) for key in (measures or [{}])[0]}
    slow = sorted(times)[int(0.95 * len(times))]
    return means | {"median_ms": statistics.median(times), "p95_ms": slow}


def _warn_of(missing: Iterable[str]) -> None:
    for name in dict.fromkeys(missing):
        log.warning('A question names "%s", which fits no uri in the collection.', name)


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
