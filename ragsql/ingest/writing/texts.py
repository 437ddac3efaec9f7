"""Storing a text that has no file behind it."""

from ragsql.aliases import Json
from ragsql.ingest import readers
from ragsql.ingest.readers import files
from ragsql.ingest.readers.document import Document
from ragsql.ingest.readers.text import markdown
from ragsql.ingest.report import IngestReport
from ragsql.ingest.writing import drafts
from ragsql.ingest.writing.writer import Writer, tally
from ragsql.storage.collection import Collection
from ragsql.storage.languages import choose_embedder
from ragsql.text import storable


def add(
    collection: Collection, uri: str, text: str, title: str | None, metadata: Json
) -> IngestReport:
    draft = drafts.from_text(uri, text, title, readers.check_metadata(metadata))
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


def from_row(uri: str, text: str, title: str | None, metadata: Json) -> drafts.Draft:
    """Whoever writes a followed row's text must not set its title or metadata by that.

    So it is Markdown with no front matter, whatever its key ends in.
    """
    sections = markdown.outline(files.normalise(text), without=()).sections(line=1)
    document = Document(sections, storable(title) or None, metadata)
    return drafts.Draft(storable(uri), document, document.title, storable(text), name="row.md")
