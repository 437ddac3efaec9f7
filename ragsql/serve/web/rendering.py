"""A document's or a model's text as HTML, in which nothing runs and nothing is loaded."""

import re
from collections.abc import Sequence
from html import escape
from typing import Any

from markdown_it import MarkdownIt

from ragsql.agent.citations import citations
from ragsql.aliases import Json
from ragsql.ingest.readers import formats

SHOWN = 200_000  # Characters on either side of the passage.

_MARKABLE = ("paragraph_open", "heading_open", "list_item_open", "tr_open", "fence", "code_block")
_LEFT_OUT = '<p class="note">The document goes on. Search it to reach another part.</p>'
_OPEN, _CLOSE = "\ufdd0", "\ufdd1"  # Stand around a cited number while the Markdown is rendered.
_CITED = re.compile(rf"{_OPEN}(\d{{1,6}}){_CLOSE}")


def answer(text: str, sources: Sequence[Json]) -> str:
    """Each number of a source that it cites is a `cite` element."""
    known = {source["number"] for source in sources if source.get("cited")}
    text = text.replace(_OPEN, "")
    parts, done = [], 0
    for citation in citations(text, (source["content"] for source in sources)):
        if known.intersection(citation.numbers):
            marks = (f"{_OPEN}{n}{_CLOSE}" if n in known else f"[{n}]" for n in citation.numbers)
            parts += [text[done : citation.start], *marks]
            done = citation.end
    return _CITED.sub(r"<cite>\1</cite>", markdown("".join([*parts, text[done:]])))


def document(uri: str, text: str, passage: str) -> str:
    found = text.find(passage := passage.strip()) if passage else -1
    start, end = (found, found + len(passage)) if found >= 0 else (0, 0)
    first = text.find("\n", start - SHOWN, start) + 1 or start - SHOWN if start > SHOWN else 0
    before, marked, after = text[first:start], text[start:end], text[end : end + SHOWN]
    if formats.kind(uri) in ("code", "plain", "rest", "tables", "json_values", "sheets"):
        middle = f'<span class="passage">{escape(marked)}</span>' if marked else ""
        html = f'<pre class="verbatim">\n{escape(before)}{middle}{escape(after)}</pre>'
    else:
        line = before.count("\n")
        lines = range(line, line + marked.count("\n") + bool(marked))
        html = markdown(before + marked + after, lines)
    return _LEFT_OUT * (first > 0) + html + _LEFT_OUT * (end + SHOWN < len(text))


def markdown(text: str, marked: range = range(0)) -> str:
    """HTML in it stays text, an image becomes its description, and only web links are links."""
    parser = MarkdownIt("js-default")
    parser.add_render_rule("image", _description)
    parser.add_render_rule("link_open", _link)
    tokens = parser.parse(text)
    for token in tokens:
        token.attrs.pop("style", None)
        first, last = token.map or (0, 0)
        if token.type in _MARKABLE and first < marked.stop and last > marked.start:
            token.attrSet("class", "passage")
    return str(parser.renderer.render(tokens, parser.options, {}))


def _description(_: object, tokens: Any, i: int, *__: object) -> str:
    return escape(tokens[i].content)


def _link(_: object, tokens: Any, i: int, *__: object) -> str:
    if re.match("(?i)https?://", address := tokens[i].attrs["href"]):
        return f'<a href="{escape(address)}" target="_blank" rel="noreferrer">'
    return "<a>"
