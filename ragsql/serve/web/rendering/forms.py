"""Choosing how a document's text is drawn, by the reader that made it."""

from collections.abc import Callable

from ragsql.aliases import Json
from ragsql.ingest.readers import formats
from ragsql.serve.web.rendering import lines, markdown
from ragsql.serve.web.rendering.marks import Text

Form = Callable[[Text], str]

_FORMS: dict[str | None, Form] = {
    "code": lines.verbatim,
    "plain": lines.verbatim,
    "rest": lines.verbatim,
    "json_values": lines.verbatim,
    "documents": markdown.converted,
    "html": markdown.from_page,
    "markdown": markdown.written,
    "notebook": markdown.written,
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


def form(name: str, is_file: bool) -> Form:
    """Text with no file behind it is read as Markdown, unless its name says otherwise."""
    kind = formats.kind(name)
    if not is_file and (not kind or formats.is_binary(name)):
        return markdown.typed
    if kind == "mime" and not formats.is_mail(name):
        return markdown.from_page
    if not kind and formats.is_code(name):
        return lines.verbatim
    return _FORMS.get(kind, lines.plain)
