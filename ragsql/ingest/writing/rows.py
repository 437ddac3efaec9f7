"""A followed row as a draft. Whoever writes its text must not set its title or metadata by that."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from ragsql.aliases import Json
from ragsql.ingest.readers import Skipped, Unreadable, files, formats
from ragsql.ingest.readers.choice import Choice
from ragsql.ingest.readers.document import Document, Section
from ragsql.ingest.readers.outline import label
from ragsql.ingest.readers.reading import Reading
from ragsql.ingest.readers.text import markdown
from ragsql.ingest.writing.drafts import Draft
from ragsql.text import storable

_BLOCK = "block"  # The format of a block of HTML within Markdown.


@dataclass(frozen=True)
class Part:
    """Of a row's content: a text or a file's bytes. With no format and no name, it is Markdown."""

    format: str | None
    name: str | None
    text: str | None
    data: bytes | None

    @property
    def is_markdown(self) -> bool:
        return self.format in (None, _BLOCK) and self.name is None


def from_row(uri: str, text: str, title: str | None, metadata: Json) -> Draft:
    """It is Markdown with no front matter, whatever its key ends in."""
    return _draft(uri, _markdown(text, line=1), text, title, metadata)


def from_parts(
    uri: str, parts: Sequence[Part], title: str | None, metadata: Json, ocr_language: str
) -> Draft:
    """A damaged file adds nothing, and the rest of the row is served as stale."""
    sections, faults = list[Section](), list[str]()
    for is_markdown, run in groupby(parts, key=lambda part: part.is_markdown):
        if is_markdown:  # As one text, so that its headings hold across a block of HTML.
            sections += _markdown("\n\n".join(filter(None, map(_as_markdown, run))), line=None)
        else:
            sections += [section for part in run for section in _read(part, ocr_language, faults)]
    sections = sections or _markdown(title or "", line=None)
    draft = _draft(uri, sections, _joined(sections), title, metadata)
    return replace(draft, stale_reason=storable("; ".join(faults)) or None)


def _draft(
    uri: str, sections: list[Section], text: str, title: str | None, metadata: Json
) -> Draft:
    document = Document(sections, storable(title) or None, metadata)
    return Draft(
        storable(uri), document, document.title, storable(text), name="row.md", is_row=True
    )


def _markdown(text: str, line: int | None) -> list[Section]:
    return markdown.outline(files.normalise(text), without=()).sections(line)


def _joined(sections: Sequence[Section]) -> str:
    return "\n\n".join(section.text.strip("\n") for section in sections)


def _as_markdown(part: Part) -> str:
    text = (part.text or "").strip("\n")
    return _joined(formats.read_text("block.html", text).sections) if part.format else text


def _read(part: Part, ocr_language: str, faults: list[str]) -> Iterator[Section]:
    """As in a folder, a file that is of no kind that can be read adds nothing."""
    name = f"file.{part.format}" if part.format else label(part.name or "") or "file"
    if part.format and not formats.is_known(name):
        raise Unreadable(
            f'no reader knows the format "{part.format}"', "Follow the table again with another."
        )
    if part.text is not None and formats.reader(name) and not formats.needs_own_syntax(name):
        yield from formats.read_text(name, part.text).sections
        return
    choice = Choice(images=True)
    if choice.objection(name):
        return
    data = (part.text or "").encode() if part.data is None else part.data
    for place, found in Reading(choice, ocr_language=ocr_language).found(name, data):
        if isinstance(found, Document):
            inner = (place[1:],) if place else ()
            yield from (replace(s, headings=(*inner, *s.headings)) for s in found.sections)
        elif type(found) is Unreadable:
            if not place:  # One damaged member of an archive or a mail leaves the others readable.
                faults.append(f"{name}: {found}")
        elif not isinstance(found, Skipped):
            raise found
