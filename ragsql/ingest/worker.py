"""Finishing the documents that `ragsql.put_document` stored."""

import logging
import threading
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import psycopg

from ragsql.collections import Collection
from ragsql.database.connection import Cursor, Database
from ragsql.errors import Error, UnavailableError
from ragsql.ingest import drafts
from ragsql.ingest.store import Embedded, Store
from ragsql.records import IngestReport, Json, Problem
from ragsql.text import storable

log = logging.getLogger(__name__)

POLL_SECONDS = 2.0  # A pooler drops LISTEN, so a worker looks by itself too.


def drain(database: Database, collection: str | None, patient: bool = False) -> IngestReport:
    """Tries each waiting document once. If `patient`, one that failed lately is left to rest."""
    report = IngestReport()
    for name in [collection] if collection else _writable(database):
        try:
            _Drain(Collection(database, name), report, patient).run()
        except Error as error:  # One collection's embedder must not hold up the others.
            if collection:
                raise
            report.failed.append(Problem(f'collection "{name}"', str(error)))
    return report


def serve(
    database: Database, collection: str | None, stop: threading.Event
) -> Iterator[IngestReport]:
    """A report of each round that did something. It outlives a restart of the server."""
    database.connect().close()  # These two fail at once on what no waiting would mend.
    database.rows("delete from ragsql.sessions where false")
    if collection:
        Store(Collection(database, collection))
    while not stop.is_set():
        try:
            with closing(database.connect()) as listener:
                listener.execute("listen ragsql")
                while not stop.is_set():
                    if (report := drain(database, collection, patient=True)) != IngestReport():
                        yield report
                    list(listener.notifies(timeout=POLL_SECONDS, stop_after=1))
        except (Error, psycopg.OperationalError) as error:
            log.warning("%s Trying again.", str(error).partition("\n")[0])
            stop.wait(POLL_SECONDS)


def _writable(database: Database) -> list[str]:
    query = """select name from ragsql._readable_collections
               where has_table_privilege(to_regclass(documents), 'insert') order by name"""
    return [row["name"] for row in database.rows(query)]


class _Drain:
    def __init__(self, collection: Collection, report: IngestReport, patient: bool) -> None:
        self._collection, self._report, self._patient = collection, report, patient
        self._store = Store(collection)
        self._layout = self._store.layout
        self._outages = 0  # In a row. One may be a document's fault, but not three.

    def run(self) -> None:
        last = 0
        while self._outages < 3 and (revision := self._next(after=last)):
            last = revision
            self._store.tidy(after_writes=64)
        self._report.embedded += self._store.embedded
        if last or not self._patient:
            self._collection.complete_weights()

    def _next(self, after: int) -> int | None:
        """The job's lock is held while it is embedded, so a killed worker frees it at once."""
        with self._store.database.transaction() as cursor:
            job = cursor.execute(
                f"""select revision, document_id from {self._layout.jobs}
                    where revision > %s and (not %s or tried_at is null or now() - tried_at >
                        least(4 ^ least(attempts, 6), 3600) * interval '1 second')
                    order by revision limit 1 for update skip locked""",
                [after, self._patient],
            ).fetchone()
            if job is None:
                return None
            cursor.execute(
                f"""select uri, title, metadata, content, source_digest
                    from {self._layout.documents}
                    where id = %(document_id)s and revision = %(revision)s""",
                job,
            )
            document = cursor.fetchone()
            if document is None or self._finish(cursor, job, document):
                cursor.execute(
                    f"delete from {self._layout.jobs} where revision = %(revision)s", job
                )
            return int(job["revision"])

    def _finish(self, cursor: Cursor, job: Json, document: Json) -> bool:
        try:
            with cursor.connection.transaction():
                return self._write(cursor, job, self._embed(document))
        except Exception as error:  # Whatever is wrong with one document, the rest must go on.
            if cursor.connection.broken:
                raise
            self._report.failed.append(Problem(document["uri"], str(error)))
            cursor.execute(
                f"""update {self._layout.jobs}
                    set attempts = attempts + 1, error = %s, tried_at = clock_timestamp()
                    where revision = %s""",
                [storable(str(error)), job["revision"]],
            )
            self._outages = self._outages + 1 if isinstance(error, UnavailableError) else 0
            return False

    def _embed(self, document: Json) -> list[Embedded]:
        draft = drafts.from_text(
            document["uri"], document["content"], document["title"], document["metadata"]
        )
        draft = replace(draft, source_digest=document["source_digest"])
        return self._store.embed([(draft, self._store.cut(draft))])

    def _write(self, cursor: Cursor, job: Json, embedded: list[Embedded]) -> bool:
        """False if the document has a newer version, or a writer has it. The job then stays."""
        self._store.begin(cursor)
        cursor.execute(
            f"""select from {self._layout.documents}
                where id = %(document_id)s and revision = %(revision)s for update skip locked""",
            job,
        )
        if not cursor.rowcount:
            return False
        self._store.write(cursor, embedded)
        self._report.updated += 1
        return True
