"""HTML as a browser shows it, without its menus."""

import plistlib
import re
from dataclasses import replace

from html_to_markdown import ConversionOptions, PreprocessingOptions, convert
from selectolax.lexbor import LexborHTMLParser

from ragsql.ingest.readers import files, powers
from ragsql.ingest.readers.document import Document
from ragsql.ingest.readers.errors import Unreadable
from ragsql.ingest.readers.text import furniture, hidden, markdown, tables
from ragsql.ingest.readers.text.anchors import Anchors

# In XHTML any tag may close itself. As HTML, a <script/> would take in the rest of the page.
_SELF_CLOSED = re.compile(r"""(?i)<(?!br\b)([a-z][\w:]*+)(?:\s[^<>]*["'\s]|\s)?/>""")
_DEEPEST = 500  # The converter leaves out what lies below 512 tags.
_OPTIONS = ConversionOptions(
    preprocessing=PreprocessingOptions(remove_navigation=False, remove_forms=False),
    hidden_content="reachable",  # A folded answer, or another tab.
    strip_tags=["a"],
    extract_metadata=False,
    skip_images=True,
    compact_tables=True,
)


def read(text: str, is_mail: bool = False) -> Document:
    page = LexborHTMLParser(_SELF_CLOSED.sub(r"\g<0></\1>", text), scripting=True)
    _check_depth(page)
    title = page.css_first("title:not(svg *)")
    hidden.remove(page, is_mail)
    page.strip_tags(["script", "style", "noscript"])
    furniture.remove(page, is_mail)
    powers.in_page(page)
    tables.unmerge(page)
    anchors = Anchors(page)
    result = convert(page.html or "", _OPTIONS)
    converted = anchors.unmark(files.normalise(result.content or ""))
    document = markdown.read_converted(converted, title.text() if title else None, line=1)
    return replace(document, sections=anchors.placed(document.sections))


def _check_depth(page: LexborHTMLParser) -> None:
    level = page.css("html")
    for _ in range(_DEEPEST):
        level = [child for node in level for child in node.iter()]
    if level:
        raise Unreadable("tags are nested too deeply to read it all", "Close those left open.")


def read_saved(pages: list[str]) -> Document:
    """A page and then its frames, which are kept apart from its own text."""
    page, *frames = map(read, pages)
    framed = [
        replace(section, headings=(frame.title or "Frame", *section.headings), anchor=None)
        for frame in frames
        for section in frame.sections
    ]
    return replace(page, sections=page.sections + framed)


def read_safari(data: bytes) -> Document:
    try:
        saved = plistlib.loads(data)
        resources = [a["WebMainResource"] for a in (saved, *saved.get("WebSubframeArchives", ()))]
        pages = [
            files.decode(found["WebResourceData"], found.get("WebResourceTextEncodingName"))
            for found in resources
            if "html" in found["WebResourceMIMEType"]
        ]
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise Unreadable("not a web archive, or a damaged one", "Save it again.") from error
    return read_saved(pages or [""])
