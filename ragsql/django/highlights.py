"""A hit's passage, for a template."""

from django.utils.html import escape, format_html
from django.utils.safestring import SafeString

from ragsql.aliases import Json

_SPANS = {"content": "highlights", "title": "title_highlights"}


def highlighted(hit: Json, part: str = "content") -> SafeString:
    """A hit's `content` or `title` as HTML, escaped, with each word that matched in a `<mark>`."""
    text, pieces, done = hit[part] or "", [], 0
    for start, end in hit[_SPANS[part]]:
        pieces.append(format_html("{}<mark>{}</mark>", text[done:start], text[start:end]))
        done = end
    return SafeString("".join(pieces) + escape(text[done:]))
