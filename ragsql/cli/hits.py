"""Hits as a person reads them: in colour and wrapped on a terminal, and plain elsewhere."""

import re
import shutil
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import click

from ragsql.aliases import Json
from ragsql.cli.output import short_place
from ragsql.settings import WORTH_SHOWING
from ragsql.text import place, printable

_INDENT = "   "
_WIDEST = 120
_OPEN, _CLOSE = "\x02", "\x03"  # Stand for a highlight's marks while the text is laid out.
_HEADINGS = re.compile(r"\A(?:#+ .*\n\s*)+(?=\S)")
_FENCE = re.compile(r"\s*(?:```|~~~)")
_KEEPS_ITS_LINE = re.compile(r"\s*(?:[|#>]|[-*+] |\d+[.)] |([-=~^+])\1\1)|\s\s|\t|.*\S\s{3,}\S")
_PROSE_FILE = re.compile(r"(?i)\.(md|mdx|markdown|rst|txt|text|html?|pdf|docx?|odt|rtf|epub|eml)$")


@dataclass(frozen=True)
class Style:
    is_full: bool = False
    explains: bool = False
    names_collection: bool = False
    sorted_by: str | None = None


def is_doubtful(hit: Json) -> bool:
    return bool(hit["confidence"] < WORTH_SHOWING)


def line(hit: Json, style: Style) -> str:
    """Where a hit is, and what it is about."""
    lines = hit["snippet_lines"] if _is_code(hit) and not style.is_full else None
    first, last = lines or (hit["start_line"], hit["end_line"])
    where = short_place(place(hit["uri"], hit["page"], first, last))
    is_recognised = (hit["page"] or 1) in _listed(hit["metadata"].get("ocr_pages"))
    shown = click.style(f"{hit['rank']}. {_one_line(where)}", fg="cyan", bold=True)
    if hit["link"] and sys.stdout.isatty():
        shown = f"\x1b]8;;{_one_line(hit['link'])}\x1b\\{shown}\x1b]8;;\x1b\\"
    value = ({"dated": hit["dated"]} | hit["metadata"]).get(style.sorted_by)
    parts = (
        shown,
        f"[{hit['collection']}]" if style.names_collection else "",
        _about(hit),
        _one_line(f"({style.sorted_by}: {value})") if value is not None else "",
        click.style("(recognised by OCR)", dim=True) if is_recognised else "",
        click.style(f"(stale: {_one_line(hit['stale'])})", dim=True) if hit["stale"] else "",
        click.style("(doubtful)", dim=True) if is_doubtful(hit) else "",
    )
    return "  ".join(filter(None, parts))


def block(hit: Json, style: Style) -> str:
    lines = [*_passage(hit, style.is_full), *(_scores(hit) if style.explains else ())]
    return f"{line(hit, style)}\n" + textwrap.indent("\n".join(lines), _INDENT) + "\n"


def _about(hit: Json) -> str:
    title = hit["title"] or ""
    headings = dict.fromkeys((hit["heading"] or "").split(" > "))
    marked = _marked(title, 0, len(title), hit["title_highlights"])
    path = filter(None, (marked, *(printable(each) for each in headings if each != title)))
    return _coloured(" ".join(" > ".join(path).split()))


def _coloured(marked: str) -> str:
    """Matches are coloured on a terminal, and between asterisks elsewhere."""
    is_terminal = sys.stdout.isatty()
    marks = click.style("|", fg="yellow", bold=True).split("|") if is_terminal else ("**", "**")
    return marked.replace(_OPEN, marks[0]).replace(_CLOSE, marks[1])


def _is_code(hit: Json) -> bool:
    has_suffix = re.search(r"\.\w+$", hit["uri"])
    return bool(hit["start_line"] and has_suffix and not _PROSE_FILE.search(hit["uri"]))


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else []


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())


def _passage(hit: Json, is_full: bool) -> Iterator[str]:
    content = hit["content"]
    start = 0 if is_full else content.find(hit["snippet"])
    if is_full or start < 0:
        start, end = 0, len(content)
    else:
        end = start + len(hit["snippet"])
    if hit["heading"] and (headings := _HEADINGS.match(content[start:end])):  # Shown above.
        start += headings.end()
    text = _marked(content, start, end, hit["highlights"])

    is_fenced = sum(bool(_FENCE.match(above)) for above in content[:start].split("\n")) % 2 == 1
    width = min(shutil.get_terminal_size().columns, _WIDEST) - len(_INDENT) - 1
    for part, is_prose in _parts(text, _is_code(hit), is_fenced):
        if is_prose and sys.stdout.isatty():
            part = textwrap.fill(part, width, break_long_words=False, break_on_hyphens=False)
        yield _coloured(part)


def _marked(content: str, start: int, end: int, highlights: list[list[int]]) -> str:
    pieces = []
    for first, last in highlights:
        if start <= first < end:
            pieces += [printable(content[start:first]), _OPEN, printable(content[first:last])]
            pieces.append(_CLOSE)
            start = last
    return "".join([*pieces, printable(content[start:end])])


def _parts(text: str, is_code: bool, is_fenced: bool) -> Iterator[tuple[str, bool]]:
    """Each paragraph as one line, and every other line as it is, with whether it may be wrapped."""
    kinds = []
    for row in text.strip("\n").expandtabs(4).split("\n"):
        is_edge = bool(_FENCE.match(row))
        is_fenced ^= is_edge
        if is_code or is_fenced or is_edge or row.lstrip().startswith("|"):
            kinds.append((row, "code"))
        else:
            kinds.append((row, "line" if _KEEPS_ITS_LINE.match(row) or not row else "paragraph"))
    for kind, rows in groupby(kinds, key=lambda pair: pair[1]):
        if kind == "paragraph":
            yield " ".join(row.strip() for row, _ in rows), True
        else:
            yield from ((row, kind == "line" and not row.startswith("  ")) for row, _ in rows)


def _scores(hit: Json) -> Iterator[str]:
    scores = {
        "final": hit["score"],
        "hybrid": hit["hybrid_score"],
        "dense": hit["dense_score"],
        "keyword": hit["keyword_score"],
        "confidence": hit["confidence"],
    }
    shown = (f"{name} {'-' if s is None else format(s, '.3f')}" for name, s in scores.items())
    yield click.style("  ".join(shown), dim=True)
    if signals := sorted(hit["signals"].items(), key=lambda signal: -signal[1]):
        terms = (f"{name} {value:.3f}" for name, value in signals)
        yield click.style("final = " + " + ".join(terms), dim=True)
