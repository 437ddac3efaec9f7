"""What a run does to the database, and a stand-in that only says what that would be."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol, Self

from ragsql.ingest.paths.memory import Memory
from ragsql.ingest.paths.rows import File, as_json
from ragsql.ingest.report import IngestReport
from ragsql.ingest.syncing.account import Account, Task
from ragsql.ingest.syncing.intake import Meter, Sink
from ragsql.ingest.writing.drafts import Draft
from ragsql.ingest.writing.pipeline import Callback, Pipeline
from ragsql.ingest.writing.writer import Writer
from ragsql.storage import statements as sql

BULK_BYTES = 1_000_000
_SECONDS_BETWEEN_SAVES = 1.0


class Store(Protocol):
    has_other_languages: bool  # It has been given a document that is not in English.

    def taking(self, tasks: list[Task], meter: Meter) -> AbstractContextManager[Sink]: ...

    def prune(self, account: Account, leaving: dict[File, set[str]]) -> None: ...

    def finish(self, accounts: list[Account]) -> None: ...


class Storing:
    """A file is due from before its first document is written until after its last. So wherever a
    run is cut off, the next reads it again."""

    def __init__(self, memory: Memory, report: IngestReport) -> None:
        self._memory, self._report = memory, report
        self._writer = Writer(memory.collection)
        self._collection = memory.collection = self._writer.collection  # A new one is pinned now.
        self._saved_at = time.monotonic()
        self.has_other_languages = False

    @contextmanager
    def taking(self, tasks: list[Task], meter: Meter) -> Iterator[Self]:
        for task in tasks:
            if task.is_due:
                self._make_due(task.file)
        self._memory.save()
        if sum(task.work for task in tasks) >= BULK_BYTES:
            self._writer.upkeep.begin_bulk()
        with Pipeline(self._writer, self._report, meter.advance) as self._pipeline:
            yield self
            self._pipeline.flush()
        self._memory.save()

    def begin(self, file: File) -> None:
        if file.status == "read":
            self._make_due(file)
            self._memory.save()

    def add(self, draft: Draft, work: float) -> None:
        self.has_other_languages |= draft.language not in (None, "en")
        self._pipeline.add(draft, work)

    def then(self, callback: Callback) -> None:
        self._pipeline.then(callback)

    def keep(self, file: File) -> None:
        self._memory.keep_file(file)
        if time.monotonic() > self._saved_at + _SECONDS_BETWEEN_SAVES:
            self._memory.save()
            self._saved_at = time.monotonic()

    def prune(self, account: Account, leaving: dict[File, set[str]]) -> None:
        uris = [file.uri + place for file, places in leaving.items() for place in places]
        # A file that knows what a user has deleted stays, in case it comes back.
        dropped = [file.uri for file in leaving if file in account.dropped and not file.removed]
        for file in leaving:
            if file in account.dropped and file.removed:
                self._make_due(file)
        self._memory.save()
        if uris or dropped:
            self._report.deleted += self._collection.value(
                sql.update_paths, pruned_documents=uris, pruned_files=dropped
            )
        for file in account.read_once_pruned:
            if leaving.get(file) == account.leaving[file]:
                file.status = "read"
                self._memory.keep_file(file)

    def finish(self, accounts: list[Account]) -> None:
        self._memory.save()
        self._collection.rows(
            sql.note_run,
            paths=as_json([account.path for account in accounts]),
            stale={uri: why for account in accounts for uri, why in account.stale.items()},
        )
        self._writer.upkeep.finish(self._writer.written)

    def _make_due(self, file: File) -> None:
        file.status = "new" if file.status == "new" else "due"
        self._memory.keep_file(file)


class DryRun:
    has_other_languages = False

    def __init__(self, report: IngestReport) -> None:
        self._report = report

    @contextmanager
    def taking(self, tasks: list[Task], meter: Meter) -> Iterator[Self]:
        self._meter = meter
        yield self

    def begin(self, file: File) -> None:
        self._stored = {file.uri + place for place in file.documents}

    def add(self, draft: Draft, work: float) -> None:
        is_stored = draft.uri in self._stored
        self._report.changes[draft.uri] = "updated" if is_stored else "added"
        self._report.updated += is_stored
        self._report.added += not is_stored
        self._meter.advance(work)

    def then(self, callback: Callback) -> None:
        callback()

    def keep(self, file: File) -> None:
        pass

    def prune(self, account: Account, leaving: dict[File, set[str]]) -> None:
        uris = sorted(file.uri + place for file, places in leaving.items() for place in places)
        self._report.changes |= dict.fromkeys(uris, "deleted")
        self._report.deleted += len(uris)

    def finish(self, accounts: list[Account]) -> None:
        pass
