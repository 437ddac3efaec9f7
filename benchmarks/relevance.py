"""Relevance on public sets, through the real ingest and `ragsql.search`, beside the peers."""

import csv
import json
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import accumulate
from pathlib import Path
from statistics import fmean

from benchmarks.rig import Rig
from ragsql import evaluation
from ragsql.aliases import Json
from ragsql.evaluation import metrics, questions
from ragsql.settings import DEFAULT_EMBEDDER
from ragsql.storage.hits import Hit

SETS = {
    "scifact": "english",
    "cranfield": "english",
    "xquad-de": "german",
    "xquad-ru": "russian",
    "xquad-zh": "simple",
}
BUDGET = 6000  # Characters in which a passage's evidence must come.


def measure(rig: Rig) -> Json:
    assert rig.data
    figures = {name: _documents(rig, rig.data / name, language) for name, language in SETS.items()}
    return figures | {"passages": _passages(rig)}


def _documents(rig: Rig, folder: Path, language: str) -> Json:
    """nDCG@10. The peers get the same chunks and vectors, which are MiniLM's in any language."""
    collection = rig.collection(folder.name + "-minilm" * (language != "english"))
    evaluation.ingest_beir(collection, folder, {"language": language, "embedder": DEFAULT_EMBEDDER})
    asked = questions.from_beir(folder, "corpus.jsonl")
    peers, chunks = rig.share_chunks(collection.name, language)
    model = collection.setup().load_embedder()

    gains: dict[str, list[float]] = {}
    for question in asked:
        vector = model.embed_query(question.text).tolist()
        rankings = {
            mode: evaluation.rank_documents(collection, question.text, vector, mode)
            for mode in evaluation.MODES
        }
        for peer in peers:
            ids, _ = rig.ask_peer(peer, question.text, vector)
            rankings[peer] = list(dict.fromkeys(chunks[id]["uri"] for id in ids))
        for name, ranking in rankings.items():
            gains.setdefault(name, []).append(metrics.measure(ranking, question.gains)["ndcg@10"])
    return {name: fmean(values) for name, values in gains.items()}


def passage_questions(rig: Rig) -> Iterator[tuple[str, Callable[[Iterable[Hit]], float]]]:
    """Each with a measure: the share of its evidence that lies in the first characters returned."""
    assert rig.data
    folder = rig.data / "passages"
    rig.rag.ingest(folder / "corpora", "passages", uri_prefix="")
    texts = {file.name: file.read_text() for file in (folder / "corpora").iterdir()}
    lines = {
        name: list(accumulate((len(line) + 1 for line in text.split("\n")), initial=0))
        for name, text in texts.items()
    }

    def share(hits: Iterable[Hit], uri: str, evidence: set[int]) -> float:
        room, found = BUDGET, set[int]()
        for hit in hits:
            if hit.uri == uri:
                start = texts[uri].index(hit.content, lines[uri][(hit.start_line or 1) - 1])
                found.update(range(start, start + min(len(hit.content), room)))
            room -= len(hit.content)
        return len(found & evidence) / len(evidence)

    for row in csv.DictReader((folder / "questions_df.csv").open()):
        spans = json.loads(row["references"])
        evidence = {i for span in spans for i in range(span["start_index"], span["end_index"])}
        yield row["question"], partial(share, uri=f"{row['corpus_id']}.md", evidence=evidence)


def _passages(rig: Rig) -> dict[str, float]:
    search = partial(rig.rag.search, collection="passages", k=15)
    shares: dict[str, list[float]] = {}
    for query, share in passage_questions(rig):
        vector = rig.model.embed_query(query).tolist()
        found = {
            "keyword": search(query, mode="keyword"),
            "dense": search(query, mode="dense", embedding=vector),
            "hybrid": _unreranked(rig, query, vector),
            "reranked": search(query, embedding=vector),
        }
        for name, hits in found.items():
            shares.setdefault(name, []).append(share(hits))
    return {name: fmean(values) for name, values in shares.items()}


def _unreranked(rig: Rig, query: str, vector: list[float]) -> list[Hit]:
    """Every candidate's parent, in the order of the first stage."""
    hits = rig.rag.search(query, "passages", 50, embedding=vector)
    pooled = (hit for hit in hits if "depth" not in hit.signals)
    return sorted(pooled, key=lambda hit: (-hit.signals["child"], hit.chunk_id))[:15]
