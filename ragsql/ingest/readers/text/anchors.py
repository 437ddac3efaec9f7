"""The ids that lead to an HTML page's headings, carried through its conversion to Markdown."""

import re
from bisect import bisect_right
from dataclasses import replace
from html import unescape

from ragsql.ingest.readers.document import Section

# A heading, with the tags that open just before it and the one that opens just inside.
_HEADING = re.compile(
    r"(?P<before>(?:<(?:section|article|div|header|span|a)\b[^<>]*>\s*(?:</(?:span|a)>\s*)?){0,6})"
    r"(?P<heading><h[1-6]\b[^<>]*>)(?=\s*(?P<inside><(?:a|span)\b[^<>]*>)?)",
    re.IGNORECASE,
)
_ID = re.compile(r"""<(\w++)[^<>]*?\s(?:id|name)=["']?([^\s"'<>]{1,200})""", re.IGNORECASE)
_MARK = "\ufdd0"  # Unicode keeps this for a program's own use.
_MARKED = re.compile(rf"^#+ {_MARK}\d+{_MARK} *$|{_MARK}(\d+){_MARK} *")


class Anchors:
    def __init__(self) -> None:
        self._ids: list[str] = []
        self._by_line: dict[int, str] = {}

    def mark(self, html: str) -> str:
        return _HEADING.sub(self._marked, html.replace(_MARK, ""))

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

    def _marked(self, found: re.Match[str]) -> str:
        own = _ID.findall(found["heading"] + (found["inside"] or ""))
        # A span before a heading is most often a target that some tool has numbered.
        before = _ID.findall(found["before"])[::-1]
        nearest = sorted(before, key=lambda pair: pair[0] == "span")
        if not own and not nearest:
            return found[0]
        self._ids.append(unescape((own or nearest)[0][1]))
        return f"{found[0]}{_MARK}{len(self._ids) - 1}{_MARK}"
