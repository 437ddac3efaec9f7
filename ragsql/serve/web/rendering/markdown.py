"""Markdown that loses no character. What may as well be text, as in 2*3*4, stays text."""

import re
from collections.abc import Iterator, Sequence
from html import escape
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from ragsql.ingest.readers.outline import line_starts
from ragsql.serve.web.rendering.marks import Text, element

_MARKABLE = ("paragraph_open", "heading_open", "list_item_open", "tr_open", "fence", "code_block")
_WIKI_LINK = re.compile(r"(\[\[[^][\n]{1,200}\]\])")
_BREAK = re.compile(r"<br ?/?>")
_MARKUP = re.compile(r"[\s#>*+_=~`|:.)\\-]")  # The signs that make blocks.
_OPERAND = re.compile(r"[A-Za-z0-9)\]]")


def from_file(text: Text) -> str:
    """As a person writes it in a file. Its links to other files carry their target."""
    return _html(text, _parser(), has_inner_links=True)


def from_app(text: Text) -> str:
    """As a person types it into an app, or a model answers. There a line's end is meant."""
    return _html(text, _parser(breaks=True))


def from_office(text: Text) -> str:
    """From an Office file."""
    return _html(text, _parser(breaks=True).disable(["lheading", "reference"]))


def from_html(text: Text) -> str:
    """From HTML, whose converter leaves out links and writes no entity."""
    return _html(text, _parser().disable(["lheading", "reference", "entity", "link", "image"]))


def _parser(breaks: bool = False) -> MarkdownIt:
    """HTML in it stays text, an image becomes its description, and only web links lead out."""
    parser = MarkdownIt("js-default", {"breaks": breaks})
    for kind in ("text", "image"):
        parser.add_render_rule(kind, _words)
    for kind in ("code_inline", "code_block", "fence"):
        parser.add_render_rule(kind, _code)
    parser.add_render_rule("link_open", _link)
    return parser


def _html(text: Text, parser: MarkdownIt, has_inner_links: bool = False) -> str:
    starts = line_starts(text.content)
    setting = {"words": text.words, "has_inner_links": has_inner_links}

    def source(first: int, last: int) -> str:
        return text.content[starts[first] : starts[last]]

    def as_it_is(first: int, last: int) -> str:
        html = text.words.html(source(first, last).strip("\n"))
        is_passage = text.is_passage(starts[first], starts[last])
        return html.strip() and element("pre", html, "verbatim", is_passage and "passage")

    parts, done = [], 0
    for block in _blocks(parser.parse(text.content.replace("\r", " "))):
        first, last = block[0].map or (done, done)
        parts.append(as_it_is(done, first))  # Such as the addresses of links, or a footnote.
        if _said(source(first, last)) == _said(*(t.info + t.content for t in block)):
            _prepare(block, text, starts)
            parts.append(parser.renderer.render(block, parser.options, setting))
        else:  # The parser has dropped something, such as a cell beyond a table's head.
            parts.append(as_it_is(first, last))
        done = last
    return "".join([*parts, as_it_is(done, len(starts) - 1)])


def _blocks(tokens: list[Token]) -> Iterator[list[Token]]:
    start = 0
    for end, token in enumerate(tokens, 1):
        if token.level == 0 and token.nesting <= 0:
            yield tokens[start:end]
            start = end


def _said(*texts: str) -> str:
    return _MARKUP.sub("", "".join(texts))


def _prepare(block: list[Token], text: Text, starts: list[int]) -> None:
    for token in block:
        token.attrs.pop("style", None)
        first, last = token.map or (0, 0)
        if token.type in _MARKABLE and text.is_passage(starts[first], starts[last]):
            token.attrSet("class", "passage")
        if token.type == "list_item_open" and token.info:  # A browser would count on by itself.
            token.attrSet("value", token.info)
        _keep_signs(token.children or [])
        for child in token.children or ():
            child.meta["is_in_table"] = block[0].type == "table_open"


def _keep_signs(tokens: Sequence[Token]) -> None:
    """Emphasis starts neither within a word or a sum, nor with the underscores of __init__."""
    are_text, before = list[bool](), " "
    for token in tokens:
        is_text = False
        if token.type in ("em_open", "strong_open"):
            are_text.append(is_text := token.markup == "__" or bool(_OPERAND.match(before)))
        elif token.type in ("em_close", "strong_close"):
            is_text = are_text.pop()
        if is_text:
            token.type, token.content = "text", token.markup
        elif token.content or token.type.endswith("break"):
            before = token.content[-1:] or " "


def _words(_: object, tokens: Any, i: int, __: object, setting: Any) -> str:
    token, html = tokens[i], setting["words"].html
    if token.meta.get("is_in_table") and _BREAK.search(token.content):
        return "<br>".join(map(html, _BREAK.split(token.content)))
    parts = _WIKI_LINK.split(token.content) if setting["has_inner_links"] else [token.content]
    return "".join(
        f"{_inner(part[2:-2].partition('|')[0])}{html(part)}</a>" if n % 2 else html(part)
        for n, part in enumerate(parts)
    )


def _code(_: object, tokens: Any, i: int, __: object, setting: Any) -> str:
    token = tokens[i]
    code = element("code", setting["words"].html(token.content))
    if " " in token.info.strip():  # More than its language, such as a file's name.
        code = element("span", setting["words"].html(token.info), "note") + f"\n{code}"
    return element("pre", code, token.attrGet("class")) + "\n" if token.block else code


def _link(_: object, tokens: Any, i: int, __: object, setting: Any) -> str:
    if re.match("(?i)https?://", address := tokens[i].attrs["href"]):
        return f'<a href="{escape(address)}" target="_blank" rel="noreferrer">'
    is_inner = setting["has_inner_links"] and not re.match(r"\w+:|//", address)
    return _inner(address) if is_inner else f'<a title="{escape(address)}">'


def _inner(target: str) -> str:
    return f'<a data-link="{escape(target)}">'
