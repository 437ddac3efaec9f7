"""Beginning to follow a table, taking in its rows, and waiting until that is done."""

import logging
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from ragsql.aliases import Json, Progress
from ragsql.errors import BusyError
from ragsql.ingest.report import IngestReport
from ragsql.ingest.upkeep.jobs import Queue
from ragsql.ingest.writing.indexes import Upkeep
from ragsql.ingest.writing.languages import tell
from ragsql.models import embedders
from ragsql.storage import languages
from ragsql.storage import statements as sql
from ragsql.storage.collection import Collection

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 0.2
_TEXTS = ("md", "markdown", "txt", "rst", "html", "htm")  # The formats that SQL can sample.


def follow(
    collection: Collection,
    table: str,
    columns: Json,
    embedder: str | None,
    progress: Progress | None,
) -> IngestReport:
    """`columns` are the arguments of `ragsql.follow_table` from `content` on."""
    upkeep, statements = collection.for_upkeep(), []
    if not collection.exists():
        name = embedders.canonical(embedder) if embedder else _suited(upkeep, table, columns)
        statements.append(collection.creation(name))
    elif embedder:
        collection.ensure(embedder)
    statements.append(sql.follow_table(source=table, collection=collection.name, **columns))
    with collection.database.transaction() as cursor:  # So a refusal leaves no collection.
        for statement in statements:
            cursor.execute(*statement)
    upkeep.complete_embedder()
    report = take_in(upkeep, progress)
    if (report.added or report.updated) and not embedder and (advice := languages.advice(upkeep)):
        log.warning("%s", advice)
    return report


def _suited(collection: Collection, table: str, columns: Json) -> str:
    """It goes by the row's own columns of text."""
    computed, formats = (columns["options"].get(key, {}) for key in ("columns", "formats"))
    names = [
        name
        for name in (columns["title"], *columns["content"])
        if name is not None and name not in computed and formats.get(name, "md") in _TEXTS
    ]
    sampling = sql.sample_rows(source=table, columns=names)
    texts = collection.database.column(*sampling) if names else []
    return languages.choose_embedder(collection, Counter(filter(None, map(tell, texts))))


def take_in(collection: Collection, progress: Progress | None) -> IngestReport:
    """After an interruption, a worker or another run carries on."""
    reports, stop = [IngestReport(), IngestReport()], threading.Event()
    queues = [Queue(collection, honours_backoff=True) for _ in reports]

    def work(queue: Queue, report: IngestReport, progress: Progress | None) -> None:
        while not stop.is_set():
            try:
                has_more = queue.take_turn(report)
            except BusyError:  # The app is writing to a row, and comes first.
                has_more = True
            [state] = collection.rows(sql.health)
            if progress:
                done = sum(each.updated for each in reports)
                progress(done, max(done, state["row_estimate"]))
            if not has_more:
                if not state["is_backfilling"] or queue.has_given_up:
                    return
                stop.wait(_PAUSE_SECONDS)  # Another has the next batch.

    # Two at once, so that the model has a batch while the other is being written.
    with ThreadPoolExecutor(1) as thread:
        is_pooled = collection.database.is_pooled
        second = thread.submit(work, queues[1], reports[1], None) if is_pooled else None
        try:
            work(queues[0], reports[0], progress)
            if second:
                second.result()
        finally:
            stop.set()
    Upkeep(collection).recover()
    (one, other), added = reports, sum(queue.new for queue in queues)
    return IngestReport(
        added=added,
        updated=one.updated + other.updated - added,
        embedded=one.embedded + other.embedded,
        failed=one.failed + other.failed,
    )
