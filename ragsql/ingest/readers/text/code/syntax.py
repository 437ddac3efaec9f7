"""Finding the definitions in a file, with tree-sitter. This runs in the child process."""

from bisect import bisect_right
from itertools import accumulate
from pkgutil import resolve_name

import tree_sitter
from tree_sitter import Node

from ragsql.ingest.readers.document import Document
from ragsql.ingest.readers.text.code import Language
from ragsql.ingest.readers.text.code.definitions import Definition, sections
from ragsql.ingest.readers.text.code.names import Name

_MOST_NESTING = 12  # A definition that lies deeper is just text in the one around it.
_CROWDED = 200  # Bytes of other code on a definition's first or last line show a minified file.

# What belongs to the definition below it, besides comments.
_PREFACES = {"attribute_item", "decorator"}
# What begins a definition before its own node does.
_WRAPPERS = {"decorated_definition", "export_statement", "template_declaration"}


def read(text: str, language: Language) -> Document:
    source = text.encode()
    parser = tree_sitter.Parser(tree_sitter.Language(resolve_name(language.grammar)()))
    return Document(sections(text, _Finder(source, language).find(parser.parse(source).root_node)))


class _Finder:
    def __init__(self, source: bytes, language: Language) -> None:
        self.language = language
        self.lines = source.split(b"\n")
        self.starts = list(accumulate((len(line) + 1 for line in self.lines), initial=0))
        self.indents = [len(line) - len(line.lstrip()) for line in self.lines]
        self.prefaces: dict[int, int] = {}  # The first line of each, by its last.

    def find(self, root: Node) -> Definition:
        """The whole file, as a definition with no name. A tree may be too deep for recursion."""
        file = Definition((), first=0, last=len(self.lines) - 1, opening=-1, name_line=-1)
        waiting: list[tuple[Node, Definition, int | None, bool]] = [(root, file, None, False)]
        while waiting:
            node, outer, start, is_part = waiting.pop()
            start = node.start_byte if start is None else start
            kind, inner = node.type, None
            if kind in _PREFACES or kind.endswith("comment"):
                self._note_preface(node)
                continue
            if (namer := self.language.definitions.get(kind)) and self._may_stand(node, outer):
                inner = (name := namer(node)) and self._add(outer, name, start, node, is_part)
            handed = start if kind in _WRAPPERS else None
            waiting += [
                (child, inner or outer, handed, bool(inner))
                for child in reversed(node.named_children)
            ]
        return file

    def _may_stand(self, node: Node, outer: Definition) -> bool:
        first, last = self._span(node)
        beside = max(
            node.start_byte - self.starts[first] - self.indents[first],
            self.starts[last + 1] - node.end_byte,
        )
        return beside < _CROWDED and len(outer.path) < _MOST_NESTING

    def _add(
        self, outer: Definition, name: Name, start: int, node: Node, is_part: bool
    ) -> Definition:
        """Cuts fall between lines, so definitions that share one are one, with several names."""
        opening, last = self._line(start), self._span(node)[1]
        path = (*outer.path, *name.path)
        if self.language.has_constructors and path[-2:-1] == path[-1:]:
            path = (*path[:-1], "constructor")
        if is_part or opening <= outer.opening:
            host = outer
        elif outer.inner and opening <= outer.inner[-1].last:
            host = outer.inner[-1]
        else:
            taken = outer.inner[-1].last if outer.inner else outer.opening
            first = self._first_line(opening, taken)
            outer.inner.append(Definition(path, first, last, opening, self._line(name.byte)))
            return outer.inner[-1]
        host.last = max(host.last, last)
        host.other_names.append(name.path[-1])
        return host

    def _first_line(self, opening: int, taken: int) -> int:
        """That of the comments above. One may stand a line apart, unless it heads the file."""
        is_apart = opening > 0 and not self.lines[opening - 1].strip()
        first = above = opening - is_apart
        while self.prefaces.get(first - 1, taken) > taken:
            first = self.prefaces[first - 1]
        return opening if first == above or (is_apart and first == 0) else first

    def _note_preface(self, node: Node) -> None:
        first, last = self._span(node)
        if node.start_byte <= self.starts[first] + self.indents[first]:
            self.prefaces[last] = first

    def _span(self, node: Node) -> tuple[int, int]:
        return self._line(node.start_byte), self._line(max(node.end_byte - 1, node.start_byte))

    def _line(self, byte: int) -> int:
        return bisect_right(self.starts, byte) - 1
