"""Taking in a followed table's rows, and waiting until that is done."""

import threading
from concurrent.futures import ThreadPoolExecutor

from ragsql.aliases import Progress
from ragsql.errors import BusyError
from ragsql.ingest.report import IngestReport
from ragsql.ingest.upkeep.jobs import Queue
from ragsql.storage import statements as sql
from ragsql.storage.collection import Collection

_PAUSE_SECONDS = 0.2


def take_in(collection: Collection, progress: Progress | None) -> IngestReport:
    """After an interruption, a worker or another run carries on."""
    reports, stop = [IngestReport(), IngestReport()], threading.Event()

    def work(report: IngestReport, progress: Progress | None) -> None:
        queue = Queue(collection, honours_backoff=True)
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
        second = thread.submit(work, reports[1], None) if collection.database.is_pooled else None
        try:
            work(reports[0], progress)
            if second:
                second.result()
        finally:
            stop.set()
    one, other = reports
    return IngestReport(
        updated=one.updated + other.updated,
        embedded=one.embedded + other.embedded,
        failed=one.failed + other.failed,
    )
