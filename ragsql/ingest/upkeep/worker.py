"""The worker: collections with waiting documents take turns, and upkeep fills the gaps."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import timedelta

import psycopg

from ragsql.database.connection import Database
from ragsql.errors import BusyError, Error
from ragsql.ingest.report import IngestReport, Problem
from ragsql.ingest.upkeep import health, reindex
from ragsql.ingest.upkeep.jobs import Queue
from ragsql.ingest.upkeep.polling import Poller
from ragsql.ingest.writing.indexes import Upkeep
from ragsql.storage import statements as sql
from ragsql.storage.collection import Collection

log = logging.getLogger(__name__)

POLL_SECONDS = 2.0
VISIT_SECONDS = 10.0  # Between two collections' upkeep, while none needs any.
LOCK_TIMEOUT = "2s"  # Any writer can lock its collection's tables, and the others must not wait.
REST_SECONDS = 10.0  # For a collection that was locked, or gave an error.
_PASS_SECONDS = 60  # A backlog that never ends must not keep its older jobs from a retry.
_NOW, _LATELY = timedelta(0), timedelta(minutes=1)


def drain(database: Database, collection: str | None) -> IngestReport:
    """Tries each waiting document once."""
    database, report = database.for_upkeep(lock_timeout=LOCK_TIMEOUT), IngestReport()
    names = [collection] if collection else sorted(Poller(database, None).news([]))
    collections = (Collection(database, name) for name in names)
    turns = deque((each, Queue(each, honours_backoff=False)) for each in collections)
    while turns:
        current, queue = turns.popleft()
        try:
            if queue.take_turn(report):
                turns.append((current, queue))
            else:
                current.rows(sql.check_in, lately=_NOW)
                # Weights take many seconds to load, and an app's test would roll them back.
                current.complete_embedder(with_weights=database.is_pooled)
                Upkeep(current).recover()
        except Error as error:  # One collection must not hold up the others.
            if collection:
                raise
            report.failed.append(Problem(f'collection "{current.name}"', str(error)))
    return report


def serve(
    database: Database, collection: str | None, stop: threading.Event
) -> Iterator[IngestReport]:
    """A report of each round that did something. It outlives a restart of the server."""
    database.connect().close()  # These fail at once on what no waiting would mend.
    database.rows(*sql.poll(before=None))
    if collection:
        Collection(database, collection).rows(sql.check_in, lately=_LATELY)
    while not stop.is_set():
        try:
            with closing(database.connect()) as listener:
                listener.execute("listen ragsql")
                scheduler, heard = _Scheduler(database, collection), list[str]()
                while not stop.is_set():
                    report, is_busy = scheduler.round(heard)
                    if report != IngestReport():
                        yield report
                    wait, enough = (0, None) if is_busy else (POLL_SECONDS, 1)
                    heard = [n.payload for n in listener.notifies(timeout=wait, stop_after=enough)]
        except (Error, psycopg.OperationalError) as error:
            cause = error.message if isinstance(error, Error) else str(error).partition("\n")[0]
            log.warning("%s. Trying again.", cause.rstrip("."))
            stop.wait(POLL_SECONDS)


class _Scheduler:
    def __init__(self, database: Database, only: str | None) -> None:
        self._database = database.for_upkeep(lock_timeout=LOCK_TIMEOUT)
        self._poller = Poller(database, only)
        self._due: set[str] = set()  # They may have jobs.
        self._passes: dict[str, tuple[Queue, float]] = {}  # Under way, each with its end.
        self._resting: dict[str, float] = {}
        self._unvisited: list[str] = []
        self._next_visit = 0.0
        self._requeued: set[str] = set()  # Once will do, as this process's readers never change.

    def round(self, notifications: list[str]) -> tuple[IngestReport, bool]:
        """A turn for each collection that is due. Also returns whether to go straight on."""
        report, news = IngestReport(), self._poller.news(notifications)
        self._due = (self._due | news).intersection(self._poller.names)
        unfinished = [
            name for name in sorted(self._due) if self._try(self._take_turn, name, report)
        ]
        if unfinished:
            return report, True

        self._unvisited = self._unvisited or self._poller.names
        if not self._unvisited or time.monotonic() < self._next_visit:
            return report, False
        name = self._unvisited[-1]
        if name in self._poller.names and self._try(self._visit, name, report):
            return report, True
        self._unvisited.pop()
        self._next_visit = time.monotonic() + VISIT_SECONDS
        return report, False

    def _try(
        self, work: Callable[[Collection, IngestReport], bool], name: str, report: IngestReport
    ) -> bool:
        """Whether there is more to do. A collection that gives an error is left to rest."""
        if time.monotonic() < self._resting.get(name, 0):
            return False
        try:
            return work(Collection(self._database, name), report)
        except BusyError as error:
            log.warning('Leaving collection "%s" for now: %s.', name, error.message)
        except Error as error:
            report.failed.append(Problem(f'collection "{name}"', str(error)))
        self._resting[name] = time.monotonic() + REST_SECONDS
        return False

    def _take_turn(self, collection: Collection, report: IngestReport) -> bool:
        name, before = collection.name, report.updated
        queue, end = self._passes.pop(name, (None, time.monotonic() + _PASS_SECONDS))
        if not collection.value(sql.check_in, lately=_LATELY):
            self._due.remove(name)
            if name not in self._unvisited[-1:]:  # It may have deleted words to clear out.
                self._unvisited = [n for n in self._unvisited if n != name] + [name]
            return False
        queue = queue or Queue(collection, honours_backoff=True)
        has_more = queue.take_turn(report)
        if has_more and time.monotonic() < end:
            self._passes[name] = queue, end
        if report.updated > before:
            collection.rows(sql.check_in, lately=_NOW)
            collection.complete_embedder()
        return has_more

    def _visit(self, collection: Collection, _: IngestReport) -> bool:
        """A step of upkeep, which also finds jobs that no hint gave away. True if more is due."""
        if collection.value(sql.check_in, lately=_LATELY):
            self._due.add(collection.name)
        if collection.name not in self._requeued:
            requeued = health.requeue_outdated(collection)
            self._requeued.add(collection.name)
            if requeued:
                return True
        Upkeep(collection).recover()
        return reindex.step(collection)
