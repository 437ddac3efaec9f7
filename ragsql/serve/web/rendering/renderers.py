"""Choosing how a document's text is drawn, by the reader that made it."""

from collections.abc import Callable

from ragsql.aliases import Json
from ragsql.ingest.readers import formats
from ragsql.serve.web.rendering import lines, markdown
from ragsql.serve.web.rendering.marks import Text

Renderer = Callable[[Text], str]

_BY_READER: dict[str | None, Renderer] = {
    "code": lines.verbatim,
    "plain": lines.verbatim,
    "rest": lines.verbatim,
    "json_values": lines.verbatim,
    "documents": markdown.from_office,
    "html": markdown.from_html,
    "markdown": markdown.from_file,
    "notebook": markdown.from_file,
    "ocr": lines.printed,
    "pdf": lines.printed,
}


def name_of(document: Json, heading: str | None) -> str:
    """A name whose suffix is that of the file, or of the attachment, that a parent comes from."""
    if attached := attachment(document, heading):
        return attached
    own = f"file.{document['metadata'].get('format')}"
    return own if formats.kind(own) else str(document["uri"])


def attachment(document: Json, heading: str | None) -> str | None:
    first, names = (heading or "").partition(" > ")[0], document["metadata"].get("attachments")
    is_named = isinstance(names, list) and first.partition("/")[0] in names
    return first if is_named else None


def chosen(name: str, is_file: bool) -> Renderer:
    """Text with no file behind it is read as Markdown, unless its name says otherwise."""
    kind = formats.kind(name)
    if not is_file and (not kind or formats.is_binary(name)):
        return markdown.from_app
    if kind == "mime" and not formats.is_mail(name):
        return markdown.from_html
    if not kind and formats.is_code(name):
        return lines.verbatim
    return _BY_READER.get(kind, lines.plain)
