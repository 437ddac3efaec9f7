"""Text in which no sign is markup: code, mail and the pages of a PDF."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from ragsql.serve.web.rendering.marks import Text, element, row, table

_HEADING = re.compile(r"(#{1,6}) (\S.*)")
_RULE = re.compile(r"\|(?: ?:?-{3,}+:? ?\|)++")
_CELL_EDGE = re.compile(r"(?<!\\)\|")
_ITEM = re.compile(r"(?:[•◦▪‣■●○·*–—-]|\(?(?:\d{1,3}|[A-Za-z])[.)])\s")
_HEADER = re.compile(r"(From|To|Cc|Bcc|Date|Subject): ")
_WRAPPED = 50  # Characters. A shorter line of a page ends where its writer ended it,
_FULL = 0.8  # and so does one that has less than this share of its paragraph's longest.


class _Line(NamedTuple):
    start: int
    text: str

    @property
    def span(self) -> tuple[int, int]:
        return self.start, self.start + len(self.text)


def verbatim(text: Text) -> str:
    start, stop = (max(edge, 0) for edge in (text.passage.start, text.passage.stop))
    parts = text.content[:start], text.content[start:stop], text.content[stop:]
    before, marked, after = map(text.words.html, parts)
    passage = marked and element("span", marked, "passage")
    return element("pre", f"\n{before}{passage}{after}", "verbatim")  # A parser drops that break.


def plain(text: Text) -> str:
    """Each line stays one. Only the headings and tables that a reader wrote are drawn as such."""
    return "".join(_blocks(text, reflows=False))


def printed(text: Text) -> str:
    """The same, but a line that only ran out of paper runs on into the next."""
    return "".join(_blocks(text, reflows=True))


def _blocks(text: Text, reflows: bool) -> Iterator[str]:
    lines = (_Line(found.start(), found[0]) for found in re.finditer("(?m)^.*", text.content))
    paragraphs = [[*run] for kept, run in groupby(lines, lambda at: bool(at.text.strip())) if kept]
    for paragraph, following in pairwise([*paragraphs, []]):
        heading = _heading(paragraph)
        if heading and (heading[2] in text.headings or _heading(following)):
            is_passage = text.is_passage(*paragraph[0].span)
            tag = f"h{len(heading[1])}"
            yield element(tag, text.words.html(heading[2]), is_passage and "passage")
        elif _is_table(paragraph):
            yield _table(text, paragraph)
        else:
            is_head = not paragraph[0].start and all(_HEADER.match(at.text) for at in paragraph)
            shown = _reflowed(paragraph) if reflows and not is_head else paragraph
            html = "\n".join(_line(text, line, is_head) for line in shown)
            yield element("div", html, "lines", is_head and "headers") + "\n"


def _heading(paragraph: list[_Line]) -> re.Match[str] | None:
    return _HEADING.fullmatch(paragraph[0].text) if len(paragraph) == 1 else None


def _is_table(lines: list[_Line]) -> bool:
    has_edges = all(line.text[0] == line.text[-1] == "|" for line in lines)
    return has_edges and len(lines) > 1 and bool(_RULE.fullmatch(lines[1].text))


def _table(text: Text, lines: list[_Line]) -> str:
    def cells(line: _Line) -> list[str]:
        return [cell.strip().replace(r"\|", "|") for cell in _CELL_EDGE.split(line.text[1:-1])]

    head, _, *body = lines
    rows = (row(cells(at), text.words, text.is_passage(*at.span) and "passage") for at in body)
    return table(cells(head), rows, text.words)


def _reflowed(lines: list[_Line]) -> list[_Line]:
    full = max(_WRAPPED, _FULL * max(len(line.text) for line in lines))
    runs = [[lines[0]]]
    for before, line in pairwise(lines):
        if len(before.text) < full or _ITEM.match(line.text):
            runs.append([])
        runs[-1].append(line)
    return [_Line(run[0].start, " ".join(line.text for line in run)) for run in runs]


def _line(text: Text, line: _Line, is_header: bool) -> str:
    name = _HEADER.match(line.text) if is_header else None
    html = text.words.html(line.text[name.end() if name else 0 :])
    return element(
        "p",
        f"<b>{name[1]}:</b> {html}" if name else html,
        bool(_ITEM.match(line.text)) and "item",
        line.text.startswith(">") and "quoted",
        text.is_passage(*line.span) and "passage",
    )
