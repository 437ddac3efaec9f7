"""Mending a file for the converter, and reading what that misses: title, margins and comments."""

import io
import re
import zipfile
from dataclasses import dataclass, field

from ragsql.ingest.readers import files, powers
from ragsql.ingest.readers.errors import Unreadable
from ragsql.ingest.readers.office import opendocument, rtf, slides, trees, word, word97
from ragsql.ingest.readers.outline import label
from ragsql.ingest.readers.text import hidden

_TEMPLATE_TITLES = ("PowerPoint Presentation", "Word Document")
_PAGE_NUMBER = re.compile(r"\W*+\d{0,3}\W*")


@dataclass(frozen=True)
class Package:
    data: bytes  # For the converter, with marks in it, and without hidden text.
    title: str | None = None
    # Lines that are no part of the body, by heading. Headers and footers have none.
    apart: dict[str, list[str]] = field(default_factory=dict)


def prepared(data: bytes) -> Package:
    title = None
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            _check(archive)
            title = _title(parts := trees.Parts(archive))
            apart = word.mend(parts) or opendocument.mend(parts)
            slides.mend(parts)
            _mend_chapters(parts)
            data = parts.zipped()
    elif data.startswith(b"{\\rtf"):
        data, apart = rtf.mended(data), {}
    else:
        data, apart = word97.mended(data)
    margins = [
        line for line in dict.fromkeys(apart.get("", ())) if not _PAGE_NUMBER.fullmatch(line)
    ]
    return Package(data, title, apart | {"": margins})


def _check(archive: zipfile.ZipFile) -> None:
    files.check_unpacked(sum(member.file_size for member in archive.infolist()), "Split it.")
    if any(member.flag_bits & 1 for member in archive.infolist()):
        raise Unreadable("encrypted", "Save a copy without the password.")


def _title(parts: trees.Parts) -> str | None:
    names = [n for n in parts.names if n in ("docProps/core.xml", "meta.xml") or n.endswith(".opf")]
    titles = (label(trees.words(title)) for name in names for title in parts.find(name, "title"))
    return next((title for title in titles if title not in _TEMPLATE_TITLES), None) or None


def _mend_chapters(parts: trees.Parts) -> None:
    for name in parts.names:
        if name.endswith((".xhtml", ".html", ".htm")):
            for body in parts.find(name, "body"):
                _mend_chapter(body, is_tiny=False)


def _mend_chapter(element: trees.Element, is_tiny: bool) -> None:
    """A book's style sheets are not read, so whatever has a class may have a size of its own."""
    own = hidden.is_tiny(element.get("style", ""))
    is_tiny = is_tiny and not element.get("class") if own is None else own
    before = element.text = "" if is_tiny else element.text or ""
    for child in element:
        if isinstance(child.tag, str):  # Else it is a comment or an entity.
            _mend_chapter(child, is_tiny)
            if trees.tag_of(child) == "sup":
                trees.prepend(child, powers.of_raised(trees.words(child)))
            elif trees.tag_of(child) == "sub":
                trees.prepend(child, powers.of_lowered(trees.words(child), before))
        before = child.tail = "" if is_tiny else child.tail or ""
