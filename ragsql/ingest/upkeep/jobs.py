"""One collection's queue: finishing the documents that were stored from SQL."""

import json
import time
from dataclasses import replace
from itertools import takewhile

from ragsql.aliases import Json
from ragsql.database.cursors import Cursor
from ragsql.errors import BusyError, Error, ReplacedError, UnavailableError
from ragsql.ingest.report import IngestReport, Problem
from ragsql.ingest.writing.drafts import Draft, from_text
from ragsql.ingest.writing.rows import Part, from_parts, from_row
from ragsql.ingest.writing.writer import Embedded, Writer
from ragsql.models.embedders import or_raise
from ragsql.storage import statements as sql
from ragsql.storage.collection import Collection, Setup
from ragsql.text import storable

TURN_SECONDS = 1.0
BATCH = 64  # Short documents, so that the embedder has enough for every core.
_ROWS_AT_ONCE = 256
_OUTAGES = 3  # In a row. One may be a document's fault, but so many are the embedder's.


class Queue:
    """A pass over the jobs, oldest first, that tries each once.

    For a followed table, its changes come first. It is swept whenever no job waits.
    """

    def __init__(self, collection: Collection, honours_backoff: bool) -> None:
        self._collection = collection
        self._id: int | None = None  # Of the collection that had its name at the last turn.
        self._honours_backoff = honours_backoff
        self._last_job = self._outages = 0
        self._has_swept = False
        self.new = 0  # Of the documents that it has finished, those that replaced none.

    @property
    def has_given_up(self) -> bool:
        return self._outages >= _OUTAGES

    def take_turn(self, report: IngestReport) -> bool:
        """Works for about a second. Returns whether the pass has further to go."""
        writer, deadline = Writer(self._collection), time.monotonic() + TURN_SECONDS
        if writer.setup.id != self._id:
            self._id, self._last_job = writer.setup.id, 0
        try:
            while not self.has_given_up and (
                self._take_rows(writer, may_sweep=False)
                or self._finish_jobs(writer, report)
                or self._take_rows(writer, may_sweep=True)
            ):
                writer.upkeep.tidy()
                if time.monotonic() > deadline:
                    return True
            return False
        except ReplacedError:
            return True
        finally:
            report.embedded += writer.embedded

    def _take_rows(self, writer: Writer, may_sweep: bool) -> bool:
        if not writer.setup.is_followed:
            return False
        [step] = writer.collection.rows(
            sql.take_rows,
            size=_ROWS_AT_ONCE,
            may_sweep=may_sweep,
            honours_backoff=self._honours_backoff,
            has_swept=self._has_swept,
        )
        self._has_swept = step["has_swept"]
        return bool(step["has_worked"])

    def _finish_jobs(self, writer: Writer, report: IngestReport) -> bool:
        claim = sql.claim_jobs(
            c=writer.collection.key,
            after=self._last_job,
            size=BATCH,
            honours_backoff=self._honours_backoff,
        )
        with self._collection.database.transaction() as cursor:
            if not (jobs := cursor.rows(*claim)):
                return False
            live = [job for job in jobs if job["uri"] is not None]
            done = self._finish(writer, cursor, live, report, {}) if live else 0
        self._last_job = jobs[-1]["revision"]
        report.updated += done
        return True

    def _finish(
        self,
        writer: Writer,
        cursor: Cursor,
        jobs: list[Json],
        report: IngestReport,
        results: dict[int, Embedded | Error],
    ) -> int:
        """How many are done. A job stays if it fails, or a writer has its document.

        `results` keeps what the embedder gave for each revision, so that none is embedded twice.
        """
        try:
            new = [job for job in jobs if job["revision"] not in results]
            drafts = [_draft(job, writer.setup) for job in new]
            coming = writer.embed_each([(draft, writer.cut(draft)) for draft in drafts])
            for job, result in zip(new, coming, strict=True):
                results[job["revision"]] = result
            embedded = [or_raise(results[job["revision"]]) for job in jobs]
            with self._collection.database.savepoint(cursor):
                done = len(writer.write(cursor, embedded))
            stale = [item.draft for item in embedded if item.draft.stale_reason]
            report.failed += [Problem(draft.uri, str(draft.stale_reason)) for draft in stale]
            self.new += min(done, sum(job["is_new"] for job in jobs))
            return done
        except Exception as error:  # Whatever is wrong with one document, the rest must go on.
            if cursor.connection.broken or isinstance(error, BusyError):
                raise
            if len(jobs) > 1:
                alone = takewhile(lambda _: not self.has_given_up, jobs)
                return sum(self._finish(writer, cursor, [job], report, results) for job in alone)
            [job] = jobs
            report.failed.append(Problem(job["uri"], reason := storable(str(error))))
            cursor.execute(
                *sql.fail_job(c=writer.collection.key, revision=job["revision"], error=reason)
            )
            self._outages = self._outages + 1 if isinstance(error, UnavailableError) else 0
            return 0


def _draft(job: Json, setup: Setup) -> Draft:
    uri, text, title, metadata = (
        job["uri"],
        job["content"],
        job["title"],
        json.loads(job["metadata"]),
    )
    if not setup.is_followed:
        draft = from_text(uri, text, title, metadata)
    elif job["formats"] is None:
        draft = from_row(uri, text, title, metadata)
    else:
        parts = map(Part, job["formats"], job["names"], job["texts"], job["files"])
        draft = from_parts(uri, [*parts], title, metadata, setup.language)
    return replace(draft, job=job["revision"])
