"""Search on ten times the manuals, in turns with search on the manuals themselves."""

from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

import numpy as np

from benchmarks import queries
from benchmarks.rig import Rig
from ragsql.aliases import Json
from ragsql.ingest.readers.document import Document, Section
from ragsql.ingest.writing.chunking import Span
from ragsql.ingest.writing.drafts import Draft
from ragsql.ingest.writing.writer import Embedded, Writer
from ragsql.models.embedders.vectors import unit

NAME = "tenfold"


def measure(rig: Rig) -> Json:
    drawn = queries.draw(rig)
    if not rig.collection(NAME).exists():
        _build(rig)
    queries.deal_buckets(rig, NAME)
    _read_into_cache(rig)
    sizes = {name: queries.timer(rig, "search", name) for name in ("manuals", NAME)}
    filters = {"no filter": sizes[NAME]}
    for share, filter in queries.FILTERS.items():
        filters[f"{share} pass"] = queries.timer(rig, "search", NAME, filter)
    # Apart, as the filters push the manuals out of the cache, which would flatter the tenfold.
    return {"chunks": rig.rag.collections.show(NAME)["chunks"]} | {
        name: {size: queries.in_turns(timers, drawn[size][:100]) for size in (3, 12)}
        for name, timers in (("sizes", sizes), ("filters", filters))
    }


def _read_into_cache(rig: Rig) -> None:
    """The queries that warm up reach too few of the tenfold collection's pages."""
    oid = rig.database.value("select oid from pg_database where datname = current_database()")
    for file in (rig.server.data / "base" / str(oid)).iterdir():
        file.read_bytes()


def _build(rig: Rig) -> None:
    """Ten copies of each document, in which each chunk's second half is another chunk's."""
    chunks, writer = rig.chunks("manuals"), Writer(rig.fresh(NAME))
    writer.upkeep.begin_bulk()

    def write_copy(number: int) -> None:
        others = np.random.default_rng(number).permutation(len(chunks))
        pairs = zip(chunks, (chunks[other] for other in others), strict=True)
        batch: list[Embedded] = []
        for uri, group in groupby(pairs, lambda pair: pair[0]["uri"]):
            batch.append(_spliced(f"{number}/{uri}", list(group)))
            if len(batch) == 200 or uri == chunks[-1]["uri"]:
                writer.store(batch)
                writer.upkeep.after_batch()
                batch.clear()

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(write_copy, range(10)))
    writer.upkeep.finish(writer.written)


def _spliced(uri: str, pairs: list[tuple[Json, Json]]) -> Embedded:
    chunks = []
    for (_, prefix), group in groupby(pairs, lambda p: (p[0]["parent_id"], p[0]["prefix"])):
        texts = [_halves(own)[0] + _halves(other)[1] for own, other in group]
        section, start = Section("\n".join(texts)), 0
        for text in texts:
            chunks.append(Span(section, start, start + len(text), None, None, prefix, "", 1))
            start += len(text) + 1
    vectors = unit([own["vector"] + other["vector"] for own, other in pairs])
    draft = Draft(uri, Document([]), None, "\n".join(chunk.content for chunk in chunks))
    return Embedded(draft, chunks, vectors.astype(np.float16))


def _halves(chunk: Json) -> tuple[str, str]:
    text = chunk["content"]
    middle = max(text.find(" ", len(text) // 2), 0)
    return text[:middle], text[middle:]
