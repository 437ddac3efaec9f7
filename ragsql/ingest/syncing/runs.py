"""The kinds of ingest: of files once, of files as they change, and of one text."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Literal, TypedDict

from ragsql.aliases import Json, Progress
from ragsql.errors import UsageError
from ragsql.ingest import readers
from ragsql.ingest.readers.document import RecordFields
from ragsql.ingest.report import IngestReport
from ragsql.ingest.syncing.intake import Intake, Recipe
from ragsql.ingest.syncing.sync import FileSet, Sync, absolute
from ragsql.ingest.writing import drafts
from ragsql.ingest.writing.writer import Writer, tally
from ragsql.storage import statements as sql
from ragsql.storage.collection import Collection

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


class IngestOptions(TypedDict, total=False):
    metadata: Json  # For every document. It beats front matter.
    include: Sequence[str]
    exclude: Sequence[str]
    images: bool
    ocr: Literal["auto", "off"]
    uri_prefix: str | None
    prune: bool
    records: RecordFields | None
    embedder: str | None
    language: str | None
    progress: Progress | None


def once(
    collection: Collection, paths: Paths, options: IngestOptions, only: set[Path] | None = None
) -> IngestReport:
    recipe, source = _recipe(options), _files(paths, options)
    entries = source.entries(recipe.choice())  # First, so that a wrong path makes no collection.
    collection.ensure(options.get("embedder"), options.get("language"))
    collection.rows(sql.require_no_source)
    intake = Intake(collection.for_upkeep(), recipe, options.get("progress"))
    Sync(intake, source).run(entries, only)
    for address in _addresses(paths):
        from ragsql.ingest.finding.fetching import Host
        from ragsql.ingest.syncing.web import Visit

        with closing(Host(address)) as host:
            Visit(intake, host, source.prune).run()
    return intake.finish()


def continuously(
    collection: Collection, paths: Paths, options: IngestOptions, stop: threading.Event | None
) -> Iterator[IngestReport]:
    from ragsql.ingest.syncing.watch import watch

    if _addresses(paths):
        raise UsageError("a web address can't be watched", "Ingest it again from time to time.")
    source = _files(paths, options)
    source.entries(_recipe(options).choice())
    return watch(source.roots, lambda only: once(collection, paths, options, only), stop)


def text(
    collection: Collection, uri: str, text: str, title: str | None, metadata: Json
) -> IngestReport:
    draft = drafts.from_text(uri, text, title, readers.check_metadata(metadata))
    collection.ensure()
    collection.rows(sql.require_no_source)
    writer, report = Writer(collection), IngestReport()
    embedded = writer.embed([(draft, writer.cut(draft))])
    with writer.transaction() as cursor:
        tally(report, writer.write(cursor, embedded))
    writer.upkeep.tidy()
    report.embedded = writer.embedded
    return report


def _recipe(options: IngestOptions) -> Recipe:
    if unknown := options.keys() - IngestOptions.__optional_keys__:
        raise TypeError(f"unknown option {unknown.pop()!r}")
    if (ocr := options.get("ocr", "auto")) not in ("auto", "off"):
        raise UsageError(f"ocr can't be {ocr!r}", 'Pass "auto" or "off".')
    return Recipe(
        include=_listed(options.get("include", ())),
        exclude=_listed(options.get("exclude", ())),
        images=options.get("images", False),
        ocr=ocr == "auto",
        metadata=readers.check_metadata(options.get("metadata") or {}),
        fields=options.get("records"),
    )


def _files(paths: Paths, options: IngestOptions) -> FileSet:
    roots = [absolute(path) for path in _listed(paths) if not _addresses(path)]
    return FileSet(roots, options.get("uri_prefix"), options.get("prune", True))


def _addresses(paths: Paths) -> list[str]:
    return [path for path in _listed(paths) if path.lower().startswith(("http://", "https://"))]


def _listed(one_or_many: Paths) -> list[str]:
    is_one = isinstance(one_or_many, str | os.PathLike)
    return [os.fspath(item) for item in ([one_or_many] if is_one else one_or_many)]  # type: ignore
