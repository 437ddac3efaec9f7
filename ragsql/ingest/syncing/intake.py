"""Reading a file or a page, and storing its documents in place of those that it gave before."""

import logging
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path, PurePath
from typing import Protocol

from ragsql.aliases import Progress
from ragsql.errors import Error
from ragsql.ingest import readers
from ragsql.ingest.paths.rows import File
from ragsql.ingest.readers import secrets
from ragsql.ingest.readers.document import Document
from ragsql.ingest.readers.reading import Reading
from ragsql.ingest.report import IngestReport
from ragsql.ingest.syncing.account import DELETED, Loaded, Task, stale_places
from ragsql.ingest.writing.drafts import Draft, with_metadata
from ragsql.ingest.writing.pipeline import Callback

log = logging.getLogger(__name__)

# A document, or why there is none, with what its uri has after the file's.
Drafted = tuple[str, Draft | Error]


class Sink(Protocol):
    """Where drafts go: the pipeline or, in a dry run, the report."""

    def begin(self, file: File) -> None:
        """Before the first of a file's drafts."""

    def add(self, draft: Draft, work: float) -> None: ...

    def then(self, callback: Callback) -> None:
        """Calls it once every draft so far is written."""

    def keep(self, file: File) -> None:
        """Its row has changed."""


class Meter:
    def __init__(self, progress: Progress | None, total: float) -> None:
        self._progress, self._done, self._total = progress, 0.0, total

    def advance(self, work: float) -> None:
        self._done += work
        if self._progress:
            self._progress(min(self._done, self._total), self._total)


@dataclass
class _Outcome:
    """Of reading one file, by place."""

    taken: dict[str, bytes] = field(default_factory=dict)  # Each document's digest.
    failed: dict[str, str] = field(default_factory=dict)
    is_final: bool = True  # The same bytes would fail in the same way.
    is_stored_at_all: bool = True
    holds_files: bool = False  # So the flags that choose among files bear on it.


class Reader:
    """Reads one file at a time. `language` is the collection's, for OCR."""

    def __init__(self, language: str) -> None:
        self._language = language
        self.holds_files = False  # Of the file that was last read to its end.

    def load(self, task: Task) -> Loaded | None:
        return task.load()

    def drafts(self, task: Task, loaded: Loaded) -> Iterator[Drafted]:
        recipe, file = task.recipe, task.file
        ocr_language = self._language if recipe.ocr == "auto" else None
        reading = Reading(recipe.choice, recipe.fields, ocr_language)
        if loaded.start:
            reading.start, reading.known = loaded.start, file.documents.keys() | file.removed
        for place, one in reading.found(loaded.name, loaded.content):
            if place in file.removed:
                yield place, readers.Skipped(DELETED)
            elif not isinstance(one, Document):
                yield place, one
            elif one.sections:
                yield place, _draft(task, loaded, place, one)
            else:
                yield place, readers.Skipped("empty")
        self.holds_files = reading.holds_files


class Intake:
    def __init__(self, sink: Sink, report: IngestReport, meter: Meter, reader: Reader) -> None:
        self._sink, self._report, self._meter, self._reader = sink, report, meter, reader

    def take(self, task: Task) -> None:
        file, account = task.file, task.account
        try:
            loaded = self._reader.load(task)
        except (readers.Skipped, readers.Unreadable) as error:
            if isinstance(error, readers.Skipped):
                self._note_skip(task, "", error.message)
                account.drop(file)
            else:
                account.fail(file.uri, str(error))
                account.keep_unread(file, str(error))
            if file.status == "new":
                file.status = "due"
                self._sink.keep(file)
            return self._meter.advance(task.work)

        if loaded is None or (loaded.sha256 == file.sha256 and file.is_current(task.digest)):
            if loaded:
                file.validators, file.modified = loaded.validators, loaded.modified
                self._sink.keep(file)
            account.pass_over(file)
            return self._meter.advance(task.work)
        self._sink.begin(file)
        failures = len(self._report.failed)
        outcome = self._read(task, loaded)
        loaded = loaded if isinstance(loaded.content, Path) else replace(loaded, content=b"")
        return self._sink.then(partial(self._finish, task, loaded, outcome, failures))

    def _read(self, task: Task, loaded: Loaded) -> _Outcome:
        file, account, outcome, work = task.file, task.account, _Outcome(), float(task.work)
        if loaded.start:
            account.pass_over(file)
            outcome.failed = dict(file.failed)
            outcome.taken = {at: d.digest for at, d in file.documents.items() if not d.stale_reason}
        for place, one in self._reader.drafts(task, loaded):
            if isinstance(one, Draft):
                draft, stored = one, file.documents.get(place)
                if warning := draft.document.warning:
                    log.warning(
                        "Warning: %s: %s", draft.uri.rpartition("#")[0] or draft.uri, warning
                    )
                outcome.taken[place] = draft.digest
                if stored and stored.is_current and stored.digest == draft.digest:
                    self._report.unchanged += 1
                else:
                    share = min(len(draft.content), work / 100) if place else work
                    self._sink.add(draft, share)
                    work -= share
            elif isinstance(one, readers.Skipped) and not _is_blank_page(task, place, one):
                self._note_skip(task, place, one.message)
                outcome.is_stored_at_all &= bool(place) or one.message not in secrets.REASONS
            else:
                reason = "it has no text now" if isinstance(one, readers.Skipped) else str(one)
                account.fail(file.uri + place, reason)
                outcome.failed[place] = reason
                outcome.is_final &= not isinstance(one, readers.Unfinished)
        outcome.holds_files = self._reader.holds_files
        self._meter.advance(work)
        return outcome

    def _finish(self, task: Task, loaded: Loaded, outcome: _Outcome, failures: int) -> None:
        """Once its documents are written. `failures` were in the report before it was read."""
        file, account = task.file, task.account
        for problem in self._report.failed[failures:]:
            place = problem.uri[len(file.uri) :]
            is_ours = problem.uri.startswith(file.uri) and place not in outcome.failed
            if is_ours and place in outcome.taken:  # The embedder or SQL refused it.
                del outcome.taken[place]
                account.failed.append(problem)
                outcome.failed[place], outcome.is_final = problem.reason, False
        file.failed, file.digest = outcome.failed, outcome.taken.get("")
        account.note_stale(file, stale := stale_places(file, renewed=outcome.taken))
        if not outcome.is_stored_at_all:
            return account.drop(file)

        file.sha256, file.size = loaded.sha256, loaded.size
        file.recipe = task.recipe.digest(None) if outcome.holds_files else task.digest
        file.validators, file.led_to = loaded.validators, loaded.led_to
        file.reader_version = readers.file_version(file.uri)
        if "" not in stale:
            file.modified = loaded.modified
        is_read = outcome.is_final and not _has_grown(loaded)
        if leaving := file.documents.keys() - outcome.taken.keys() - stale.keys():
            account.leaving[file] = leaving
            account.read_once_pruned |= {file} if is_read else set()
        file.status = "read" if is_read and not leaving else "due"
        return self._sink.keep(file)

    def _note_skip(self, task: Task, place: str, reason: str) -> None:
        task.account.skip(task.file.uri + place, reason)
        if reason in secrets.REASONS:
            task.account.secrets.add(task.file.uri + place)


def _draft(task: Task, loaded: Loaded, place: str, document: Document) -> Draft:
    uri = task.file.uri + place
    document = replace(document, metadata=loaded.metadata | document.metadata)
    return Draft(
        uri=uri,
        document=with_metadata(document, task.recipe.metadata),
        title=document.title or (PurePath(uri).stem if document.key is None else None),
        content="\n\n".join(section.text.strip("\n") for section in document.sections),
        file_uri=task.file.uri,
        modified=loaded.modified,
        name=loaded.name + place.partition("#")[0],
    )


def _is_blank_page(task: Task, place: str, skip: Error) -> bool:
    """A file is emptied on purpose, but a web page more often by a fault of its server."""
    was_stored = task.file.location is None and task.file.documents
    return bool(was_stored) and not place and skip.message in ("empty", "no text")


def _has_grown(loaded: Loaded) -> bool:
    """A large file is read from its disk, and may be written to meanwhile."""
    with suppress(OSError):
        return isinstance(loaded.content, Path) and os.path.getsize(loaded.content) != loaded.size
    return True
