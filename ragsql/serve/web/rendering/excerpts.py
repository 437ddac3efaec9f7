"""One passage apart from its document: a hit's few lines, or what a chat quoted."""

import re
from html import unescape

from ragsql.aliases import Json
from ragsql.serve.web.rendering import renderers
from ragsql.serve.web.rendering.marks import Text, Words

_CHARACTERS = 280
_LINES = 4
_LEAD = 90  # Characters before the first marked word.

# These match the HTML that this package wrote, in which every < of the text is escaped.
_TITLES = re.compile(r"\A(?:<h\d>.*</h\d>\s*+)++(?=.)")  # The hit's title shows them.
_EMPTY_CELL = re.compile(r"<t[dh]></t[dh]>\n?")
_NEXT_CELL = re.compile(r"</t[dh]>\n?<t[dh]>")
_NUMBER = re.compile(r'<li value="(\d+)">\n?')
_TAG = re.compile(r"<[^<>]*>")


def quote(passage: Json, words: Words, is_file: bool) -> str:
    """`passage` has the `uri`, `metadata`, `heading` and `content` of a hit."""
    headings = frozenset((passage["heading"] or "").split(" > "))
    draw = renderers.chosen(renderers.name_of(passage, passage["heading"]), is_file)
    return draw(Text(passage["content"], words, headings=headings))


def excerpt(hit: Json, words: Words) -> str:
    """The lines that have most of the words, or else the start of the best chunk."""
    passage = hit if any(words.found(hit["content"])) else hit | {"content": hit["snippet"]}
    text = _plain(quote(passage, Words(), is_file=hit["link"] is not None))
    start = _start(text, _densest(text, words))
    lines = "\n".join(text[start : start + _CHARACTERS].split("\n")[:_LINES])
    if is_cut := start + len(lines) < len(text) and text[start + len(lines)] != "\n":
        lines = re.sub(r" \S{0,20}\Z", "", lines)
    is_within_line = start > 0 and text[start - 1] != "\n"
    return "… " * is_within_line + words.html(lines) + " …" * is_cut


def _plain(html: str) -> str:
    """A line for each block, row or line of code."""
    html = _EMPTY_CELL.sub("", _TITLES.sub("", html))
    html = _NUMBER.sub(r"\1. ", _NEXT_CELL.sub(" · ", html))
    prose = (part if n % 2 else _unwrapped(part) for n, part in enumerate(re.split("</?pre", html)))
    text = unescape(_TAG.sub("", "<pre".join(prose)))
    return "\n".join(" ".join(line.split()) for line in text.split("\n") if line.strip())


def _unwrapped(html: str) -> str:
    return re.sub(r"(?<!>)\n", " ", html)


def _densest(text: str, words: Words) -> int:
    found = [*words.found(text)]

    def variety(n: int) -> int:
        seen = text[found[n].start() : found[n].start() + _CHARACTERS - _LEAD]
        near = "\n".join(seen.split("\n")[: _LINES - 1])
        return len({word[0].lower() for word in words.found(near)})

    return found[max(range(len(found)), key=variety)].start() if found else 0


def _start(text: str, first: int) -> int:
    """That of its line if that is near, and else that of a word."""
    line = text.rfind("\n", 0, first) + 1
    return line if first - line <= _LEAD else text.find(" ", first - _LEAD, first) + 1 or first
