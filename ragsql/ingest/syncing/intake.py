"""Storing what a file or a web address holds, in place of what it held before."""

import hashlib
import json
import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import chain, islice
from pathlib import Path, PurePath

from ragsql.aliases import Json, Progress
from ragsql.errors import Error
from ragsql.ingest import readers
from ragsql.ingest.readers.choice import Choice
from ragsql.ingest.readers.document import Document, RecordFields
from ragsql.ingest.readers.reading import Found, Reading
from ragsql.ingest.report import IngestReport, Problem
from ragsql.ingest.syncing import failures
from ragsql.ingest.writing import versions
from ragsql.ingest.writing.drafts import Draft, with_metadata
from ragsql.ingest.writing.pipeline import Pipeline
from ragsql.ingest.writing.writer import Writer
from ragsql.storage import statements as sql
from ragsql.storage.collection import Collection

log = logging.getLogger(__name__)

_BULK_BYTES = 1_000_000


@dataclass(frozen=True)
class Recipe:
    """How files are taken."""

    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    images: bool = False
    ocr: bool = True
    metadata: Json = field(default_factory=dict)
    fields: RecordFields | None = None

    def choice(self) -> Choice:
        return Choice(self.include, self.exclude, self.images)

    def digest(self, name: str) -> bytes:
        """Of all that bears on what a file of this name gives."""
        parts = [self.metadata, repr(self.fields), self.ocr]
        if readers.is_container(name) or readers.is_mail(name):
            parts += [self.include, self.exclude, self.images]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).digest()


@dataclass(frozen=True)
class Source:
    uri: str
    name: str  # Chooses the reader, and is what patterns are matched with.
    content: bytes | Path
    digest: bytes  # While this stays the same, so do its documents.
    modified: datetime
    path: bytes | None = None
    metadata: Json = field(default_factory=dict)


class Intake:
    """One run's writes, and its report."""

    def __init__(self, collection: Collection, recipe: Recipe, progress: Progress | None) -> None:
        self.collection, self.recipe, self.report = collection, recipe, IngestReport()
        self._writer, self._progress, self._choice = Writer(collection), progress, recipe.choice()
        self._done = self._total = 0.0
        self.stored: defaultdict[str, dict[str, Json]] = defaultdict(dict)  # By source, then uri.
        for row in collection.rows(sql.file_documents):
            row["is_current"] = versions.is_current(row)
            self.stored[row["file_uri"]][row["uri"]] = row

    def expect(self, file_bytes: int) -> None:
        if file_bytes >= _BULK_BYTES:
            self._writer.upkeep.begin_bulk()

    @contextmanager
    def taking(self, work: float) -> Iterator[None]:
        self._done, self._total = 0, work
        with Pipeline(self._writer, self.report, self.advance) as self._pipeline:
            yield
            self._pipeline.flush()

    def finish(self) -> IngestReport:
        self._writer.upkeep.finish(self._writer.written)
        return self.report

    def stored_digest(self, uri: str) -> bytes | None:
        """A source's digest, if all its documents are in as today's readers would make them."""
        rows = self.stored.get(uri, {}).values()
        digests = {row["source_digest"] if row["is_current"] else None for row in rows}
        return digests.pop() if len(digests) == 1 else None

    def take(self, source: Source, work: float) -> None:
        uri, stored = source.uri, self.stored.get(source.uri, {})
        in_part = failures.key(source.digest, uri, readers.file_version(source.name))
        known = failures.recall(in_part)
        has_failed = bool(known) and (
            self.stored_digest(uri) == in_part if stored else uri in known
        )
        if has_failed or self.stored_digest(uri) == source.digest:
            known = known if has_failed else {}
            self.report.unchanged += len(stored.keys() - known.keys())
            self.report.failed += [Problem(*pair) for pair in known.items()]
            return self.advance(work)

        language = self._writer.setup.language if self.recipe.ocr else None
        found = Reading(self._choice, self.recipe.fields, language).found(
            source.name, source.content
        )
        match first := list(islice(found, 2)):
            case [("", Document() as document)] if stored.keys() <= {uri}:
                draft = self._draft(source, "", document)
                if not self._is_stored(draft):
                    return self._pipeline.add(replace(draft, source_digest=source.digest), work)
                first = [("", replace(document, warning=None))]
        return self._take_in_steps(source, chain(first, found), work, in_part)

    def _take_in_steps(
        self, source: Source, found: Iterator[Found], work: float, in_part: bytes
    ) -> None:
        """Many documents span transactions, so their source is marked as done after the last."""
        taken, passed, unread = set[str](), set[str](), dict[str, Error]()
        for place, one in found:
            uri = source.uri + place
            if isinstance(one, Document) and not one.sections:
                one = readers.Skipped("empty")
            if isinstance(one, Document):
                taken.add(uri)
                if self._is_stored(draft := self._draft(source, place, one)):
                    self.report.unchanged += 1
                else:
                    self._pipeline.add(draft, share := min(len(draft.content), work / 100))
                    work -= share
            elif isinstance(one, readers.Skipped):
                self.report.skipped.append(Problem(uri, one.message))
                passed |= set() if one.message == "empty" else {uri}
            else:
                self.report.failed.append(Problem(uri, str(one)))
                passed.add(uri)  # Its last good version stays.
                unread[uri] = one
        self.advance(work)

        if taken:
            self._pipeline.flush()
        refused = taken.intersection(problem.uri for problem in self.report.failed) - unread.keys()
        if refused or any(isinstance(error, readers.Unfinished) for error in unread.values()):
            return
        stale = self.stored.get(source.uri, {}).keys() - taken
        self.delete([uri for uri in stale if not _is_within(uri, passed)])
        if unread:
            failures.remember(in_part, {uri: str(error) for uri, error in unread.items()})
        if taken or (unread and self.stored.get(source.uri)):
            with self._writer.transaction() as cursor:
                digest = in_part if unread else source.digest
                name = self.collection.name
                cursor.execute(*sql.finish_file(c=name, file_uri=source.uri, source_digest=digest))

    def delete(self, uris: list[str]) -> None:
        if uris:
            with self._writer.transaction() as cursor:
                deletion = sql.delete_file_documents(c=self.collection.name, uris=uris)
                self.report.deleted += cursor.value(*deletion)

    def advance(self, work: float) -> None:
        self._done += work
        if self._progress:
            self._progress(min(self._done, self._total), self._total)

    def _is_stored(self, draft: Draft) -> bool:
        row = self.stored.get(draft.file_uri or "", {}).get(draft.uri)
        return bool(row and row["is_current"] and row["digest"] == draft.digest)

    def _draft(self, source: Source, place: str, document: Document) -> Draft:
        uri = source.uri + place
        if document.warning:
            log.warning("Warning: %s: %s", uri.rpartition("#")[0] or uri, document.warning)
        document = replace(document, metadata=source.metadata | document.metadata)
        return Draft(
            uri=uri,
            document=with_metadata(document, self.recipe.metadata),
            title=document.title or (PurePath(uri).stem if document.key is None else None),
            content="\n\n".join(section.text.strip("\n") for section in document.sections),
            file_uri=source.uri,
            file_path=source.path,
            modified=source.modified,
        )


def _is_within(uri: str, places: set[str]) -> bool:
    ends = [len(uri), *(i for i, letter in enumerate(uri) if letter in "/#")]
    return any(uri[:end] in places for end in ends)
