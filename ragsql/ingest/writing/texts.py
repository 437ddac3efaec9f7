"""Storing a text that has no file behind it."""

from ragsql.aliases import Json
from ragsql.errors import ReplacedError
from ragsql.ingest import readers
from ragsql.ingest.report import IngestReport
from ragsql.ingest.writing import drafts
from ragsql.ingest.writing.writer import Writer, tally
from ragsql.storage.collection import Collection
from ragsql.storage.languages import choose_embedder


def add(
    collection: Collection, uri: str, text: str, title: str | None, metadata: Json
) -> IngestReport:
    draft = drafts.from_text(uri, text, title, readers.check_metadata(metadata))
    try:
        return _store(collection, draft)
    except ReplacedError:  # It goes to the collection that has the name now.
        return _store(collection, draft)


def _store(collection: Collection, draft: drafts.Draft) -> IngestReport:
    if collection.exists():
        collection.complete_embedder()
    else:
        counts = {draft.language: 1} if draft.language else {}
        collection.ensure(default=choose_embedder(collection, counts))
    collection.require_unfollowed()
    writer, report = Writer(collection), IngestReport()
    tally(report, writer.store(writer.embed([(draft, writer.cut(draft))])))
    writer.upkeep.tidy()
    report.embedded = writer.embedded
    return report
