"""Word processor files, slides and EPUB."""

import re
import zipfile
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import anydoc

from ragsql.ingest.readers.document import Document, Section
from ragsql.ingest.readers.errors import Unreadable
from ragsql.ingest.readers.files import normalise
from ragsql.ingest.readers.office import packages, slides, word
from ragsql.ingest.readers.text import markdown

T = TypeVar("T")

_SLIDE = re.compile(rf"(?m)^#* *{slides.MARK}(\d+)$")
_ANCHOR = re.compile(r'<a id="[^"<>]*"></a>')
# A bracket that opens no such link matches too, so that its text is not searched again.
_INNER_LINK = re.compile(r"\[(?P<words>(?:\\.|[^][\n\\])*+)(?P<target>\]\(#[^()\s]*\))?")


def read(data: bytes) -> Document:
    text, package = _convert(anydoc.to_markdown_bytes, data)
    text = _INNER_LINK.sub(lambda m: m["words"] if m["target"] else m[0], _ANCHOR.sub("", text))
    before, *marked = _SLIDE.split(word.padded(text))
    document = markdown.read_converted(before, package.title)
    sections = document.sections
    for number, slide in zip(marked[::2], marked[1::2], strict=True):
        sections += markdown.read_pages({int(number): slide}).sections
    for heading, lines in package.apart.items():
        if words := normalise("\n".join(lines)):
            sections.append(Section(words, (heading,) if heading else ()))
    return replace(document, sections=sections)


def _convert(convert: Callable[[bytes], T], data: bytes) -> tuple[T, packages.Package]:
    try:
        package = packages.prepared(data)
        return convert(package.data), package
    except anydoc.EncryptedError as error:
        raise Unreadable("encrypted", "Save a copy without the password.") from error
    except anydoc.ResourceLimitError as error:
        hint = "Split it, or save a sheet as CSV."
        raise Unreadable(f"too large for its parser ({error})", hint) from error
    except anydoc.UnsupportedError as error:
        raise Unreadable("not in the format that its name says", "Save it again.") from error
    except (anydoc.ConvertError, zipfile.BadZipFile) as error:
        raise Unreadable(f"truncated or damaged ({error})") from error
