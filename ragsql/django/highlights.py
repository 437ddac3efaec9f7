"""A hit's passage, for a template."""

from django.utils.html import escape, format_html
from django.utils.safestring import SafeString

from ragsql.aliases import Json
from ragsql.errors import UsageError

_SPANS = {"content": "highlights", "title": "title_highlights"}


def highlighted(hit: Json, part: str = "content") -> SafeString:
    """A hit's `content` or `title` as HTML, escaped, with each word that matched in a `<mark>`."""
    if not isinstance(hit, dict):
        raise UsageError(f"hit can't be {hit!r:.60}", "Pass a found row's search_hit.")
    if part not in _SPANS:
        raise UsageError(f"part can't be {part!r:.60}", 'Pass "content" or "title".')
    text, pieces, done = hit[part] or "", [], 0
    for start, end in hit[_SPANS[part]]:
        pieces.append(format_html("{}<mark>{}</mark>", text[done:start], text[start:end]))
        done = end
    return SafeString("".join(pieces) + escape(text[done:]))
