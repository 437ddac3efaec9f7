"""HTML without its menus and scripts."""

import re
from dataclasses import replace
from html import unescape

from html_to_markdown import ConversionOptions, PreprocessingOptions, WarningKind, convert

from ragsql.ingest.readers import powers
from ragsql.ingest.readers.document import Document
from ragsql.ingest.readers.errors import Unreadable
from ragsql.ingest.readers.files import normalise
from ragsql.ingest.readers.text import markdown
from ragsql.ingest.readers.text.anchors import Anchors

_FURNITURE = (
    *("nav", "footer", ".footer", "#footer", ".navbar", ".breadcrumb", ".breadcrumbs"),
    *(f'[role="{role}"]' for role in ("navigation", "search", "banner", "contentinfo")),
    *(".headerlink", ".hash-link", ".mw-editsection"),  # Sphinx, Docusaurus, MediaWiki
    *(".navheader", ".navfooter"),  # DocBook
)
# An aside is most often a sidebar, but documentation tools put footnotes and warnings in them.
_ASIDE_WITH_CONTENT = re.compile(r"<aside\b[^<>]*(?:note|admonition|topic|-aside)", re.IGNORECASE)
# DocBook heads a boxed note like a section, which would claim all the text after the box.
_CALLOUT = re.compile(r'<h\d class="title">(Note|Tip|Important|Caution|Warning)</h\d>')
_TITLE = re.compile(r"<title\b[^<>]*>([^<]*)|<(?:body|svg)\b", re.IGNORECASE)


def read(text: str, is_mail: bool = False) -> Document:
    furniture = [*_FURNITURE, *([] if _ASIDE_WITH_CONTENT.search(text) else ["aside"])]
    options = ConversionOptions(
        preprocessing=PreprocessingOptions(remove_forms=False),  # A form may hold the whole page.
        exclude_selectors=[] if is_mail else furniture,
        hidden_content="reachable",  # A folded answer, or another tab.
        strip_tags=["a"],
        extract_metadata=False,
        skip_images=True,
        compact_tables=True,
    )
    anchors = Anchors()
    result = convert(anchors.mark(powers.in_html(_CALLOUT.sub(r"<p>\1:</p>", text))), options)
    if any(warning.kind == WarningKind.DEPTH_LIMIT_EXCEEDED for warning in result.warnings):
        raise Unreadable("tags are nested too deeply to read it all", "Close those left open.")
    title = _TITLE.search(text)
    converted = anchors.unmark(normalise(result.content or ""))
    document = markdown.read_converted(converted, title and unescape(title[1] or ""), line=1)
    return replace(document, sections=anchors.placed(document.sections))
