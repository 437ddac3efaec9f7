"""Markdown and MDX, which is also what the converted formats become."""

import re
from functools import cache
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.token import Token

from ragsql.ingest.readers import limits
from ragsql.ingest.readers.document import Block, Document, Section
from ragsql.ingest.readers.files import normalise
from ragsql.ingest.readers.outline import Heading, Outline, label, line_starts
from ragsql.ingest.readers.text import front_matter

_ANCHOR = re.compile(r"\{(?:#|: |/\*)[^{}]*\}\s*$")

# The rules that a dialect lacks. MDX indents freely inside its tags. Converters write a tag only
# where the text had one, and underline no heading.
_MDX = ("html_block", "code")
_CONVERTED = ("html_block", "lheading", "reference")


def read(text: str, without: tuple[str, ...] = ()) -> Document:
    metadata, end = front_matter.read(text)
    body = outline(text[end:], without)
    sections = body.sections(line=text.count("\n", 0, end) + 1)
    if metadata is None:  # Broken front matter is still somebody's words.
        warning = "its front matter does not parse, so it is taken as text"
        return Document(
            Outline(text[:end]).sections(line=1) + sections, body.title, warning=warning
        )
    title = next((value for key, value in metadata.items() if key.lower() == "title"), None)
    title = label(str(title)) if isinstance(title, str | int | float) else None
    if metadata and not sections:  # A note that is all properties would otherwise never be found.
        sections = Outline(text).sections(line=1)
    return Document(sections, title or body.title, metadata)


def read_mdx(text: str) -> Document:
    return read(text, _MDX)


def read_converted(text: str, title: str | None = None, line: int | None = None) -> Document:
    """A converter's Markdown, whose line numbers would mean nothing to the file's owner."""
    body = outline(normalise(text), _CONVERTED)
    return Document(body.sections(line), label(title or "") or body.title)


def read_pages(pages: dict[int, str]) -> Document:
    """A converter's Markdown by page number."""
    outlines = {page: outline(normalise(text), _CONVERTED) for page, text in pages.items()}
    path: list[Heading] = []
    sections: list[Section] = []
    for page, body in outlines.items():
        sections += body.sections(page=page, path=path)
    return Document(sections, next((body.title for body in outlines.values()), None))


def outline(text: str, without: tuple[str, ...]) -> Outline:
    starts = line_starts(text)
    headings, blocks = [], []
    for token, following in pairwise([*_parser(without).parse(text), Token("end", "", 0)]):
        if token.map is None:
            continue
        first, last = token.map
        start, end = starts[first], starts[last] - 1
        if token.type == "heading_open" and token.level == 0:  # Not one in a quote or a list.
            if words := _plain(following.content):
                headings.append(Heading(start, end, int(token.tag[1]), words))
        elif token.type in ("fence", "code_block"):
            blocks.append(Block(start, end))
        elif token.type == "table_open":
            blocks.append(Block(start, end, header=text[start : starts[first + 2] - 1]))
    return Outline(text, headings, blocks)


@cache
def _parser(without: tuple[str, ...]) -> MarkdownIt:
    """Finds blocks only: the markup inside them is most of the work, and of no use here."""
    return MarkdownIt("commonmark").enable("table").disable(["inline", "text_join", *without])


@cache
def _inline_parser() -> MarkdownIt:
    return MarkdownIt("commonmark")


def _plain(heading: str) -> str:
    source = _ANCHOR.sub("", heading[: 10 * limits.HEADING_CHARACTERS])
    tokens = _inline_parser().parseInline(source)[0].children or []
    shown = (token for token in tokens if token.type not in ("html_inline", "image"))
    return label("".join(" " if t.type.endswith("break") else t.content for t in shown))
