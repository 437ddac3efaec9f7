"""reStructuredText. Its headings and blocks can be told from a few lines, with no full parse."""

import re
from collections.abc import Iterator

from ragsql.ingest.readers import limits
from ragsql.ingest.readers.document import Block, Document
from ragsql.ingest.readers.outline import Heading, Outline, label, line_starts

_ADORNMENT = re.compile(r"([!-/:-@\[-`{-~])\1*+")
_CODE = re.compile(r"\.\. +(?:code|code-block|sourcecode|doctest|testcode|parsed-literal)::")
_GRID_BORDER = re.compile(r"\+[-=][-=+]*\+")
_SIMPLE_BORDER = re.compile(r"=++(?: ++=++)++")
# Labels, comments and settings: lines that belong to the heading below them.
_LEAD_IN = re.compile(
    r"\.\. (?![\w:-]+::)|\.\. (?:highlight|include|currentmodule)::|:[\w-]+:( |$)"
)
_MARKUP = re.compile(
    r"``(.+?)``|(?::[\w:.+-]{1,400}:)?`[~!]?([^`]+?)(?: <[^`>]{1,400}>)?`_{0,2}"
    r"|\*\*?(\w[^*]*)\*\*?|\\(.)"
)


def read(text: str) -> Document:
    lines = [line.rstrip() for line in text.split("\n")]
    starts = line_starts(text)
    levels: dict[str, int] = {}  # A style's level is the order in which it first appears.
    headings = [
        Heading(starts[first], starts[end] - 1, levels.setdefault(style, len(levels) + 1), words)
        for first, end, style, words in _headings(lines)
    ]
    blocks = [
        Block(starts[first], starts[end] - 1, text[starts[first] : starts[body]].rstrip())
        for first, body, end in _blocks(lines)
    ]
    outline = Outline(text, headings, blocks)
    return Document(outline.sections(line=1), outline.title)


def _headings(lines: list[str]) -> Iterator[tuple[int, int, str, str]]:
    """Each heading's first line, the line after it, its style and its words."""
    previous_end = 0
    for under, rule in enumerate(lines):
        first = under - 1
        if first < previous_end or not _ADORNMENT.fullmatch(rule):
            continue
        title = lines[first]
        overlined = first > previous_end and lines[first - 1] == rule
        first -= overlined
        if (
            not title
            or _ADORNMENT.fullmatch(title)
            or len(rule) < min(len(title.strip()), 4)
            or (title[0].isspace() and not overlined)
            or (first > previous_end and _is_prose(lines[first - 1]))
        ):
            continue
        while first > previous_end and (not lines[first - 1] or _LEAD_IN.match(lines[first - 1])):
            first -= 1
        previous_end = under + 1
        yield first, previous_end, rule[0] * (1 + overlined), _plain(title)


def _is_prose(line: str) -> bool:
    return bool(line) and not line[0].isspace() and not _LEAD_IN.match(line)


def _plain(title: str) -> str:
    source = title.strip()[: 2 * limits.HEADING_CHARACTERS]
    return label(_MARKUP.sub(lambda match: match[match.lastindex or 0], source))


def _blocks(lines: list[str]) -> Iterator[tuple[int, int, int]]:
    """Each block's first line, the first line below its head, and the line after it."""
    end = 0
    for first, line in enumerate(lines):
        if first < end:
            continue
        line = line.lstrip()
        if _GRID_BORDER.fullmatch(line) or _SIMPLE_BORDER.fullmatch(line):
            end = _paragraph_end(lines, first)
            rules = (n for n in range(first + 1, end - 1) if lines[n].lstrip()[:2] in ("+=", "=="))
            yield first, next(rules, first - 1) + 1, end
        elif line.startswith(">>> "):
            end = _paragraph_end(lines, first)
            yield first, first, end
        elif _CODE.match(line) or (line.endswith("::") and not line.startswith(".. ")):
            start, end = _indented_below(lines, first)
            if start < end:
                yield start, start, end


def _paragraph_end(lines: list[str], first: int) -> int:
    return next((n for n in range(first, len(lines)) if not lines[n]), len(lines))


def _indented_below(lines: list[str], opener: int) -> tuple[int, int]:
    """The run of lines that are indented further than the one which opens it."""
    margin = _indent(lines[opener])
    start = end = 0
    for n in range(opener + 1, len(lines)):
        if lines[n]:
            if _indent(lines[n]) <= margin:
                break
            start, end = start or n, n + 1
    return start, end


def _indent(line: str) -> int:
    return len(line[: len(line) - len(line.lstrip())].expandtabs())
