"""Search on the manuals, in turns with the peers, who have the same chunks and vectors."""

import subprocess
import sys
from dataclasses import replace
from functools import partial
from statistics import median

from benchmarks import queries
from benchmarks.queries import Query
from benchmarks.rig import Rig, seconds
from ragsql.aliases import Json


def measure(rig: Rig) -> Json:
    drawn = queries.draw(rig)
    queries.deal_buckets(rig, "manuals")
    peers, chunks = rig.share_chunks("manuals", "english")

    def peer(name: str, query: Query) -> float:
        return rig.ask_peer(name, query.text, query.vector)[1]

    def peer_from_text(name: str, query: Query) -> float:
        return 1000 * seconds(lambda: rig.model.embed_query(query.text)) + peer(name, query)

    ours = {name: queries.timer(rig, name, "manuals") for name in ("hybrid_search", "search")}
    timers = ours | {name: partial(peer, name) for name in peers}
    timers |= {f"{name}, from text": partial(peer_from_text, name) for name in peers}
    timers |= {
        "rag.search": lambda query: 1000 * seconds(lambda: rig.rag.search(query.text, "manuals")),
        "search, from text": lambda query: ours["search"](replace(query, vector=None)),
    }
    for share, filter in queries.FILTERS.items():
        timers[f"search, {share} pass"] = queries.timer(rig, "search", "manuals", filter)
    return {
        "chunks": len(chunks),
        "milliseconds": {
            size: queries.in_turns(ours if size == 60 else timers, drawn[size]) for size in drawn
        },
        "bytes_per_chunk": _bytes(rig) / len(chunks),
        "process_seconds": {size: _process(rig, drawn[size][:15]) for size in (3, 12)},
    }


def _bytes(rig: Rig) -> int:
    """Of all the collection's tables and indexes."""
    return int(
        rig.database.value(
            """select sum(pg_total_relation_size(t))
               from ragsql._collection('manuals'),
                    unnest(array[documents, parents, chunks, vectors, terms, postings]) as t"""
        )
    )


def _process(rig: Rig, asked: list[Query]) -> dict[str, float]:
    def run(line: list[str]) -> float:
        return seconds(lambda: subprocess.run(line, check=True, capture_output=True))

    pairs = [
        (
            run(rig.command("search", query.text, "-c", "manuals")),
            run([sys.executable, "-c", "import psycopg"]),
        )
        for query in asked
    ]
    ours, bare = zip(*pairs, strict=True)
    return {"ragsql search": median(ours), "import psycopg": median(bare)}
