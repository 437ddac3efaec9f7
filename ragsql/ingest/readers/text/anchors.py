"""The ids that lead to an HTML page's headings, carried through its conversion to Markdown."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from selectolax.lexbor import LexborHTMLParser, LexborNode

from ragsql.ingest.readers.document import Section

_TARGETS = ("section", "article", "div", "header", "span", "a")
_NEAREST = 6  # So many tags before a heading may be its target.
_MARK = "\ufdd0"  # Unicode keeps this for a program's own use.
_MARKED = re.compile(rf"^#+ {_MARK}\d+{_MARK} *$|{_MARK}(\d+){_MARK} *")


class Anchors:
    def __init__(self, page: LexborHTMLParser) -> None:
        """Puts a mark into each heading that has an id."""
        self._ids: list[str] = []
        self._by_line: dict[int, str] = {}
        for heading in page.css("h1, h2, h3, h4, h5, h6"):
            if heading.first_child and (id := _id_of(heading)):
                heading.first_child.insert_before(f"{_MARK}{len(self._ids)}{_MARK}")
                self._ids.append(id)

    def unmark(self, markdown: str) -> str:
        lines = markdown.split("\n")
        for number, line in enumerate(lines, 1):
            if (found := _MARKED.search(line)) and found[1] and int(found[1]) < len(self._ids):
                self._by_line[number] = self._ids[int(found[1])]
        return "\n".join(_MARKED.sub("", line) for line in lines)

    def placed(self, sections: list[Section]) -> list[Section]:
        """Each with the last anchor at or above its first line, in place of that line's number."""
        lines, ids = list(self._by_line), [None, *self._by_line.values()]
        return [
            replace(section, line=None, anchor=ids[bisect_right(lines, section.line or 0)])
            for section in sections
        ]


def _id_of(heading: LexborNode) -> str | None:
    """Its own, or that of the tag that opens just inside it, or of one that opens just before."""
    inside = next(heading.iter(include_text=True, skip_empty=True), None)
    own = [heading, inside] if inside and inside.tag in ("a", "span") else [heading]
    # A span before a heading is most often a target that some tool has numbered.
    before = sorted(islice(_before(heading), _NEAREST), key=lambda node: node.tag == "span")
    ids = (node.id or node.attributes.get("name") for node in own + before)
    return next((id[:200] for id in ids if id), None)


def _before(node: LexborNode) -> Iterator[LexborNode]:
    """The tags that open before it with no text between, from the nearest."""
    while earlier := node.prev or node.parent:
        if node.prev and (earlier.text() or "").strip():
            return
        if earlier.is_element_node:
            if earlier.tag not in (("a", "span") if node.prev else _TARGETS):
                return
            yield earlier
        node = earlier
